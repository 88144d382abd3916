/* A plan takes about as long as its tightest limit allows, and somewhat longer where two limits are close:
 *
 *     work      the instructions of the multiprocessor that gets the most blocks
 *     chain     the latencies of one block after another, which no other block on it can hide
 *     traffic   the tiles that come from L2, to that multiprocessor and to all of them
 *     memory    the operands and the result, once each where L2 holds what is read again
 *
 * Times are in clocks of an H100, to which the constants are fitted. */
#include "plan/cost.h"

#include "base/arithmetic.h"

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
static double usable_multiprocessors(const tb_launch_plan *plan, const tb_device_info *device) {
  const double blocks = (double)plan->blocks[TB_MAINLOOP];
  int each = 1;
  while (each < plan->decision.geometry.blocks_per_sm && capacity(plan->cluster, each, device) < blocks)
    each++;
  const double usable = capacity(plan->cluster, each, device) / each;
  return fmax(1, each > 1 ? fmin(usable, (blocks - 1) / (each - 1)) : usable);
}

/* What the blocks do, together. */
typedef struct {
  double passes;            /* over k */
  double work_tiles, steps; /* that are data-parallel or split in a cluster, and k tiles in each */
  double first;             /* in a chain, the first product's tiles for each of the second's */
  double shared, share;     /* the other tiles, and each worker's k tiles of them */
  double ends;              /* of tiles in a share */
} load;

static load load_of(const tb_launch_plan *plan, const tb_block_cost *block) {
  const tb_config *c = &plan->decision.config;
  const schedule_parameters *s = &plan->schedule;
  const double multicast = c->cluster.m * c->cluster.n;
  load l = {.passes = block->passes,
            .first = c->intermediate_n ? (double)plan->other_schedule.tiles_n / s->tiles_n : 0,
            .shared = (s->tiles - s->data_parallel_tiles) * multicast};
  l.work_tiles =
      ((double)plan->key.count * s->tiles_m * s->tiles_n * multicast - l.shared) * s->cluster_splits;
  l.steps = l.passes * s->k_tiles_per_split + l.first * plan->other_schedule.k_tiles;
  if (l.shared)
    l.share = l.passes * s->k_tiles_per_worker,
    l.ends = s->k_tiles_per_split % s->k_tiles_per_worker ? 1 + fitted.second_work_tile : 1;
  return l;
}

/* Stream-K's workers are at different places in k, so they share little of what they read. */
static double memory_bytes(const tb_launch_plan *plan, load l, const tb_block_cost *block) {
  const tb_problem_key *t = &plan->key;
  const tb_geometry *g = &plan->decision.geometry;
  double inputs = 0;
  for (tb_side side = TB_A; side <= TB_B; side++) {
    const double run = g->operands[side].contiguous_bytes;
    const bool cut =
        (double)tb_key_contiguous_extent(t, side) * tb_type_bytes(tb_input_type(t->types, side)) > run;
    const double loss = block->constants->short_run +
                        (t->inputs[side].alignment < 128) * fitted.straddled_run +
                        (l.ends > 1 && !g->operands[side].k_major) * fitted.scattered_run;
    inputs += tb_key_bytes(t, side) * (1 + cut * loss / run) * g->planes;
  }
  const double output = tb_key_output_bytes(t) * g->planes;
  inputs *= 1 + block->input_scatter;
  if (tb_key_is_small(t)) return inputs * fitted.prefetched + output;
  const double read =
      (l.work_tiles * l.steps + l.shared * l.passes * plan->schedule.k_tiles) * block->k_tile.bytes;
  const double streamed = l.ends > 1 ? l.shared / (l.shared + l.work_tiles) : 0;
  return inputs + output + fmax(read - inputs, 0) * (fitted.rereading + streamed * fitted.streamed_rereading);
}

/* Memory serves each pair of multiprocessors alike, so the pairs with the most to read finish last. */
static double memory_clocks(const tb_launch_plan *plan, load l, const tb_block_cost *block,
                            const tb_device_info *device) {
  const double blocks = (double)plan->blocks[TB_MAINLOOP], pairs = device->multiprocessors / 2.0;
  const double jobs = l.shared || block->tiles_at_once > 0 ? blocks : l.work_tiles;
  const double uneven = jobs > pairs ? ceil(jobs / pairs) * pairs / jobs : 1;
  const tb_mainloop_constants *k = block->constants;
  return memory_bytes(plan, l, block) *
         tb_soft_max(pow(uneven, k->uneven_memory) / fitted.memory_bandwidth / device->multiprocessors,
                     1 / k->own_memory_bandwidth / fmin(blocks, device->multiprocessors));
}

/* Blocks that can share multiprocessors are placed unevenly, above all in clusters or behind a repack. */
static double misplacement(const tb_launch_plan *plan, const tb_block_cost *block, double sms) {
  const tb_mainloop_constants *k = block->constants;
  const double blocks = (double)plan->blocks[TB_MAINLOOP], resident = plan->resident;
  double factor = 1;
  if (plan->schedule.cluster_splits > 1 && resident > sms)
    factor *= 1 + (blocks > sms ? k->crowded_slices : k->packed_slices * pow(blocks / sms, 4));
  if (plan->schedule.cluster_splits == 1 && blocks > sms && blocks < resident) factor *= 1 + k->loose_blocks;
  if (plan->schedule.cluster_splits == 1 && blocks <= sms && resident > sms)
    factor *= 1 + k->packed_blocks * pow(blocks / sms, 4);
  if (plan->blocks[TB_PREPASS] && (resident > sms || !plan->decision.geometry.is_persistent) &&
      blocks < resident)
    factor *= 1 + fitted.prepared_packing;
  return plan->cluster & (plan->cluster - 1) ? factor * (1 + k->odd_slices) : factor;
}

