/* Threads copy tiles of an operand to shared memory, at any size and alignment, with zeros past the edges.
 *
 * A tile moves in chunks. The family's MMA_HEADER says how big they may be and where they go:
 *     int chunk_bytes(operand x)                        a power of two up to 16 that divides a stored row
 *     int chunk_offset(operand x, int strided, int at)  the place of byte `at` of a stored row
 * Aligned tiles take a path with no branches. A tile is ragged if it is misaligned or an edge cuts through
 * its chunks, and then moves in the widest accesses that it can.
 *
 * From SM80 the copies are cp.async, and the caller commits and waits. Before that, loaders_fetch reads into
 * registers and loaders_deposit writes them out, with the products of the previous tile in between.
 *
 * A convolution's A is not a matrix in memory, and gather.h loads it instead.
 */
#ifndef TB_KERNELS_LOADER_LOADER_H
#define TB_KERNELS_LOADER_LOADER_H

#include "conv_parameters.h"
#include "loader/threads.h"
#include "scheduler/scheduler.h"
#if CONVOLUTION
#include "loader/gather.h"
#endif
#if SPARSE_A
#include "loader/metadata.h"
#endif

enum {
  LOADS_B = CONVOLUTION != CONV_DATA_GRADIENT, /* a data gradient's is gathered */
  /* Threads that a tile's shape leaves idle can double what the others hold. */
  HELD_WORDS =
      HAS_CP_ASYNC
          ? 1
          : 2 * ELEMENT_PARTS * MAX(TILE_M * A_BITS, TILE_N *B_BITS) * TILE_K / 32 / LOADER_THREADS + 64,
  ACCESSES_AT_ONCE = 8
};

#if INTERLEAVED_COMPLEX
typedef struct {
  A_TYPE parts[2];
} any_element;
#elif A_BITS >= B_BITS
typedef A_TYPE any_element;
#else
typedef B_TYPE any_element;
#endif

/* The narrowest access that cp.async can make to whole elements. */
DEVICE int word_bytes(operand x) { return MAX(4, element_bytes(x)); }

typedef struct {
  const u8 *next; /* in the next tile: see kept_offset */
  s64 stride;     /* ld, in bytes */
  int rows;       /* of the tile's extent that lie inside the matrix */
  int alignment;
  int ragged_tiles; /* at the end of the work tile, which cannot move in chunks */
  u32 held[HELD_WORDS];
} loader;

typedef struct {
  loader a, b;
  int tiles_left; /* goes on falling below 0 */
  int last_depth; /* values of k in the last tile */
  bool loads_a;   /* unless A's next tile comes by another way: gathered, structured or intermediate */
  /* Only for a convolution or a sparse A. */
  const gemm_parameters *p;
  int row, k_tile; /* where the next tile of A starts */
#if CONVOLUTION
  gather gathered[2];
#endif
} loaders;

DEVICE s64 own_offset(const loader *l, operand x, int thread, int bytes) {
  const thread_offset own = thread_offset_of(x, thread, bytes);
  return offset_of(l->stride, own.strided, own.at);
}

DEVICE bool is_aligned(const loader *l, operand x, int bytes) {
  return bytes <= element_bytes(x) || l->alignment >= bytes;
}

/* A loader keeps the address of its thread's first access, for the size of access that most tiles will take.
 * Hopper's producer is short of registers, so it keeps the tile's, which the whole warp shares. */
DEVICE s64 kept_offset(const loader *l, operand x, int thread) {
  if (IS_PRODUCER) return 0;
  return is_aligned(l, x, chunk_bytes(x)) ? own_offset(l, x, thread, chunk_bytes(x))
                                          : own_offset(l, x, thread, MIN(word_bytes(x), chunk_bytes(x)));
}

DEVICE const u8 *first_access(const loader *l, operand x, int thread, int bytes) {
  const bool kept = bytes == chunk_bytes(x) || (bytes == word_bytes(x) && !is_aligned(l, x, chunk_bytes(x)));
  if (kept && !IS_PRODUCER) return l->next;
  return l->next + (own_offset(l, x, thread, bytes) - kept_offset(l, x, thread));
}

