/* The CPU side of isa.h. Each twin is documented by the wrapper of the same name under gpu/. A twin that can
 * break a rule is a macro, so that the report can name the kernel's own line. */
#ifndef TB_ISA_CPU_INSTRUCTIONS_H
#define TB_ISA_CPU_INSTRUCTIONS_H

#include "isa/cpu/calls.h"

#define DEVICE static inline
#define UNROLL
#define ROLLED

#define TWIN_SITE __FILE__ ":" STRING(__LINE__)

static tb_calls tb_twin;

#define KERNEL(name, body, parameters, threads, blocks)                            \
  static void PASTE(tb_run_, name)(const void *p) { body((const parameters *)p); } \
  const tb_entry name = {PASTE(tb_run_, name), &tb_twin, sizeof(parameters), threads, blocks, TWIN_SITE};

#include "isa/cpu/arithmetic.h"
#include "isa/cpu/memory.h"
#include "isa/cpu/threads.h"

#if TARGET_ARCH >= 90
#include "isa/cpu/tma.h"
#endif

#if defined(MATRIX_MMA) || defined(MATRIX_WMMA) || defined(MATRIX_WGMMA)
#include "isa/cpu/matrix.h"
#endif

#endif
