/* Rounds a consumer warp's accumulators to D's type and lays them out in shared memory, for a row-major D.
 *
 * The unit is the box of a TMA store: 16 rows by STORE_BYTES, swizzled as TMA expects.
 */
#ifndef TB_KERNELS_SM90_STORE_BOXES_H
#define TB_KERNELS_SM90_STORE_BOXES_H

#include "epilogue/epilogue.h"
#include "sm90/phases.h"

enum {
  BOX_N = STORE_BYTES / sizeof(output),
  BOX_BYTES = 16 * STORE_BYTES,
  BOXES_N = WARP_N / BOX_N,
  BOXES = PLANES * INSTRUCTIONS_M * BOXES_N,
  /* register_epilogue.h turns such accumulators into scalars where they lie, and leaves only their rounding.
   */
  SCALES_IN_PLACE = PLANES == 1 && sizeof(ACCUMULATOR_TYPE) == sizeof(scalar)
};

/* What is left to do to the accumulators as they are rounded. */
typedef struct {
  scalar alpha[PLANES];
  bool relu;
} deferred_ops;

/* A lane's four pairs of outputs in 16 columns. */
typedef struct {
  u32 pairs[4][(sizeof(output) + 1) / 2];
} rounded;

/* `row` counts the warp's sets of 16 rows, through one plane and then the other. */
DEVICE rounded round_columns(const accumulators *acc, int row, int column, deferred_ops ops) {
  rounded result = {{{0}}};
  UNROLL for (int pair = 0; pair < 4; pair++) {
    accumulator held[PLANES][2];
    scalar values[2];
    output outputs[2];
    UNROLL for (int plane = 0; plane < PLANES; plane++) {
      accumulator_pair(held[plane], acc[plane].at[row % INSTRUCTIONS_M], column / 4 + pair);
    }
    UNROLL for (int i = 0; i < 2; i++) {
      const scalar x = (scalar)WIDEN(ACCUMULATOR_TYPE)(held[0][i]),
                   y = (scalar)WIDEN(ACCUMULATOR_TYPE)(held[PLANES - 1][i]);
      values[i] = multiply(ops.alpha[0], x);
      if (SCALES_IN_PLACE) copy_bits(&values[i], &held[0][i], sizeof held[0][i]);
      if (PLANES == 2)
        values[i] = scale_complex(row / INSTRUCTIONS_M, ops.alpha[0], ops.alpha[PLANES - 1], x, y);
      if (ops.relu) values[i] = relu(values[i]);
    }
    narrow_all(outputs, values, 2);
    copy_bits(result.pairs[pair], outputs, sizeof outputs);
  }
  return result;
}

/* In the next two, 16 columns lie `at` bytes into a box `width` bytes wide. This is the row that a lane gives
 * to ldmatrix or stmatrix. */
DEVICE u32 matrix_row_offset(int width, int at, int lane) {
  return (u32)swizzle(fragment_row(lane / 8 % 2, lane % 8) * width + at + lane / 16 * 16, width);
}

/* Eight rows down, the swizzle is the same; further along a row, it flips the same bits. */
DEVICE u32 pair_offset(int width, int at, int pair, int lane) {
  const int strided = fragment_row(A_IN_REGISTERS ? pair % 2 : 0, lane / 4),
            below = A_IN_REGISTERS ? 0 : pair % 2 * 8;
  const int first = swizzle(strided * width + lane % 4 * 2 * (int)sizeof(output), width);
  const int along = at + pair / 2 * 8 * (int)sizeof(output);
  return (u32)((first ^ (along & ~15)) + (along & 15) + below * width);
}

DEVICE void place_columns(u32 box, int width, int at, const rounded *columns, int lane) {
  if (sizeof(output) == 2) stmatrix(box + matrix_row_offset(width, at, lane), (const u32 *)columns);
  UNROLL for (int pair = 0; pair < 4 && sizeof(output) != 2; pair++) {
    store_shared(box + pair_offset(width, at, pair, lane), columns->pairs[pair], 2 * sizeof(output));
  }
}

DEVICE rounded take_columns(u32 box, int at, int lane) {
  rounded columns = {{{0}}};
  if (sizeof(output) == 2) ldmatrix((u32 *)&columns, box + matrix_row_offset(STORE_BYTES, at, lane), 4);
  UNROLL for (int pair = 0; pair < 4 && sizeof(output) != 2; pair++) {
    load_shared(columns.pairs[pair], box + pair_offset(STORE_BYTES, at, pair, lane), 2 * sizeof(output));
  }
  return columns;
}

/* Where the warp's box number `box` lies in the tile. */
DEVICE coord box_corner(const warp_role *role, int box) {
  return corner_of(epi_tile_corner(role->warp, box / BOXES_N % INSTRUCTIONS_M * EPI_TILES_N).strided,
                   box % BOXES_N * BOX_N);
}