DEVICE void loader_start(loader *l, operand x, const void *matrix, s64 ld, s64 rows, s64 k, int tile,
                         int k_tile, int thread) {
  const s64 row = (s64)tile * x.extent, depth = (s64)k_tile * TILE_K;
  ld = ld_or_packed(ld, x.k_major ? k : rows);
  l->stride = bytes_for(ld, x.bits);
  l->next = (const u8 *)matrix +
            offset_of(l->stride, x.k_major ? row : depth, bytes_for(x.k_major ? depth : row, x.bits));
  l->rows = clamp(rows - row, x.extent);
  l->alignment = alignment_of(matrix, l->stride);
  l->next += kept_offset(l, x, thread);
}

/* Of a stored row of the tile that lie inside the matrix. A sparse A has whole chunks, filled up with zeros.
 */
DEVICE int bytes_inside(const loader *l, operand x, int depth) {
  const int bytes = (int)bytes_for(x.k_major ? depth : l->rows, x.bits);
  return SPARSE_A && x.is_a ? (bytes + 15) / 16 * 16 : bytes;
}

/* Of a stored row's last byte that are past the end of k, and may hold anything. */
DEVICE int spare_bits_of(operand x, int depth) {
  return x.bits < 8 && !(SPARSE_A && x.is_a) ? -depth * x.bits & 7 : 0;
}

DEVICE void keep_low_bits(void *byte, int spare_bits) { *(u8 *)byte &= 0xff >> spare_bits; }

/* Where the last of an MN-major operand's rows ends inside a chunk, the rest of that chunk lies before the
 * next stored row. So only the last tile has to avoid it: the others get junk rows, whose accumulators are
 * never stored. */
DEVICE int ragged_tiles(const loaders *all, const loader *l, operand x) {
  if (SPARSE_A && x.is_a) return 0;
  if (chunk_bytes(x) < 4 || !is_aligned(l, x, chunk_bytes(x))) return all->tiles_left;
  return spare_bits_of(x, all->last_depth) ||
         modulo(bytes_inside(l, x, all->last_depth), chunk_bytes(x)) != 0;
}

DEVICE void loaders_start(loaders *l, const gemm_parameters *p, const work_tile *work, int thread) {
  product x = product_of(p, work->place.matrix);
  l->tiles_left = work->k_end - work->k_begin;
  if (BATCHING == BATCH_STRIDED || (BATCHING == BATCH_ARRAY && l->tiles_left > 0)) {
    x.a = matrix_of_bits(&p->a, work->place.matrix, operand_a().bits);
    x.b = matrix_of_bits(&p->b, work->place.matrix, operand_b().bits);
  }
  l->last_depth = clamp(x.k - (s64)(work->k_end - 1) * TILE_K, TILE_K);
  l->loads_a = !CONVOLUTION && !reads_intermediate(work);
  l->p = p, l->row = work->place.row * TILE_M, l->k_tile = work->k_begin;
#if CONVOLUTION
  l->gathered[0] = gather_start(p, operand_a(), x.a, work->place.row);
  l->gathered[1] = gather_start(p, operand_b(), x.b, work->place.column);
#endif
  loader_start(&l->a, operand_a(), x.a, x.lda, x.m, x.k, work->place.row, work->k_begin, thread);
  loader_start(&l->b, operand_b(), x.b, x.ldb, x.n, x.k, work->place.column, work->k_begin, thread);
  l->a.ragged_tiles = l->loads_a ? ragged_tiles(l, &l->a, operand_a()) : 0;
  l->b.ragged_tiles = LOADS_B ? ragged_tiles(l, &l->b, operand_b()) : 0;
}

