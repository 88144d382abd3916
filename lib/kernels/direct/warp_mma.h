/* direct/gemm.c's product by mma.sync, where a tile is one warp's.
 *
 * Which rows, columns and values of k an instruction's places stand for is free, as long as A, B and D agree.
 * Here each lane's are neighbours. So lane l loads the (l / 4)th set of rows of both operands, for quarter l
 * % 4 of the tile's k, and its accumulators are a plain epilogue tile of D: in row l / 4 and column l % 4 of
 * the tile's 8 x 4.
 */
#ifndef TB_KERNELS_DIRECT_WARP_MMA_H
#define TB_KERNELS_DIRECT_WARP_MMA_H

#include "direct/iterator.h"
#include "numbers.h"

enum {
  LANE_K = TILE_K / 4,
  INSTRUCTIONS_M = TILE_M / INSTRUCTION_M,
  INSTRUCTIONS_N = TILE_N / 8,
  HALVES = INSTRUCTION_M / 8
};

typedef struct {
  accumulator_register at[INSTRUCTIONS_M][INSTRUCTIONS_N][D_REGISTERS];
} accumulators;

DEVICE tile_coord own_epi_tile(tile_coord tile) {
  const tile_coord epi_tile = {tile.matrix, tile.row * 8 + lane_index() / 4,
                               tile.column * 4 + lane_index() % 4};
  return epi_tile;
}

DEVICE operand_register pack_inputs(const A_TYPE *inputs, const operand_iterator *s, int row, int k) {
  A_TYPE together[INPUTS_PER_REGISTER];
  operand_register packed;
  UNROLL for (int i = 0; i < INPUTS_PER_REGISTER; i++) together[i] = input_at(inputs, s, LANE_K, row, k + i);
  copy_bits(&packed, together, sizeof packed);
#if FORMAT(A_TYPE) == FORMAT_tf32
  packed = round_to_tf32(packed);
#endif
  return packed;
}

/* `valid` is how many values of k are left, from the lane's first. */
DEVICE void load_fragment(A_TYPE *inputs, operand_iterator *s, s64 k, int valid) {
  if (s->takes_vectors && (!s->k_major || (k & (s->vector - 1)) == 0))
    load_inputs(inputs, s, LANE_K, valid, true);
  else
    load_inputs(inputs, s, LANE_K, valid, false);
  iterator_advance(s, TILE_K);
}

DEVICE void multiply_step(accumulators *acc, operand_iterator *rows, operand_iterator *columns, s64 depth,
                          int valid) {
  A_TYPE a[EPI_TILE_M * LANE_K] = {0}, b[INSTRUCTIONS_N * LANE_K] = {0};
  load_fragment(a, rows, depth, valid);
  load_fragment(b, columns, depth, valid);
  UNROLL for (int k = 0; k < LANE_K; k += INSTRUCTION_K / 4) {
    UNROLL for (int at = 0; at < INSTRUCTIONS_M * INSTRUCTIONS_N; at++) {
      const int i = at / INSTRUCTIONS_N, j = at % INSTRUCTIONS_N;
      operand_register x[A_REGISTERS], y[B_REGISTERS];
      UNROLL for (int r = 0; r < A_REGISTERS; r++) {
        x[r] = pack_inputs(a, rows, i * HALVES + r % HALVES, k + r / HALVES * INPUTS_PER_REGISTER);
      }
      UNROLL for (int r = 0; r < B_REGISTERS; r++) y[r] =
          pack_inputs(b, columns, j, k + r * INPUTS_PER_REGISTER);
      warp_mma(acc->at[i][j], x, y);
    }
  }
}

DEVICE void multiply_tile(wide_accumulator *acc, const gemm_parameters *p, tile_coord place, source a,
                          source b) {
  const int lane = lane_index(), first_k = lane % 4 * LANE_K;
  operand_iterator rows = iterator_of(p, true, a, EPI_TILE_M, LANE_K, place.row * 8 + lane / 4);
  operand_iterator columns = iterator_of(p, false, b, INSTRUCTIONS_N, LANE_K, place.column * 8 + lane / 4);
  accumulators tile = {0};
  iterator_advance(&rows, first_k);
  iterator_advance(&columns, first_k);
  ROLLED for (int left = (int)p->k; left > 0; left -= TILE_K)
      multiply_step(&tile, &rows, &columns, p->k, left - first_k);
  UNROLL for (int at = 0; at < EPI_TILE_M * EPI_TILE_N; at++) {
    const int row = at / EPI_TILE_N, column = at % EPI_TILE_N;
    acc[accumulator_index(row, column)] =
        (wide_accumulator)
            tile.at[row / HALVES][column % INSTRUCTIONS_N][row % HALVES * 2 + column / INSTRUCTIONS_N];
  }
}

#endif
