/* The ring of stages between hopper.c's producer and its consumers.
 *
 * Each stage has two mbarriers. `full` completes a phase when the stage's tiles have landed. `empty`
 * completes one when every consumer warp that the producer loads for has finished with the stage: its own
 * block's, and those of the blocks that it multicasts to.
 */
#ifndef TB_KERNELS_HOPPER_RING_H
#define TB_KERNELS_HOPPER_RING_H

#include "scheduler.h"

enum { CONSUMER_WARPS = THREADS / 32 - 4, PRODUCER_THREADS = 128 };

typedef struct {
  int stage;
  int parity; /* flips each time round */
} ring;

DEVICE void ring_advance(ring *r) {
  if (++r->stage < STAGES) return;
  r->stage = 0;
  r->parity ^= 1;
}

DEVICE u32 stage_address(int stage) { return shared_base() + (u32)stage * STAGE_BYTES; }
DEVICE u32 full_barrier(int stage) { return shared_base() + BARRIERS_AT + (u32)stage * 16; }
DEVICE u32 empty_barrier(int stage) { return full_barrier(stage) + 8; }

DEVICE bool loads_by_tma(const hopper_parameters *p) {
  return LOADS_BY_TMA || (MIDDLE && !INTERLEAVED && p->has_maps);
}

/* Every thread of the cluster calls this. */
DEVICE void ring_start(const hopper_parameters *p) {
  if (thread_index() < STAGES) {
    mbarrier_init(full_barrier(thread_index()), loads_by_tma(p) ? 1 : PRODUCER_THREADS);
    mbarrier_init(empty_barrier(thread_index()), CONSUMER_WARPS * (CLUSTER_M + CLUSTER_N - 1));
    mbarrier_init_fence();
  }
  if (CLUSTER_BLOCKS > 1) cluster_sync();
  if (CLUSTER_BLOCKS == 1) block_sync();
}

/* The first time round, the phase before the barrier's first counts as complete. */
DEVICE void await_empty(const ring *r) { mbarrier_wait(empty_barrier(r->stage), r->parity ^ 1); }

DEVICE void await_full(const ring *r) {
  mbarrier_wait(full_barrier(r->stage), r->parity);
  if (!LOADS_BY_TMA) async_proxy_acquire();
}

/* A consumer warp gives a stage back. In a cluster, lane i tells block i, if that block loads for this one.
 */
DEVICE void release_stage(int stage, int rank) {
  const int lane = lane_index();
  const bool same_row = modulo(lane, CLUSTER_M) == modulo(rank, CLUSTER_M);
  const bool same_column = quotient(lane, CLUSTER_M) == quotient(rank, CLUSTER_M);
  if (CLUSTER_BLOCKS == 1 && lane == 0) mbarrier_arrive(empty_barrier(stage));
  if (CLUSTER_BLOCKS > 1 && lane < CLUSTER_BLOCKS && (same_row || same_column))
    mbarrier_arrive_peer(empty_barrier(stage), lane);
}

#endif