/* Moves accesses of `bytes` bytes, several in flight at once. Without cp.async, an access is one element. */
DEVICE void copy_masked(const loader *l, operand x, u32 stage, int depth, int thread, int bytes, bool async) {
  const int across = threads_across(x, bytes), down = LOADER_THREADS / across;
  const int per_row = x.contiguous_bytes / bytes / across,
            accesses = (x.strided_extent + down - 1) / down * per_row;
  const int strided_extent = x.k_major ? l->rows : depth, contiguous_bytes = bytes_inside(l, x, depth),
            spare_bits = spare_bits_of(x, depth);
  const thread_offset own = thread_offset_of(x, thread, bytes);
  const int batches = (accesses + ACCESSES_AT_ONCE - 1) / ACCESSES_AT_ONCE,
            at_once = (accesses + batches - 1) / batches;
  const u8 *first = first_access(l, x, thread, bytes);
  ROLLED for (int batch = 0; batch < batches; batch++) {
    any_element elements[ACCESSES_AT_ONCE] = {0};
    UNROLL for (int storing = 0; storing < (async ? 1 : 2); storing++) {
      UNROLL for (int i = 0; i < at_once; i++) {
        const bool by_rows = at_once % per_row == 0; /* then only the stored row depends on the batch */
        const int number = by_rows ? i : batch * at_once + i;
        const int strided_step =
            (quotient(number, per_row) + (by_rows ? batch * (at_once / per_row) : 0)) * down;
        const int at_step = modulo(number, per_row) * across * bytes;
        const int strided = own.strided + strided_step, at = own.at + at_step;
        if (batches * at_once * down > x.strided_extent * per_row && strided >= x.strided_extent) continue;
        const int valid = strided < strided_extent ? MAX(0, MIN(contiguous_bytes - at, bytes)) : 0;
        const u8 *from = first + offset_of(l->stride, strided_step, at_step);
        const u32 to = stage + x.offset + (u32)chunk_offset(x, strided, at);
        if (async) cp_async(to, from, bytes, valid);
        if (!async && !storing && valid) load_global(&elements[i], from, element_bytes(x));
        if (storing && x.bits < 8 && at + 1 == contiguous_bytes) keep_low_bits(&elements[i], spare_bits);
        if (storing) store_shared(to, &elements[i], element_bytes(x));
      }
    }
  }
}

/* Moves accesses of `bytes` bytes, each whole or not at all. Without cp.async, `deposit` picks the half of
 * the copy to do. */
DEVICE void copy_accesses(loader *l, operand x, u32 stage, int depth, int thread, int bytes, bool wanted,
                          bool deposit) {
  const int across = threads_across(x, bytes), down = LOADER_THREADS / across;
  if (bytes < 4 || (!HAS_CP_ASYNC && !wanted)) return;
  const thread_offset own = thread_offset_of(x, thread, bytes);
  const int strided_extent = (x.k_major ? l->rows : depth) - own.strided,
            contiguous_bytes = bytes_inside(l, x, depth) - own.at;
  const u32 first = stage + x.offset + (u32)chunk_offset(x, own.strided, own.at);
  const u8 *from = first_access(l, x, thread, bytes);
  const int words = (x.strided_extent + down - 1) / down * (x.contiguous_bytes / across / 4);
  int word = 0;
  UNROLL for (int strided = 0; strided < x.strided_extent;
              strided += down, from += down * strided_stride(l->stride)) {
    UNROLL for (int at = 0; at < x.contiguous_bytes; at += across * bytes, word += bytes / 4) {
      const u32 to = first + (u32)chunk_offset(x, strided, at), zeros[4] = {0, 0, 0, 0};
      const u8 *access_at = from + contiguous_offset(l->stride, at);
      const bool inside = (strided < strided_extent) & (at < contiguous_bytes);
      if (word * x.shares / words != x.share) continue;
      if (strided + down > x.strided_extent && strided + own.strided >= x.strided_extent) continue;
      if (HAS_CP_ASYNC) cp_async_if(wanted, to, access_at, bytes, inside);
      if (!HAS_CP_ASYNC && !deposit) copy_bits(l->held + word, zeros, bytes);
      if (!HAS_CP_ASYNC && !deposit && inside) load_global(l->held + word, access_at, bytes);
      if (!HAS_CP_ASYNC && deposit) store_shared(to, l->held + word, bytes);
    }
  }
}

DEVICE void copy_ragged_tile(loader *l, operand x, u32 stage, int depth, int thread) {
  const bool async = HAS_CP_ASYNC && chunk_bytes(x) >= word_bytes(x);
  if ((async && chunk_bytes(x) == element_bytes(x)) || (SPARSE_A && x.is_a)) return; /* none is ragged */
  /* Addresses that are worked out before the loop would spill, but for those of words from SM90 on. */
  if (async && element_bytes(x) == word_bytes(x) && !IS_PRODUCER)
    copy_accesses(l, x, stage, depth, TARGET_ARCH < 90 ? opaque(thread) : thread, element_bytes(x), true,
                  false);
  else if (async && is_aligned(l, x, word_bytes(x)) && !spare_bits_of(x, depth))
    copy_masked(l, x, stage, depth, opaque(thread), word_bytes(x), true);
  else
    copy_masked(l, x, stage, depth, opaque(thread), element_bytes(x), false);
}

