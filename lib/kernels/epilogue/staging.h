/* An epilogue tile of accumulators in shared memory, in D's layout: see epilogue.h. */
#ifndef TB_KERNELS_EPILOGUE_STAGING_H
#define TB_KERNELS_EPILOGUE_STAGING_H

#include "epilogue/fragment.h"

typedef ACCUMULATOR_TYPE accumulator;

enum {
  EPI_TILES_N = WARP_N / EPI_TILE_N,
  STAGED_BYTES = PLANES * EPI_TILE_BYTES /* the imaginary plane's stored rows follow the real one's */
};

/* SIMT accumulators lie with each pair of columns swapped. A vector store ties a sum's register bank to its
 * place, and a vector load ties B's likewise; unswapped, every multiply-add would read the two from the same
 * bank.
 */
#ifdef LANES_M
enum { SWAPS_PAIRS = D_ROW_MAJOR && sizeof(accumulator) == 4 && EPI_TILE_N * LANES_M >= 64 };
#else
enum { SWAPS_PAIRS = 0 };
#endif

DEVICE u32 epi_smem_offset(int strided, int contiguous) {
  return (u32)(strided * EPI_TILE_PITCH + contiguous * (int)sizeof(accumulator));
}

/* Stages `count` neighbours in a row, the first of them at a multiple of `count`. */
DEVICE void store_epi_row(u32 epi_tile, int row, int column, const accumulator *values, int count) {
  if (D_ROW_MAJOR) {
    const int together = MIN(count, 16 / (int)sizeof(accumulator));
    UNROLL for (int i = 0; i < count; i += together) {
      store_shared(epi_tile + epi_smem_offset(row, column + i), values + i,
                   together * (int)sizeof(accumulator));
    }
  } else {
    UNROLL for (int i = 0; i < count; i++) {
      store_shared(epi_tile + epi_smem_offset(column + i, row), values + i, sizeof(accumulator));
    }
  }
}

/* Tensor cores give each lane its accumulators as pairs of neighbours in a row. Reads pair number `pair`. */
DEVICE void accumulator_pair(accumulator *values, const accumulator_register *registers, int pair) {
  if (ACCUMULATORS_PER_REGISTER == 2) copy_bits(values, registers + pair, 2 * sizeof(accumulator));
  UNROLL for (int i = 0; i < 2 && ACCUMULATORS_PER_REGISTER == 1; i++) values[i] =
      (accumulator)registers[2 * pair + i];
}

#endif
