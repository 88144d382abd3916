/* What mma.sync and wmma have in common: a warp's tile is a grid of instructions, and shared memory holds
 * each operand in the layout that it has in global memory, with its stored rows padded to spread them over
 * banks.
 */
#ifndef TB_KERNELS_MULTISTAGE_WARP_TENSOR_H
#define TB_KERNELS_MULTISTAGE_WARP_TENSOR_H

#include "epilogue/staging.h"
#include "operand.h"
#if SPARSE_A
#include "loader/metadata.h"
#endif

enum { INSTRUCTIONS_M = WARP_M / INSTRUCTION_M, INSTRUCTIONS_N = WARP_N / INSTRUCTION_N };

typedef struct {
  accumulator_register at[INSTRUCTIONS_M][INSTRUCTIONS_N][D_REGISTERS];
} accumulators;

typedef struct {
  operand_register a[INSTRUCTIONS_M * A_REGISTERS], b[INSTRUCTIONS_N * B_REGISTERS];
  u32 metadata[INSTRUCTIONS_M]; /* of a sparse A */
} fragments;

DEVICE int chunk_bytes(operand x) { return MIN(16, x.contiguous_bytes); }
DEVICE int chunk_offset(operand x, int strided, int at) { return strided * x.pitch + at; }

/* Bytes from one element of a tile to that `row` rows and `k` values of k further on. */
DEVICE u32 element_offset(operand x, int row, int k) {
  return (u32)(x.k_major ? chunk_offset(x, row, bytes_of(x, k)) : chunk_offset(x, k, row * element_bytes(x)));
}

DEVICE void multiply_instruction(accumulator_register *d, const operand_register *a,
                                 const operand_register *b, bool negate) {
#if PROMOTES_ACCUMULATORS
  /* fp8 tensor cores keep about 14 bits of a sum, so the long sum is formed outside them. */
  accumulator_register products[D_REGISTERS] = {0};
  warp_mma(products, a, b);
  UNROLL for (int i = 0; i < D_REGISTERS; i++) d[i] += products[i];
#else
  warp_mma_signed(d, a, b, negate);
#endif
}

/* Only kernels with two planes negate. The f64 instruction does so itself, and for the other types of those
 * kernels the sign bits are flipped. */
enum { INSTRUCTION_NEGATES = sizeof(accumulator_register) == 8 };
DEVICE operand_register negated(operand_register x) {
  return INSTRUCTION_NEGATES ? x : (operand_register)((u32)x ^ (A_BITS == 32 ? 0x80000000u : 0x80008000u));
}

/* Multiplies x's A by y's B. Alternate rows run backwards, so that each instruction shares an operand with
 * the one before. */
DEVICE void multiply_fragments(accumulators *acc, const fragments *x, const fragments *y, bool negate) {
  UNROLL for (int i = 0; i < INSTRUCTIONS_M; i++) {
    operand_register a[A_REGISTERS + 1];
    if (SPARSE_A) a[A_REGISTERS] = x->metadata[i];
    UNROLL for (int r = 0; r < A_REGISTERS; r++) {
      a[r] = negate ? negated(x->a[i * A_REGISTERS + r]) : x->a[i * A_REGISTERS + r];
    }
    UNROLL for (int step = 0; step < INSTRUCTIONS_N; step++) {
      const int j = i % 2 ? INSTRUCTIONS_N - 1 - step : step;
      multiply_instruction(acc->at[i][j], a, y->b + j * B_REGISTERS, negate && INSTRUCTION_NEGATES);
    }
  }
}

#endif