#if INTERMEDIATE_N
/* The intermediate matrix's width is a multiple of 16. */
DEVICE void store_intermediate(const gemm_parameters *p, tile_coord place, const warp_role *role,
                               const accumulators *acc, deferred_ops ops) {
  const int lane = late_lane_index();
  UNROLL for (int row = 0; row < INSTRUCTIONS_M; row++) {
    UNROLL for (int column = 0; column < WARP_N; column += 16) {
      const int first = place.column * TILE_N + column, at = modulo(first * (A_BITS / 8), A_PITCH);
      const rounded columns = round_columns(acc, row, column, ops);
      if (first < (int)p->n)
        place_columns(
            intermediate_address(box_corner(role, row * BOXES_N).strided, first - at / (A_BITS / 8)), A_PITCH,
            at, &columns, lane);
    }
  }
}
#endif

/* Lanes store `width` neighbours at a time, and several at once. */
DEVICE void store_box(u32 box, const output_tile *to, coord corner, int width) {
  const int across = MIN(BOX_N / width, 32), down = 32 / across, bytes = width * (int)sizeof(output);
  const int rows_at_once = MIN(16, 8 * down), lane = late_lane_index();
  const coord first = {quotient(lane, across), modulo(lane, across) * width};
  const coord room = {to->strided_extent - corner.strided - first.strided,
                      to->contiguous_extent - corner.contiguous - first.contiguous};
  output *d = to->d + offset_of(to->ldd, to->strided + corner.strided + first.strided,
                                to->contiguous + corner.contiguous + first.contiguous);
  ROLLED for (int done = 0; done < 16; done += rows_at_once) {
    UNROLL for (int i = 0; i < rows_at_once; i += down, d += down * strided_stride(to->ldd)) {
      UNROLL for (int contiguous = 0; contiguous < BOX_N; contiguous += across * width) {
        const int offset =
            (first.strided + i) * STORE_BYTES + (first.contiguous + contiguous) * (int)sizeof(output);
        output values[16 / sizeof(output)];
        load_shared(values, box + (u32)(swizzle(offset, STORE_BYTES) + done * STORE_BYTES), bytes);
        if (done + i < room.strided && contiguous < room.contiguous)
          store_global(d + contiguous_offset(to->ldd, contiguous), values, bytes);
      }
    }
  }
}

/* As store_box, where each row has a place of its own. D is aligned, and its rows are whole accesses. */
DEVICE void scatter_box(u32 box, const gemm_parameters *p, const output_tile *to, coord corner) {
  enum { WIDE = 16 / sizeof(output), ACROSS = BOX_N / WIDE };
  const int lane = late_lane_index(), contiguous = modulo(lane, ACROSS) * WIDE;
  ROLLED for (int strided = quotient(lane, ACROSS); strided < 16; strided += 32 / ACROSS) {
    output values[WIDE], *row = scattered_row(p, to, corner.strided + strided);
    load_shared(values,
                box + (u32)swizzle(strided * STORE_BYTES + contiguous * (int)sizeof(output), STORE_BYTES),
                16);
    if (row && corner.contiguous + contiguous < to->contiguous_extent)
      store_global(row + to->contiguous + corner.contiguous + contiguous, values, 16);
  }
}

/* For a D that has no tensor map: the warp reads each box back along its rows, and stores it itself. */
DEVICE void store_by_threads(const gemm_parameters *p, const output_tile *to, const warp_role *role,
                             const accumulators *acc, deferred_ops ops) {
  enum { WIDE = 16 / sizeof(output) };
  const int lane = late_lane_index();
  UNROLL for (int box = 0; box < BOXES; box++) {
    const output_tile *plane = to + box / BOXES_N / INSTRUCTIONS_M;
    if (!holds(plane, box_corner(role, box))) continue;
    UNROLL for (int c = 0; c < BOX_N; c += 16) {
      const rounded columns = round_columns(acc, box / BOXES_N, box % BOXES_N * BOX_N + c, ops);
      place_columns(role->epi_smem, STORE_BYTES, c * (int)sizeof(output), &columns, lane);
    }
    warp_sync();
    if (scatters_rows(p))
      scatter_box(role->epi_smem, p, plane, box_corner(role, box));
    else if (alignment_of(plane->d, plane->ldd * (s64)sizeof(output)) == 16 &&
             modulo(plane->contiguous_extent, WIDE) == 0)
      store_box(role->epi_smem, plane, box_corner(role, box), WIDE);
    else
      store_box(role->epi_smem, plane, box_corner(role, box), 1);
    warp_sync();
  }
}

#endif
