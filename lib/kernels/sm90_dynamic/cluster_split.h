/* The reduction of a split-K inside a cluster. The epilogue tiles are dealt out to the blocks. Each writes
 * the others' to its own shared memory, and adds their partial sums to its own, always in the same order.
 */
#ifndef TB_KERNELS_SM90_DYNAMIC_CLUSTER_SPLIT_H
#define TB_KERNELS_SM90_DYNAMIC_CLUSTER_SPLIT_H

#include "sm90_dynamic/store_buffers.h"

DEVICE void reduce_across_cluster(const dynamic_parameters *p, const block_role *role, const epilogue_plan *e,
                                  int warpgroup, accumulators *acc) {
  enum { ACCESS_BYTES = 128 * 16 }; /* of the whole warpgroup */
  const u32 first = shared_base() + (u32)(warpgroup * quotient(p->width + 63, 64) * 8 * ACCESS_BYTES +
                                          thread_in_warpgroup() * 16);
  UNROLL for (int tile = 0; tile < EPI_TILES; tile++) {
    if (!((e->inside & ~e->own) >> tile & 1)) continue;
    UNROLL for (int at = 0; at < 32; at += 4) {
      const int i = tile * 32 + at;
      if (i < D_REGISTERS) store_shared(first + (u32)i / 4 * ACCESS_BYTES, &acc->at[0][i], 16);
    }
  }
  cluster_sync();
  ROLLED for (int other = 0; other < p->splits - 1; other++) {
    const int rank =
        role->row + (role->column << p->log2_cluster_m) + (other + (other >= role->split)) * p->peers;
    const u32 from = address_in_block(first, rank);
    UNROLL for (int tile = 0; tile < EPI_TILES; tile++) {
      if (!(e->own >> tile & 1)) continue;
      UNROLL for (int at = 0; at < 32; at += 4) {
        const int i = tile * 32 + at;
        if (i >= D_REGISTERS) continue;
        f32 partial_sums[4];
        load_from_block(partial_sums, from + (u32)i / 4 * ACCESS_BYTES);
        UNROLL for (int j = 0; j < 4; j++) acc->at[0][i + j] += partial_sums[j];
      }
    }
  }
}

#endif
