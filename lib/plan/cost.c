/* The cost model. From the inside out:
 *
 *     a k tile    the work of its arithmetic, shared memory and loads
 *     a wave      the blocks that run side by side, at the tightest of three limits for each k tile:
 *                 the busiest multiprocessor's work, the latency of loads, and L2's bandwidth
 *     the grid    its waves, against the time that memory needs for the operands
 *     the plan    that, its launch, and any prepass or reduction
 *
 * Times are in the device's clocks. Rates are its peak rates, times a fitted constant: see cost_constants.h.
 */
#include "plan/cost.h"

#include "base/arithmetic.h"

#include <math.h>

enum {
  SECTOR_BYTES = 32,
  LINE_BYTES = 128,
  PAGE_BYTES = 1024, /* of memory, about */
  SHARED_BYTES_A_CLOCK = 128,
  SCHEDULERS = 4, /* of a multiprocessor */
  H100_MULTIPROCESSORS = 132
};

typedef struct {
  const tb_launch_plan *plan;
  const tb_block *block;
  const tb_device_info *device;
  const tb_cost_constants *k;
  double memory_rate; /* the peak, in bytes a clock */
  double places;      /* for blocks on a multiprocessor */
  double straddling[2];
} model;

static double eighth_power(double x) { return x *= x, x *= x, x * x; }
/* The largest of some limits, and somewhat more where another comes close. */
static double tightest(double x, double y, double z) {
  return sqrt(sqrt(sqrt(eighth_power(x) + eighth_power(y) + eighth_power(z))));
}
/* The same for two that disturb each other more. */
static double contending(double x, double y) { return sqrt(sqrt(x * x * x * x + y * y * y * y)); }

/* ---- The device ---- */

/* The blocks that the device holds with `each` on a multiprocessor. A cluster of more than two lies within
 * one GPC. No API tells their sizes, so these are one H100's: two of 18, five of 16, one of 8, four pairs. */
static int capacity(int cluster, int each, const tb_device_info *device) {
  if (cluster <= 2) return device->multiprocessors * each;
  const int clusters = 2 * (18 * each / cluster) + 5 * (16 * each / cluster) + 8 * each / cluster;
  return clusters * cluster * device->multiprocessors / H100_MULTIPROCESSORS;
}

int tb_estimate_resident_blocks(const tb_geometry *geometry, int cluster, const tb_device_info *device) {
  return TB_MAX(capacity(cluster, geometry->blocks_per_sm, device) / cluster, 1) * cluster;
}

/* The peaks are multiply-adds a clock, from NVIDIA's data sheets. */
double tb_product_clocks(const tb_config *c, const tb_geometry *g, const tb_device_info *device,
                         const tb_cost_constants *k) {
  const tilebed_type type = g->operands[TB_A].type;
  const int bits = tb_type_bits(type), f64_ratio = TB_MAX(device->f64_ratio, 2);
  if (c->kind == TB_SIMT && tb_type_is_integer(type))
    return k->simt / (bits == 8 ? 64 * c->instruction.k : 64);
  if (c->kind == TB_SIMT) return k->simt * (bits == 64 ? f64_ratio : 1) / 128;
  if (bits == 64 || tb_widens_to_f64(c)) return k->mma * f64_ratio / 256;
  const bool is_hopper_class = device->arch >= 90 && device->arch < 120;
  const double halves = is_hopper_class ? 2048 : device->arch == 80 ? 1024 : 512;
  return (c->kind == TB_WGMMA ? k->wgmma : is_hopper_class ? k->legacy_mma : k->mma) * bits / (16 * halves);
}

/* ---- A block ---- */

/* From 0, where the stored rows of an operand's tile start on cache lines, to nearly 2 where they start
 * inside sectors. */
static double straddling_of(const tb_launch_plan *plan, tb_side side) {
  const tb_tile_geometry *tile = &plan->decision.geometry.operands[side];
  const int alignment = tb_power_of_two_in(tb_plan_alignment(plan, side) |
                                           (tile->k_major ? 0 : tile->contiguous_bytes) | LINE_BYTES);
  return 1 - (double)alignment / LINE_BYTES + (alignment < SECTOR_BYTES);
}

/* Clocks that keep the multiprocessor busy, and more in which the block only waits. */
typedef struct {
  double work, wait;
} cost;

typedef struct {
  cost cost;
  double latency; /* of loads, over the k tiles in flight */
  double l2;      /* clocks of L2's, for each block on a multiprocessor */
} k_tile;

/* The blocks, or clusters, that need each tile of an operand. */
static double readers_of(const tb_launch_plan *plan, tb_side side) {
  return side == TB_A ? plan->schedule.tiles_n : plan->schedule.tiles_m;
}

/* A multicast is read from L2 once for all its receivers. L2 also merges some reads of a tile that many
 * blocks want at once. */
