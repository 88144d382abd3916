/* A route takes about as long as its tightest limit allows, and somewhat longer where two limits are close:
 *
 *     work      the instructions of the multiprocessor that gets the most blocks
 *     chain     the latencies of one block after another, which no other block on it can hide
 *     traffic   the tiles that come from L2, to that multiprocessor and to all of them
 *     memory    the operands and the result, once each
 *
 * Times are in clocks of an H100, to which the constants are fitted: see docs/performance.md. */
#include "plan/cost.h"

#include "base/arithmetic.h"
#include "plan/cost_constants.h"

#include <math.h>

typedef struct {
  double work, chain, bytes;
} cost;

static const double CLOCKS_PER_US = 1750;

int tb_estimate_resident_blocks(const tb_geometry *geometry, int cluster, const tb_device_info *device) {
  const int blocks = device->multiprocessors * geometry->blocks_per_sm;
  return TB_MAX((cluster > 2 ? blocks * 10 / 11 : blocks) / cluster, 1) * cluster;
}

static double fourth(double x) { return x * x * x * x; }
static double soft_max(double x, double y) { return sqrt(sqrt(fourth(x) + fourth(y))); }

static const mainloop_constants *mainloop_of(const tb_config *c) {
  if (c->kind == TB_WGMMA) return &fitted.wgmma;
  if (c->kind == TB_SIMT) return c->direct ? &fitted.direct : &fitted.simt;
  return c->types.a == TILEBED_F64 ? &fitted.mma_f64 : &fitted.mma;
}

static double products_per_clock(const tb_config *c) {
  const int bytes = tb_type_bytes(tb_fed_types(c).a);
  if (c->kind == TB_SIMT) return c->instruction.k * (bytes == 8 || tb_type_is_integer(c->types.a) ? 64 : 128);
  return bytes == 8 ? 128 : 4096.0 / bytes;
}

static double operand_bytes(const tb_task *t, tb_side side) {
  return (double)tb_task_lines(t, side) * (double)tb_task_line_length(t, side) *
         (double)tb_task_matrices(t, side) * tb_type_bytes(t->types.a);
}

/* Bringing one operand's k tile on chip. */
static cost load_cost(const tb_route *r, tb_side side) {
  const tb_config *c = &r->decision.config;
  const tb_geometry *g = &r->decision.geometry;
  const double extent = side == TB_A ? c->tile.m : c->tile.n,
               rows = (double)(side == TB_A ? r->task.m : r->task.n);
  const double element = tb_type_bytes(tb_fed_types(c).a), bytes = extent * c->tile.k * element * g->planes;
  const double inside = rows / (ceil(rows / extent) * extent) * fmin(1, (double)r->task.k / c->tile.k);
  cost load = {.bytes =
                   bytes * inside * (1 - fitted.multicast_saving * (1 - 1.0 / g->operands[side].sharers))};
  if (tb_loads_by_tma(c)) {
    load.work = fitted.tma_overhang * bytes * (1 - inside) / 128;
    return load;
  }
  const int alignment = r->repacks[side].needed ? 16 : r->task.inputs[side].alignment;
  const bool gathers = c->kind == TB_SIMT && !c->direct && g->operands[side].k_major;
  const double piece = gathers || alignment < 16 ? (alignment < 4 ? element : fmax(4, element)) : 16;
  const double masked = inside < 1 || (alignment < 16 && !gathers), copies = bytes / piece / 32;
  load.work =
      copies * (mainloop_of(c)->copy + masked * fitted.masked_copy + (piece < 4) * fitted.element_copy);
  if (piece < 4)
    load.chain = fitted.element_latency * ceil(copies / 8 / (c->kind == TB_WGMMA ? 4 : TB_MAX(g->warps, 1)));
  return load;
}

/* One k tile of one block. */
static cost step_cost(const tb_route *r) {
  const tb_config *c = &r->decision.config;
  const tb_geometry *g = &r->decision.geometry;
  const mainloop_constants *k = mainloop_of(c);
  const cost a = load_cost(r, TB_A), b = load_cost(r, TB_B);
  const double products = (double)c->tile.m * c->tile.n * c->tile.k * g->planes * g->planes;
  const double arithmetic = products / products_per_clock(c) * (g->promote ? fitted.promotion : 1);
  const double fragments = products * tb_type_bytes(tb_fed_types(c).a) / 128 / g->planes *
                           (1.0 / (c->kind == TB_WGMMA ? 64 : c->warp.m) + 1.0 / c->warp.n);
  const double work = soft_max(k->arithmetic * arithmetic, k->fragments * fragments) + a.work + b.work +
                      k->step_work * g->warps;
  const double alone =
      work * (fmax(1, 4.0 / TB_MAX(g->warps, 1)) * k->alone + k->few_warps / TB_MAX(g->warps, 1));
  return (cost){
      work, soft_max(alone + k->step_latency, k->load_latency / TB_MAX(c->stages - 1, 1)) + a.chain + b.chain,
      a.bytes + b.bytes};
}

