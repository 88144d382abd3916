/* The pipeline of shared-memory stages between the producer warps and the consumers. */
#ifndef TB_KERNELS_SM90_DYNAMIC_PIPELINE_H
#define TB_KERNELS_SM90_DYNAMIC_PIPELINE_H

#include "isa/gpu/cluster.h"
#include "sm90_dynamic/schedule.h"

enum { BOX_BYTES = 64 * 128 /* 64 rows by TILE_K */ };

/* The named barriers. Each of the last two is one for each consumer. */
enum {
  CONSUMERS_BARRIER = 1,
  FIRST_WARPGROUP_BARRIER,
  FIRST_TURN_BARRIER = FIRST_WARPGROUP_BARRIER + CONSUMERS
};

/* Each stage has two mbarriers. `full` completes a phase when A's and B's tiles have landed, and `empty` when
 * every consumer warp of the blocks that multicast to each other has finished with the stage. */
typedef struct {
  int stage, parity;
} pipeline_state;

/* By one stage or two. */
DEVICE void pipeline_advance(const dynamic_parameters *p, pipeline_state *s, int stages) {
  if ((s->stage += stages) >= p->stages) s->stage -= p->stages, s->parity ^= 1;
}

DEVICE u32 full_barrier(u32 barriers, int stage) { return barriers + (u32)stage * 16; }
DEVICE u32 empty_barrier(u32 barriers, int stage) { return full_barrier(barriers, stage) + 8; }

/* Every warp calls this first. The consumers' warps share the work, because a warp initialises one mbarrier
 * at a time. */
DEVICE void pipeline_init(const dynamic_parameters *p, int warp) {
  const u32 barriers = shared_base() + (u32)p->barriers_at;
  ROLLED for (int stage = warp; stage < p->stages && warp < 4 * CONSUMERS; stage += 4 * CONSUMERS) {
    if (!elect_one()) continue;
    mbarrier_init(full_barrier(barriers, stage), 2);
    mbarrier_init(empty_barrier(barriers, stage), (PINGPONG ? 4 : 4 * CONSUMERS) * p->peers);
    fence_mbarrier_init();
  }
  warp_sync();
  if (p->peers > 1) cluster_arrive_relaxed();
}

/* Every warp calls this before it uses an mbarrier. */
DEVICE void pipeline_await_init(const dynamic_parameters *p) {
  if (p->peers > 1)
    cluster_wait();
  else
    block_sync();
}

#endif