static double l2_bytes(const model *m, tb_side side) {
  const int multicast = m->plan->decision.geometry.operands[side].multicast;
  const double part =
      multicast > 1 ? 1.0 / multicast : 1 - m->k->merged_reads * (1 - 1 / sqrt(readers_of(m->plan, side)));
  return m->block->loads[side].bytes * part * (1 + m->straddling[side] * m->k->straddled_l2);
}

static k_tile k_tile_of(const model *m) {
  const tb_config *c = &m->plan->decision.config;
  const tb_geometry *g = &m->plan->decision.geometry;
  const tb_block *b = m->block;
  const tb_cost_constants *k = m->k;
  double loads = 0, tma = 0, l2 = 0;
  for (tb_side side = TB_A; side <= TB_B; side++) {
    const tb_block_load *load = &b->loads[side];
    loads += load->instructions;
    tma += (load->tma_rows * m->straddling[side] * k->straddled_row + load->filled_rows * k->filled_row) /
           g->operands[side].multicast;
    l2 += l2_bytes(m, side);
  }
  const double work = contending(b->products * tb_product_clocks(c, g, m->device, k), tma) +
                      b->shared_bytes / SHARED_BYTES_A_CLOCK * k->shared_memory + loads * k->load_instruction;
  /* Every instruction but wgmma stalls its warp, which the block's other warps hide. */
  const double wait = ((c->kind != TB_WGMMA) * work * k->mainloop_stall + loads * k->load_stall +
                       b->instructions * k->conversion_stall) /
                      b->warps;
  const double latency = (b->is_prefetched ? k->l2_latency : k->memory_latency) +
                         (c->cluster.m * c->cluster.n > 1) * k->multicast_latency;
  return (k_tile){{work, wait}, l2 > 0 ? latency / b->tiles_in_flight : 0, l2 / k->l2_bandwidth};
}

/* Of finishing a work tile: into D, or with `is_partial` into the workspace. */
static cost epilogue_of(const model *m, bool is_partial) {
  const tb_launch_plan *plan = m->plan;
  const tb_problem_key *key = &plan->key;
  const tb_block *b = m->block;
  const tb_cost_constants *k = m->k;
  const tb_shape tile = plan->decision.config.tile;
  const int splits = plan->schedule.cluster_splits;
  const bool stages = is_partial ? plan->blocks[TB_REDUCE] > 0 : b->store_path == TB_STORES_STAGED;
  cost c = {b->accumulators * (stages ? k->staged_element * plan->decision.geometry.warps_k : k->element),
            stages * k->staging};
  if (is_partial || splits > 1) c.work += b->accumulators * k->partial_element;
  if (splits > 1) c.wait += splits * b->accumulators / b->warps * k->gathered_element;
  if (is_partial) return c;

  const double own = b->accumulators / splits, accesses = 1 + key->epilogue.reads_c;
  const double stored = own * TB_MIN((double)key->m / tile.m, 1) * TB_MIN((double)key->n / tile.n, 1);
  const bool by_tma = b->store_path == TB_STORES_BY_TMA;
  c.work += stored * accesses * tb_type_bytes(key->types.d) *
                (by_tma ? k->tma_store : k->thread_store / b->store_bytes) +
            stored * tb_key_has_costly_epilogue(key) * (stages ? k->staged_activation : k->activation) +
            own * (b->store_path == TB_STORES_SHIFTED) * k->shifted_element +
            own * (b->store_path == TB_STORES_ROLLED) * accesses * k->rolled_element;
  c.wait += by_tma * k->tma_store_latency + c.work * k->epilogue_stall / b->warps;
  return c;
}

/* ---- The grid ---- */

/* Of `blocks` that each do `k_tiles` and then `end`, with `each` of them on the busiest multiprocessor. */
static double wave_clocks(const model *m, k_tile step, double k_tiles, cost end, double blocks, double each) {
  const tb_block *b = m->block;
  const tb_cost_constants *k = m->k;
  const int warps = (int)each * (int)b->warps; /* each stays with one scheduler */
  const double idle = warps > SCHEDULERS ? (double)(-warps & (SCHEDULERS - 1)) / warps : 0;
  const double work = each * step.cost.work * (1 + idle * k->uneven_warps) + step.cost.wait;
  /* The first loads are all under way at once, unless the block has come from another tile. */
  const bool starts_empty = !m->plan->decision.geometry.is_persistent || b->work_tiles <= m->plan->resident;
  const double early = starts_empty ? k->first_loads * b->tiles_in_flight / TB_MAX(k_tiles, 1) : 0;
  const double l2 = step.l2 * blocks / m->device->multiprocessors;
  const double mainloop =
      k_tiles * (tightest(work, step.latency * TB_MAX(1 - early, 0), l2) + k->l2_delay * l2);
  const double epilogue = each * end.work + end.wait;
  return b->hides_epilogue ? contending(mainloop, epilogue) : mainloop + epilogue;
}

