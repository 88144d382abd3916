#include "plan/block_cost.h"

#include "base/arithmetic.h"

/* Small problems are bound by latency and thin ones by memory, so each has a fit of its own. So have fused
 * ones. */
const mainloop_constants *tb_mainloop_constants(const tb_route *route) {
  const tb_config *c = &route->decision.config;
  const tb_task *t = &route->task;
  const bool small = tb_task_is_small(t), thin = !small && t->form == TB_FORM_PLAIN && t->count == 1 &&
                                                 TB_MIN(t->m, t->n) <= (c->kind == TB_SIMT ? 32 : 128);
  if (c->kind == TB_WGMMA && c->middle && !small) return &fitted.fused_wgmma;
  if (c->kind == TB_WGMMA) return thin ? &fitted.thin_wgmma : small ? &fitted.small_wgmma : &fitted.wgmma;
  if (c->direct) return c->kind == TB_SIMT ? &fitted.direct : &fitted.direct_mma;
  if (tb_widens_to_f64(c)) return small ? &fitted.small_f32 : &fitted.mma_f32;
  if (c->kind == TB_SIMT) return thin ? &fitted.thin_simt : &fitted.simt;
  if (c->types.a == TILEBED_F64) return small ? &fitted.small_f64 : &fitted.mma_f64;
  return &fitted.mma;
}

static double products_per_clock(const tb_config *c) {
  const int bytes = tb_type_bytes(tb_fed_types(c).a);
  if (c->kind == TB_SIMT)
    return (bytes == 1 ? c->instruction.k : 1) * (bytes == 8 || tb_type_is_integer(c->types.a) ? 64 : 128);
  return bytes == 8 || tb_widens_to_f64(c) ? 128 : 4096.0 / bytes;
}

/* A lane loads its strip in vectors where every line starts at one: see strips.h. */
static tb_cost direct_load_cost(const tb_route *r, tb_side side, double bytes, int alignment) {
  const tb_tile_geometry *tile = &r->decision.geometry.operands[side];
  const int run = tile->line_bytes / (r->decision.config.kind == TB_SIMT ? 1 : tile->k_major ? 4 : 8);
  const int vector = TB_MIN(run & -run, 16);
  const double loads = bytes / (alignment < vector ? tb_type_bytes(r->task.types.a) : vector) / 32;
  return (tb_cost){.work = loads * tb_mainloop_constants(r)->copy *
                           (r->schedule.staged_matrices ? 1
                            : alignment < vector        ? fitted.unstaged_elements
                                                        : fitted.unstaged)};
}

/* `inside` is the part of the tile that the matrix fills. */
static tb_cost copy_cost(const tb_route *r, tb_side side, double bytes, double inside) {
  const tb_config *c = &r->decision.config;
  const tb_tile_geometry *tile = &r->decision.geometry.operands[side];
  const mainloop_constants *k = tb_mainloop_constants(r);
  const int element = tb_type_bytes(c->types.a), widest = TB_MIN(tile->line_bytes, 16);
  const int alignment = r->repacks[side].needed ? 16 : r->task.inputs[side].alignment;
  if (c->direct) return direct_load_cost(r, side, bytes, alignment);
  const bool gathers = c->kind == TB_SIMT && tile->k_major && c->instruction.k * element < 16,
             by_elements = alignment < 4;
  const bool scatters = c->kind == TB_SIMT && !tile->k_major && c->instruction.k > 1;
  const int piece = by_elements                                 ? element
                    : gathers || scatters || alignment < widest ? TB_MAX(4, element)
                                                                : widest;
  const bool masked = inside < 1 || (alignment < widest && !gathers);
  const double copies = bytes / piece / 32, warps = c->kind == TB_WGMMA ? 4 : r->decision.geometry.warps;
  return (tb_cost){.work = copies * (k->copy + masked * k->masked_copy + gathers * fitted.gather +
                                     by_elements * fitted.element_copy),
                   .chain = by_elements * fitted.element_latency * ceil(copies / 8 / warps)};
}

/* Bringing one operand's k tile on chip. */
static tb_cost load_cost(const tb_route *r, tb_side side) {
  const tb_config *c = &r->decision.config;
  const tb_geometry *g = &r->decision.geometry;
  const tb_tile_geometry *tile = &g->operands[side];
  const mainloop_constants *k = tb_mainloop_constants(r);
  const double extent = side == TB_A ? c->tile.m : c->tile.n, rows = (double)tb_task_rows(&r->task, side);
  const double bytes = (double)tile->lines * tile->line_bytes * g->planes;
  const double inside = rows / (ceil(rows / extent) * extent) * fmin(1, (double)r->task.k / c->tile.k);
  tb_cost load = {.work = r->spare_rows[side] ? 0 : fitted.missing_lines * bytes * (1 - inside) / 128};
  if (!r->maps_inputs) load = copy_cost(r, side, bytes, inside);
  /* TMA takes as long over a short line as over a full one. */
  if (r->maps_inputs && !tile->k_major)
    load.work += (fitted.transposed_wgmma + fitted.short_lines * (1 - tile->pitch / 128.0)) * bytes /
                 tile->pitch / tile->sharers;
  /* The block at the edge sets the pace if its boxes are cut. */
  if (r->maps_inputs && !tile->k_major &&
      tb_route_mapped_rows(r, side) * tb_type_bytes(c->types.a) % tile->pitch)
    load.chain += fitted.cut_lines * tile->lines / tile->sharers;
  load.bytes = bytes * inside * pow(tile->sharers, -k->multicast_saving);
  if (r->maps_inputs) load.bytes *= 1 + fitted.short_traffic * (1 - tile->pitch / 128.0);
  /* Lines that start inside L2's sectors take longer to deliver. */
  const int alignment = tb_route_line_alignment(r, side);
  load.bytes *= 1 + k->straddling * (alignment < 32 ? 1 : alignment < 128 ? fitted.half_straddling : 0);
  return load;
}

