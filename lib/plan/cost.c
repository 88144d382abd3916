/* A route takes about as long as its tightest limit allows, and somewhat longer where two limits are close:
 *
 *     work      the instructions of the multiprocessor that gets the most blocks
 *     chain     the latencies of one block after another, which no other block on it can hide
 *     traffic   the tiles that come from L2, to that multiprocessor and to all of them
 *     memory    the operands and the result, once each where L2 holds what is read again
 *
 * Times are in clocks of an H100, to which the constants are fitted. */
#include "plan/cost.h"

#include "base/arithmetic.h"
#include "plan/block_cost.h"

static const double CLOCKS_PER_US = 1750;

/* The blocks that the device holds with `each` on a multiprocessor. A cluster of more than two lies within
 * one group of them. These are one H100's groups, beside which it has four lone pairs. */
static double capacity(int cluster, int each, const tb_device_info *device) {
  static const int groups[] = {18, 18, 16, 16, 16, 16, 16, 8};
  if (cluster <= 2) return device->multiprocessors * each;
  int blocks = 0;
  for (size_t i = 0; i < TB_COUNT(groups); i++) blocks += groups[i] * each / cluster * cluster;
  return blocks * device->multiprocessors / 132.0;
}

int tb_estimate_resident_blocks(const tb_geometry *geometry, int cluster, const tb_device_info *device) {
  return TB_MAX((int)capacity(cluster, geometry->blocks_per_sm, device) / cluster, 1) * cluster;
}

/* Clusters leave fewer of them idle where each holds more blocks, but the fullest sets the pace. */
static double usable_multiprocessors(const tb_route *r, const tb_device_info *device) {
  const double blocks = (double)r->blocks[TB_MULTIPLY];
  int each = 1;
  while (each < r->decision.geometry.blocks_per_sm && capacity(r->cluster, each, device) < blocks) each++;
  const double usable = capacity(r->cluster, each, device) / each;
  return fmax(1, each > 1 ? fmin(usable, (blocks - 1) / (each - 1)) : usable);
}

/* What the blocks do, together. */
typedef struct {
  double passes;        /* over k */
  double pieces, steps; /* whole tiles or slices of them, and k tiles in each */
  double first;         /* back to back, the first product's tiles for each of the second's */
  double shared, share; /* the other tiles, and each worker's k tiles of them */
  double ends;          /* of tiles in a share */
} load;

static load load_of(const tb_route *r) {
  const tb_config *c = &r->decision.config;
  const schedule_parameters *s = &r->schedule;
  const double parts = r->decision.geometry.parts, multicast = c->cluster.m * c->cluster.n;
  load l = {.passes = parts * (parts + 1) / 2,
            .first = c->middle ? (double)r->other_schedule.tiles_n / s->tiles_n : 0,
            .shared = (s->tiles - s->data_parallel_tiles) * multicast};
  l.pieces = ((double)r->task.count * s->tiles_m * s->tiles_n * multicast - l.shared) * s->cluster_splits;
  l.steps = l.passes * s->k_tiles_per_split + l.first * r->other_schedule.k_tiles;
  if (l.shared)
    l.share = l.passes * s->k_tiles_per_worker,
    l.ends = s->k_tiles_per_split % s->k_tiles_per_worker ? 1 + fitted.second_piece : 1;
  return l;
}

/* Stream-K's workers are at different places in k, so they share little of what they read. */
static double memory_bytes(const tb_route *r, load l, double step_bytes) {
  const tb_task *t = &r->task;
  const tb_geometry *g = &r->decision.geometry;
  double inputs = 0;
  for (tb_side side = TB_A; side <= TB_B; side++) {
    const double run = g->operands[side].line_bytes;
    const bool cut = (double)tb_task_line_length(t, side) * tb_type_bytes(t->types.a) > run;
    const double loss = tb_mainloop_constants(r)->short_run +
                        (t->inputs[side].full_alignment < 128) * fitted.straddled_run +
                        (l.ends > 1 && !g->operands[side].k_major) * fitted.scattered_run;
    inputs += tb_task_bytes(t, side) * (1 + cut * loss / run) * g->planes;
  }
  const double output = tb_task_output_bytes(t) * g->planes;
  /* The wider a direct thread's tile, the further apart its warp's accesses. */
  if (g->team == 1 && !r->schedule.staged_matrices)
    inputs *= 1 + fitted.scattering * g->patch_m * g->patch_n * tb_type_bytes(t->types.a);
  if (tb_task_is_small(t)) return inputs * fitted.prefetched + output;
  const double read = (l.pieces * l.steps + l.shared * l.passes * r->schedule.k_tiles) * step_bytes;
  const double streamed = l.ends > 1 ? l.shared / (l.shared + l.pieces) : 0;
  return inputs + output + fmax(read - inputs, 0) * (fitted.rereading + streamed * fitted.streamed_rereading);
}

