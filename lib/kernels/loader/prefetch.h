/* Hints that bring operands into L2 before they are needed. */
#ifndef TB_KERNELS_LOADER_PREFETCH_H
#define TB_KERNELS_LOADER_PREFETCH_H

#include "epilogue/output_tile.h"

/* This may run beside the stream's earlier kernel. That is safe even if that kernel writes the operands,
 * because L2 is where its writes go. */
DEVICE void prefetch_operands(const gemm_parameters *p, int thread, int threads) {
  UNROLL for (int side = 0; side < 2; side++) {
    const prefetch_parameters *span = &p->prefetched[side];
    const s64 first = (s64)block_index() * span->share;
    const int bytes = clamp(span->bytes - first, span->share);
    ROLLED for (int at = thread * PREFETCH_BYTES; at < bytes; at += threads * PREFETCH_BYTES) {
      prefetch_global(span->first + first + at);
    }
  }
}

/* Fetches the tile of C while the mainloop runs. */
DEVICE void prefetch_source(const gemm_parameters *p, tile_coord place, int thread, int threads) {
  enum {
    PER_FETCH = PREFETCH_BYTES / sizeof(output_element),
    FETCHES = ((D_ROW_MAJOR ? TILE_N : TILE_M) + PER_FETCH - 1) / PER_FETCH
  };
  if (!p->beta.bits || D_HAS_NIBBLES) return;
  const output_tile to = output_tile_of(p, place, TILE_M, TILE_N);
  ROLLED for (int i = thread; i < to.strided_extent * FETCHES; i += threads) {
    const int contiguous = modulo(i, FETCHES) * PER_FETCH;
    if (contiguous < to.contiguous_extent)
      prefetch_global(to.c +
                      offset_of(to.ldc, to.strided + quotient(i, FETCHES), to.contiguous + contiguous));
  }
}

#endif
