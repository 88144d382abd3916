/* The fix-up of stream-K, inside the launch. schedule.h says who takes what.
 *
 * A consumer that does not have the end of a tile writes its accumulators to the workspace, and sets its
 * flag. The one that has the end adds those to its own, always in the same order, and clears their flags.
 */
#ifndef TB_KERNELS_SM90_DYNAMIC_STREAM_K_H
#define TB_KERNELS_SM90_DYNAMIC_STREAM_K_H

#include "isa/gpu/flags.h"
#include "sm90_dynamic/fragments.h"

enum { PARTIAL_COLUMNS = 64 /* that are loaded together */ };

/* The number in the grid of the same consumer, `back` workers earlier. */
DEVICE int earlier_consumer(const dynamic_parameters *p, int back, int warpgroup) {
  return (block_index() - back * p->peers) * CONSUMERS + warpgroup;
}

/* The thread's first four values. Its others follow, 128 threads' apart. */
DEVICE f32 *partial_sums_of(const dynamic_parameters *p, int consumer) {
  const int columns = quotient(p->width + PARTIAL_COLUMNS - 1, PARTIAL_COLUMNS) * PARTIAL_COLUMNS;
  return (f32 *)p->gemm.partial_sums + (consumer * columns * 64 + thread_in_warpgroup() * 4);
}

/* Returns whether the consumer is left with the tile's whole sums. */
DEVICE bool exchange_partial_sums(const dynamic_parameters *p, const block_role *role, int tile,
                                  int warpgroup, accumulators *acc) {
  const int start = share_start(p, role, tile), width = p->width;
  if (start + p->share.divisor < p->span.divisor) {
    const int self = earlier_consumer(p, 0, warpgroup);
    f32 *to = partial_sums_of(p, self);
    UNROLL for (int i = 0; i < D_REGISTERS; i += 4) {
      if (2 * i / PARTIAL_COLUMNS * PARTIAL_COLUMNS < width) store_global(to + i * 128, &acc->at[0][i], 16);
    }
    sync_warpgroup(warpgroup);
    if (thread_in_warpgroup() == 0) store_release(p->flags + self, 1);
    return false;
  }
  if (start <= 0) return true;
  const int others = divide(start - 1, p->share) + 1;
  ROLLED for (int back = 1 + thread_in_warpgroup(); back <= others; back += 128) {
    u32 *flag = p->flags + earlier_consumer(p, back, warpgroup);
    while (!load_acquire(flag)) continue;
    *flag = 0;
  }
  sync_warpgroup(warpgroup);
  ROLLED for (int back = 1; back <= others; back++) {
    const f32 *from = partial_sums_of(p, earlier_consumer(p, back, warpgroup));
    UNROLL for (int column = 0; column < TILE_N; column += PARTIAL_COLUMNS) {
      if (column >= width) continue;
      UNROLL for (int i = column / 2; i < MIN((column + PARTIAL_COLUMNS) / 2, D_REGISTERS); i += 4) {
        f32 values[4];
        load_global(values, from + i * 128, 16);
        UNROLL for (int j = 0; j < 4; j++) acc->at[0][i + j] += values[j];
      }
      warp_sync(); /* keeps the compiler from loading more than it has registers for */
    }
  }
  return true;
}

#endif
