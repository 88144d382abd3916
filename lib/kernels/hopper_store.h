/* hopper.c's quick epilogue, for D = alpha A B with D row-major and aligned. Two products back to back may
 * have a ReLU as well.
 *
 * A warp rounds its sums in registers and writes them to a box of 16 rows by STORE_BYTES in shared memory,
 * from where TMA takes them while the warp moves on. It has two boxes, which it uses in turn. A middle matrix
 * is written in the same way, straight to its place.
 */
#ifndef TB_KERNELS_HOPPER_STORE_H
#define TB_KERNELS_HOPPER_STORE_H

#include "epilogue.h"

enum { BOX_N = STORE_BYTES / sizeof(output), BOX_BYTES = 16 * STORE_BYTES };

typedef struct {
  scalar alpha;
  bool relu;
} quick_steps;

DEVICE quick_steps quick_steps_of(const gemm_parameters *p) {
  const quick_steps steps = {scalar_value(&p->alpha), MIDDLE && p->activation == ACTIVATION_RELU};
  return steps;
}

DEVICE void finish_pair(output *pair, const accumulator_register *row, int number, quick_steps steps) {
  stashed sums[2];
  scalar values[2];
  pair_of_sums(sums, row, number);
  UNROLL for (int i = 0; i < 2; i++) {
    values[i] = multiply(steps.alpha, (scalar)WIDEN(ACCUMULATOR_TYPE)(sums[i]));
    if (steps.relu) values[i] = relu(values[i]);
  }
  narrow_all(pair, values, 2);
}

/* Writes the 16 columns that start at `column` of the warp's rows, `at` bytes into a box `width` bytes wide.
 */
DEVICE void fill_columns(u32 box, int width, int at, const accumulator_register *row, int column,
                         quick_steps steps) {
  const int lane = lane_index();
  u32 packed[4];
  UNROLL for (int i = 0; i < 4; i++) {
    output pair[2];
    finish_pair(pair, row, column / 4 + i, steps);
    const int offset = (i % 2 * 8 + lane / 4) * width + at + (i / 2 * 8 + lane % 4 * 2) * (int)sizeof(output);
    if (sizeof(output) == 2) copy_bits(&packed[i], pair, MIN(sizeof pair, 4));
    if (sizeof(output) != 2) store_shared(box + (u32)swizzle(offset, width), pair, sizeof pair);
  }
  if (sizeof(output) == 2)
    store_matrices(box + (u32)swizzle(lane % 16 * width + at + lane / 16 * 16, width), packed);
}

#if MIDDLE
/* The middle matrix's width is a multiple of 16. */
DEVICE void store_middle(const gemm_parameters *p, tile_place place, const warp_role *role,
                         const accumulators *sums) {
  const quick_steps steps = quick_steps_of(p);
  UNROLL for (int i = 0; i < INSTRUCTIONS_M; i++) {
    UNROLL for (int column = 0; column < WARP_N; column += 16) {
      const int first = place.column * TILE_N + column, at = modulo(first * INPUT_BYTES, A_PITCH);
      const u32 box = middle_address(role->row + i * role->row_step, first - at / INPUT_BYTES);
      if (first < (int)p->n) fill_columns(box, A_PITCH, at, sums->at[i], column, steps);
    }
  }
}
#endif

/* `turn` says which box is next, and lasts from one tile to another. */
DEVICE void store_by_tma(const gemm_parameters *p, const tensor_map *map, tile_place place,
                         const warp_role *role, const accumulators *sums, u32 *turn) {
  const quick_steps steps = quick_steps_of(p);
  const bool issues = elect_one();
  UNROLL for (int i = 0; i < INSTRUCTIONS_M; i++) {
    UNROLL for (int column = 0; column < WARP_N; column += BOX_N) {
      if (MIDDLE && place.column * TILE_N + column >= (int)p->n) break;
      const u32 box = role->stash + (*turn ^= BOX_BYTES);
      if (issues) tma_store_wait(1);
      warp_sync();
      UNROLL for (int c = 0; c < BOX_N; c += 16) {
        fill_columns(box, STORE_BYTES, c * (int)sizeof(output), sums->at[i], column + c, steps);
      }
      async_proxy_fence();
      warp_sync();
      if (issues) {
        tma_store(box, map, place.column * TILE_N + column,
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
