/* Threads copy tiles of an operand to shared memory, at any size and alignment, with zeros past the edges.
 *
 * A tile moves in chunks. The mainloop says how big they may be and where they go, by defining
 *     int chunk_bytes(operand x)                     a power of two up to 16 that divides a line
 *     int chunk_offset(operand x, int line, int at)  the place of byte `at` of a line
 * Whole, aligned tiles take a path with no tests. Any other tile takes a masked one, in the widest pieces
 * that its alignment allows.
 *
 * From SM80 the copies are cp.async, and the caller commits and waits. Before that, loaders_fetch reads into
 * registers and loaders_deposit writes them out, with the products of the previous tile in between.
 */
#ifndef TB_KERNELS_LOADER_H
#define TB_KERNELS_LOADER_H

#include "operand.h"
#include "scheduler.h"

enum {
  HAS_COPY_ASYNC = ARCH >= 80,
  COPY_WORD = MAX(4, INPUT_BYTES),
  /* Threads that a tile's shape leaves idle can double what the others hold. */
  HELD_WORDS = HAS_COPY_ASYNC ? 1 : 2 * MAX(TILE_M, TILE_N) * TILE_K * INPUT_BYTES / 4 / LOADER_THREADS + 64,
  PIECES_AT_ONCE = 8
};

typedef struct {
  const u8 *next; /* the next tile's first element */
  s64 stride;     /* ld, in bytes */
  int rows;       /* of the tile's extent that lie inside the matrix */
  int alignment;
  int ragged_tiles; /* at the end of the piece, which have to take the masked path */
  u32 held[HELD_WORDS];
} loader;

typedef struct {
  loader a, b;
  int tiles_left; /* goes on falling below 0 */
  int last_depth; /* values of k in the last tile */
  bool loads_a;   /* unless A is the middle matrix of two products back to back */
} loaders;

DEVICE void loader_start(loader *l, operand x, const void *matrix, s64 ld, s64 rows, s64 k, int tile,
                         int k_tile) {
  const s64 row = (s64)tile * x.extent, depth = (s64)k_tile * TILE_K;
  ld = ld_or_packed(ld, x.k_major ? k : rows);
  l->stride = ld * INPUT_BYTES;
  l->next =
      (const u8 *)matrix + offset_of(ld, x.k_major ? row : depth, x.k_major ? depth : row) * INPUT_BYTES;
  l->rows = clamp(rows - row, x.extent);
  l->alignment = alignment_of(matrix, l->stride);
}

DEVICE bool is_aligned(const loader *l, int bytes) { return bytes <= INPUT_BYTES || l->alignment >= bytes; }

DEVICE int ragged_tiles(const loaders *all, const loader *l, operand x) {
  const bool whole = chunk_bytes(x) >= 4 && l->rows == x.extent && is_aligned(l, chunk_bytes(x));
  return whole ? all->last_depth < TILE_K : all->tiles_left;
}

DEVICE void loaders_start(loaders *l, const gemm_parameters *p, const piece *work) {
  product x = product_of(p, work->place.matrix);
  l->tiles_left = work->k_end - work->k_begin;
  if (BATCHING == BATCH_STRIDED || (BATCHING == BATCH_ARRAY && l->tiles_left > 0)) {
    x.a = matrix_of(&p->a, work->place.matrix, INPUT_BYTES);
    x.b = matrix_of(&p->b, work->place.matrix, INPUT_BYTES);
  }
  l->last_depth = clamp(x.k - (s64)(work->k_end - 1) * TILE_K, TILE_K);
  l->loads_a = !reads_middle(work);
  loader_start(&l->a, operand_a(), x.a, x.lda, x.m, x.k, work->place.row, work->k_begin);
  loader_start(&l->b, operand_b(), x.b, x.ldb, x.n, x.k, work->place.column, work->k_begin);
  l->a.ragged_tiles = l->loads_a ? ragged_tiles(l, &l->a, operand_a()) : 0;
  l->b.ragged_tiles = ragged_tiles(l, &l->b, operand_b());
}

/* The threads form a rectangle this many pieces wide, which steps over the tile. Where it moves whole chunks
 * it is at least 8 lines high, so that a swizzled address is the thread's first plus a constant. */
DEVICE int threads_across(operand x, int bytes) {
  const int usual = bytes < chunk_bytes(x) ? 32 : bytes == 16 ? 16 : 8;
  return MIN(LOWEST_BIT(x.line_bytes / bytes), MAX(usual, LOWEST_BIT(LOADER_THREADS) / LOWEST_BIT(x.lines)));
}