/* Memory serves each pair of multiprocessors alike, so the pairs with the most to read finish last. */
static double memory_clocks(const tb_route *r, load l, double step_bytes, const tb_device_info *device) {
  const double blocks = (double)r->blocks[TB_MULTIPLY], pairs = device->multiprocessors / 2.0;
  const double jobs = l.shared || r->decision.config.direct ? blocks : l.pieces;
  const double uneven = jobs > pairs ? ceil(jobs / pairs) * pairs / jobs : 1;
  const mainloop_constants *k = tb_mainloop_constants(r);
  return memory_bytes(r, l, step_bytes) *
         tb_soft_max(pow(uneven, k->uneven_memory) / fitted.memory_bandwidth / device->multiprocessors,
                     1 / k->own_memory_bandwidth / fmin(blocks, device->multiprocessors));
}

/* Blocks that can share multiprocessors are placed unevenly, above all in clusters or behind a repack. */
static double misplacement(const tb_route *r, double sms) {
  const mainloop_constants *k = tb_mainloop_constants(r);
  const double blocks = (double)r->blocks[TB_MULTIPLY], resident = r->resident;
  double factor = 1;
  if (r->schedule.cluster_splits > 1 && resident > sms)
    factor *= 1 + (blocks > sms ? k->crowded_slices : k->packed_slices * pow(blocks / sms, 4));
  if (r->schedule.cluster_splits == 1 && blocks > sms && blocks < resident) factor *= 1 + k->loose_blocks;
  if (r->schedule.cluster_splits == 1 && blocks <= sms && resident > sms)
    factor *= 1 + k->packed_blocks * pow(blocks / sms, 4);
  if (r->blocks[TB_PREPARE] && (resident > sms || r->decision.config.kind != TB_WGMMA) && blocks < resident)
    factor *= 1 + fitted.prepared_packing;
  return r->cluster & (r->cluster - 1) ? factor * (1 + k->odd_slices) : factor;
}

/* Whether the grid is too small to crowd the multiprocessors. */
static bool is_small_grid(const tb_route *r) {
  const bool alone = r->cluster == 1 && !r->blocks[TB_PREPARE];
  return r->blocks[TB_MULTIPLY] <= (alone ? TB_MIN(r->resident / 4, 40) : 8);
}

