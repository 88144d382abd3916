/* The tensor core's arithmetic, for every input type but f64, as an H100 does it. */
#ifndef TB_SIMULATOR_MULTIPLY_H
#define TB_SIMULATOR_MULTIPLY_H

#include "simulator/machine.h"

enum { TB_MOST_M = 64, TB_MOST_N = 256, TB_MOST_K = 32, TB_MOST_WORDS = 8 };

/* Word w of a row of A or a column of B holds its bytes 4w to 4w + 3 along k. */
struct tb_operands {
  uint32_t a[TB_MOST_WORDS][TB_MOST_M], b[TB_MOST_WORDS][TB_MOST_N];
  /* Room for tb_multiply to unpack A into, which would crowd a fiber's stack. */
  float a_values[TB_MOST_K][TB_MOST_M];
  int32_t a_exponents[TB_MOST_K][TB_MOST_M];
};

int tb_input_bytes(const tb_instruction *instruction);
int tb_sum_bytes(const tb_instruction *instruction);

/* Adds A B to `sums`, which is m x n and row-major, and holds the bits of s32 or f32 values. */
void tb_multiply(const tb_instruction *instruction, tb_operands *operands, uint32_t *sums);

/* Move one lane's registers to or from its warp's rows of `sums`, where f16 values are widened to f32. Lane l
 * holds pairs of neighbours: from column 2 (l % 4) of each eight, in row l / 4 and, unless m is 8, 8 below.
 */
void tb_sums_from_registers(const tb_instruction *instruction, uint32_t *sums, int lane,
                            const void *registers);
void tb_sums_to_registers(const tb_instruction *instruction, const uint32_t *sums, int lane, void *registers);

#endif