tb_cost tb_step_cost(const tb_route *r) {
  const tb_config *c = &r->decision.config;
  const tb_geometry *g = &r->decision.geometry;
  const mainloop_constants *k = tb_mainloop_constants(r);
  const tb_cost a = load_cost(r, TB_A), b = load_cost(r, TB_B);
  const double products = (double)c->tile.m * c->tile.n * c->tile.k * g->planes * g->planes,
               warps = TB_MAX(g->warps, 1);
  const double arithmetic = products / products_per_clock(c) *
                            (g->promote          ? c->split ? fitted.split_promotion : fitted.promotion
                             : g->a_in_registers ? fitted.from_registers
                                                 : 1);
  const double fragments = products / g->planes * tb_type_bytes(tb_fed_types(c).a) / 128 *
                           (1.0 / (c->kind == TB_WGMMA ? 64 : c->warp.m) + 1.0 / c->warp.n);
  const double work = tb_soft_max(k->arithmetic * arithmetic, k->fragments * fragments) + a.work + b.work +
                      k->step_work * warps + g->a_in_registers * k->register_load * g->operands[TB_A].bytes;
  const double alone = work * (fmax(1, 4 / warps) * k->alone + k->few_warps / warps) + k->step_latency;
  const double latency =
      (tb_task_is_small(&r->task) ? k->l2_latency : k->memory_latency) / TB_MAX(c->stages - 1, 1);
  return (tb_cost){work, tb_soft_max(alone, latency) + a.chain + b.chain, a.bytes + b.bytes};
}

/* In these three, `area` is the tile's, and the result's `bytes` counts for each byte of D. */
static tb_cost column_store_cost(const tb_route *r, double area, double warps) {
  const double narrowness = tb_type_bytes(r->task.types.d) < 4 ? fitted.narrow_columns : 1;
  return (tb_cost){area * fitted.column_store, fitted.column_latency * narrowness * area / warps,
                   fitted.column_traffic};
}

static tb_cost box_store_cost(const tb_route *r, double area, double warps) {
  const bool odd = r->task.d.alignment < 16;
  return (tb_cost){area * (fitted.box_store * tb_type_bytes(r->task.types.d) +
                           odd * fitted.odd_rows * 128 / r->decision.geometry.store_bytes),
                   tb_mainloop_constants(r)->box_latency + odd * fitted.odd_boxes * area / warps, 1};
}

static tb_cost stash_store_cost(const tb_route *r, double area, double stored) {
  const tb_geometry *g = &r->decision.geometry;
  const mainloop_constants *k = tb_mainloop_constants(r);
  const bool odd =
      r->task.d.alignment < g->vector * tb_type_bytes(r->task.types.d) && !r->schedule.stages_output;
  const double odd_store = r->decision.config.direct ? fitted.scattered_store : fitted.narrow_store;
  return (tb_cost){area * k->stash * g->warps_k + stored * (odd ? odd_store : fitted.wide_store),
                   k->stash_latency + odd * fitted.odd_latency, 1};
}

tb_cost tb_piece_cost(const tb_route *r, bool quick) {
  const tb_config *c = &r->decision.config;
  const tb_geometry *g = &r->decision.geometry;
  const mainloop_constants *k = tb_mainloop_constants(r);
  const double area = (double)c->tile.m * c->tile.n * g->planes, warps = TB_MAX(g->warps, 1);
  const double stored = area * fmin(1, (double)r->task.m / c->tile.m) *
                        fmin(1, (double)r->task.n / c->tile.n) / r->schedule.cluster_splits;
  const tb_cost store = !quick                                ? stash_store_cost(r, area, stored)
                        : c->d_layout == TILEBED_COLUMN_MAJOR ? column_store_cost(r, area, warps)
                                                              : box_store_cost(r, area, warps);
  const double work = k->piece_work * warps + store.work;
  return (tb_cost){work, k->piece_latency + store.chain + work * fitted.epilogue_latency * 8 / warps,
                   stored * tb_type_bytes(c->types.d) * store.bytes};
}