static double multiply_clocks(const tb_route *r, const tb_device_info *device) {
  const mainloop_constants *k = tb_mainloop_constants(r);
  const load l = load_of(r);
  const tb_cost step = tb_step_cost(r), end = tb_piece_cost(r, r->register_epilogue),
                shared_end = tb_piece_cost(r, false);
  const double resident = r->resident;
  const double sms = usable_multiprocessors(r, device), blocks = (double)r->blocks[TB_MULTIPLY];
  const bool direct = r->decision.config.direct;
  const bool stages = r->schedule.staged_matrices;
  const double teams = (double)DIRECT_THREADS / r->decision.geometry.team;
  const double rounds = stages ? fmax(1, r->schedule.tiles_m * r->schedule.tiles_n / teams) *
                                     r->schedule.staged_matrices / r->schedule.round_matrices
                               : 1;
  const double turns = direct ? ceil(blocks / sms) * rounds * teams : ceil(l.pieces / sms),
               sharers = ceil(blocks / sms);
  const double waves = ceil((direct ? blocks : l.pieces) / resident) * rounds,
               shares = ceil(blocks / resident);
  const double area = r->decision.config.tile.m * r->decision.config.tile.n,
               partial = k->partial_store * area;

  const tb_cost start = {stages * fitted.staging_work, stages * fitted.staging_latency, 0};
  /* A multiprocessor's four schedulers each keep their own warps. */
  const double warps = r->decision.geometry.warps * fmin(sharers, ceil(resident / sms)),
               stepping = step.work *
                          (direct || warps < 4 ? 1 : pow(ceil(warps / 4) * 4 / warps, fitted.uneven_warps));
  const double work = turns * (l.steps * stepping + (1 + l.first) * end.work) +
                      sharers * (l.share * stepping + l.ends * (shared_end.work + partial) + start.work);
  const double chain = waves * (l.steps * step.chain + (1 + l.first) * end.chain) +
                       shares * (l.share * step.chain + l.ends * (shared_end.chain + partial) + start.chain);
  const double own_bytes = turns * (l.steps * step.bytes + end.bytes) + sharers * l.share * step.bytes;
  const double all_bytes =
      l.pieces * (l.steps * step.bytes + end.bytes) + l.shared * l.passes * r->schedule.k_tiles * step.bytes;
  const double traffic =
      tb_soft_max(own_bytes / k->own_bandwidth, all_bytes / k->l2_bandwidth / device->multiprocessors);
  const double memory = memory_clocks(r, l, step.bytes, device);
  const double busy =
      tb_soft_max(fmax(work, chain) + k->overlap * fmin(work, chain), traffic) * misplacement(r, sms);
  /* A kernel's prologue runs beside its predecessor only where there is room for both, as there is beside
   * one that repacks or reduces. */
  const double crowding = fmin(1, fmax(0, 2 * blocks / resident - 1) * fitted.crowding);
  return (is_small_grid(r) ? k->small_launch : k->launch) +
         crowding * k->prologue * (r->blocks[TB_PREPARE] || r->blocks[TB_REDUCE] ? fitted.after_helper : 1) +
         tb_soft_max(busy, memory) + k->lone_block * fmin(busy, memory) * sms / resident +
         (r->cluster > 1) * k->cluster +
         (r->schedule.cluster_splits > 1) *
             (k->slicing +
              (k->slice + k->gathering * area / TB_MAX(r->decision.geometry.warps, 1)) *
                  r->schedule.cluster_splits +
              k->sliced_sum * area) *
             (tb_task_is_small(&r->task) ? 1 : fitted.hidden_slicing);
}

/* How many times over an operand's bytes cross the memory bus to prepare it. */
static double preparing_passes(const tb_route *r, tb_side side) {
  if (r->decision.config.split) return fitted.splitting;
  if (!r->repacks[side].needed) return 0;
  return (r->repacks[side].transposed ? fitted.transposing : fitted.realigning) +
         (r->task.inputs[side].alignment < 16) * fitted.odd_repack;
}

double tb_estimate_microseconds(const tb_route *r, const tb_device_info *device) {
  const mainloop_constants *k = tb_mainloop_constants(r);
  const double bandwidth = fitted.memory_bandwidth * device->multiprocessors;
  double clocks = multiply_clocks(r, device);
  clocks += k->prepare * ((r->blocks[TB_PREPARE] > 0) + (r->blocks[TB_FALL_BACK] > 0));
  /* Waiting blocks take the room that the next repack would start in. */
  if (r->blocks[TB_PREPARE])
    clocks +=
        fitted.crowded_prepare * pow(fmin(1, (double)r->blocks[TB_MULTIPLY] / device->multiprocessors), 2);
  clocks += fitted.prepare_block * (double)r->blocks[TB_PREPARE] / device->multiprocessors;
  for (tb_side side = TB_A; side <= TB_B; side++)
    clocks += preparing_passes(r, side) * tb_task_bytes(&r->task, side) / bandwidth;
  if (r->blocks[TB_REDUCE])
    clocks += k->reduce + fitted.reduce_worker * r->schedule.k_tiles / r->schedule.k_tiles_per_worker +
              fitted.reducing * (double)(r->workspace_bytes - r->partial_sums_at) / bandwidth;
  return clocks / CLOCKS_PER_US;
}
