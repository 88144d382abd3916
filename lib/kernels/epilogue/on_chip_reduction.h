/* Adds the partial sums of the warps, or of the blocks of a cluster, that divided a tile's k.
 *
 * Every warp has written all its epilogue tiles to shared memory, one after another. First the block's
 * threads together add the other warps' into the first warp's. Then the blocks of a cluster deal out the
 * epilogue tiles, and each adds everybody's partial sums of its own. They are always added in the order of k.
 */
#ifndef TB_KERNELS_EPILOGUE_ON_CHIP_REDUCTION_H
#define TB_KERNELS_EPILOGUE_ON_CHIP_REDUCTION_H

#include "epilogue/staging.h"
#include "numbers.h"

enum {
  WARPS_PER_MMA = MMA_THREADS / 32,
  EPILOGUE_WARPS = TILE_M / WARP_M * (TILE_N / WARP_N) * WARPS_K * WARPS_PER_MMA,
  EPI_TILES_PER_TILE = TILE_M / EPI_TILE_M * (TILE_N / EPI_TILE_N),
  ACCESS_ELEMENTS = MIN(EPI_TILE_CONTIGUOUS, 16 / sizeof(accumulator)),
  ACCESSES = PLANES * EPI_TILE_M * EPI_TILE_N / ACCESS_ELEMENTS
};

DEVICE accumulator narrow_accumulator(wide_accumulator total) {
#if FORMAT(ACCUMULATOR_TYPE) == FORMAT_f16
  return (accumulator)pack_f16(total, total);
#else
  return total;
#endif
}

/* Adds the partial sums at one address, across the cluster or else across the block's warps, and leaves the
 * total in the block's first. */
DEVICE void reduce_access(u32 address, bool of_cluster, int cluster_splits) {
  enum { AT_ONCE = MAX(MOST_CLUSTER_SPLITS, WARPS_K) };
  accumulator parts[AT_ONCE][ACCESS_ELEMENTS] = {{0}};
  UNROLL for (int part = 0; part < AT_ONCE; part++) {
    if (!of_cluster && part < WARPS_K)
      load_shared(parts[part], address + (u32)part * EPI_TILES_PER_TILE * STAGED_BYTES, sizeof parts[0]);
    if (of_cluster && part < MOST_CLUSTER_SPLITS && part < cluster_splits)
      load_shared_cluster(parts[part], address, part, sizeof parts[0]);
  }
  UNROLL for (int i = 0; i < ACCESS_ELEMENTS; i++) {
    wide_accumulator total = WIDEN(ACCUMULATOR_TYPE)(parts[0][i]);
    UNROLL for (int part = 1; part < (of_cluster ? MOST_CLUSTER_SPLITS : WARPS_K); part++) {
      total = add_accumulators(total, WIDEN(ACCUMULATOR_TYPE)(parts[part][i]));
    }
    parts[0][i] = narrow_accumulator(total);
  }
  store_shared(address, parts[0], sizeof parts[0]);
}

/* For every `step`th epilogue tile from `first`. */
DEVICE void reduce_epi_tiles(int first, int step, bool of_cluster) {
  ROLLED for (int i = thread_index();; i += EPILOGUE_WARPS * 32) {
    const int epi_tile = first + quotient(i, ACCESSES) * step,
              element = modulo(i, ACCESSES) * ACCESS_ELEMENTS;
    if (epi_tile >= EPI_TILES_PER_TILE) return;
    const u32 address =
        shared_base() + (u32)epi_tile * STAGED_BYTES +
        epi_smem_offset(quotient(element, EPI_TILE_CONTIGUOUS), modulo(element, EPI_TILE_CONTIGUOUS));
    reduce_access(address, of_cluster, step);
  }
}

#endif