/* A block that is not persistent waits for its first loads at every tile. */
static double start_clocks(const model *m) {
  if (m->plan->decision.geometry.is_persistent) return 0;
  return m->k->block_start + !m->block->is_prefetched * m->k->cold_start;
}

/* The blocks on the busiest multiprocessor, in a wave that leaves places empty. */
static int blocks_together(const model *m, double blocks) {
  int each = (int)ceil(blocks / m->device->multiprocessors);
  while (each < m->places && capacity(m->plan->cluster, each, m->device) < blocks) each++;
  return each;
}

/* Of the tiles that no two workers share. */
static double data_parallel_clocks(const model *m, k_tile step) {
  const tb_block *b = m->block;
  const double rounds = TB_MAX(b->rounds, 1), k_tiles = rounds * b->k_tiles, resident = m->plan->resident;
  const cost once = epilogue_of(m, false);
  const cost end = {rounds * once.work, once.wait + b->rounds * m->k->round + start_clocks(m)};
  const double full_waves = floor(b->work_tiles / resident), rest = b->work_tiles - full_waves * resident;
  double clocks = b->hides_epilogue * (once.work + once.wait); /* nothing hides the last one */
  if (full_waves > 0) clocks += full_waves * wave_clocks(m, step, k_tiles, end, resident, m->places);
  if (rest > 0) clocks += wave_clocks(m, step, k_tiles, end, rest, blocks_together(m, rest));
  return clocks;
}

static double shared_tiles(const tb_launch_plan *plan) {
  return (double)(plan->schedule.tiles - plan->schedule.data_parallel_tiles) * plan->cluster;
}

/* Whether workers' shares begin anywhere in a tile, as in stream-K, so that most have parts of two. */
static bool shares_straddle_tiles(const schedule_parameters *s) {
  return s->k_tiles_per_worker && s->k_tiles_per_split % s->k_tiles_per_worker;
}

/* Of the tiles whose partial sums meet in the workspace. */
static double shared_clocks(const model *m, k_tile step) {
  const tb_launch_plan *plan = m->plan;
  const schedule_parameters *s = &plan->schedule;
  if (s->tiles == s->data_parallel_tiles) return 0;
  const double parts = (double)s->k_tiles_per_split / s->k_tiles_per_worker,
               ends = 1 + shares_straddle_tiles(s);
  const double workers = ceil(shared_tiles(plan) * parts), waves = ceil(workers / plan->resident);
  const cost once = epilogue_of(m, true), end = {ends * once.work, ends * (once.wait + start_clocks(m))};
  return waves * wave_clocks(m, step, m->block->k_tiles / parts, end, workers / waves,
                             ceil(workers / waves * m->places / plan->resident));
}

/* ---- Memory ---- */

/* With what is lost where a tile takes short pieces of long rows, and what L2 fails to keep for a tile's
 * other readers. Stream-K's workers are at different places in k, so they share least. */
static double read_bytes(const model *m, tb_side side) {
  const tb_launch_plan *plan = m->plan;
  const tb_cost_constants *k = m->k;
  const tb_tile_geometry *tile = &plan->decision.geometry.operands[side];
  const double readers = readers_of(plan, side);
  const bool has_long_rows = tb_bytes_of(tile->type, tb_key_contiguous_extent(&plan->key, side)) > PAGE_BYTES;
  double waste = (!tile->k_major * k->short_read + has_long_rows * k->straddled_read * m->straddling[side]) /
                     tile->contiguous_bytes +
                 (1 - 1 / readers) * k->second_reads;
  if (shares_straddle_tiles(&plan->schedule))
    waste +=
        (readers - 1) * k->streamed_reads * shared_tiles(plan) / (shared_tiles(plan) + m->block->work_tiles);
  return tb_key_bytes(&plan->key, side) * plan->decision.geometry.planes * (1 + waste);
}

/* With C, and what is lost on cache lines that are written in pieces. */
static double written_bytes(const model *m) {
  const tb_problem_key *key = &m->plan->key;
  const double waste =
      (m->block->store_path != TB_STORES_BY_TMA) * m->k->short_write / m->block->store_run_bytes;
  return tb_key_output_bytes(key) * m->plan->decision.geometry.planes * (1 + key->epilogue.reads_c + waste);
}

/* Over operands much larger than L2 the blocks drift apart, and more loads in flight then only break up each
 * other's pages. */
