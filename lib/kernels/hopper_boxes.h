/* Boxes: how the quick epilogue of hopper.c rounds a warp's sums, and lays them out in shared memory.
 *
 * It serves D = alpha A B with D row-major. Two products back to back may have a ReLU as well. A box is 16
 * rows by STORE_BYTES, swizzled as TMA expects. A middle matrix is written as a box is, straight to its
 * place.
 */
#ifndef TB_KERNELS_HOPPER_BOXES_H
#define TB_KERNELS_HOPPER_BOXES_H

#include "epilogue.h"

enum {
  BOX_N = STORE_BYTES / sizeof(output),
  BOX_BYTES = 16 * STORE_BYTES,
  BOXES_N = WARP_N / BOX_N,
  BOXES = PLANES * INSTRUCTIONS_M * BOXES_N,
  SCALES_IN_PLACE = PLANES == 1 && FORMAT(ACCUMULATOR_TYPE) == FORMAT(SCALAR_TYPE)
};

/* What is still to be done to the sums. */
typedef struct {
  scalar alpha[PLANES];
  bool relu;
} quick_steps;

/* A lane's four pairs of outputs in 16 columns. */
typedef struct {
  u32 pairs[4][(sizeof(output) + 1) / 2];
} rounded;

/* Where it can, it applies alpha at once, and not at all if that is 1. `to` may be NULL. */
DEVICE quick_steps start_quick_steps(const gemm_parameters *p, const destination *to, accumulators *sums) {
  quick_steps steps = {{0}, MIDDLE && p->activation == ACTIVATION_RELU};
  UNROLL for (int plane = 0; plane < PLANES; plane++) steps.alpha[plane] =
      to ? to[plane].alpha : scalar_value(&p->alpha);
  if (SCALES_IN_PLACE && steps.alpha[0] != 1) {
    UNROLL for (int i = 0; i < INSTRUCTIONS_M; i++) {
      UNROLL for (int r = 0; r < INSTRUCTIONS_N * D_REGISTERS; r++) {
        sums->at[i][r] = (accumulator_register)multiply(steps.alpha[0], (scalar)sums->at[i][r]);
      }
    }
    pin_sums(sums); /* keeps this a branch */
  }
  return steps;
}

/* `row` counts the warp's sets of 16 rows, through one plane and then the other. */
DEVICE rounded round_columns(const accumulators *sums, int row, int column, quick_steps steps) {
  rounded result = {{{0}}};
  UNROLL for (int pair = 0; pair < 4; pair++) {
    stashed held[PLANES][2];
    scalar values[2];
    output outputs[2];
    UNROLL for (int plane = 0; plane < PLANES; plane++) {
      pair_of_sums(held[plane], sums[plane].at[row % INSTRUCTIONS_M], column / 4 + pair);
    }
    UNROLL for (int i = 0; i < 2; i++) {
      const scalar x = (scalar)WIDEN(ACCUMULATOR_TYPE)(held[0][i]),
                   y = (scalar)WIDEN(ACCUMULATOR_TYPE)(held[PLANES - 1][i]);
      values[i] = SCALES_IN_PLACE ? x : multiply(steps.alpha[0], x);
      if (PLANES == 2)
        values[i] = scale_complex(row / INSTRUCTIONS_M, steps.alpha[0], steps.alpha[PLANES - 1], x, y);
      if (steps.relu) values[i] = relu(values[i]);
    }
    narrow_all(outputs, values, 2);
    copy_bits(result.pairs[pair], outputs, sizeof outputs);
  }
  return result;
}

/* Writes 16 columns, `at` bytes into a box `width` bytes wide. */
DEVICE void place_columns(u32 box, int width, int at, const rounded *columns, int lane) {
  if (sizeof(output) == 2) {
    const u32 matrices[4] = {columns->pairs[0][0], columns->pairs[1][0], columns->pairs[2][0],
                             columns->pairs[3][0]};
    store_matrices(box + (u32)swizzle(lane % 16 * width + at + lane / 16 * 16, width), matrices);
    return;
  }
  /* Eight lines down, the swizzle is the same; further along a line, it flips the same bits. */
  const int first = swizzle(lane / 4 * width + lane % 4 * 2 * (int)sizeof(output), width);
  UNROLL for (int i = 0; i < 4; i++) {
    const int along = at + i / 2 * 8 * (int)sizeof(output);
    store_shared(box + (u32)((first ^ (along & ~15)) + (along & 15) + i % 2 * 8 * width), columns->pairs[i],
                 2 * sizeof(output));
  }
}

