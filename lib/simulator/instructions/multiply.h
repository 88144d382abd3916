/* The tensor core's arithmetic, for every input type but f64, as an H100 does it. */
#ifndef TB_SIMULATOR_MULTIPLY_H
#define TB_SIMULATOR_MULTIPLY_H

#include "simulator/machine/code.h"

/* A dense instruction takes up to TB_MOST_WORDS of each row, and a sparse one twice as many. */
enum { TB_MOST_M = 64, TB_MOST_N = 256, TB_MOST_K = 64, TB_MOST_WORDS = 8, TB_SPARSE_WORDS = 16 };

/* Word w of a row of A or a column of B holds its bytes 4w to 4w + 3 along k. */
typedef struct tb_mma_operands {
  uint32_t a[TB_SPARSE_WORDS][TB_MOST_M], b[TB_SPARSE_WORDS][TB_MOST_N];
  uint64_t dropped[TB_MOST_M]; /* a bit for each byte of a sparse A that the metadata leaves out */
  uint32_t sums[TB_MOST_M * TB_MOST_N];
  uint32_t products[TB_MOST_M * TB_MOST_N]; /* of a block-scaled instruction, before their scales */
  uint8_t row_origins[TB_MOST_M], column_origins[TB_MOST_N]; /* of undefined values in A and in B */
  /* Room for tb_multiply to unpack A into. */
  float a_values[TB_MOST_K][TB_MOST_M];
  int32_t a_exponents[TB_MOST_K][TB_MOST_M];
} tb_mma_operands;

/* They differ in how they add up products of 8-bit floats. */
typedef enum { TB_MMA_CORE, TB_WGMMA_CORE, TB_TCGEN05_CORE } tb_tensor_core;

/* Adds A B to `sums`, which is m x n and row-major, and holds the bits of s32 or f32 values. */
void tb_multiply(const tb_mma_shape *shape, tb_tensor_core core, tb_mma_operands *operands, uint32_t *sums);

#endif
