/* The register epilogue for a column-major D = alpha A B. The lanes that share a column of the accumulators
 * hold neighbours in such a D, so they store straight from their registers. */
#ifndef TB_KERNELS_SM90_STORE_COLUMNS_H
#define TB_KERNELS_SM90_STORE_COLUMNS_H

#include "epilogue/epilogue.h"
#include "sm90/pipeline.h"

/* A lane stores its two rows of a column, `width` elements at a time. */
DEVICE void store_rows(const output_tile *to, const accumulator_register *acc, int first_row, int width) {
  const int lane = late_lane_index(), row = first_row + fragment_row(0, lane / 4), lower = fragment_row(1, 0);
  const int rows = to->contiguous_extent - row, columns = to->strided_extent - lane % 4 * 2;
  output *d = to->d + offset_of(to->ldd, to->strided + lane % 4 * 2, to->contiguous + row);
  UNROLL for (int column = 0; column < WARP_N; column += 8, d += 8 * to->ldd) {
    accumulator held[2][2];
    accumulator_pair(held[0], acc, column / 4);
    accumulator_pair(held[1], acc, column / 4 + 1);
    UNROLL for (int i = 0; i < 2; i++) {
      scalar values[2];
      output outputs[2];
      UNROLL for (int j = 0; j < 2; j++) values[j] =
          multiply(to->alpha, (scalar)WIDEN(ACCUMULATOR_TYPE)(held[j][i]));
      narrow_all(outputs, values, 2);
      UNROLL for (int j = 0; j < 2; j += width) {
        if (column + i < columns && j * lower < rows)
          store_global(d + i * to->ldd + j * lower, outputs + j, width * (int)sizeof(output));
      }
    }
  }
}

/* A plain product with wide tiles is swapped to have a row-major D, but these operations cannot be. */
enum {
  TURNED_BYTES = 16 * 16 * 2,
  TURNS_ROWS = (SPARSE_A || CONVOLUTION) && !A_IN_REGISTERS && sizeof(output) == 2 && WARP_N % 16 == 0 &&
               WARP_N >= 64 && WARP_EPI_SMEM_BYTES >= 2 * TURNED_BYTES
};

/* Of half of a column's 16 rows, in the memory of the warpgroup's warp `warp`. The rotation by warps and the
 * exchange of halves avoid bank conflicts. */
DEVICE u32 turned_offset(int warp, int column, int half) {
  return (u32)(warp * WARP_EPI_SMEM_BYTES + (column + warp) % 16 * 32 + (half ^ (column / 4 & 1)) * 16);
}

/* A warpgroup turns 16 columns at a time in shared memory, so that eight lanes store a column's 64 rows as a
 * whole cache line. L2 is much slower to take scattered sectors. */
DEVICE void store_turned_rows(const output_tile *to, const accumulator_register *acc, int first_row,
                              const warp_role *role) {
  const int lane = late_lane_index(), warp = role->warp % 4, own_column = warp * 4 + lane / 8;
  const int columns = to->strided_extent - own_column, barrier = FIRST_WARPGROUP_BARRIER + role->warp / 4;
  const u32 smem = role->epi_smem - (u32)warp * WARP_EPI_SMEM_BYTES,
            written = smem + turned_offset(warp, lane / 16 * 8 + lane % 8, lane / 8 % 2),
            read = smem + turned_offset(lane % 8 / 2, own_column, lane % 2);
  output *d = to->d + offset_of(to->ldd, to->strided + own_column, to->contiguous + first_row + lane % 8 * 8);
  UNROLL for (int column = 0; column < WARP_N; column += 16, d += 16 * to->ldd) {
    alignas(16) output outputs[8];
    UNROLL for (int pair = 0; pair < 4; pair++) {
      accumulator held[2];
      accumulator_pair(held, acc, column / 4 + pair);
      const scalar values[] = {multiply(to->alpha, (scalar)WIDEN(ACCUMULATOR_TYPE)(held[0])),
                               multiply(to->alpha, (scalar)WIDEN(ACCUMULATOR_TYPE)(held[1]))};
      narrow_all(outputs + 2 * pair, values, 2);
    }
    u32 words[4];
    copy_bits(words, outputs, sizeof words);
    const u32 buffer = (u32)column / 16 % 2 * TURNED_BYTES;
    stmatrix_trans(written + buffer, words);
    bar_sync(barrier, 128);
    load_shared(words, read + buffer, sizeof words);
    if (column < columns) store_global(d, words, sizeof words);
  }
  bar_sync(barrier, 128);
}

DEVICE void store_columns(const gemm_parameters *p, const output_tile *to, const warp_role *role,
                          const accumulators *acc) {
  const bool in_pairs = A_IN_REGISTERS && to->contiguous_extent % 2 == 0 &&
                        alignment_of(to->d, to->ldd * (s64)sizeof(output)) >= 2 * (int)sizeof(output);
  UNROLL for (int i = 0; i < INSTRUCTIONS_M; i++) {
    const int first_row = epi_tile_corner(role->warp, i * EPI_TILES_N).contiguous;
    const int warpgroup_row = first_row - role->warp % 4 * 16;
    if (TURNS_ROWS && !is_cluster_split(p) && warpgroup_row + 64 <= to->contiguous_extent &&
        alignment_of(to->d, to->ldd * 2) == 16)
      store_turned_rows(to, acc->at[i], warpgroup_row, role);
    else if (in_pairs)
      store_rows(to, acc->at[i], first_row, 2);
    else
      store_rows(to, acc->at[i], first_row, 1);
  }
}

#endif
