/* hopper.c's quick epilogue, for D = alpha A B with D row-major and aligned.
 *
 * A warp rounds its sums in registers and writes them to a box of 16 rows by STORE_BYTES in shared memory,
 * from where TMA takes them while the warp moves on. It has two boxes, which it uses in turn.
 */
#ifndef TB_KERNELS_HOPPER_STORE_H
#define TB_KERNELS_HOPPER_STORE_H

#include "epilogue.h"

enum { BOX_N = STORE_BYTES / sizeof(output), BOX_BYTES = 16 * STORE_BYTES };

DEVICE void scaled_pair(scalar *values, const accumulator_register *row, int pair, scalar alpha) {
  stashed sums[2];
  pair_of_sums(sums, row, pair);
  UNROLL for (int i = 0; i < 2; i++) values[i] = multiply(alpha, (scalar)WIDEN(ACCUMULATOR_TYPE)(sums[i]));
}

/* Writes the 16 columns that start at `column` of the warp's rows, and at `at` bytes into the box's. */
DEVICE void fill_columns(u32 box, int at, const accumulator_register *row, int column, scalar alpha) {
  const int lane = lane_index();
  u32 packed[4];
  UNROLL for (int i = 0; i < 4; i++) {
    scalar values[2];
    scaled_pair(values, row, column / 4 + i, alpha);
    if (sizeof(output) == 2) {
      packed[i] = narrow_pair(values[0], values[1]);
    } else {
      const output pair[2] = {narrow(values[0]), narrow(values[1])};
      const int offset = (i % 2 * 8 + lane / 4) * STORE_BYTES + at + (i / 2 * 8 + lane % 4 * 2) * 4;
      store_shared(box + (u32)swizzle(offset, STORE_BYTES), pair, sizeof pair);
    }
  }
  if (sizeof(output) == 2)
    store_matrices(box + (u32)swizzle(lane % 16 * STORE_BYTES + at + lane / 16 * 16, STORE_BYTES), packed);
}

/* `turn` says which box is next, and lasts from one tile to another. */
DEVICE void store_by_tma(const hopper_parameters *p, tile_place place, const warp_role *role,
                         const accumulators *sums, u32 *turn) {
  const scalar alpha = scalar_value(&p->gemm.alpha);
  const bool issues = elect_one();
  UNROLL for (int i = 0; i < INSTRUCTIONS_M; i++) {
    UNROLL for (int column = 0; column < WARP_N; column += BOX_N) {
      const u32 box = role->stash + (*turn ^= BOX_BYTES);
      if (issues) tma_store_wait(1);
      warp_sync();
      UNROLL for (int c = 0; c < BOX_N; c += 16) {
        fill_columns(box, c * (int)sizeof(output), sums->at[i], column + c, alpha);
      }
      async_proxy_fence();
      warp_sync();
      if (issues) {
        tma_store(box, &p->d_map, place.column * TILE_N + column,
                  place.row * TILE_M + role->row + i * role->row_step, place.matrix);
        tma_store_commit();
      }
    }
  }
}

/* Returns once TMA has read both boxes, so that their memory may be reused or given up. */
DEVICE void await_boxes(void) {
  if (elect_one()) tma_store_wait(0);
  warp_sync();
}

#endif
