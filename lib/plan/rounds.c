#include "plan/rounds.h"

#include "base/arithmetic.h"

enum {
  STAGING_SLACK = 80 + 512, /* bytes of shared memory that may be lost to alignment and padding */
  /* Longer blocks would leave memory idle while they multiply, and the last ones to run alone. */
  ROUNDS_BYTES = 40 * 1024,
  LEAST_WAVES = 4
};

/* A block takes whole matrices through shared memory, if they keep half its teams busy. Aligned ones are
 * quicker without, if they are the smallest, or if their lines would all start in the same banks. */
void tb_plan_rounds(tb_route *r) {
  const tb_task *t = &r->task;
  const tb_geometry *g = &r->decision.geometry;
  const int64_t tiles = (int64_t)r->schedule.tiles_m * r->schedule.tiles_n;
  const int teams = DIRECT_THREADS / g->team;
  const bool odd_d = t->d.alignment < g->vector * tb_type_bytes(t->types.d);
  const bool aligned = t->inputs[TB_A].alignment == 16 && t->inputs[TB_B].alignment == 16;
  const bool quick_without = !odd_d && (g->team > 1 ? aligned && (tiles <= 2 || t->k % 32 == 0) : t->k < 16);
  r->schedule.matrices = (int)t->count;
  r->extra_shared_bytes = -g->shared_bytes;
  if (!t->inputs[TB_A].packed || !t->inputs[TB_B].packed || !t->k || (tiles > teams && !g->several_tiles) ||
      quick_without || r->blocks[TB_PREPARE])
    return;

  const bool stages_output = odd_d && t->d.packed;
  const int64_t bytes = (t->m + t->n) * TB_MIN(t->k, INT32_MAX) * tb_type_bytes(t->types.a) +
                        stages_output * t->m * t->n * tb_type_bytes(t->types.d);
  const int64_t room = (g->shared_bytes - STAGING_SLACK) / bytes,
                round = TB_MIN(TB_MAX(teams / tiles, 1), room);
  if (2 * round * tiles < teams) return;
  const int64_t most = TB_MIN(ROUNDS_BYTES / bytes, t->count / LEAST_WAVES / TB_MAX(r->resident, 1));
  r->schedule.round_matrices = (int)round;
  r->schedule.staged_matrices = (int)(TB_MAX(most / round, 1) * round);
  r->schedule.stages_output = stages_output;
  r->extra_shared_bytes += (int)(r->schedule.staged_matrices * bytes) + STAGING_SLACK;
}
