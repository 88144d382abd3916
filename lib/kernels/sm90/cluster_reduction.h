/* Cluster split-K: adds the accumulators of the blocks that divided a tile's k, through distributed shared
 * memory.
 *
 * The consumer warps are dealt out to the blocks. In every other block, a warp writes its registers to shared
 * memory as they are. The warp that was dealt adds those to its own, always in the same order, and then runs
 * the epilogue as if it had had the whole of k. Each block has only this work tile, so its stages are free.
 */
#ifndef TB_KERNELS_SM90_CLUSTER_REDUCTION_H
#define TB_KERNELS_SM90_CLUSTER_REDUCTION_H

#include "epilogue/epilogue.h"

enum {
  /* A lane has several accesses in flight, to one block or to more. */
  ACCESS_BYTES = MIN(16, LOWEST_BIT(sizeof(accumulators))),
  ACCESS_SIZE = ACCESS_BYTES / sizeof(accumulator),
  THREAD_ACCESSES = sizeof(accumulators) / ACCESS_BYTES,
  ACCESSES_IN_FLIGHT = MIN(THREAD_ACCESSES, THREAD_ACCESSES > 16 ? 4 : 8),
  PEERS_AT_ONCE = MAX(1, MIN(MOST_CLUSTER_SPLITS - 1, 14 / THREAD_ACCESSES))
};

DEVICE bool finishes_own_rows(const gemm_parameters *p, const warp_role *role) {
  return !is_cluster_split(p) || modulo(role->warp, p->schedule.cluster_splits) == role->split_rank;
}

DEVICE void *access_of(accumulators *acc, int access) { return (u8 *)acc + access * ACCESS_BYTES; }

DEVICE void add_access(void *to, const accumulator *part) {
  accumulator totals[ACCESS_SIZE];
  copy_bits(totals, to, ACCESS_BYTES);
  UNROLL for (int i = 0; i < ACCESS_SIZE; i++) {
    totals[i] = narrow_accumulator(
        add_accumulators(WIDEN(ACCUMULATOR_TYPE)(totals[i]), WIDEN(ACCUMULATOR_TYPE)(part[i])));
  }
  copy_bits(to, totals, ACCESS_BYTES);
}

/* Adds the accesses from `first` of the other blocks from number `other` on, as many of each as go at once.
 */
DEVICE void add_accesses(accumulators *acc, u32 address, int first, int other, int own, int cluster_splits) {
  accumulator parts[PEERS_AT_ONCE][ACCESSES_IN_FLIGHT][ACCESS_SIZE];
  UNROLL for (int adding = 0; adding < 2; adding++) {
    UNROLL for (int i = 0; i < PEERS_AT_ONCE; i++) {
      if (i > 0 && other + i >= cluster_splits - 1) continue;
      UNROLL for (int access = first; access < MIN(first + ACCESSES_IN_FLIGHT, THREAD_ACCESSES); access++) {
        if (!adding)
          load_shared_cluster(parts[i][access - first], address + (u32)access * 32 * ACCESS_BYTES,
                              other + i + (other + i >= own), ACCESS_BYTES);
        if (adding) add_access(access_of(acc, access), parts[i][access - first]);
      }
    }
  }
}

/* Every consumer of the cluster calls this, and must meet the others once more before it exits. */
DEVICE void reduce_across_cluster(const gemm_parameters *p, const warp_role *role, accumulators *acc) {
  const u32 address =
      shared_base() + (u32)(role->warp * 32 * THREAD_ACCESSES + late_lane_index()) * ACCESS_BYTES;
  const int cluster_splits = p->schedule.cluster_splits;
  const bool gathers = finishes_own_rows(p, role);
  sync_epilogue_warps();
  UNROLL for (int access = 0; access < THREAD_ACCESSES; access++) {
    if (!gathers)
      store_shared(address + (u32)access * 32 * ACCESS_BYTES, access_of(acc, access), ACCESS_BYTES);
  }
  cluster_sync();
  ROLLED for (int other = 0; gathers && other < cluster_splits - 1; other += PEERS_AT_ONCE) {
    UNROLL for (int first = 0; first < THREAD_ACCESSES; first += ACCESSES_IN_FLIGHT) {
      add_accesses(acc, address, first, other, role->split_rank, cluster_splits);
      if (THREAD_ACCESSES > 16)
        warp_sync(); /* keeps the loads from running so far ahead that registers spill */
    }
  }
}

#endif
