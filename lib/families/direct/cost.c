/* What the cost model must know of a direct block. The configuration's tile is one thread's or one warp's,
 * and a block has many of those side by side. */
#include "base/arithmetic.h"
#include "families/direct/direct.h"

enum { WARP = 32, LINE_BYTES = 128, BANK_BYTES = 4 };

/* A lane loads in vectors where every stored row starts at one: see kernels/direct/iterator.h. */
static int access_bytes(const tb_launch_plan *plan, tb_side side) {
  const tb_tile_geometry *tile = &plan->decision.geometry.operands[side];
  const int lanes = plan->decision.config.kind == TB_SIMT ? 1 : tile->k_major ? 4 : 8;
  const int vector = TB_MIN(tb_power_of_two_in(tile->contiguous_bytes / lanes), 16);
  return tb_plan_alignment(plan, side) < vector ? tb_type_bytes(tile->type) : vector;
}

/* The cache lines that one load of a warp touches. On tensor cores it takes a few stored rows of one matrix.
 * Otherwise its lanes spread over several matrices: all their rows if those run along k, and else one of
 * each.
 */
static double lines_per_load(const tb_launch_plan *plan, tb_side side) {
  const tb_tile_geometry *tile = &plan->decision.geometry.operands[side];
  const schedule_parameters *s = &plan->schedule;
  const double row_bytes = (double)tb_bytes_of(tile->type, tb_key_contiguous_extent(&plan->key, side));
  if (plan->decision.config.kind != TB_SIMT) return TB_MIN(tile->k_major ? 8 : 4, 1 + row_bytes / 16);
  const double matrices = WARP / ((double)s->tiles_m * s->tiles_n),
               lines = row_bytes * (double)tb_key_strided_extent(&plan->key, side) / LINE_BYTES;
  if (!tile->k_major) return TB_MAX(matrices * TB_MIN(lines, 1), 1);
  return TB_MIN(1 + matrices * lines, WARP / (side == TB_A ? (double)TB_MIN(s->tiles_n, WARP) : 1));
}

static void describe_load(const tb_launch_plan *plan, tb_side side, double side_by_side, tb_block *block) {
  const tb_tile_geometry *tile = &plan->decision.geometry.operands[side];
  const schedule_parameters *s = &plan->schedule;
  const int access = access_bytes(plan, side), readers = side == TB_A ? s->tiles_n : s->tiles_m;
  const double loads = side_by_side * tile->strided_extent * tile->contiguous_bytes / (WARP * access);
  tb_block_load *load = &block->loads[side];
  if (s->staged_matrices) {
    load->bytes = load->instructions = 0;
    block->instructions += 4 * loads; /* with the arithmetic of their addresses */
    block->shared_bytes += loads * WARP * TB_MAX(access, BANK_BYTES);
  } else { /* the tiles of one matrix share what they read through L1 */
    load->bytes *= side_by_side / TB_MIN(readers, side_by_side);
    load->instructions = loads;
    block->shared_bytes += loads * LINE_BYTES * lines_per_load(plan, side);
  }
}

static void describe_stores(const tb_launch_plan *plan, tb_block *block) {
  const tb_config *c = &plan->decision.config;
  block->store_path = TB_STORES_BY_THREADS;
  if (plan->schedule.stages_output) block->store_bytes = 16;
  if (plan->schedule.stages_output || c->tile.m == 1)
    block->store_run_bytes = WARP * block->store_bytes;
  else if (c->kind == TB_SIMT)
    block->store_run_bytes = (int)TB_MIN(plan->key.n, WARP * c->tile.n) * tb_type_bytes(c->types.d);
  else
    block->store_run_bytes = 4 * block->store_bytes;
}

void tb_direct_describe(const tb_launch_plan *plan, tb_block *block) {
  const tb_config *c = &plan->decision.config;
  const schedule_parameters *s = &plan->schedule;
  const double side_by_side = (double)DIRECT_THREADS / plan->decision.geometry.mma_threads;
  block->warps = (double)DIRECT_THREADS / WARP;
  block->work_tiles = (double)plan->blocks[TB_MAINLOOP];
  block->products *= side_by_side, block->instructions *= side_by_side, block->accumulators *= side_by_side;
  /* A thread widens each narrow input, at half the rate of a product. */
  if (c->kind == TB_SIMT && tb_type_bytes(c->types.a) < 4)
    block->products += 2 * side_by_side * (c->tile.m + c->tile.n) * c->tile.k;
  block->shared_bytes = 0;
  for (tb_side side = TB_A; side <= TB_B; side++) describe_load(plan, side, side_by_side, block);
  describe_stores(plan, block);
  if (s->staged_matrices)
    block->rounds =
        TB_MAX(s->tiles_m * s->tiles_n / side_by_side, 1) * s->staged_matrices / s->round_matrices;
  block->is_prefetched = true; /* by a block that ran a little earlier */
}
