/* How a consumer's outputs leave, for a D of 16 or 32 bits in either layout.
 *
 * The warpgroup's accumulators are cut into 64 x 64 epilogue tiles. It writes each to a store buffer in
 * shared memory, as one or two swizzled boxes in D's layout, and TMA stores that while it fills the next;
 * without a tensor map, the threads do. After the block's last tile the stages are free, so there are more
 * buffers.
 */
#ifndef TB_KERNELS_SM90_DYNAMIC_STORE_BUFFERS_H
#define TB_KERNELS_SM90_DYNAMIC_STORE_BUFFERS_H

#include "sm90_dynamic/fragments.h"

enum { EPI_TILES_N = (TILE_N + 63) / 64, EPI_TILES = INSTRUCTIONS_M * EPI_TILES_N };

enum {
  STORE_BUFFER_BYTES = EPI_TILE_ELEMENTS * sizeof(output),
  BOX_ELEMENTS = 128 / sizeof(output), /* in a stored row of a box */
  PAIR_WORDS = sizeof(output) / 2      /* that two outputs take */
};

/* A warpgroup's part in one work tile. Sets of epilogue tiles are bits, numbered along their rows. */
typedef struct {
  u32 inside, own; /* the epilogue tiles that reach into D, and of those the ones that this block finishes */
  u32 first_buffer, last_buffer;
  bool in_stages; /* the buffers take over the stages' memory; with PINGPONG the other consumer may be reading
                     that */
  int map, matrix; /* which of d_maps stores them, and its coordinates for the first */
  coord corner;
  bool has_partial_sums; /* other blocks have part of its k */
  int warp;              /* in the warpgroup; they take turns to start the stores */
  raw_bias bias;
} epilogue_plan;

/* Nothing hides the instructions after the mainloop, so this comes before it. `bias` is left to the caller.
 */
DEVICE epilogue_plan plan_epilogue(const dynamic_parameters *p, const block_role *role,
                                   const block_work *work, int warp) {
  const tile_coord place = work->place;
  const int warpgroup = quotient(warp, 4), row = place.row * TILE_M + first_row_of(warpgroup);
  const int across = quotient(MAX(MIN(p->n - place.column * p->width, p->width), 0) + 63, 64);
  epilogue_plan e;
  e.in_stages = !PINGPONG && work->next_tile >= p->tiles;
  e.warp = modulo(warp, 4);
  e.inside = 0;
  UNROLL for (int i = 0; i < INSTRUCTIONS_M; i++) {
    if (row + i * 64 < p->m) e.inside |= ((1u << across) - 1) << i * EPI_TILES_N;
  }
  e.own = CAN_SPLIT_K
              ? e.inside & p->first_split_tiles << role->split >> warpgroup * quotient(p->width + 63, 64)
              : e.inside;
  const int buffers = e.in_stages ? p->last_buffers : p->buffers;
  const int first = (int)shared_base() + (e.in_stages ? p->last_buffers_at : p->buffers_at) +
                    warpgroup * buffers * STORE_BUFFER_BYTES;
  const bool must_clip = place.column < p->clipped_columns;
  /* Without `opaque`, the compiler would put all this off. */
  e.own = (u32)opaque((int)e.own), e.first_buffer = (u32)opaque(first);
  e.last_buffer = (u32)opaque(first + (buffers - 1) * STORE_BUFFER_BYTES);
  e.has_partial_sums = CAN_SPLIT_K && opaque(p->splits > 1 || is_shared(p, work->tile));
  e.map = opaque(must_clip), e.matrix = opaque(must_clip ? place.column : place.matrix);
  e.corner = corner_of(opaque(row), opaque(must_clip ? 0 : place.column * p->width));
  return e;
}

/* The buffer after `buffer`. Each time round, it waits until TMA has read them all. */
DEVICE u32 next_buffer(const epilogue_plan *e, int warpgroup, u32 buffer) {
  if (buffer < e->last_buffer) return buffer + STORE_BUFFER_BYTES;
  bulk_wait_group_read(0);
  sync_warpgroup(warpgroup);
  return e->first_buffer;
}

/* The one to call next_buffer on first. An earlier tile's stores may still be reading buffers, but not
 * stages. */