/* Moves pieces of `bytes` bytes, several in flight at once. Without cp.async, a piece is one element. */
DEVICE void copy_masked(const loader *l, operand x, u32 stage, int depth, int thread, int bytes, bool async) {
  const int across = threads_across(x, bytes), down = LOADER_THREADS / across;
  const int per_line = x.line_bytes / bytes / across, pieces = (x.lines + down - 1) / down * per_line;
  const int lines = x.k_major ? l->rows : depth, line_bytes = (x.k_major ? depth : l->rows) * INPUT_BYTES;
  const int first_line = quotient(thread, across), first_at = modulo(thread, across) * bytes;
  const int batches = (pieces + PIECES_AT_ONCE - 1) / PIECES_AT_ONCE,
            at_once = (pieces + batches - 1) / batches;
  const u8 *first = l->next + offset_of(l->stride, first_line, first_at);
  ROLLED for (int batch = 0; batch < batches; batch++) {
    A_TYPE elements[PIECES_AT_ONCE] = {0};
    UNROLL for (int storing = 0; storing < (async ? 1 : 2); storing++) {
      UNROLL for (int i = 0; i < at_once; i++) {
        const bool by_lines = at_once % per_line == 0; /* then only the line depends on the batch */
        const int number = by_lines ? i : batch * at_once + i;
        const int line_step =
            (quotient(number, per_line) + (by_lines ? batch * (at_once / per_line) : 0)) * down;
        const int at_step = modulo(number, per_line) * across * bytes;
        const int line = first_line + line_step, at = first_at + at_step;
        if (batches * at_once * down > x.lines * per_line && line >= x.lines) continue;
        const int valid = line < lines ? MAX(0, MIN(line_bytes - at, bytes)) : 0;
        const u8 *from = first + offset_of(l->stride, line_step, at_step);
        const u32 to = stage + x.offset + (u32)chunk_offset(x, line, at);
        if (async) copy_async(to, from, bytes, valid);
        if (!async && !storing && valid) load_global(&elements[i], from, INPUT_BYTES);
        if (storing) store_shared(to, &elements[i], INPUT_BYTES);
      }
    }
  }
}

DEVICE void copy_any_tile(const loader *l, operand x, u32 stage, int depth, int thread) {
  const bool async = HAS_COPY_ASYNC && chunk_bytes(x) >= COPY_WORD;
  if (async && is_aligned(l, chunk_bytes(x)))
    copy_masked(l, x, stage, depth, thread, chunk_bytes(x), true);
  else if (async && chunk_bytes(x) > COPY_WORD && is_aligned(l, COPY_WORD))
    copy_masked(l, x, stage, depth, thread, COPY_WORD, true);
  else
    copy_masked(l, x, stage, depth, thread, INPUT_BYTES, false);
}

/* Without cp.async, `deposit` picks the half of the copy to do. */
DEVICE void copy_whole_tile(loader *l, operand x, u32 stage, int thread, bool wanted, bool deposit) {
  const int bytes = chunk_bytes(x), across = threads_across(x, bytes), down = LOADER_THREADS / across;
  if (bytes < 4 || (!HAS_COPY_ASYNC && !wanted)) return;
  const int first_line = quotient(thread, across), first_at = modulo(thread, across) * bytes;
  const u32 first = stage + x.offset + (u32)chunk_offset(x, first_line, first_at);
  const u8 *from = l->next + offset_of(l->stride, first_line, first_at);
  int word = 0;
  UNROLL for (int line = 0; line < x.lines; line += down, from += down * line_stride(l->stride)) {
    UNROLL for (int at = 0; at < x.line_bytes; at += across * bytes, word += bytes / 4) {
      const u32 to = first + (u32)chunk_offset(x, line, at);
      const u8 *chunk = from + position_offset(l->stride, at);
      if (line + down > x.lines && line + first_line >= x.lines) continue;
      if (HAS_COPY_ASYNC) copy_async_if(wanted, to, chunk, bytes);
      if (!HAS_COPY_ASYNC && !deposit) load_global(l->held + word, chunk, bytes);
      if (!HAS_COPY_ASYNC && deposit) store_shared(to, l->held + word, bytes);
    }
  }
}

/* Does one half of the copy for each operand whose tile is whole, with `left` tiles to go. */
DEVICE void copy_whole_tiles(loaders *l, int left, u32 stage, int thread, bool deposit) {
  copy_whole_tile(&l->a, operand_a(), stage, thread, l->loads_a && left > l->a.ragged_tiles, deposit);
  copy_whole_tile(&l->b, operand_b(), stage, thread, left > l->b.ragged_tiles, deposit);
}

DEVICE void loader_advance(loader *l, operand x) {
  l->next += x.k_major ? position_offset(l->stride, TILE_K * INPUT_BYTES) : TILE_K * l->stride;
}

/* Starts the next tile of both operands, if there is one, on its way to a free stage. */
DEVICE void loaders_fetch(loaders *l, u32 stage, int thread) {
  const int left = l->tiles_left--;
  if (left > 0 && left <= MAX(l->a.ragged_tiles, l->b.ragged_tiles)) {
    const int depth = left > 1 ? TILE_K : l->last_depth;
    if (left <= l->a.ragged_tiles) copy_any_tile(&l->a, operand_a(), stage, depth, thread);
    if (left <= l->b.ragged_tiles) copy_any_tile(&l->b, operand_b(), stage, depth, thread);
  }
  copy_whole_tiles(l, left, stage, thread, false);
  loader_advance(&l->a, operand_a());
  loader_advance(&l->b, operand_b());
}

/* How many of the next tiles are whole in both operands, and the same as loaders_fetch for one of those. */
DEVICE int whole_tiles(const loaders *l) { return l->tiles_left - MAX(l->a.ragged_tiles, l->b.ragged_tiles); }

DEVICE void loaders_fetch_whole(loaders *l, u32 stage, int thread) {
  if (l->loads_a) copy_whole_tile(&l->a, operand_a(), stage, thread, true, false);
  copy_whole_tile(&l->b, operand_b(), stage, thread, true, false);
  loader_advance(&l->a, operand_a());
  loader_advance(&l->b, operand_b());
  l->tiles_left--;
}

/* Whether an operand is too badly aligned for cp.async, so that it is copied by ordinary stores. */
DEVICE bool loaders_store_elements(const loaders *l) {
  return (l->loads_a && !is_aligned(&l->a, COPY_WORD)) || !is_aligned(&l->b, COPY_WORD);
}

DEVICE void loaders_deposit(loaders *l, u32 stage, int thread) {
  copy_whole_tiles(l, l->tiles_left + 1, stage, thread, true);
}

#endif
