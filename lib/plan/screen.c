/* The cost model's largest terms, with its constants: the busiest multiprocessor's arithmetic and loads, and
 * what splits and repacks add. Memory's time is left out, as it is about the same for all of a problem's
 * plans. */
#include "plan/screen.h"

#include "base/arithmetic.h"
#include "plan/cost.h"

static const tb_cost_constants *const k = &tb_fitted;

/* The cost model takes the tightest of arithmetic and loads. Here they are added, so loads count for less. */
static const double LOAD_WEIGHT = 0.5;
/* Of the multiprocessors, that clusters of four can use. */
static const double QUAD_SHARE = 0.91;

/* Rounds up. ceil is a call on a processor that may lack SSE4. */
static double whole(double x) { return x < 0x1p52 ? (double)(int64_t)(x + 0.999999) : x; }

static bool is_repacked(const tb_problem_key *key, const tb_geometry *g, tb_side side) {
  return g->operands[side].k_major != tb_is_k_major(side, key->inputs[side].layout) ||
         (g->loads_by_tma && !tb_is_aligned(key->inputs[side]));
}

void tb_sketch_program(tb_sketch *s, const tb_problem_key *key, const tb_config *c, const tb_geometry *g,
                       unsigned realigned, const tb_device_info *device) {
  s->m = (double)key->m, s->n = (double)key->n, s->k = (double)key->k, s->count = (double)key->count;
  s->multiprocessors = device->multiprocessors, s->places = g->blocks_per_sm;
  s->product = tb_product_clocks(c, g, device, k);
  const double bytes = tb_type_bits(c->types.a) / 8.0;
  s->start = k->launch + k->block_start + (c->family->adapt != NULL) * k->run_time_shape;
  s->box_columns = g->loads_by_tma && !g->operands[TB_B].k_major ? g->operands[TB_B].pitch / bytes : 1;
  s->source = (c->family->adapt && key->epilogue.reads_c) * 2 * k->rolled_element;
  s->is_repacked = false;
  for (tb_side side = TB_A; side <= TB_B; side++) {
    const bool repacks = key->k > 0 && (realigned >> side & 1 || is_repacked(key, g, side));
    const int access = repacks ? 16 : TB_MIN(key->inputs[side].alignment, 16);
    s->loads[side] = bytes * LOAD_WEIGHT / k->l2_bandwidth;
    if (!g->loads_by_tma)
      s->loads[side] += bytes / (32 * access) * (k->load_instruction + k->load_stall / TB_MAX(g->warps, 1));
    if (!repacks) continue;
    s->start += !s->is_repacked * k->prepass +
                2 * tb_key_bytes(key, side) * device->clock_hz / device->memory_bytes_per_s;
    s->is_repacked = true;
  }
}

/* A multicast counts as saving half of what it could. */
void tb_sketch_kernel(tb_sketch *s, const tb_config *c) {
  const double m = c->tile.m, n = c->tile.n, cluster_m = c->cluster.m, cluster_n = c->cluster.n;
  const double boxed_n = whole(n / s->box_columns) * s->box_columns;
  const double loaded = (TB_MIN(m, s->m) * s->loads[TB_A] * (1 + 1 / cluster_n) +
                         TB_MIN(boxed_n, s->n) * s->loads[TB_B] * (1 + 1 / cluster_m)) /
                        2;
  s->tiles = s->count * whole(s->m / (m * cluster_m)) * whole(s->n / (n * cluster_n)) * cluster_m * cluster_n;
  s->k_tiles = whole(s->k / c->tile.k);
  s->turns = s->tiles / (s->multiprocessors * (cluster_m * cluster_n > 2 ? QUAD_SHARE : 1));
  s->k_tile = c->tile.k * (m * n * s->product + loaded) + m * n * s->source / TB_MAX(s->k_tiles, 1);
  s->epilogue = m * n * k->staged_element;
}

double tb_sketch_floor(const tb_sketch *s) {
  return s->start + s->turns * s->k_tiles * s->k_tile + s->epilogue;
}

/* A part of a tile is written and read again, which counts as two epilogues. Stream-K's scattered reads count
 * as a few more. */
double tb_sketch_clocks(const tb_sketch *s, tb_split split, int splits) {
  const bool starts_late = split == TB_SPLIT_STREAM || 2 * s->tiles * splits > s->multiprocessors * s->places;
  double more = starts_late * (k->prologue + k->full_grid);
  if (split == TB_SPLIT_STREAM) return tb_sketch_floor(s) + more + k->reduction + 8 * s->epilogue;
  if (split == TB_SPLIT_IN_WORKSPACE) more += k->reduction;
  if (split == TB_SPLIT_IN_CLUSTER) more += k->cluster_launch + 2 * splits * s->epilogue;
  return s->start + more + s->epilogue + whole(s->turns * splits) * whole(s->k_tiles / splits) * s->k_tile;
}
