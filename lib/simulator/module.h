/* A program, compiled by the host's C compiler and loaded into this process. */
#ifndef TB_SIMULATOR_MODULE_H
#define TB_SIMULATOR_MODULE_H

#include "compile/program.h"
#include "kernels/isa/cpu/calls.h"

#include <tilebed/tilebed.h>

typedef struct {
  void *library;
  const tb_entry *entry;
} tb_module;

/* Compiles with $CC, or else the compiler that built the library, unless the cache has the result. Each call
 * loads a copy of its own. Safe from many threads and processes. */
tilebed_status tb_module_load(const tb_program *program, int arch, tb_module *module);
void tb_module_unload(tb_module *module);

#endif
