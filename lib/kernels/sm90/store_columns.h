/* The register epilogue for a column-major D = alpha A B. The lanes that share a column of the accumulators
 * hold neighbours in such a D, so they store straight from their registers. */
#ifndef TB_KERNELS_SM90_STORE_COLUMNS_H
#define TB_KERNELS_SM90_STORE_COLUMNS_H

#include "epilogue/epilogue.h"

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

DEVICE void store_columns(const output_tile *to, const warp_role *role, const accumulators *acc) {
  const bool in_pairs = A_IN_REGISTERS && to->contiguous_extent % 2 == 0 &&
                        alignment_of(to->d, to->ldd * (s64)sizeof(output)) >= 2 * (int)sizeof(output);
  UNROLL for (int i = 0; i < INSTRUCTIONS_M; i++) {
    const int first_row = epi_tile_corner(role->warp, i * EPI_TILES_N).contiguous;
    if (in_pairs)
      store_rows(to, acc->at[i], first_row, 2);
    else
      store_rows(to, acc->at[i], first_row, 1);
  }
}

#endif
