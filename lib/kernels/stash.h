/* A patch of accumulators in shared memory, in D's layout: see epilogue.h. */
#ifndef TB_KERNELS_STASH_H
#define TB_KERNELS_STASH_H

#include "comb.h"

typedef ACCUMULATOR_TYPE stashed;

enum { PATCHES_N = WARP_N / PATCH_N };

/* SIMT sums lie with each pair of columns swapped. A vector store ties a sum's register bank to its place,
 * and a vector load ties B's likewise; unswapped, every multiply-add would read the two from the same bank.
 */
#ifdef LANES_M
enum { SWAPS_PAIRS = D_ROW_MAJOR && sizeof(stashed) == 4 && PATCH_N * LANES_M >= 64 };
#else
enum { SWAPS_PAIRS = 0 };
#endif

DEVICE u32 stash_offset(int line, int position) {
  return (u32)(line * PATCH_PITCH + position * (int)sizeof(stashed));
}

/* Stashes `count` neighbours in a row, the first of them at a multiple of `count`. */
DEVICE void stash_row(u32 patch, int row, int column, const stashed *values, int count) {
  if (D_ROW_MAJOR) {
    const int together = MIN(count, 16 / (int)sizeof(stashed));
    UNROLL for (int i = 0; i < count; i += together) {
      store_shared(patch + stash_offset(row, column + i), values + i, together * (int)sizeof(stashed));
    }
  } else {
    UNROLL for (int i = 0; i < count; i++) {
      store_shared(patch + stash_offset(column + i, row), values + i, sizeof(stashed));
    }
  }
}

/* Tensor cores give each lane its sums as pairs of neighbours in a row. Reads pair number `pair`. */
DEVICE void pair_of_sums(stashed *values, const accumulator_register *registers, int pair) {
  if (SUMS_PER_REGISTER == 2) copy_bits(values, registers + pair, 2 * sizeof(stashed));
  UNROLL for (int i = 0; i < 2 && SUMS_PER_REGISTER == 1; i++) values[i] = (stashed)registers[2 * pair + i];
}

#endif
