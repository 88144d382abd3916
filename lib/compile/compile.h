/* Program in, GPU machine code or PTX out: NVRTC behind the disk cache. Needs no GPU and no driver. */
#ifndef TB_COMPILE_COMPILE_H
#define TB_COMPILE_COMPILE_H

#include "compile/program.h"

#include <stdio.h>
#include <tilebed/tilebed.h>

typedef struct {
  void *cubin;
  size_t bytes;
  /* What the assembler reported. */
  int registers;
  int spill_bytes; /* spill stores plus stack frame */
  bool serialised; /* it serialised wgmma, or ignored setmaxnreg */
} tb_binary;

/* `arch` is a compute capability such as 80; 90 means sm_90a. One that is newer than NVRTC gets the code of
 * its family's first member, as 103 does that of 100. Returns TILEBED_UNSUPPORTED where no installed NVRTC
 * will do. Safe from many threads and processes. */
tilebed_status tb_compile(const tb_program *program, int arch, tb_binary *binary);
/* Whether tb_compile would find the program in the precompiled pack or the disk cache. */
bool tb_is_compiled(const tb_program *program, int arch);
/* Writes what tb_compile gave for `program` and `arch` to a pack (pack.h). A failure shows in ferror(pack).
 */
void tb_binary_add_to_pack(const tb_binary *binary, const tb_program *program, int arch, FILE *pack);
void tb_binary_free(tb_binary *binary);

/* The PTX that tb_compile assembles, with .file and .loc directives, as a string that the caller frees. It
 * does not run the assembler. tb_compile leaves its PTX in the cache, so whoever needs both asks for the
 * machine code first, and pays for one run of NVRTC. */
tilebed_status tb_compile_ptx(const tb_program *program, int arch, char **ptx);

/* A driver cannot load the code of a later major version of CUDA, so from now on no such NVRTC is used. */
void tb_compile_limit_to_driver(int cuda_major);

#endif
