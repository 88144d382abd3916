/* A k tile takes as long as the tightest of its limits allows, and somewhat longer where two are close: the
 * tensor cores, shared memory, the producer, the latency of loads, and the bandwidths into one multiprocessor
 * and out of L2. The mainloops and epilogues together are then weighed against the time that memory needs. */
#include "families/sm90_dynamic/cost.h"

#include "base/arithmetic.h"
#include "families/sm90_dynamic/dynamic.h"
#include "plan/block_cost.h"

#include <math.h>

/* Of the rolled epilogue, measured on their own: for each element of a tile, and more for a smooth
 * activation, and for C. */
static const double OPERATIONS_ELEMENT = 0.15, ACTIVATION_ELEMENT = 0.1, SOURCE_ELEMENT = 0.8;

static double eighth_power(double x) { return x *= x, x *= x, x * x; }
static double eighth_root(double x) { return sqrt(sqrt(sqrt(x))); }
static double soft_max(double x, double y) { return eighth_root(eighth_power(x) + eighth_power(y)); }

/* What one block loads of an operand for each k tile. */
typedef struct {
  double bytes, requested_bytes, l2_bytes, boxes;
} load;

static load load_of(const tb_launch_plan *plan, tb_side side, const tb_dynamic_constants *k) {
  const tb_tile_geometry *tile = &plan->decision.geometry.operands[side];
  const int extent = side == TB_A ? plan->decision.config.tile.m : plan->decision.config.tile.n;
  const double bytes = fmin(tile->bytes, (double)tb_key_rows(&plan->key, side) * 128);
  const int alignment =
      tb_power_of_two_in(tb_plan_alignment(plan, side) | (tile->k_major ? 0 : 2 * extent) | 128);
  const double straddles = 1 - alignment / 128.0 + (alignment < 32) * k->split_sector_reads;
  const tb_config *c = &plan->decision.config;
  const bool along_n = tb_dynamic_rasters_along_n(c);
  const int neighbours =
      along_n != (side == TB_A)
          ? 1
          : TB_MIN(along_n ? plan->schedule.tiles_n : plan->schedule.tiles_m, 16 / plan->cluster);
  const double shared = tile->multicast > 1
                            ? (1 - k->multicast_traffic) / tile->multicast + k->multicast_traffic
                            : (1 - k->merged_traffic) / neighbours + k->merged_traffic;
  return (load){bytes, bytes / tile->multicast * (1 + straddles * k->straddled_requests),
                bytes * shared * (1 + straddles * k->straddled_traffic),
                (tile->k_major ? 1 : ceil(bytes / 8192)) / tile->multicast};
}

/* While `blocks` run. */
static double k_tile_clocks(const tb_launch_plan *plan, const tb_device_info *device,
                            const tb_dynamic_constants *k, double blocks) {
  const tb_config *c = &plan->decision.config;
  const load a = load_of(plan, TB_A, k), b = load_of(plan, TB_B, k);
  const bool may_crowd = plan->decision.geometry.blocks_per_sm > 1 && plan->cluster > 1;
  const double neighbours = fmax(ceil(blocks / device->multiprocessors),
                                 1 + may_crowd * k->crowding * blocks / device->multiprocessors),
               wgmmas = c->tile.m / 16.0;
  const double arithmetic = neighbours * wgmmas * c->tile.n / 2 * k->arithmetic;
  const double shared_memory =
      neighbours * (wgmmas * (16 + c->tile.n / 4.0) + (a.bytes + b.bytes) / 128) * k->shared_memory;
  const double producer = k->box * (1 + fmax(a.boxes, b.boxes));
  const double latency = (k->latency + k->peer_latency * c->cluster.m * c->cluster.n) / (c->stages - 1);
  const double own = neighbours * (a.bytes + b.bytes) / k->own_bandwidth;
  const double requests = neighbours * (a.requested_bytes + b.requested_bytes) / k->request_bandwidth;
  const double l2 = blocks * (a.l2_bytes + b.l2_bytes) / k->l2_bandwidth / device->multiprocessors;
  return eighth_root(eighth_power(arithmetic) + eighth_power(shared_memory) + eighth_power(producer) +
                     eighth_power(latency) + eighth_power(own) + eighth_power(requests) + eighth_power(l2)) +
         k->traffic_power * l2;
}

