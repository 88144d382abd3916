/* The quick epilogue for a D that has no tensor map: a warp reads its outputs back along D's rows, and stores
 * them itself, 16 aligned bytes to a lane.
 *
 * Aligned rows go through boxes. Any others go eight at a time, in segments of up to 512 bytes, because
 * memory is slow to take a part of a sector, and only a segment's two ends then are. A segment is stashed
 * with the shift that its address has, and what that pushes past its end wraps round into the gap at its
 * start.
 */
#ifndef TB_KERNELS_HOPPER_ROWS_H
#define TB_KERNELS_HOPPER_ROWS_H

#include "hopper_boxes.h"

enum {
  IN_CHUNK = 16 / sizeof(output),
  SEGMENT_N = WARP_N * sizeof(output) > 512 ? WARP_N / 2 : WARP_N,
  SEGMENT_BYTES = SEGMENT_N * sizeof(output),
  SEGMENT_PITCH = (SEGMENT_BYTES + 127) / 128 * 128
};

DEVICE output *address_in(const destination *to, step s) {
  return to->d + offset_of(to->ldd, to->line + s.line, to->position + s.position);
}

DEVICE void empty_box(u32 box, const destination *to, step corner, int lane) {
  enum { ACROSS = BOX_N / IN_CHUNK, DOWN = 32 / ACROSS };
  const step first = {corner.line + quotient(lane, ACROSS),
                      corner.position + modulo(lane, ACROSS) * IN_CHUNK};
  output *d = address_in(to, first);
  UNROLL for (int line = 0; line < 16; line += DOWN, d += DOWN * line_stride(to->ldd)) {
    u32 chunk[4];
    load_shared(chunk, box + (u32)swizzle(line * STORE_BYTES + lane * 16, STORE_BYTES), 16);
    if (first.line + line < to->lines && first.position < to->length) store_global(d, chunk, 16);
  }
}

DEVICE void store_aligned_rows(const destination *to, const warp_role *role, const accumulators *sums,
                               quick_steps steps) {
  UNROLL for (int box = 0; box < BOXES; box++) {
    const destination *plane = to + box / BOXES_N / INSTRUCTIONS_M;
    if (!holds(plane, box_corner(role, box))) continue;
    const int lane = late_lane_index();
    UNROLL for (int c = 0; c < BOX_N; c += 16) {
      const rounded columns = round_columns(sums, box / BOXES_N, box % BOXES_N * BOX_N + c, steps);
      place_columns(role->stash, STORE_BYTES, c * (int)sizeof(output), &columns, lane);
    }
    warp_sync();
    empty_box(role->stash, plane, box_corner(role, box), lane);
    warp_sync();
  }
}

/* `at` counts bytes from the aligned address before the row's segment. */
DEVICE u32 segment_address(u32 stash, int line, int at, bool may_wrap) {
  return stash + (u32)(line * SEGMENT_PITCH +
                       ((may_wrap && at >= SEGMENT_BYTES ? at - SEGMENT_BYTES : at) ^ line << 4));
}

/* The lanes take a row's whole chunks, and then the elements at its two ends. */
DEVICE void empty_segments(u32 stash, const destination *to, step corner, int lane) {
  const int bytes = MIN(to->length - corner.position, SEGMENT_N) * (int)sizeof(output);
  u8 *first = (u8 *)address_in(to, corner);
  ROLLED for (int line = 0; line < MIN(to->lines - corner.line, 8);
              line++, first += to->ldd * (s64)sizeof(output)) {
    const int shift = (int)((u64)first & 15), end = shift + bytes,
              chunks_end = MAX(end & ~15, (shift + 15) & 16);
    const int loose = (lane < 16 ? 0 : chunks_end) + lane % 16 * (int)sizeof(output);
    const bool has_chunk = lane * 16 >= shift && lane * 16 + 16 <= end;
    const bool has_loose = lane % 16 < IN_CHUNK && loose >= shift && loose < end && (lane >= 16 || shift > 0);
    u32 chunk[4];
    output element;
    if (has_chunk) load_shared(chunk, segment_address(stash, line, lane * 16, false), 16);
    if (has_loose) load_shared(&element, segment_address(stash, line, loose, true), sizeof element);
    if (has_chunk) store_global(first - shift + lane * 16, chunk, 16);
    if (has_loose) store_global(first - shift + loose, &element, sizeof element);
  }
}

/* `row` is as in round_columns, and `half` picks eight of its lines. */
DEVICE void store_segments(const destination *to, const warp_role *role, const accumulators *sums,
                           quick_steps steps, int row, int half, int column) {
  const step corner = {box_corner(role, row * BOXES_N).line + half * 8, column};
  if (!holds(to, corner)) return;
  const int lane = late_lane_index(), line = lane / 4;
  const step own = {corner.line + line, column};
  const int first = (int)((u64)address_in(to, own) & 15) + lane % 4 * 2 * (int)sizeof(output);
  UNROLL for (int c = 0; c < SEGMENT_N; c += 8) {
    const rounded columns = round_columns(sums, row, (column + c) / 16 * 16, steps);
    UNROLL for (int i = 0; i < 2; i++) {
      const int at = (c + i) * (int)sizeof(output);
      output element;
      copy_bits(&element, (const u8 *)columns.pairs[(column + c) / 8 % 2 * 2 + half] + i * sizeof element,
                sizeof element);
      store_shared(segment_address(role->stash, line, first + at, at + 48 > SEGMENT_BYTES), &element,
                   sizeof element);
    }
  }
  warp_sync();
  empty_segments(role->stash, to, corner, lane);
  warp_sync();
}

DEVICE bool has_aligned_rows(const destination *to) {
  return alignment_of(to->d, to->ldd * (s64)sizeof(output)) == 16 && modulo(to->length, IN_CHUNK) == 0;
}

/* An interleaved D must be aligned. */
DEVICE void store_by_threads(const gemm_parameters *p, const destination *to, const warp_role *role,
                             accumulators *sums) {
  const quick_steps steps = start_quick_steps(p, to, sums);
  if (INTERLEAVED || (has_aligned_rows(to) && has_aligned_rows(to + PLANES - 1))) {
    store_aligned_rows(to, role, sums, steps);
    return;
  }
  UNROLL for (int part = 0; part < PLANES * INSTRUCTIONS_M * 2; part++) {
    UNROLL for (int column = 0; column < WARP_N; column += SEGMENT_N) {
      store_segments(to + part / 2 / INSTRUCTIONS_M, role, sums, steps, part / 2, part % 2, column);
    }
  }
}

#endif