DEVICE u32 buffer_before_first(const epilogue_plan *e) {
  return e->in_stages ? e->first_buffer - STORE_BUFFER_BYTES : e->last_buffer;
}

DEVICE u32 offset_in_buffer(coord at) {
  return (u32)(quotient(at.contiguous, BOX_ELEMENTS) * BOX_BYTES +
               swizzle(at.strided * 128 + modulo(at.contiguous, BOX_ELEMENTS) * (int)sizeof(output), 128));
}

/* Where the thread's first value goes, or for 16 bits, where its row for stmatrix lies. */
DEVICE u32 thread_offset(void) {
  const int thread = thread_in_warpgroup(), matrix = thread % 32 / 8;
  if (PAIR_WORDS == 2) return offset_in_buffer(corner_of(thread / 32 * 16 + thread % 32 / 4, thread % 4 * 2));
  coord row = corner_of(thread / 32 * 16 + matrix % 2 * 8, matrix / 2 * 8);
  row.strided += thread % 8;
  return offset_in_buffer(row);
}

DEVICE void round_pair(u32 *words, const f32 *values) {
  UNROLL for (int i = 0; i < PAIR_WORDS; i++) words[i] =
      PAIR_WORDS == 2 ? bits_of_f32(values[i]) : narrow_pair(values[0], values[1]);
}

/* Writes a thread's 4 pairs of the 16 columns from `column` of a buffer. The thread's own offset and a
 * value's from there have no bit of a row or a column in common, so they combine by exclusive or even when
 * swizzled. */
DEVICE void write_pairs(u32 buffer, u32 offset, int column, const u32 *words) {
  const int width = D_ROW_MAJOR ? 2 : 1;
  UNROLL for (int i = 0; i < (PAIR_WORDS == 2 ? 8 : 1); i += width) {
    const u32 step = offset_in_buffer(corner_of(row_step(i), column + column_step(i)));
    const u32 address = buffer + (offset ^ step % 1024) + step / 1024 * 1024;
    if (PAIR_WORDS == 2) store_shared(address, words + i, 4 * width);
    if (PAIR_WORDS == 1 && D_ROW_MAJOR) stmatrix(address, words);
    if (PAIR_WORDS == 1 && !D_ROW_MAJOR) stmatrix_trans(address, words);
  }
}

DEVICE void store_buffer_by_tma(const dynamic_parameters *p, const epilogue_plan *e, int warpgroup, int tile,
                                u32 buffer) {
  const coord step = corner_of(quotient(tile, EPI_TILES_N) * 64, modulo(tile, EPI_TILES_N) * 64);
  fence_proxy_async();
  sync_warpgroup(warpgroup);
  if (e->warp == modulo(tile, 4) && elect_one()) {
    UNROLL for (int box = 0; box < PAIR_WORDS; box++) {
      tma_store(buffer + (u32)box * BOX_BYTES, &p->d_maps[e->map],
                e->corner.contiguous + step.contiguous + box * BOX_ELEMENTS, e->corner.strided + step.strided,
                e->matrix);
    }
    bulk_commit_group();
  }
}

/* Each thread stores `width` neighbours at a time. */
DEVICE void store_buffer_by_threads(u32 buffer, const output_tile *to, coord corner, int width) {
  const int across = 64 / width, down = 128 / across, thread = thread_in_warpgroup();
  const coord own = {quotient(thread, across), modulo(thread, across) * width};
  const int rows = MIN(to->strided_extent - corner.strided, 64);
  if (corner.contiguous + own.contiguous >= to->contiguous_extent) return;
  output *d = to->d + offset_of(to->ldd, to->strided + corner.strided + own.strided,
                                to->contiguous + corner.contiguous + own.contiguous);
  ROLLED for (int first = own.strided; first < rows; first += 2 * down) {
    UNROLL for (int row = first; row < first + 2 * down; row += down, d += down * to->ldd) {
      output elements[8];
      const coord at = {row, own.contiguous};
      load_shared(elements, buffer + offset_in_buffer(at), width * (int)sizeof(output));
      if (row < rows) store_global(d, elements, width * (int)sizeof(output));
    }
  }
}

#endif
