/* Hints that bring operands into L2 before they are needed. */
#ifndef TB_KERNELS_PREFETCH_H
#define TB_KERNELS_PREFETCH_H

#include "destination.h"
#include "scheduler.h"

enum { PREFETCH_BYTES = 64 };

/* The whole grid fetches small operands while the stream's earlier kernel is still running. That is safe even
 * if that kernel writes them, because L2 is where its writes go. */
DEVICE void prefetch_operands(const gemm_parameters *p, int thread, int threads) {
  UNROLL for (int side = 0; side < 2; side++) {
    const prefetch_parameters *span = &p->prefetched[side];
    ROLLED for (s64 at = ((s64)block_index() * threads + thread) * PREFETCH_BYTES; at < span->bytes;
                at += (s64)block_count() * threads * PREFETCH_BYTES) prefetch_global(span->first + at);
  }
}

/* Fetches the tile of C while the mainloop runs. */
DEVICE void prefetch_addend(const gemm_parameters *p, const piece *work, int thread, int threads) {
  enum {
    PER_FETCH = PREFETCH_BYTES / sizeof(output),
    FETCHES = ((D_ROW_MAJOR ? TILE_N : TILE_M) + PER_FETCH - 1) / PER_FETCH
  };
  if (!p->beta.bits || work->slot != NO_SLOT) return;
  const destination to = destination_of(p, work->place, TILE_M, TILE_N);
  ROLLED for (int i = thread; i < to.lines * FETCHES; i += threads) {
    const int position = modulo(i, FETCHES) * PER_FETCH;
    if (position < to.length)
      prefetch_global(to.c + offset_of(to.ldc, to.line + quotient(i, FETCHES), to.position + position));
  }
}

#endif