/* Whether the grid is too small to crowd the multiprocessors. */
static bool is_small_grid(const tb_launch_plan *plan) {
  const bool alone = plan->cluster == 1 && !plan->blocks[TB_PREPASS];
  return plan->blocks[TB_MAINLOOP] <= (alone ? TB_MIN(plan->resident / 4, 40) : 8);
}

static double mainloop_clocks(const tb_launch_plan *plan, const tb_block_cost *block,
                              const tb_device_info *device) {
  const tb_mainloop_constants *k = block->constants;
  const load l = load_of(plan, block);
  const tb_cost step = block->k_tile, end = block->tile, shared_end = block->shared_tile,
                start = block->start;
  const double resident = plan->resident;
  const double sms = usable_multiprocessors(plan, device), blocks = (double)plan->blocks[TB_MAINLOOP];
  const bool side_by_side = block->tiles_at_once > 0;
  const double rounds = side_by_side ? block->rounds : 1;
  const double turns = side_by_side ? ceil(blocks / sms) * rounds * block->tiles_at_once
                                    : ceil(l.work_tiles / sms),
               neighbours = ceil(blocks / sms);
  const double waves = ceil((side_by_side ? blocks : l.work_tiles) / resident) * rounds,
               shares = ceil(blocks / resident);
  const double area = plan->decision.config.tile.m * plan->decision.config.tile.n,
               partial = k->partial_store * area;

  /* A multiprocessor's four schedulers each keep their own warps. */
  const double warps = plan->decision.geometry.warps * fmin(neighbours, ceil(resident / sms)),
               stepping =
                   step.work *
                   (side_by_side || warps < 4 ? 1 : pow(ceil(warps / 4) * 4 / warps, fitted.uneven_warps));
  const double work = turns * (l.steps * stepping + (1 + l.first) * end.work) +
                      neighbours * (l.share * stepping + l.ends * (shared_end.work + partial) + start.work);
  const double chain = waves * (l.steps * step.chain + (1 + l.first) * end.chain) +
                       shares * (l.share * step.chain + l.ends * (shared_end.chain + partial) + start.chain);
  const double own_bytes = turns * (l.steps * step.bytes + end.bytes) + neighbours * l.share * step.bytes;
  const double all_bytes = l.work_tiles * (l.steps * step.bytes + end.bytes) +
                           l.shared * l.passes * plan->schedule.k_tiles * step.bytes;
  const double traffic =
      tb_soft_max(own_bytes / k->own_bandwidth, all_bytes / k->l2_bandwidth / device->multiprocessors);
  const double memory = memory_clocks(plan, l, block, device);
  const double busy = tb_soft_max(fmax(work, chain) + k->overlap * fmin(work, chain), traffic) *
                      misplacement(plan, block, sms);
  /* A kernel's prologue runs beside its predecessor only where there is room for both, as there is beside
   * one that repacks or reduces. */
  const double crowding = fmin(1, fmax(0, 2 * blocks / resident - 1) * fitted.crowding);
  return (is_small_grid(plan) ? k->small_launch : k->launch) +
         crowding * k->prologue *
             (plan->blocks[TB_PREPASS] || plan->blocks[TB_REDUCE] ? fitted.after_helper : 1) +
         tb_soft_max(busy, memory) + k->lone_block * fmin(busy, memory) * sms / resident +
         (plan->cluster > 1) * k->cluster +
         (plan->schedule.cluster_splits > 1) *
             (k->slicing +
              (k->slice + k->gathering * area / TB_MAX(plan->decision.geometry.warps, 1)) *
                  plan->schedule.cluster_splits +
              k->sliced_sum * area) *
             (tb_key_is_small(&plan->key) ? 1 : fitted.hidden_slicing);
}

/* How many times over an operand's bytes cross the memory bus in the prepass. */
static double prepass_traffic(const tb_launch_plan *plan, const tb_block_cost *block, tb_side side) {
  if (block->prepass_traffic || !plan->copies[side].needed) return block->prepass_traffic;
  return (plan->copies[side].transposed ? fitted.transposing : fitted.realigning) +
         !tb_is_aligned(plan->key.inputs[side]) * fitted.odd_repack;
}

double tb_estimate_us(const tb_launch_plan *plan, const tb_block_cost *block, const tb_device_info *device) {
  const tb_mainloop_constants *k = block->constants;
  const double bandwidth = fitted.memory_bandwidth * device->multiprocessors;
  double clocks = mainloop_clocks(plan, block, device);
  clocks += k->prepare * ((plan->blocks[TB_PREPASS] > 0) + (plan->blocks[TB_FALLBACK] > 0));
  /* Waiting blocks take the room that the next repack would start in. */
  if (plan->blocks[TB_PREPASS])
    clocks +=
        fitted.crowded_prepare * pow(fmin(1, (double)plan->blocks[TB_MAINLOOP] / device->multiprocessors), 2);
  clocks += fitted.prepare_block * (double)plan->blocks[TB_PREPASS] / device->multiprocessors;
  for (tb_side side = TB_A; side <= TB_B; side++)
    clocks += prepass_traffic(plan, block, side) * tb_key_bytes(&plan->key, side) / bandwidth;
  if (plan->blocks[TB_REDUCE])
    clocks += k->reduce + fitted.reduce_worker * plan->schedule.k_tiles / plan->schedule.k_tiles_per_worker +
              fitted.reducing * (double)(plan->workspace_bytes - plan->partial_sums_at) / bandwidth;
  return clocks / CLOCKS_PER_US;
}
