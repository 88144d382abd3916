/* The pipeline of shared-memory stages between the producer and the consumers.
 *
 * Each stage has two mbarriers. `full` completes a phase when the stage's tiles have landed. `empty`
 * completes one when every consumer warp that the producer loads for has finished with the stage: its own
 * block's, and those of the blocks that it multicasts to.
 */
#ifndef TB_KERNELS_SM90_PIPELINE_H
#define TB_KERNELS_SM90_PIPELINE_H

#include "operand.h"
#include "scheduler/scheduler.h"

enum {
  CONSUMER_WARPS = THREADS / 32 - 4,
  CONSUMER_THREADS = CONSUMER_WARPS * 32,
  PRODUCER_THREADS = 128,
  FIRST_WARPGROUP_BARRIER = 2, /* after EPILOGUE_BARRIER */
  PRODUCER_BARRIER = 15
};

typedef struct {
  int stage;
  int parity; /* flips each time round */
  u32 base;   /* of shared memory */
} pipeline_state;

/* The whole warp calls this. Without the shuffle, the compiler reads a slow special register at each use. */
DEVICE pipeline_state first_stage(void) {
  const pipeline_state r = {0, 0, (u32)uniform((int)shared_base())};
  return r;
}

DEVICE void pipeline_advance(pipeline_state *r) {
  if (++r->stage < STAGES) return;
  r->stage = 0;
  r->parity ^= 1;
}

DEVICE u32 stage_address(const pipeline_state *r) { return r->base + (u32)r->stage * STAGE_BYTES; }
DEVICE u32 full_barrier(const pipeline_state *r) { return r->base + BARRIERS_AT + (u32)r->stage * 16; }
DEVICE u32 empty_barrier(const pipeline_state *r) { return full_barrier(r) + 8; }

DEVICE bool loads_by_tma(const sm90_parameters *p) {
  return LOADS_BY_TMA || (INTERMEDIATE_N && !INTERLEAVED && p->has_maps);
}

/* Every thread of the cluster calls this. */
DEVICE void pipeline_init(const sm90_parameters *p) {
  const pipeline_state own = {thread_index(), 0, shared_base()};
  if (own.stage < STAGES) {
    mbarrier_init(full_barrier(&own), loads_by_tma(p) ? 1 : PRODUCER_THREADS);
    mbarrier_init(empty_barrier(&own), CONSUMER_WARPS * (CLUSTER_M + CLUSTER_N - 1));
    fence_mbarrier_init();
  }
  if (CLUSTER_BLOCKS > 1) cluster_sync();
  if (CLUSTER_BLOCKS == 1) block_sync();
}

/* The first time round, the phase before the barrier's first counts as complete. */
DEVICE void producer_acquire(const pipeline_state *r) { mbarrier_wait(empty_barrier(r), r->parity ^ 1); }

DEVICE void consumer_wait(const pipeline_state *r) {
  mbarrier_wait(full_barrier(r), r->parity);
  if (!LOADS_BY_TMA) fence_proxy_async_acquire();
}

/* In a cluster, a consumer's lane i answers to block i if that block loads for this one, and otherwise to -1.
 */
DEVICE int loading_peer(int rank) {
  const int lane = late_lane_index();
  const bool same_row = modulo(lane, CLUSTER_M) == modulo(rank, CLUSTER_M);
  const bool same_column = quotient(lane, CLUSTER_M) == quotient(rank, CLUSTER_M);
  return (CLUSTER_BLOCKS == 1 ? lane == 0 : lane < CLUSTER_BLOCKS && (same_row || same_column)) ? lane : -1;
}

/* A consumer warp gives back the stage `back` steps before the pipeline's. */
DEVICE void consumer_release(pipeline_state r, int back, int peer) {
  r.stage += (r.stage < back ? STAGES : 0) - back;
  if (CLUSTER_BLOCKS == 1 && peer == 0) mbarrier_arrive(empty_barrier(&r));
  if (CLUSTER_BLOCKS > 1 && peer >= 0) mbarrier_arrive_cluster(empty_barrier(&r), peer);
}

#endif
