/* Threads gather a tile of a convolution's operand, at any size and alignment.
 *
 * A thread keeps to one column of the tile while it goes down the stored rows, so it finds the tap once, and
 * each row's position as it comes. That takes no registers between tiles.
 *
 * Where the channels come in whole, aligned chunks, each chunk is one copy. Images with few channels, such as
 * RGB ones, have chunks that span several taps. A thread then reads a few neighbouring elements one by one,
 * for several rows at once, and stores each row's together. */
#ifndef TB_KERNELS_LOADER_GATHER_H
#define TB_KERNELS_LOADER_GATHER_H

#include "loader/im2col.h"
#include "loader/threads.h"

/* The loads that a thread has in flight, and of those the most that are in one row. Each takes registers for
 * its address, which a producer and a warp with a large tile are short of. */
enum {
  HAS_FEW_REGISTERS = IS_PRODUCER || WARP_M * WARP_N > 2048,
  GATHERED_LOADS = HAS_FEW_REGISTERS ? 4 : 8,
  GATHERED_ELEMENTS = HAS_FEW_REGISTERS ? 2 : 4
};

typedef struct {
  const u8 *first;
  int row; /* of m or n, where the tile starts */
  bool in_chunks;
} gather;

DEVICE s64 gathered_stride(const gemm_parameters *p, operand x) {
  return (x.is_a ? p->a.ld : p->b.ld) * element_bytes(x);
}

DEVICE gather gather_start(const gemm_parameters *p, operand x, const void *matrix, int tile) {
  const int run = (x.is_a ? conv_of(p)->channels.divisor : (int)p->n) * element_bytes(x);
  const gather g = {(const u8 *)matrix, tile * x.extent,
                    alignment_of(matrix, gathered_stride(p, x) | run) >= chunk_bytes(x)};
  return g;
}

DEVICE bool gathers_async(const gather *g, operand x) {
  return HAS_CP_ASYNC && (g->in_chunks ? chunk_bytes(x) : element_bytes(x)) >= 4;
}

/* A data gradient's B has no padding: its row is a stored row, and its column is a channel. */
DEVICE im2col_part gathered_row(const conv_parameters *c, operand x, int row) {
  if (x.is_a) return im2col_row(c, row);
  const int filter = take_remainder(&row, c->channels);
  const im2col_part part = {{0, 0, 0}, filter * c->taps + row};
  return part;
}

DEVICE im2col_part gathered_column(const conv_parameters *c, operand x, int column) {
  const im2col_part plain = {{0, 0, 0}, column};
  return x.is_a ? im2col_column(c, column) : plain;
}

/* Each store takes `parts` loads of `bytes` bytes. */
DEVICE void gather_accesses(const gather *g, const gemm_parameters *p, operand x, int k, u32 stage,
                            int thread, int bytes, int parts) {
  const conv_parameters *c = conv_of(p);
  const bool async = HAS_CP_ASYNC && bytes >= 4;
  const int across = threads_across(x, bytes * parts), down = LOADER_THREADS / across;
  const int turns = (x.strided_extent + down - 1) / down,
            at_once = MIN(LOWEST_BIT(turns), MIN(GATHERED_LOADS / parts, 4));
  const int side = (int)(x.is_a ? p->m : p->n), rows = x.k_major ? side : (int)p->k,
            columns = x.k_major ? (int)p->k : side;
  const thread_offset own = thread_offset_of(x, thread, bytes * parts);
  ROLLED for (int step = 0; step < x.contiguous_bytes; step += across * bytes * parts) {
    const int at = own.at + step, first_column = (x.k_major ? k : g->row) + quotient(at, element_bytes(x));
    im2col_part column[GATHERED_ELEMENTS];
    UNROLL for (int j = 0; j < parts; j++) column[j] = gathered_column(c, x, first_column + j);
    ROLLED for (int turn = 0; turn < turns; turn += at_once) {
      alignas(16) u8 held[4][16] = {{0}};
      UNROLL for (int storing = 0; storing < (async ? 1 : 2); storing++) {
        UNROLL for (int i = 0; i < at_once; i++) {
          const int strided = own.strided + (turn + i) * down, number = (x.k_major ? g->row : k) + strided;
          if (x.strided_extent % down && strided >= x.strided_extent) continue;
          const u32 to = stage + x.offset + (u32)chunk_offset(x, strided, at);
          const im2col_part row = gathered_row(c, x, number);
          UNROLL for (int j = 0; j < parts && !storing; j++) {
            u32 pixel = (u32)row.index;
            const bool inside = (!x.is_a || find_pixel(c, &row, column + j, &pixel)) & (number < rows) &
                                (first_column + j < columns);
            const u8 *from =
                g->first + pixel * (u64)gathered_stride(p, x) + (u32)(column[j].index * element_bytes(x));
            if (async) cp_async_if(true, to, from, bytes, inside);
            if (!async && inside) load_global(held[i] + j * bytes, from, bytes);
          }
          if (storing) store_shared(to, held[i], bytes * parts);
        }
      }
    }
  }
}

/* Fills the operand's part of a stage with the tile that starts at `k`. */
DEVICE void gather_tile(const gather *g, const gemm_parameters *p, operand x, int k, u32 stage, int thread) {
  const int element = element_bytes(x);
  if (chunk_bytes(x) == element || g->in_chunks)
    gather_accesses(g, p, x, k, stage, opaque(thread), chunk_bytes(x), 1);
  else
    gather_accesses(g, p, x, k, stage, opaque(thread), element,
                    element >= 4 ? 1 : MIN(chunk_bytes(x) / element, GATHERED_ELEMENTS));
}

#endif
