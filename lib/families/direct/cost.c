/* What a direct block costs: see plan/cost.c. Its tiles are one thread's or one warp's. */
#include "plan/cost.h"
#include "base/arithmetic.h"
#include "families/direct/direct.h"

/* clang-format off */
static const tb_mainloop_constants direct = {2520, 332, 508, 1.14, 0.0375, 0.419, 2, 0.0137, 0.572, 0.0658, 0.03, 0.25, 0.1, 59.7, 557, 175, 770, 960, 118, 0.0669, 0.0837, 400, 80, 0.1, 0.2, 0.1, 0.03, 0.00228, 268, 0.0202, 0.00381, 0.0555, 2.19, 70.8, 0.01, 2420, 1410, 426, 0.02, 0.05, 188};
static const tb_mainloop_constants direct_mma = {4540, 624, 585, 0.411, 0.115, 0.656, 2, 0.951, 23.8, 0.113, 0.03, 5.71, 0.112, 7.33, 430, 38.7, 1660, 336, 76.2, 0.0149, 0.617, 400, 80, 0.1, 0.2, 0.1, 0.03, 0.275, 282, 0.02, 0.1, 0.0704, 2.19, 70.8, 0.01, 2420, 1410, 426, 0.02, 0.05, 41};
/* clang-format on */

/* A lane loads in vectors where every stored row starts at one: see kernels/direct/iterator.h. */
static tb_cost load_cost(const tb_launch_plan *plan, const tb_mainloop_constants *k, tb_side side) {
  const tb_tile_geometry *tile = &plan->decision.geometry.operands[side];
  const int run = tile->contiguous_bytes / (plan->decision.config.kind == TB_SIMT ? 1
                                            : tile->k_major                       ? 4
                                                                                  : 8);
  const int vector = TB_MIN(tb_power_of_two_in(run), 16);
  const bool by_elements = tb_plan_alignment(plan, side) < vector;
  const double loads = tb_tile_bytes(plan, side) / (by_elements ? tb_type_bytes(tile->type) : vector) / 32;
  const double from_global = by_elements ? fitted.unstaged_elements : fitted.unstaged;
  return (tb_cost){.work = loads * k->copy * (plan->schedule.staged_matrices ? 1 : from_global),
                   .bytes = tb_load_traffic(plan, k, side)};
}

double tb_direct_estimate_us(const tb_launch_plan *plan, const tb_device_info *device) {
  const tb_geometry *g = &plan->decision.geometry;
  const schedule_parameters *s = &plan->schedule;
  const tb_mainloop_constants *k = plan->decision.config.kind == TB_SIMT ? &direct : &direct_mma;
  tb_block_cost block = {
      .constants = k,
      .k_tile = tb_k_tile_cost(plan, k, load_cost(plan, k, TB_A), load_cost(plan, k, TB_B), 1, 0),
      .tile = tb_work_tile_cost(plan, k, tb_general_store_cost(plan, k, fitted.scattered_store)),
      .passes = 1,
      .tiles_at_once = (double)DIRECT_THREADS / g->mma_threads,
      .rounds = 1};
  if (s->staged_matrices) {
    block.start = (tb_cost){fitted.staging_work, fitted.staging_latency, 0};
    block.rounds =
        fmax(1, s->tiles_m * s->tiles_n / block.tiles_at_once) * s->staged_matrices / s->round_matrices;
  } else if (g->mma_threads == 1) { /* the wider a thread's tile, the further apart its warp's accesses */
    block.input_scatter =
        fitted.scattering * g->epi_tile_m * g->epi_tile_n * tb_type_bytes(plan->key.types.a);
  }
  return tb_estimate_us(plan, &block, device);
}
