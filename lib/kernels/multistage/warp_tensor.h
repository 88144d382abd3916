/* What mma.sync and wmma have in common: a warp's tile is a grid of instructions, and shared memory holds
 * each operand in the layout that it has in global memory, with its stored rows padded to spread them over
 * banks.
 */
#ifndef TB_KERNELS_MULTISTAGE_WARP_TENSOR_H
#define TB_KERNELS_MULTISTAGE_WARP_TENSOR_H

#include "epilogue/staging.h"
#include "operand.h"

enum { INSTRUCTIONS_M = WARP_M / INSTRUCTION_M, INSTRUCTIONS_N = WARP_N / INSTRUCTION_N };

typedef struct {
  accumulator_register at[INSTRUCTIONS_M][INSTRUCTIONS_N][D_REGISTERS];
} accumulators;

typedef struct {
  operand_register a[INSTRUCTIONS_M * A_REGISTERS], b[INSTRUCTIONS_N * B_REGISTERS];
} fragments;

DEVICE int chunk_bytes(operand x) { return MIN(16, x.contiguous_bytes); }
DEVICE int chunk_offset(operand x, int strided, int at) { return strided * x.pitch + at; }

/* Bytes from one element of a tile to that `row` rows and `k` values of k further on. */
DEVICE u32 element_offset(operand x, int row, int k) {
  return (u32)(x.k_major ? chunk_offset(x, row, k * element_bytes(x))
                         : chunk_offset(x, k, row * element_bytes(x)));
}

DEVICE void multiply_instruction(accumulator_register *d, const operand_register *a,
                                 const operand_register *b) {
#if PROMOTES_ACCUMULATORS /* fp8 tensor cores keep about 14 bits of a sum, so the long sum is formed outside \
                             them */
  accumulator_register products[D_REGISTERS] = {0};
  warp_mma(products, a, b);
  UNROLL for (int i = 0; i < D_REGISTERS; i++) d[i] += products[i];
#else
  warp_mma(d, a, b);
#endif
}

/* Only kernels with two planes negate, so only their types are served. */
#if FORMAT(A_TYPE) == FORMAT_f64
DEVICE operand_register negated(operand_register x) { return -x; }
#else
DEVICE operand_register negated(operand_register x) { return x ^ (A_BITS == 32 ? 0x80000000u : 0x80008000u); }
#endif

/* Multiplies x's A by y's B. Alternate rows run backwards, so that each instruction shares an operand with
 * the one before. */
DEVICE void multiply_fragments(accumulators *acc, const fragments *x, const fragments *y, bool negate) {
  UNROLL for (int i = 0; i < INSTRUCTIONS_M; i++) {
    operand_register a[A_REGISTERS];
    UNROLL for (int r = 0; r < A_REGISTERS; r++) {
      a[r] = negate ? negated(x->a[i * A_REGISTERS + r]) : x->a[i * A_REGISTERS + r];
    }
    UNROLL for (int step = 0; step < INSTRUCTIONS_N; step++) {
      const int j = i % 2 ? INSTRUCTIONS_N - 1 - step : step;
      multiply_instruction(acc->at[i][j], a, y->b + j * B_REGISTERS);
    }
  }
}

#endif