/* Where the warp's box number `box` lies in the tile. */
DEVICE step box_corner(const warp_role *role, int box) {
  return corner_of(patch_corner(role->warp, box / BOXES_N % INSTRUCTIONS_M * PATCHES_N).line,
                   box % BOXES_N * BOX_N);
}

#if MIDDLE
/* The middle matrix's width is a multiple of 16. */
DEVICE void store_middle(const gemm_parameters *p, tile_place place, const warp_role *role,
                         accumulators *sums) {
  const quick_steps steps = start_quick_steps(p, NULL, sums);
  const int lane = late_lane_index();
  UNROLL for (int row = 0; row < INSTRUCTIONS_M; row++) {
    UNROLL for (int column = 0; column < WARP_N; column += 16) {
      const int first = place.column * TILE_N + column, at = modulo(first * INPUT_BYTES, A_PITCH);
      const rounded columns = round_columns(sums, row, column, steps);
      if (first < (int)p->n)
        place_columns(middle_address(box_corner(role, row * BOXES_N).line, first - at / INPUT_BYTES), A_PITCH,
                      at, &columns, lane);
    }
  }
}
#endif

/* Lanes store `width` neighbours at a time, and several at once. */
DEVICE void empty_box(u32 box, const destination *to, step corner, int width) {
  const int across = MIN(BOX_N / width, 32), down = 32 / across, bytes = width * (int)sizeof(output);
  const int lines_at_once = MIN(16, 8 * down), lane = late_lane_index();
  const step first = {quotient(lane, across), modulo(lane, across) * width};
  const step room = {to->lines - corner.line - first.line, to->length - corner.position - first.position};
  output *d = to->d + offset_of(to->ldd, to->line + corner.line + first.line,
                                to->position + corner.position + first.position);
  ROLLED for (int done = 0; done < 16; done += lines_at_once) {
    UNROLL for (int i = 0; i < lines_at_once; i += down, d += down * line_stride(to->ldd)) {
      UNROLL for (int position = 0; position < BOX_N; position += across * width) {
        const int offset = (first.line + i) * STORE_BYTES + (first.position + position) * (int)sizeof(output);
        output values[16 / sizeof(output)];
        load_shared(values, box + (u32)(swizzle(offset, STORE_BYTES) + done * STORE_BYTES), bytes);
        if (done + i < room.line && position < room.position)
          store_global(d + position_offset(to->ldd, position), values, bytes);
      }
    }
  }
}

/* For a D that has no tensor map: the warp reads each box back along its rows, and stores it itself. */
DEVICE void store_by_threads(const gemm_parameters *p, const destination *to, const warp_role *role,
                             accumulators *sums) {
  enum { WIDE = 16 / sizeof(output) };
  const quick_steps steps = start_quick_steps(p, to, sums);
  const int lane = late_lane_index();
  UNROLL for (int box = 0; box < BOXES; box++) {
    const destination *plane = to + box / BOXES_N / INSTRUCTIONS_M;
    if (!holds(plane, box_corner(role, box))) continue;
    UNROLL for (int c = 0; c < BOX_N; c += 16) {
      const rounded columns = round_columns(sums, box / BOXES_N, box % BOXES_N * BOX_N + c, steps);
      place_columns(role->stash, STORE_BYTES, c * (int)sizeof(output), &columns, lane);
    }
    warp_sync();
    if (alignment_of(plane->d, plane->ldd * (s64)sizeof(output)) == 16 && modulo(plane->length, WIDE) == 0)
      empty_box(role->stash, plane, box_corner(role, box), WIDE);
    else
      empty_box(role->stash, plane, box_corner(role, box), 1);
    warp_sync();
  }
}

#endif
