/* The producer for operands that have no tensor map, such as those of pointer arrays and groups: all its
 * threads fill the pipeline by cp.async. */
#ifndef TB_KERNELS_SM90_CP_ASYNC_PRODUCER_H
#define TB_KERNELS_SM90_CP_ASYNC_PRODUCER_H

#include "loader/loader.h"
#include "sm90/pipeline.h"

/* wgmma truncates tf32, and only TMA rounds it on the way in. So here the producer rounds each stage in place
 * before it hands it over, while the copies of the next ROUNDING_LAG stages are in flight. */
enum { ROUNDS_STAGES = FORMAT(A_TYPE) == FORMAT_tf32, ROUNDING_LAG = MIN(STAGES - 2, 2) };

/* The thread's own copies to the stage must have landed. */
DEVICE void round_stage(const pipeline_state *r, int thread) {
  bar_sync(PRODUCER_BARRIER, PRODUCER_THREADS);
  ROLLED for (int at = thread * 16; at < (TILE_M + TILE_N) * TILE_K * 4; at += PRODUCER_THREADS * 16) {
    tf32 values[4];
    load_shared(values, stage_address(r) + (u32)at, 16);
    UNROLL for (int i = 0; i < 4; i++) values[i] = round_to_tf32(values[i]);
    store_shared(stage_address(r) + (u32)at, values, 16);
  }
  fence_proxy_async();
  mbarrier_arrive(full_barrier(r));
}

DEVICE void fill_and_round_stages(loaders *l, pipeline_state *r, int warp) {
  const int tiles = l->tiles_left;
  pipeline_state landed = *r;
  ROLLED for (int step = 0; step < tiles + ROUNDING_LAG; step++) {
    const int thread = warp * 32 + late_lane_index();
    if (step < tiles) {
      producer_acquire(r);
      loaders_fetch(l, stage_address(r), thread);
      pipeline_advance(r);
    }
    cp_async_commit_group();
    if (step < ROUNDING_LAG) continue;
    cp_async_wait_group((int)ROUNDING_LAG);
    round_stage(&landed, thread);
    pipeline_advance(&landed);
  }
}

/* With `whole`, no tile is ragged, which keeps this loop short. */
DEVICE void fill_stages(loaders *l, pipeline_state *r, int warp, int tiles, bool whole) {
  const int lane = late_lane_index();
  ROLLED for (; tiles > 0; tiles--, pipeline_advance(r)) {
    const int thread = warp * 32 + (whole || PLANES == 1 ? lane : late_lane_index());
    producer_acquire(r);
    UNROLL for (int plane = 0; plane < PLANES; plane++) {
      const u32 stage = stage_address(r) + (u32)plane * PLANE_BYTES;
      if (whole) loaders_fetch_whole(l + plane, stage, thread);
      if (!whole) loaders_fetch(l + plane, stage, thread);
      if (!whole && loaders_store_elements(l + plane)) fence_proxy_async();
    }
    cp_async_mbarrier_arrive(full_barrier(r));
  }
}

DEVICE void produce_by_copies(const sm90_parameters *p, int warp) {
  scheduler s = scheduler_start(p->gemm);
  pipeline_state r = first_stage();
  work_tile work;
  while (next_work_tile(&s, p->gemm, &work)) {
    loaders l[PLANES];
    UNROLL for (int plane = 0; plane < PLANES; plane++)
        loaders_start(l + plane, p->gemm + work.set + plane, &work, warp * 32 + lane_index());
    grid_dependency_wait();
    if (ROUNDS_STAGES) {
      fill_and_round_stages(l, &r, warp);
      continue;
    }
    fill_stages(l, &r, warp, MIN(whole_tiles(l), whole_tiles(l + PLANES - 1)), true);
    fill_stages(l, &r, warp, l->tiles_left, false);
  }
  cp_async_commit_group();
  cp_async_wait_group(0);
}

#endif
