/* Partial sums in the workspace, for split-K and stream-K. A slot holds one block's tile, one epilogue tile
 * after another, with the lanes' 16-byte accesses side by side. Epilogue tiles that lie outside D are neither
 * written nor read. */
#ifndef TB_KERNELS_EPILOGUE_PARTIAL_SUMS_H
#define TB_KERNELS_EPILOGUE_PARTIAL_SUMS_H

#include "epilogue/fragment.h"
#include "numbers.h"

enum {
  FRAGMENT_SUMS = PLANES * FRAGMENT_SIZE,
  SUMS_PER_ACCESS = MIN(FRAGMENT_SUMS, 16 / sizeof(wide_accumulator))
};

/* The calling lane's first access. Epilogue tiles are numbered along the rows of a tile. */
DEVICE wide_accumulator *partial_fragment(const gemm_parameters *p, s64 slot, int epi_tiles, int epi_tile) {
  return (wide_accumulator *)p->partial_sums + (slot * epi_tiles + epi_tile) * (FRAGMENT_SUMS * 32) +
         lane_index() * SUMS_PER_ACCESS;
}

DEVICE void store_partial_sums(wide_accumulator *first, const wide_accumulator *acc) {
  UNROLL for (int i = 0; i < FRAGMENT_SUMS; i += SUMS_PER_ACCESS) {
    store_global(first + i * 32, acc + i, SUMS_PER_ACCESS * sizeof(wide_accumulator));
  }
}

DEVICE void load_partial_sums(wide_accumulator *acc, const wide_accumulator *first) {
  UNROLL for (int i = 0; i < FRAGMENT_SUMS; i += SUMS_PER_ACCESS) {
    load_global(acc + i, first + i * 32, SUMS_PER_ACCESS * sizeof(wide_accumulator));
  }
}

#endif