/* Here and below, `left` counts the tile and those after it. */
DEVICE int depth_of(const loaders *l, int left) { return left > 1 ? TILE_K : l->last_depth; }

/* Does one half of the copy for each operand whose tile is not ragged; with `both`, neither is. */
DEVICE void copy_chunks(loaders *l, int left, u32 stage, int thread, bool deposit, bool both, int share,
                        int shares) {
  const operand a = share_of(operand_a(), share, shares), b = share_of(operand_b(), share, shares);
  if (!CONVOLUTION)
    copy_accesses(&l->a, a, stage, depth_of(l, left), thread, chunk_bytes(a),
                  l->loads_a && (both || left > l->a.ragged_tiles), deposit);
  if (LOADS_B)
    copy_accesses(&l->b, b, stage, depth_of(l, left), thread, chunk_bytes(b),
                  both || left > l->b.ragged_tiles, deposit);
}

DEVICE void loader_advance(loader *l, operand x) {
  l->next += x.k_major ? contiguous_offset(l->stride, x.contiguous_bytes) : TILE_K * l->stride;
}

/* All that does not move in whole chunks. */
DEVICE void copy_irregular(loaders *l, int left, u32 stage, int thread) {
#if CONVOLUTION
  if (left > 0) gather_tile(&l->gathered[0], l->p, operand_a(), l->k_tile * TILE_K, stage, thread);
  if (left > 0 && !LOADS_B)
    gather_tile(&l->gathered[1], l->p, operand_b(), l->k_tile * TILE_K, stage, thread);
#elif SPARSE_A
  copy_metadata(sparse_of(l->p), l->row, l->k_tile, stage, thread, left > 0);
#endif
  l->k_tile++;
  if (left > 0 && left <= MAX(l->a.ragged_tiles, l->b.ragged_tiles)) {
    if (l->loads_a && left <= l->a.ragged_tiles)
      copy_ragged_tile(&l->a, operand_a(), stage, depth_of(l, left), thread);
    if (left <= l->b.ragged_tiles) copy_ragged_tile(&l->b, operand_b(), stage, depth_of(l, left), thread);
  }
}

/* Starts the next tile of both operands, if there is one, on its way to a free stage. With cp.async that may
 * be done in several shares, in order. */
DEVICE void loaders_fetch_share(loaders *l, u32 stage, int thread, int share, int shares) {
  if (share == 0) copy_irregular(l, l->tiles_left, stage, thread);
  copy_chunks(l, l->tiles_left, stage, thread, false, false, share, shares);
  if (share < shares - 1) return;
  l->tiles_left--;
  loader_advance(&l->a, operand_a());
  loader_advance(&l->b, operand_b());
}

DEVICE void loaders_fetch(loaders *l, u32 stage, int thread) { loaders_fetch_share(l, stage, thread, 0, 1); }

/* How many of the next tiles are ragged in neither operand, and the same as loaders_fetch for one of those.
 */
DEVICE int whole_tiles(const loaders *l) {
  return CONVOLUTION ? 0 : l->tiles_left - MAX(l->a.ragged_tiles, l->b.ragged_tiles);
}

DEVICE void loaders_fetch_whole(loaders *l, u32 stage, int thread) {
  copy_chunks(l, l->tiles_left--, stage, thread, false, true, 0, 1);
  loader_advance(&l->a, operand_a());
  loader_advance(&l->b, operand_b());
}

/* Whether an operand is too badly aligned for cp.async, so that it is copied by ordinary stores. */
DEVICE bool loaders_store_elements(const loaders *l) {
  const operand a = operand_a(), b = operand_b();
#if CONVOLUTION
  if (!gathers_async(&l->gathered[0], a) || (!LOADS_B && !gathers_async(&l->gathered[1], b))) return true;
#endif
  return (l->loads_a && !is_aligned(&l->a, a, word_bytes(a))) || !is_aligned(&l->b, b, word_bytes(b));
}

DEVICE void loaders_deposit(loaders *l, u32 stage, int thread) {
  copy_chunks(l, l->tiles_left + 1, stage, thread, true, false, 0, 1);
}

#endif
