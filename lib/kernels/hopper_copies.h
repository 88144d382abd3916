/* hopper.c's producer for any other operands: all its threads fill the ring by cp.async. */
#ifndef TB_KERNELS_HOPPER_COPIES_H
#define TB_KERNELS_HOPPER_COPIES_H

#include "hopper_ring.h"
#include "hopper_sums.h"

#include "loader.h"

/* With `whole`, no tile is ragged, which keeps this loop short. */
DEVICE void fill_stages(loaders *l, ring *r, int warp, int tiles, bool whole) {
  const int lane = late_lane_index();
  ROLLED for (; tiles > 0; tiles--, ring_advance(r)) {
    const int thread = warp * 32 + (whole || PLANES == 1 ? lane : late_lane_index());
    await_empty(r);
    UNROLL for (int plane = 0; plane < PLANES; plane++) {
      const u32 stage = stage_address(r) + (u32)plane * PLANE_BYTES;
      if (whole) loaders_fetch_whole(l + plane, stage, thread);
      if (!whole) loaders_fetch(l + plane, stage, thread);
      if (!whole && loaders_store_elements(l + plane)) async_proxy_fence();
    }
    mbarrier_arrive_after_copies(full_barrier(r));
  }
}

DEVICE void produce_by_copies(const hopper_parameters *p, int warp) {
  scheduler s = scheduler_start(p->gemm);
  ring r = first_stage();
  piece work;
  while (next_piece(&s, p->gemm, &work)) {
    loaders l[PLANES];
    UNROLL for (int plane = 0; plane < PLANES; plane++)
        loaders_start(l + plane, p->gemm + work.set + plane, &work, warp * 32 + lane_index());
    wait_for_earlier_kernels();
    fill_stages(l, &r, warp, MIN(whole_tiles(l), whole_tiles(l + PLANES - 1)), true);
    fill_stages(l, &r, warp, l->tiles_left, false);
  }
  copy_async_commit();
  copy_async_wait(0);
}

#endif
