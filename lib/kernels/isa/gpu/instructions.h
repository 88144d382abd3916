/* The GPU side of isa.h. A wrapper with an immediate operand has to be a macro. */
#ifndef TB_ISA_GPU_INSTRUCTIONS_H
#define TB_ISA_GPU_INSTRUCTIONS_H

#define DEVICE static inline __device__ __attribute__((always_inline))
#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")

#ifndef MOST_BLOCKS
#define MOST_BLOCKS 32 /* compile.c lowers it for a kernel that spills */
#endif

/* Declares the entry point `name`, which calls `body(const parameters *)`. The compiler keeps registers low
 * enough for `blocks` blocks of `threads` threads on one multiprocessor. */
#define KERNEL(name, body, parameters, threads, blocks)                                                  \
  extern "C" __global__ void __launch_bounds__(threads, (blocks) < MOST_BLOCKS ? (blocks) : MOST_BLOCKS) \
      name(const __grid_constant__ parameters p) {                                                       \
    body(&p);                                                                                            \
  }

#include "isa/gpu/arithmetic.h"
#include "isa/gpu/memory.h"
#include "isa/gpu/threads.h"

#if TARGET_ARCH >= 90
#include "isa/gpu/tma.h"
#endif

#if defined(MATRIX_MMA) || defined(MATRIX_WMMA)
#include "isa/gpu/warp_matrix.h"
#elif defined(MATRIX_WGMMA)
#include "isa/gpu/wgmma.h"
#endif

#endif