static double epilogue_clocks(const tb_launch_plan *plan, const tb_dynamic_constants *k) {
  const tb_config *c = &plan->decision.config;
  const tb_problem_key *key = &plan->key;
  const bool smooth = tb_key_has_costly_epilogue(key);
  const bool has_map = tb_dynamic_maps_output(key);
  const double element = k->epilogue_element + !has_map * k->unaligned_element +
                         (smooth || key->epilogue.activation || key->epilogue.reads_c) * OPERATIONS_ELEMENT +
                         smooth * ACTIVATION_ELEMENT + key->epilogue.reads_c * SOURCE_ELEMENT;
  const double area = (double)c->tile.m * c->tile.n, splits = plan->schedule.cluster_splits;
  const double own = area * element * (plan->decision.geometry.warps == 4 ? k->lone_epilogue : 1);
  return k->epilogue + (splits > 1 ? own / splits + k->split_block * splits + k->split_element * area : own);
}

/* The tiles of a wave cover about a square of D. What the next wave needs again comes from memory, unless L2
 * still holds it. */
static double reread_bytes(const tb_launch_plan *plan, double at_once, double waves) {
  const tb_problem_key *key = &plan->key;
  const double m = (double)key->m, n = (double)key->n,
               area = at_once * plan->decision.config.tile.m * plan->decision.config.tile.n;
  if (waves == 1 || area >= m * n) return 0;
  const double side = fmin(sqrt(area), fmin(m, n)), wave_bytes = 2.0 * (double)key->k * (side + area / side);
  const double all =
      wave_bytes * (double)key->count * m * n / area - tb_key_bytes(key, TB_A) - tb_key_bytes(key, TB_B);
  return fmax(all, 0);
}

double tb_dynamic_model_us(const tb_launch_plan *plan, const tb_device_info *device,
                           const tb_dynamic_constants *k) {
  const tb_config *c = &plan->decision.config;
  const tb_problem_key *key = &plan->key;
  const double tiles = (double)plan->schedule.tiles * plan->cluster, at_once = fmin(tiles, plan->resident);
  const double waves = ceil(tiles / at_once), k_tiles = plan->schedule.k_tiles_per_split;
  const double epilogue = epilogue_clocks(plan, k);
  double busy = k_tiles * k_tile_clocks(plan, device, k, tiles - (waves - 1) * at_once);
  if (waves > 1) {
    const double mainloop = k_tiles * k_tile_clocks(plan, device, k, at_once);
    const bool pingpong = plan->decision.config.family == &tb_sm90_dynamic_pingpong;
    busy +=
        (waves - 1) * (pingpong ? soft_max(mainloop, epilogue) : mainloop + k->exposed_epilogue * epilogue);
  }

  const double peak = device->memory_bytes_per_s / device->clock_hz;
  double reads = 0, repack = plan->blocks[TB_PREPASS] ? k->repack : 0;
  for (tb_side side = TB_A; side <= TB_B; side++) {
    const int extent = side == TB_A ? c->tile.m : c->tile.n;
    const bool k_major = plan->decision.geometry.operands[side].k_major;
    reads += tb_key_bytes(key, side) *
             (1 + (!k_major && extent % 64) * k->straddled_reads +
              (1 - 1.0 / (side == TB_A ? plan->schedule.tiles_n : plan->schedule.tiles_m)) * k->second_reads);
    repack += plan->copies[side].needed * k->repack_traffic * tb_key_bytes(key, side) / peak;
  }
  reads += k->rereads * reread_bytes(plan, at_once, waves);
  const bool row_major = c->d_layout == TILEBED_ROW_MAJOR;
  const double writes = tb_key_output_bytes(key),
               partial_writes = writes * (row_major * 128.0 / c->tile.n *
                                          ((c->tile.n % 16 != 0) * k->split_sector_writes +
                                           (c->tile.n % 64 != 0) * k->split_line_writes));
  const double memory =
      reads / fmin(peak * k->memory_rate, at_once * k->own_memory_rate) + writes / (peak * k->write_rate);
  const double launch = k->launch * (2 * at_once <= plan->resident ? k->overlapped_launch : 1) +
                        k->cluster_launch * plan->cluster;
  return (launch + repack + soft_max(busy, memory) + k->contention * fmin(busy, memory) +
          partial_writes / peak + epilogue) /
         device->clock_hz * 1e6;
}

/* Other families have a model of their own. This is the factor by which the least estimate here must be
 * raised to compare with theirs, as timings of both show it: most where D takes many waves of the largest
 * tiles. It is the same for all of a problem's plans. */
static double margin(const tb_problem_key *key, const tb_device_info *device) {
  if (tb_key_is_small(key) || tb_key_is_thin(key, 128)) return 1.12;
  const double waves =
      (double)key->count * (double)key->m * (double)key->n / (128.0 * 256 * device->multiprocessors);
  return 1.03 + 0.2 * fmin(fmax((waves - 1) / 2, 0), 1);
}

double tb_dynamic_estimate_us(const tb_launch_plan *plan, const tb_device_info *device) {
  return tb_dynamic_model_us(plan, device, &tb_dynamic_fitted) * margin(&plan->key, device);
}
