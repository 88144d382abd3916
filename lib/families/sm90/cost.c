/* What an SM90 block costs: see plan/cost.c. */
#include "families/sm90/sm90.h"

/* clang-format off */
static const tb_mainloop_constants wgmma = {78.8, 1120, 643, 1.15, 1.15, 2, 1.5, 0.118, 1.77, 0.301, 0.0134, 0.782, 0.00533, 108, 1190, 1950, 1680, 567, 160, 0.0265, 0.565, 123, 3.17, 0.218, 0.34, 0.19, 0.00816, 1.19, 4960, 0.0637, 0.0742, 0.0065, 1.27, 1150, 0.00648, 3630, 5180, 73.9, 0.0456, 0.0224, 56.3};
static const tb_mainloop_constants small_wgmma = {1540, 1480, 1280, 0.613, 0.674, 2, 1.5, 0.279, 7.68, 0.468, 0.397, 0.622, 0.0446, 54.8, 673, 1720, 904, 105, 136, 0.442, 0.54, 36.9, 41, 0.0362, 0.174, 0.254, 0.00558, 1.49, 337, 0.012, 0.0336, 0.00954, 0.825, 416, 0.00355, 1920, 905, 582, 0.24, 0.0595, 57.6};
static const tb_mainloop_constants thin_wgmma = {3570, 3370, 5.09, 0.104, 0.0123, 2, 1.5, 1.54, 8.94, 0.0378, 0.275, 6.3, 0.0343, 9.72, 1190, 1360, 549, 82.4, 261, 0.933, 1.34, 5, 0.74, 0.0712, 0.638, 0.0201, 0.011, 0.879, 1130, 0.00265, 0.0408, 0.0447, 1.29, 6.48, 0.000117, 2770, 1290, 39.4, 0.294, 0.175, 344};
static const tb_mainloop_constants chained_wgmma = {987, 1120, 1500, 1.03, 1.06, 2, 1.5, 0.423, 6.61, 0.0354, 0.308, 0.728, 0.0352, 143, 1190, 1720, 894, 501, 151, 0.126, 0.893, 105, 3.09, 0.381, 0.311, 0.19, 0.00562, 2.66, 1300, 0.167, 0.121, 0.06, 2.19, 70.8, 0.00288, 2080, 1430, 346, 0.02, 0.05, 87.7};
/* clang-format on */

/* Small problems are bound by latency and thin ones by memory, so each has a fit of its own. So have chains.
 */
static const tb_mainloop_constants *constants_of(const tb_launch_plan *plan) {
  if (tb_key_is_small(&plan->key)) return &small_wgmma;
  if (plan->decision.config.intermediate_n) return &chained_wgmma;
  return tb_key_is_thin(&plan->key, 128) ? &thin_wgmma : &wgmma;
}

static tb_cost load_cost(const tb_launch_plan *plan, const tb_mainloop_constants *k, tb_side side) {
  if (!tb_sm90_maps_inputs(plan)) return tb_copy_cost(plan, k, side, 4);
  const tb_tile_geometry *tile = &plan->decision.geometry.operands[side];
  /* TMA takes as long over a short row of a box as over a full one, and longer over one that it must fill. */
  const double bytes = tb_tile_bytes(plan, side), shortness = 1 - tile->pitch / 128.0;
  tb_cost load = {.bytes = tb_load_traffic(plan, k, side) * (1 + fitted.short_traffic * shortness)};
  if (!tb_sm90_spare_rows(plan, side))
    load.work = fitted.missing_lines * bytes * (1 - tb_filled_part(plan, side)) / 128;
  if (tile->k_major) return load;
  load.work +=
      (fitted.transposed_wgmma + fitted.short_lines * shortness) * bytes / tile->pitch / tile->multicast;
  /* The block at the edge sets the pace if its boxes are cut. */
  if (tb_sm90_mapped_rows(plan, side) * tb_type_bytes(tile->type) % tile->pitch)
    load.chain = fitted.cut_lines * tile->strided_extent / tile->multicast;
  return load;
}

static tb_cost register_store_cost(const tb_launch_plan *plan, const tb_mainloop_constants *k) {
  const tb_config *c = &plan->decision.config;
  const tb_geometry *g = &plan->decision.geometry;
  const double area = (double)c->tile.m * c->tile.n * g->planes, per_warp = area / g->warps;
  const int bytes = tb_type_bytes(c->types.d);
  if (c->d_layout == TILEBED_COLUMN_MAJOR)
    return (tb_cost){area * fitted.column_store,
                     fitted.column_latency * (bytes < 4 ? fitted.narrow_columns : 1) * per_warp,
                     fitted.column_traffic};
  const bool odd = !tb_is_aligned(plan->key.d);
  return (tb_cost){area * (fitted.box_store * bytes + odd * fitted.odd_rows * 128 / tb_sm90_store_bytes(c)),
                   k->box_latency + odd * fitted.odd_boxes * per_warp, 1};
}

tb_block_cost tb_sm90_block_cost(const tb_launch_plan *plan, double promotion) {
  const tb_geometry *g = &plan->decision.geometry;
  const tb_mainloop_constants *k = constants_of(plan);
  const bool a_in_registers = tb_sm90_a_in_registers(g);
  const double slowdown = g->promotes ? promotion : a_in_registers ? fitted.from_registers : 1;
  const tb_cost general = tb_work_tile_cost(plan, k, tb_general_store_cost(plan, k, fitted.narrow_store));
  return (tb_block_cost){
      .constants = k,
      .k_tile = tb_k_tile_cost(plan, k, load_cost(plan, k, TB_A), load_cost(plan, k, TB_B), slowdown,
                               a_in_registers * k->register_load * g->operands[TB_A].bytes),
      .tile = tb_sm90_register_epilogue(plan) ? tb_work_tile_cost(plan, k, register_store_cost(plan, k))
                                              : general,
      .shared_tile = general,
      .passes = 1};
}
