#include "plan/cost.h"

#include "base/arithmetic.h"

#include <math.h>

int tb_estimate_resident_blocks(const tb_geometry *geometry, int cluster, const tb_device_info *device) {
  const int blocks = device->multiprocessors * geometry->blocks_per_sm;
  return TB_MAX((cluster > 2 ? blocks * 10 / 11 : blocks) / cluster, 1) * cluster;
}

static double products_per_clock(const tb_config *c) {
  const int bytes = tb_type_bytes(c->types.a);
  if (c->kind == TB_SIMT) return c->instruction.k * (bytes == 8 || tb_type_is_integer(c->types.a) ? 50 : 100);
  if (bytes == 8) return 115;
  return (c->kind == TB_WGMMA ? 4096.0 : 2400.0) / bytes * (tb_type_is_fp8(c->types.a) ? 0.85 : 1);
}

double tb_estimate_microseconds(const tb_route *r, const tb_device_info *device) {
  const tb_config *c = &r->decision.config;
  const tb_geometry *g = &r->decision.geometry;
  const tb_task *t = &r->task;
  const schedule_parameters *s = &r->schedule;
  const double sms = device->multiprocessors, bytes = tb_type_bytes(c->types.a);
  const double multicast = c->cluster.m * c->cluster.n;
  const double tiles = (double)t->count * s->tiles_m * s->tiles_n * multicast;
  const double resident = tb_estimate_resident_blocks(g, r->cluster, device);
  const double shared = t->batching == TILEBED_GROUPED ? 0 : (s->tiles - s->whole_tiles) * multicast;
  const double pieces = (tiles - shared) * s->slices, active = fmin((double)r->blocks, resident);
  const double together = ceil(active / sms);
  const double rounds = ceil(pieces / (resident / g->blocks_per_sm)) / together;
  const double steps = rounds * s->span + (shared ? s->share * ceil((double)r->blocks / resident) : 0);

  const double math = (double)c->tile.m * c->tile.n * c->tile.k / products_per_clock(c);
  double load = 0, unique = 0, repacked = 0, stall = 0;
  for (tb_side side = TB_A; side <= TB_B; side++) {
    const double extent = side == TB_A ? c->tile.m : c->tile.n, tile_bytes = extent * c->tile.k * bytes;
    const double size = (double)tb_task_lines(t, side) * (double)tb_task_line_length(t, side) *
                        (double)tb_task_matrices(t, side) * bytes;
    const int alignment = r->repacks[side].needed ? 16 : t->inputs[side].alignment;
    const bool gathers = c->kind == TB_SIMT && g->operands[side].k_major;
    load += tile_bytes / 48 * (0.5 + 0.5 / g->operands[side].sharers);
    if (alignment < 4) stall += 700 * ceil(tile_bytes / 16 / g->threads);
    if (gathers || alignment < 16) stall += tile_bytes / (gathers ? 200 : 50);
    unique += size;
    if (r->repacks[side].needed) repacked += size;
  }
  const double step = fmax(together * fmax(math + 0.15 * load, load), 1000.0 / (c->stages - 1)) + stall;
  const double epilogue = 300 + (double)c->tile.m * c->tile.n / (r->store_by_tma ? 30 : 8) / s->slices;
  const double output = (double)t->m * (double)t->n * (double)t->count * tb_type_bytes(c->types.d);
  const double compute = steps * step + (rounds + (shared ? 1 : 0)) * epilogue,
               memory = (unique + output) / (13.3 * sms);
  double clocks =
      2500 + pow(pow(compute, 4) + pow(memory, 4), 0.25) + (s->slices > 1 ? 800 + 100 * s->slices : 0);
  if (repacked) clocks += 3000 + 2 * repacked / (13.3 * sms);
  if (shared) clocks += 3000 + (double)(r->workspace_bytes - r->partial_sums_at) / (13.3 * sms);
  return clocks / 1750;
}
