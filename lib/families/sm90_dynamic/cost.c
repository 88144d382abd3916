/* What the cost model must know of a dynamic block, beyond its geometry. */
#include "families/sm90_dynamic/dynamic.h"

#include "base/arithmetic.h"

/* As epilogue_of in launch.c decides, but for scales, which a key does not tell from a bias. */
static bool takes_general_epilogue(const tb_problem_key *key, int width) {
  const bool clips_in_batch = key->count > 1 && width % 64 && key->n > width;
  return !tb_dynamic_maps_output(key) || clips_in_batch || key->epilogue.reads_c || key->has_user_epilogue ||
         key->epilogue.activation == TILEBED_GELU;
}

void tb_dynamic_describe(const tb_launch_plan *plan, tb_block *block) {
  const tb_config *c = &plan->decision.config;
  /* An MN-major B is loaded, and D is stored, in whole boxes of 64 columns. */
  const double boxed = (double)tb_round_up(c->tile.n, 64) / c->tile.n;
  if (!plan->decision.geometry.operands[TB_B].k_major)
    block->loads[TB_B].bytes *= boxed, block->loads[TB_B].tma_rows *= boxed;
  block->accumulators *= boxed;
  block->store_path = takes_general_epilogue(&plan->key, c->tile.n) ? TB_STORES_ROLLED : TB_STORES_BY_TMA;
  block->store_bytes = TB_MIN(plan->key.d.alignment, 16);
  block->store_run_bytes = 128;
  block->hides_epilogue = c->family == &tb_sm90_dynamic_pingpong;
  block->has_run_time_shape = true;
}
