/* Threads copy tiles of an operand to shared memory, at any size and alignment, with zeros past the edges.
 *
 * A tile moves in chunks. The mainloop says how big they may be and where they go, by defining
 *     int chunk_bytes(operand x)                     a power of two up to 16 that divides a line
 *     int chunk_offset(operand x, int line, int at)  the place of the chunk at byte `at` of a line
 * Whole, aligned tiles take an unrolled path with no tests; any other tile takes a rolled one.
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
  HELD_WORDS = HAS_COPY_ASYNC ? 1 : 2 * MAX(TILE_M, TILE_N) * TILE_K * INPUT_BYTES / 4 / LOADER_THREADS + 64
};

typedef struct {
  const u8 *next; /* the next tile's first element */
  s64 stride;     /* in bytes */
  int rows;       /* of the tile's extent that lie inside the matrix */
  int alignment;
  int ragged_tiles; /* at the end of the piece, which have to take the rolled path */
  u32 held[HELD_WORDS];
} loader;

typedef struct {
  loader a, b;
  int tiles_left; /* goes on falling below 0 */
  int last_depth; /* values of k in the last tile */
} loaders;

DEVICE void loader_start(loader *l, operand x, const void *matrix, s64 ld, s64 rows, s64 k, int tile,
                         int k_tile) {
  const s64 row = (s64)tile * x.extent, depth = (s64)k_tile * TILE_K;
  ld = BATCHING == BATCH_GROUPED ? ld_or_packed(ld, x.k_major ? k : rows) : ld;
  l->stride = ld * INPUT_BYTES;
  l->next = (const u8 *)matrix + (x.k_major ? row * ld + depth : depth * ld + row) * INPUT_BYTES;
  l->rows = clamp(rows - row, x.extent);
  l->alignment = alignment_of(matrix, l->stride);
}

DEVICE int ragged_tiles(const loaders *all, const loader *l, operand x) {
  const bool whole = chunk_bytes(x) >= 4 && l->rows == x.extent && l->alignment >= chunk_bytes(x);
  return whole ? all->last_depth < TILE_K : all->tiles_left;
}

DEVICE void loaders_start(loaders *l, const gemm_parameters *p, const piece *work) {
  product x = {NULL, NULL, NULL, NULL, p->m, p->n, p->k, p->a.ld, p->b.ld, 0, 0};
  l->tiles_left = work->k_end - work->k_begin;
  if (BATCHING == BATCH_GROUPED) {
    x = group_of(p, work->place.matrix);
  } else if (BATCHING == BATCH_STRIDED || l->tiles_left > 0) {
    x.a = matrix_of(&p->a, work->place.matrix, INPUT_BYTES);
    x.b = matrix_of(&p->b, work->place.matrix, INPUT_BYTES);
  }
  l->last_depth = clamp(x.k - (s64)(work->k_end - 1) * TILE_K, TILE_K);
  loader_start(&l->a, operand_a(), x.a, x.lda, x.m, x.k, work->place.row, work->k_begin);
  loader_start(&l->b, operand_b(), x.b, x.ldb, x.n, x.k, work->place.column, work->k_begin);
  l->a.ragged_tiles = ragged_tiles(l, &l->a, operand_a());
  l->b.ragged_tiles = ragged_tiles(l, &l->b, operand_b());
}

/* Copies `valid` bytes of a chunk and zeroes the rest, in the widest pieces that the alignment allows. */
DEVICE void copy_chunk(u32 to, const u8 *from, int bytes, int valid, int alignment) {
  const bool by_words = HAS_COPY_ASYNC && bytes >= COPY_WORD && (INPUT_BYTES >= 4 || alignment >= 4);
  if (by_words && (bytes == COPY_WORD || alignment >= bytes)) {
    copy_async(to, from, bytes, valid);
  } else if (by_words) {
    UNROLL for (int at = 0; at < bytes; at += COPY_WORD) {
      copy_async(to + (u32)at, from + at, COPY_WORD, clamp(valid - at, COPY_WORD));
    }
  } else {
    A_TYPE elements[16 / INPUT_BYTES];
    UNROLL for (int i = 0; i < bytes / INPUT_BYTES; i++) {
      elements[i] = 0;
      if (i * INPUT_BYTES < valid) load_global(&elements[i], from + i * INPUT_BYTES, INPUT_BYTES);
    }
    store_shared(to, elements, bytes);
  }
}

