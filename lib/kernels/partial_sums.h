/* Partial sums in the workspace. A slot holds one block's tile, a patch after another, and a patch holds its
 * lanes' combs in 16-byte pieces side by side. Patches that lie outside D are neither written nor read. */
#ifndef TB_KERNELS_PARTIAL_SUMS_H
#define TB_KERNELS_PARTIAL_SUMS_H

#include "comb.h"
#include "numbers.h"

enum { SUMS_PER_PIECE = MIN(COMB, 16 / sizeof(sum)) };

/* The calling lane's first piece. Patches are numbered along the rows of a tile. */
DEVICE sum *partial_comb(const gemm_parameters *p, s64 slot, int patches, int patch) {
  return (sum *)p->partial_sums + (slot * patches + patch) * (COMB * 32) + lane_index() * SUMS_PER_PIECE;
}

DEVICE void store_partial_sums(sum *first, const sum *sums) {
  UNROLL for (int i = 0; i < COMB; i += SUMS_PER_PIECE) {
    store_global(first + i * 32, sums + i, SUMS_PER_PIECE * sizeof(sum));
  }
}

DEVICE void load_partial_sums(sum *sums, const sum *first) {
  UNROLL for (int i = 0; i < COMB; i += SUMS_PER_PIECE) {
    load_global(sums + i, first + i * 32, SUMS_PER_PIECE * sizeof(sum));
  }
}

#endif
