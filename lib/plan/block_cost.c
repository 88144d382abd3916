#include "plan/block_cost.h"

#include "base/arithmetic.h"

bool tb_key_is_thin(const tb_problem_key *key, int side) {
  return !tb_key_is_small(key) && tb_parameter_sets(key->operation) == 1 && key->count == 1 &&
         TB_MIN(key->m, key->n) <= side;
}

double tb_filled_part(const tb_launch_plan *plan, tb_side side) {
  const tb_shape tile = plan->decision.config.tile;
  const double extent = side == TB_A ? tile.m : tile.n, rows = (double)tb_key_rows(&plan->key, side);
  return rows / (ceil(rows / extent) * extent) * fmin(1, (double)plan->key.k / tile.k);
}

double tb_tile_bytes(const tb_launch_plan *plan, tb_side side) {
  const tb_geometry *g = &plan->decision.geometry;
  return (double)g->operands[side].strided_extent * g->operands[side].contiguous_bytes * g->planes;
}

/* Stored rows that start inside L2's sectors take longer to deliver. */
double tb_load_traffic(const tb_launch_plan *plan, const tb_mainloop_constants *k, tb_side side) {
  const int alignment = tb_plan_alignment(plan, side),
            multicast = plan->decision.geometry.operands[side].multicast;
  return tb_tile_bytes(plan, side) * tb_filled_part(plan, side) * pow(multicast, -k->multicast_saving) *
         (1 + k->straddling * (alignment < 32    ? 1
                               : alignment < 128 ? fitted.half_straddling
                                                 : 0));
}

tb_cost tb_copy_cost(const tb_launch_plan *plan, const tb_mainloop_constants *k, tb_side side, double warps) {
  const tb_config *c = &plan->decision.config;
  const tb_tile_geometry *tile = &plan->decision.geometry.operands[side];
  const int element = tb_type_bytes(tile->type), widest = TB_MIN(tile->contiguous_bytes, 16);
  const int alignment = tb_plan_alignment(plan, side);
  /* SIMT transposes on the way to shared memory, which takes narrow copies. */
  const bool gathers = c->kind == TB_SIMT && tile->k_major && c->instruction.k * element < 16;
  const bool scatters = c->kind == TB_SIMT && !tile->k_major && c->instruction.k > 1,
             by_elements = alignment < 4;
  const int access = by_elements                                 ? element
                     : gathers || scatters || alignment < widest ? TB_MAX(4, element)
                                                                 : widest;
  const bool masked = tb_filled_part(plan, side) < 1 || (alignment < widest && !gathers);
  const double copies = tb_tile_bytes(plan, side) / access / 32;
  return (tb_cost){copies * (k->copy + masked * k->masked_copy + gathers * fitted.gather +
                             by_elements * fitted.element_copy),
                   by_elements * fitted.element_latency * ceil(copies / 8 / warps),
                   tb_load_traffic(plan, k, side)};
}

static double products_per_clock(const tb_config *c, int bytes) {
  if (c->kind == TB_SIMT)
    return (bytes == 1 ? c->instruction.k : 1) * (bytes == 8 || tb_type_is_integer(c->types.a) ? 64 : 128);
  return bytes == 8 || tb_widens_to_f64(c) ? 128 : 4096.0 / bytes;
}

tb_cost tb_k_tile_cost(const tb_launch_plan *plan, const tb_mainloop_constants *k, tb_cost a, tb_cost b,
                       double slowdown, double extra_work) {
  const tb_config *c = &plan->decision.config;
  const tb_geometry *g = &plan->decision.geometry;
  const int bytes = tb_type_bytes(g->operands[TB_A].type);
  const double products = (double)c->tile.m * c->tile.n * c->tile.k * g->planes * g->planes,
               warps = TB_MAX(g->warps, 1);
  const double arithmetic = products / products_per_clock(c, bytes) * slowdown;
  const double fragments =
      products / g->planes * bytes / 128 * (1.0 / (c->kind == TB_WGMMA ? 64 : c->warp.m) + 1.0 / c->warp.n);
  const double work = tb_soft_max(k->arithmetic * arithmetic, k->fragments * fragments) + a.work + b.work +
                      k->step_work * warps + extra_work;
  const double alone = work * (fmax(1, 4 / warps) * k->alone + k->few_warps / warps) + k->step_latency;
  const double latency =
      (tb_key_is_small(&plan->key) ? k->l2_latency : k->memory_latency) / TB_MAX(c->stages - 1, 1);
  return (tb_cost){work, tb_soft_max(alone, latency) + a.chain + b.chain, a.bytes + b.bytes};
}

static double tile_area(const tb_launch_plan *plan) {
  return (double)plan->decision.config.tile.m * plan->decision.config.tile.n * plan->decision.geometry.planes;
}

/* The elements of D that one block stores for a work tile. */
static double stored_elements(const tb_launch_plan *plan) {
  const tb_shape tile = plan->decision.config.tile;
  return tile_area(plan) * fmin(1, (double)plan->key.m / tile.m) * fmin(1, (double)plan->key.n / tile.n) /
         plan->schedule.cluster_splits;
}

tb_cost tb_general_store_cost(const tb_launch_plan *plan, const tb_mainloop_constants *k, double odd_store) {
  const tb_geometry *g = &plan->decision.geometry;
  const bool odd =
      plan->key.d.alignment < g->vector * tb_type_bytes(plan->key.types.d) && !plan->schedule.stages_output;
  return (tb_cost){tile_area(plan) * (k->staging * g->warps_k +
                                      tb_key_has_costly_epilogue(&plan->key) * fitted.activation) +
                       stored_elements(plan) * (odd ? odd_store : fitted.wide_store),
                   k->general_epilogue_latency + odd * fitted.odd_latency, 1};
}

tb_cost tb_work_tile_cost(const tb_launch_plan *plan, const tb_mainloop_constants *k, tb_cost store) {
  const double warps = TB_MAX(plan->decision.geometry.warps, 1), work = k->tile_work * warps + store.work;
  return (tb_cost){work, k->tile_latency + store.chain + work * fitted.epilogue_latency * 8 / warps,
                   stored_elements(plan) * tb_type_bytes(plan->key.types.d) * store.bytes};
}