DEVICE void copy_any_tile(const loader *l, operand x, u32 stage, int depth, int thread) {
  const int bytes = chunk_bytes(x), per_line = x.line_bytes / bytes;
  const int lines = x.k_major ? l->rows : depth, line_bytes = (x.k_major ? depth : l->rows) * INPUT_BYTES;
  ROLLED for (int chunk = thread; chunk < x.lines * per_line; chunk += LOADER_THREADS) {
    const int line = quotient(chunk, per_line), at = modulo(chunk, per_line) * bytes;
    const int valid = line < lines ? MAX(0, MIN(line_bytes - at, bytes)) : 0;
    copy_chunk(stage + x.offset + (u32)chunk_offset(x, line, at), l->next + line * l->stride + at, bytes,
               valid, l->alignment);
  }
}

/* The threads form a rectangle that steps over the tile, so each address is the thread's first plus a
 * constant. Without cp.async, `deposit` picks the half of the copy to do. */
DEVICE void copy_whole_tile(loader *l, operand x, u32 stage, int thread, bool deposit) {
  const int bytes = chunk_bytes(x);
  const int widest = MAX(bytes == 16 ? 16 : 8, LOWEST_BIT(LOADER_THREADS) / LOWEST_BIT(x.lines));
  const int across = MIN(LOWEST_BIT(x.line_bytes / bytes), widest), down = LOADER_THREADS / across;
  if (bytes < 4) return;
  const int first_line = quotient(thread, across), first_at = modulo(thread, across) * bytes;
  const u32 first = stage + x.offset + (u32)chunk_offset(x, first_line, first_at);
  const u8 *from = l->next + first_line * l->stride + first_at;
  int word = 0;
  UNROLL for (int line = 0; line < x.lines; line += down, from += down * l->stride) {
    UNROLL for (int at = 0; at < x.line_bytes; at += across * bytes, word += bytes / 4) {
      const u32 to = first + (u32)chunk_offset(x, line, at);
      if (line + down > x.lines && line + first_line >= x.lines) continue;
      if (HAS_COPY_ASYNC) copy_async(to, from + at, bytes, bytes);
      if (!HAS_COPY_ASYNC && !deposit) load_global(l->held + word, from + at, bytes);
      if (!HAS_COPY_ASYNC && deposit) store_shared(to, l->held + word, bytes);
    }
  }
}

/* Does one half of the copy for each operand whose tile is whole, with `left` tiles to go. */
DEVICE void copy_whole_tiles(loaders *l, int left, u32 stage, int thread, bool deposit) {
  if (left > l->a.ragged_tiles) copy_whole_tile(&l->a, operand_a(), stage, thread, deposit);
  if (left > l->b.ragged_tiles) copy_whole_tile(&l->b, operand_b(), stage, thread, deposit);
}

/* Starts the next tile of both operands, if there is one, on its way to a free stage. */
DEVICE void loaders_fetch(loaders *l, u32 stage, int thread) {
  const int left = l->tiles_left--;
  copy_whole_tiles(l, left, stage, thread, false);
  if (left > 0 && left <= MAX(l->a.ragged_tiles, l->b.ragged_tiles)) {
    const int depth = left > 1 ? TILE_K : l->last_depth;
    if (left <= l->a.ragged_tiles) copy_any_tile(&l->a, operand_a(), stage, depth, thread);
    if (left <= l->b.ragged_tiles) copy_any_tile(&l->b, operand_b(), stage, depth, thread);
  }
  l->a.next += A_K_MAJOR ? TILE_K * INPUT_BYTES : TILE_K * l->a.stride;
  l->b.next += B_K_MAJOR ? TILE_K * INPUT_BYTES : TILE_K * l->b.stride;
}

DEVICE void loaders_deposit(loaders *l, u32 stage, int thread) {
  copy_whole_tiles(l, l->tiles_left + 1, stage, thread, true);
}

#endif
