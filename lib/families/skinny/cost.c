/* What the cost model must know of a skinny block, beyond its geometry. */
#include "families/skinny/skinny.h"

/* Operands go straight to registers, where a warp keeps all its stages in flight. */
void tb_skinny_describe(const tb_launch_plan *plan, tb_block *block) {
  const tb_config *c = &plan->decision.config;
  block->shared_bytes = 0;
  block->tiles_in_flight = c->stages;
  block->store_run_bytes =
      (c->d_layout == TILEBED_ROW_MAJOR ? c->tile.n : c->tile.m) * tb_type_bytes(c->types.d);
}
