/* The stages, and their two mbarriers each. `full` completes a phase when everything has landed, and `empty`
 * when every consumer warp of the blocks that multicast to each other has finished with the stage. */
#ifndef TB_KERNELS_LINEAR_PIPELINE_H
#define TB_KERNELS_LINEAR_PIPELINE_H

#include "linear/config.h"

typedef struct {
  int stage, parity;
  int peer; /* of a consumer: the block of the cluster at whose `empty` barriers this lane arrives, or -1 */
} pipeline_state;

DEVICE void pipeline_advance(const linear_parameters *p, pipeline_state *s) {
  if (++s->stage == p->stages) s->stage = 0, s->parity ^= 1;
}

DEVICE void pipeline_skip(const linear_parameters *p, pipeline_state *s, int stages) {
  const int laps = quotient(s->stage + stages, p->stages);
  s->stage += stages - laps * p->stages, s->parity ^= laps & 1;
}

/* In ping-pong a team passes the turn once it has started its tile's last products. The other has to wait for
 * that, since a parity cannot tell it whether a stage is a whole lap behind. */
DEVICE void pass_turn(void) { bar_arrive(FIRST_TURN_BARRIER + 1 - own_team(), 2 * CONSUMER_THREADS); }
DEVICE void await_turn(void) { bar_sync(FIRST_TURN_BARRIER + own_team(), 2 * CONSUMER_THREADS); }

DEVICE u32 full_barrier(const linear_parameters *p, int stage) {
  return shared_base() + (u32)(p->barriers_at + stage * 16);
}
DEVICE u32 empty_barrier(const linear_parameters *p, int stage) { return full_barrier(p, stage) + 8; }

DEVICE u32 x_address(int stage) { return shared_base() + (u32)stage * X_BYTES; }
DEVICE u32 w_address(const linear_parameters *p, int stage) {
  return shared_base() + (u32)(p->w_at + stage * W_BYTES);
}
DEVICE u32 scales_address(const linear_parameters *p, int stage) {
  return shared_base() + (u32)(p->scales_at + stage * SCALE_BYTES);
}

/* With an e4m3 x, a stage's scales are x's and then W's. */
enum { W_SCALES_AT = TILE_TOKENS * 4, W_SCALE_ROWS = W_SCALES_BY_ROW ? 1 : 64 };
/* Plain weights are swizzled as wide as their rows are. */
enum { W_ROW_BYTES = TILE_K * W_BITS / 8 };

DEVICE void init_barriers(const linear_parameters *p) {
  const int stage = thread_index();
  if (stage >= p->stages) return;
  mbarrier_init(full_barrier(p, stage), LOADS_BY_TMA + LOADER_THREADS);
  mbarrier_init(empty_barrier(p, stage), 4 * CONSUMERS * p->peers);
  fence_mbarrier_init();
}

DEVICE void wait_for_stage(const linear_parameters *p, const pipeline_state *s) {
  mbarrier_wait(full_barrier(p, s->stage), s->parity);
#ifdef MATRIX_WGMMA
  if (GATHERS) fence_proxy_async_acquire();
#endif
}

/* A whole consumer warp calls this. */
DEVICE void release_stage(const linear_parameters *p, const pipeline_state *s, int stage) {
  warp_sync();
#if LOADS_BY_TMA
  if (s->peer >= 0) mbarrier_arrive_cluster(empty_barrier(p, stage), s->peer);
#else
  if (s->peer >= 0) mbarrier_arrive(empty_barrier(p, stage));
#endif
}

#endif
