#include "families/direct/direct.h"

#include "base/arithmetic.h"

enum {
  STAGING_SLACK = 80 + 512, /* bytes of shared memory that may be lost to alignment and padding */
  /* Longer blocks would leave memory idle while they multiply, and the last ones to run alone. */
  ROUNDS_BYTES = 40 * 1024,
  LEAST_WAVES = 4
};

/* A block takes whole matrices through shared memory, if they keep half its threads busy. Aligned ones are
 * quicker without, if they are the smallest, or if their stored rows would all start in the same banks. */
void tb_direct_plan_rounds(tb_launch_plan *plan) {
  const tb_problem_key *t = &plan->key;
  const tb_geometry *g = &plan->decision.geometry;
  const int64_t tiles = (int64_t)plan->schedule.tiles_m * plan->schedule.tiles_n;
  const int tiles_at_once = DIRECT_THREADS / g->mma_threads;
  const bool odd_d = t->d.alignment < g->vector * tb_type_bytes(t->types.d);
  const bool aligned = tb_is_aligned(t->inputs[TB_A]) && tb_is_aligned(t->inputs[TB_B]);
  const bool quick_without =
      !odd_d && (g->mma_threads > 1 ? aligned && (tiles <= 2 || t->k % 32 == 0) : t->k < 16);
  plan->schedule.matrices = (int)t->count;
  plan->extra_shared_bytes = -g->shared_bytes;
  if (!t->inputs[TB_A].packed || !t->inputs[TB_B].packed || !t->k ||
      (tiles > tiles_at_once && !tb_direct_takes_several_tiles(&plan->decision.config, g)) || quick_without ||
      plan->blocks[TB_PREPASS])
    return;

  const bool stages_output = odd_d && t->d.packed;
  const int64_t bytes = (t->m + t->n) * TB_MIN(t->k, INT32_MAX) * tb_type_bytes(t->types.a) +
                        stages_output * t->m * t->n * tb_type_bytes(t->types.d);
  const int64_t room = (g->shared_bytes - STAGING_SLACK) / bytes,
                round = TB_MIN(TB_MAX(tiles_at_once / tiles, 1), room);
  if (2 * round * tiles < tiles_at_once) return;
  const int64_t most = TB_MIN(ROUNDS_BYTES / bytes, t->count / LEAST_WAVES / TB_MAX(plan->resident, 1));
  plan->schedule.round_matrices = (int)round;
  plan->schedule.staged_matrices = (int)(TB_MAX(most / round, 1) * round);
  plan->schedule.stages_output = stages_output;
  plan->extra_shared_bytes += (int)(plan->schedule.staged_matrices * bytes) + STAGING_SLACK;
}