static double memory_clocks(const model *m, bool starts_early) {
  const tb_launch_plan *plan = m->plan;
  const tb_block *b = m->block;
  const tb_cost_constants *k = m->k;
  const double blocks = (double)TB_MIN(plan->blocks[TB_MAINLOOP], plan->resident),
               l2 = (double)m->device->l2_bytes;
  const double bytes = read_bytes(m, TB_A) + read_bytes(m, TB_B);
  const double in_flight = blocks * b->tiles_in_flight * (b->loads[TB_A].bytes + b->loads[TB_B].bytes);
  const double drift =
      TB_MIN((tb_key_bytes(&plan->key, TB_A) + tb_key_bytes(&plan->key, TB_B)) / (8 * l2), 1);
  const double byte_clocks =
      tightest((1 + k->queueing * drift * in_flight / l2) / (m->memory_rate * k->read_rate),
               1 / (TB_MIN(blocks, m->device->multiprocessors) * k->own_read_rate), 0);
  return bytes * byte_clocks * (starts_early && tb_key_is_small(&plan->key) ? k->prefetched_reads : 1) +
         written_bytes(m) / (m->memory_rate * k->write_rate);
}

/* ---- The plan ---- */

static double launch_clocks(const model *m, bool starts_early) {
  const tb_cost_constants *k = m->k;
  const tb_launch_plan *plan = m->plan;
  const bool has_helper = plan->blocks[TB_PREPASS] || plan->blocks[TB_REDUCE];
  const double filled = TB_MIN((double)plan->blocks[TB_MAINLOOP] / plan->resident, 1);
  return k->launch + !starts_early * (!has_helper * k->prologue + filled * k->full_grid) +
         (m->plan->cluster > 1) * k->cluster_launch +
         m->plan->decision.geometry.is_persistent * k->block_start +
         m->block->has_run_time_shape * k->run_time_shape;
}

/* Waiting blocks of the mainloop take the room that the next call's prepass would start in. */
static double prepass_clocks(const model *m) {
  const tb_launch_plan *plan = m->plan;
  const tb_cost_constants *k = m->k;
  if (!plan->blocks[TB_PREPASS]) return 0;
  double bytes = m->block->prepass_bytes;
  for (tb_side side = TB_A; side <= TB_B && m->block->prepass_bytes == 0; side++)
    bytes += plan->copies[side].needed * 2 * tb_key_bytes(&plan->key, side);
  const double rate =
      TB_MIN(m->memory_rate * k->prepass_rate, (double)plan->blocks[TB_PREPASS] * k->prepass_block_rate);
  const double taken = TB_MIN((double)plan->blocks[TB_MAINLOOP] / m->device->multiprocessors, 1);
  return k->prepass * (1 + (plan->blocks[TB_FALLBACK] > 0)) + bytes / rate +
         k->crowded_prepass * taken * taken +
         (plan->copies[TB_A].transposed || plan->copies[TB_B].transposed) * k->transposing;
}

/* A launch of its own reads partial sums at memory's rate. Otherwise a tile's last worker gathers them. */
static double reduction_clocks(const model *m) {
  const tb_launch_plan *plan = m->plan;
  const schedule_parameters *s = &plan->schedule;
  const tb_cost_constants *k = m->k;
  if (s->tiles == s->data_parallel_tiles) return 0;
  if (plan->blocks[TB_REDUCE])
    return k->reduction + (double)(plan->workspace_bytes - plan->partial_sums_at) / m->memory_rate;
  const double parts = (double)s->k_tiles_per_split / s->k_tiles_per_worker;
  return k->reduction + parts * m->block->accumulators / m->block->warps * k->gathered_element;
}

double tb_model_us(const tb_launch_plan *plan, const tb_block *block, const tb_device_info *device,
                   const tb_cost_constants *k) {
  const model m = {
      plan,
      block,
      device,
      k,
      device->memory_bytes_per_s / device->clock_hz,
      TB_MIN((plan->resident - 1) / device->multiprocessors + 1, plan->decision.geometry.blocks_per_sm),
      {straddling_of(plan, TB_A), straddling_of(plan, TB_B)}};
  /* Under PDL a launch starts up beside its predecessor, if the device has room for both. */
  const bool starts_early = 2 * plan->blocks[TB_MAINLOOP] <= plan->resident;
  const k_tile step = k_tile_of(&m);
  const double busy = data_parallel_clocks(&m, step) + shared_clocks(&m, step),
               memory = memory_clocks(&m, starts_early);
  /* While one block multiplies or stores, it takes another to keep memory busy. */
  const double grid =
      contending(busy, memory) + (k->contention + k->lone_block / m.places) * TB_MIN(busy, memory);
  return (launch_clocks(&m, starts_early) + prepass_clocks(&m) + grid + reduction_clocks(&m)) /
         device->clock_hz * 1e6;
}

double tb_estimate_us(const tb_launch_plan *plan, const tb_device_info *device) {
  const tb_family *family = plan->decision.config.family;
  if (family->estimate_us) return family->estimate_us(plan, device);
  tb_block block;
  tb_describe_block(plan, &block);
  return tb_model_us(plan, &block, device, &tb_fitted);
}
