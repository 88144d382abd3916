/* Adding up the accumulators of hopper.c's blocks, where a cluster has divided a tile's k.
 *
 * The consumer warps are dealt out to the blocks. A warp in any other block leaves its registers in shared
 * memory as they are. The one that was dealt adds those to its own, always in the same order, and then
 * finishes them as if it had had the whole of k. Each block has only this work tile, so its stages are free.
 */
#ifndef TB_KERNELS_HOPPER_SLICES_H
#define TB_KERNELS_HOPPER_SLICES_H

#include "hopper_sums.h"

#include "epilogue.h"

enum {
  /* A lane moves its accumulators in slabs, and has several in flight, from one block or from more. */
  SLAB_BYTES = MIN(16, LOWEST_BIT(sizeof(accumulators))),
  SLAB_SUMS = SLAB_BYTES / sizeof(accumulator),
  SLABS = sizeof(accumulators) / SLAB_BYTES,
  SLABS_AT_ONCE = MIN(SLABS, SLABS > 16 ? 4 : 8),
  PEERS_AT_ONCE = MAX(1, MIN(MOST_CLUSTER_SPLITS - 1, 14 / SLABS))
};

DEVICE bool finishes_own_rows(const gemm_parameters *p, const warp_role *role) {
  return !is_cluster_split(p) || modulo(role->warp, p->schedule.cluster_splits) == role->split_rank;
}

DEVICE void *slab_of(accumulators *acc, int slab) { return (u8 *)acc + slab * SLAB_BYTES; }

DEVICE void add_slab(void *to, const accumulator *part) {
  accumulator totals[SLAB_SUMS];
  copy_bits(totals, to, SLAB_BYTES);
  UNROLL for (int i = 0; i < SLAB_SUMS; i++) {
    totals[i] = narrow_accumulator(
        add_accumulators(WIDEN(ACCUMULATOR_TYPE)(totals[i]), WIDEN(ACCUMULATOR_TYPE)(part[i])));
  }
  copy_bits(to, totals, SLAB_BYTES);
}

/* Adds the slabs from `first` of the other blocks from number `other` on, as many of each as go at once. */
DEVICE void add_slabs(accumulators *acc, u32 address, int first, int other, int own, int cluster_splits) {
  accumulator parts[PEERS_AT_ONCE][SLABS_AT_ONCE][SLAB_SUMS];
  UNROLL for (int adding = 0; adding < 2; adding++) {
    UNROLL for (int i = 0; i < PEERS_AT_ONCE; i++) {
      if (i > 0 && other + i >= cluster_splits - 1) continue;
      UNROLL for (int slab = first; slab < MIN(first + SLABS_AT_ONCE, SLABS); slab++) {
        if (!adding)
          load_shared_cluster(parts[i][slab - first], address + (u32)slab * 32 * SLAB_BYTES,
                              other + i + (other + i >= own), SLAB_BYTES);
        if (adding) add_slab(slab_of(acc, slab), parts[i][slab - first]);
      }
    }
  }
}

/* Every consumer of the cluster calls this, and must meet the others once more before it exits. */
DEVICE void gather_slices(const gemm_parameters *p, const warp_role *role, accumulators *acc) {
  const u32 address = shared_base() + (u32)(role->warp * 32 * SLABS + late_lane_index()) * SLAB_BYTES;
  const int cluster_splits = p->schedule.cluster_splits;
  const bool gathers = finishes_own_rows(p, role);
  sync_epilogue_warps();
  UNROLL for (int slab = 0; slab < SLABS; slab++) {
    if (!gathers) store_shared(address + (u32)slab * 32 * SLAB_BYTES, slab_of(acc, slab), SLAB_BYTES);
  }
  cluster_sync();
  ROLLED for (int other = 0; gathers && other < cluster_splits - 1; other += PEERS_AT_ONCE) {
    UNROLL for (int first = 0; first < SLABS; first += SLABS_AT_ONCE) {
      add_slabs(acc, address, first, other, role->split_rank, cluster_splits);
      if (SLABS > 16) warp_sync(); /* keeps the loads from running so far ahead that registers spill */
    }
  }
}

#endif