/* Starting and finishing one block's piece of work. */
static cost piece_cost(const tb_route *r) {
  const tb_config *c = &r->decision.config;
  const tb_geometry *g = &r->decision.geometry;
  const mainloop_constants *k = mainloop_of(c);
  const double area = (double)c->tile.m * c->tile.n * g->planes, bytes = area * tb_type_bytes(c->types.d);
  const double inside = fmin(1, (double)r->task.m / c->tile.m) * fmin(1, (double)r->task.n / c->tile.n);
  double work = r->quick_store
                    ? fitted.box_store * bytes + (r->task.d.alignment < 16) * fitted.narrow_box * area
                    : area * (k->stash * g->warps_k +
                              inside * (r->task.d.alignment < 16 ? fitted.narrow_store : fitted.wide_store) /
                                  r->schedule.slices);
  work += k->piece_work * g->warps;
  return (cost){work, k->piece_latency + work * fitted.epilogue_latency * 8 / TB_MAX(g->warps, 1),
                bytes * inside / r->schedule.slices};
}

/* Short runs of bytes use the memory's pages badly. */
static double memory_clocks(const tb_route *r, double bandwidth) {
  const tb_task *t = &r->task;
  const tb_geometry *g = &r->decision.geometry;
  double bytes = (double)t->m * (double)t->n * (double)t->count * tb_type_bytes(t->types.d);
  for (tb_side side = TB_A; side <= TB_B; side++) {
    const bool cut = tb_task_line_length(t, side) * tb_type_bytes(t->types.a) > g->operands[side].line_bytes;
    bytes += operand_bytes(t, side) *
             (1 + (cut && !r->decision.config.direct ? fitted.short_run / g->operands[side].line_bytes : 0));
  }
  return bytes * g->planes / bandwidth;
}

static double multiply_clocks(const tb_route *r, const tb_device_info *device) {
  const tb_config *c = &r->decision.config;
  const tb_geometry *g = &r->decision.geometry;
  const schedule_parameters *s = &r->schedule;
  const mainloop_constants *k = mainloop_of(c);
  const double resident = tb_estimate_resident_blocks(g, r->cluster, device),
               sms = resident / g->blocks_per_sm;
  const double multicast = c->cluster.m * c->cluster.n, blocks = (double)r->blocks[TB_MULTIPLY];
  const double shared = (s->tiles - s->whole_tiles) * multicast, passes = g->parts * (g->parts + 1) / 2.0;
  const double whole = ((double)r->task.count * s->tiles_m * s->tiles_n * multicast - shared) * s->slices;
  /* Back to back, each tile of D bears its share of the first product. */
  const double first = c->middle ? (double)r->other_schedule.tiles_n / s->tiles_n : 0;
  const double steps = passes * s->span + first * r->other_schedule.k_tiles;
  const double share = shared ? s->share : 0,
               ends = shared ? 1 + (s->span % s->share != 0) * fitted.second_piece : 0;
  const cost step = step_cost(r), piece = piece_cost(r);

  const double turns = c->direct ? whole / sms : ceil(whole / sms), sharers = ceil(blocks / sms);
  const double waves = ceil(whole / resident / (c->direct ? DIRECT_THREADS : 1)),
               shares = ceil(blocks / resident);
  const double finishing = fitted.partial_store * c->tile.m * c->tile.n + piece.work;
  const double work = turns * (steps * step.work + (1 + first) * piece.work) +
                      sharers * (share * step.work + ends * finishing);
  const double chain = waves * (steps * step.chain + (1 + first) * piece.chain) +
                       shares * (share * step.chain + ends * piece.chain);
  const double own_bytes = turns * (steps * step.bytes + piece.bytes) + sharers * share * step.bytes;
  const double all_bytes = whole * (steps * step.bytes + piece.bytes) + shared * s->k_tiles * step.bytes;
  const double traffic =
      soft_max(own_bytes / k->own_bandwidth, all_bytes / fitted.l2_bandwidth / device->multiprocessors);
  const double memory = memory_clocks(r, fitted.memory_bandwidth * device->multiprocessors);
  /* A kernel's prologue runs beside its predecessor only where there is room for both. */
  const double crowding = fmin(1, fmax(0, 2 * blocks / resident - 1));
  return k->launch + crowding * k->prologue +
         soft_max(soft_max(fmax(work, chain) + k->overlap * fmin(work, chain), traffic), memory) +
         (r->cluster > 1) * fitted.cluster + (s->slices > 1) * (fitted.slicing + fitted.slice * s->slices);
}

double tb_estimate_microseconds(const tb_route *r, const tb_device_info *device) {
  const double bandwidth = fitted.memory_bandwidth * device->multiprocessors;
  double clocks = multiply_clocks(r, device);
  if (r->blocks[TB_PREPARE]) clocks += fitted.prepare;
  for (tb_side side = TB_A; side <= TB_B; side++) {
    const double passes = r->decision.config.split  ? fitted.split_passes
                          : r->repacks[side].needed ? fitted.repack_passes
                                                    : 0;
    clocks += passes * operand_bytes(&r->task, side) / bandwidth;
  }
  if (r->blocks[TB_FALL_BACK]) clocks += fitted.prepare;
  if (r->blocks[TB_REDUCE]) {
    const double workers = (double)r->schedule.k_tiles / r->schedule.share;
    clocks += fitted.reduce + fitted.reduce_worker * workers +
              fitted.reduce_passes * (double)(r->workspace_bytes - r->partial_sums_at) / bandwidth;
  }
  return clocks / CLOCKS_PER_US;
}
