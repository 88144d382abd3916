#include "plan/plan.h"

#include "base/arithmetic.h"
#include "base/error.h"

#include <math.h>

/* Kernels count tiles, k tiles and steps in 32 bits, and may step a grid past the end. */
static const int64_t MOST_COUNT = INT32_MAX - (1 << 24);
static const int64_t MOST_WORKSPACE = (int64_t)1 << 40;

/* Splits that each have some k, and the k tiles in each. */
static int useful_splits(const tb_decision *d, const tb_problem_key *key, int64_t *span) {
  const int64_t k_tiles = tb_divide_up(key->k, d->config.tile.k);
  *span = tb_divide_up(k_tiles, TB_MAX(d->splits, 1));
  return *span ? (int)tb_divide_up(k_tiles, *span) : 1;
}

int tb_decision_cluster(const tb_decision *d, const tb_problem_key *key) {
  int64_t span;
  return d->config.cluster.m * d->config.cluster.n *
         (d->split == TB_SPLIT_IN_CLUSTER ? useful_splits(d, key, &span) : 1);
}

tilebed_status tb_plan_reserve(tb_launch_plan *plan, int64_t count, int64_t bytes, size_t *at) {
  if (count > MOST_WORKSPACE / bytes)
    return TB_FAIL(TILEBED_OUT_OF_MEMORY,
                   "this kernel would need more than 1 TiB of workspace for the problem");
  *at = plan->workspace_bytes;
  plan->workspace_bytes += (size_t)tb_round_up(count * bytes, 256);
  return TILEBED_OK;
}

/* Shares out the tiles after the data-parallel ones. Each needs room for its workers' partial sums, and the
 * reduce kernel. */
static tilebed_status share_tiles(tb_launch_plan *plan, int64_t shared, int64_t span, int64_t share) {
  const tb_config *c = &plan->decision.config;
  const int64_t area = c->tile.m * c->tile.n, workers = tb_divide_up(shared * span, share);
  plan->schedule.data_parallel_tiles -= (int)shared;
  plan->schedule.k_tiles_per_split = (int)span;
  plan->schedule.k_tiles_per_worker = (int)share;
  const int64_t epi_tiles = shared * plan->cluster * area /
                            (plan->decision.geometry.epi_tile_m * plan->decision.geometry.epi_tile_n);
  plan->blocks[TB_REDUCE] = tb_divide_up(epi_tiles, REDUCE_THREADS / 32);
  if (!plan->schedule.data_parallel_tiles) plan->blocks[TB_MAINLOOP] = workers * plan->cluster;
  if ((shared * span + share) * plan->cluster > MOST_COUNT || epi_tiles > MOST_COUNT)
    return TB_FAIL(TILEBED_UNSUPPORTED, "the problem has too many tiles to split; leave choice.split_k at 0");
  return tb_plan_reserve(plan, (workers + shared) * plan->cluster,
                         area * c->operation->planes * tb_type_bytes(tb_wide_accumulator_type(c->types)),
                         &plan->partial_sums_at);
}

static tilebed_status plan_split(tb_launch_plan *plan, int64_t workers) {
  schedule_parameters *s = &plan->schedule;
  int64_t span;
  const int splits = useful_splits(&plan->decision, &plan->key, &span);
  const int64_t last_wave = s->tiles % workers;
  switch (plan->decision.split) {
  case TB_SPLIT_NONE: break;
  case TB_SPLIT_IN_CLUSTER:
    s->cluster_splits = splits;
    s->k_tiles_per_split = (int)span;
    plan->blocks[TB_MAINLOOP] = (int64_t)s->tiles * plan->cluster;
    break;
  case TB_SPLIT_IN_WORKSPACE:
    return splits > 1 ? share_tiles(plan, s->tiles, span * splits, span) : TILEBED_OK;
  case TB_SPLIT_STREAM:
    if (!last_wave || s->k_tiles < 2) break;
    plan->blocks[TB_MAINLOOP] = workers * plan->cluster;
    return share_tiles(plan, last_wave, s->k_tiles, tb_divide_up(last_wave * s->k_tiles, workers));
  }
  return TILEBED_OK;
}

tilebed_status tb_schedule_tiles(const tb_problem_key *key, const tb_config *c, int64_t workers,
                                 schedule_parameters *s) {
  const int height = c->tile.m * c->cluster.m, width = c->tile.n * c->cluster.n;
  const int64_t tiles_m = tb_divide_up(key->m, height), tiles_n = tb_divide_up(key->n, width);
  const int64_t k_tiles = tb_divide_up(key->k, c->tile.k);
  const bool grouped = key->batching == TILEBED_GROUPED;
  const double tiles = (double)key->count * (grouped ? 1 : (double)tiles_m * (double)tiles_n);
  if (tiles * c->cluster.m * c->cluster.n > (double)MOST_COUNT || k_tiles > MOST_COUNT)
    return TB_FAIL(TILEBED_UNSUPPORTED,
                   "the problem has %.0f tiles of %lld steps, but neither may reach 2^31 - 2^24",
                   tiles * c->cluster.m * c->cluster.n, (long long)k_tiles);
  /* The raster_group that makes the patch of tiles in flight a square. Where only a few tiles share the rows
   * of A, they are neighbours instead, which lets them share its way from L2 too. */
  const bool narrow = !grouped && tiles_n <= 4 && key->n < key->m;
  const int64_t raster_group = narrow ? 1 : TB_MAX(1, lround(sqrt((double)workers * width / height)));
  *s = (schedule_parameters){.tiles_m = (int)tiles_m,
                             .tiles_n = (int)tiles_n,
                             .raster_group = (int)(grouped ? raster_group : TB_MIN(raster_group, tiles_m)),
                             .tiles = (int)tiles,
                             .data_parallel_tiles = (int)tiles,
                             .k_tiles = (int)k_tiles,
                             .k_tiles_per_split = (int)k_tiles,
                             .cluster_splits = 1};
  return TILEBED_OK;
}

static tilebed_status plan_first_product(tb_launch_plan *plan, int64_t workers) {
  const tb_config *c = &plan->decision.config;
  if (plan->key.k > c->intermediate_n)
    return TB_FAIL(TILEBED_UNSUPPORTED, "first.n is %lld, but the kernel keeps at most %d columns on chip",
                   (long long)plan->key.k, c->intermediate_n);
  tb_problem_key first = plan->key;
  first.n = plan->key.k, first.k = plan->key.first_k;
  return tb_schedule_tiles(&first, c, workers, &plan->other_schedule);
}

int64_t tb_plan_workers(const tb_launch_plan *plan) { return TB_MAX(plan->resident / plan->cluster, 1); }

tilebed_status tb_plan_schedule(tb_launch_plan *plan) {
  const tb_config *c = &plan->decision.config;
  const int64_t workers = tb_plan_workers(plan);
  TB_TRY(tb_schedule_tiles(&plan->key, c, workers, &plan->schedule));
  const int64_t tiles = plan->schedule.tiles;
  if (plan->key.batching == TILEBED_GROUPED)
    plan->blocks[TB_MAINLOOP] = workers;
  else if (c->intermediate_n)
    plan->blocks[TB_MAINLOOP] = TB_MIN(plan->schedule.tiles_m, workers);
  else
    plan->blocks[TB_MAINLOOP] =
        (plan->decision.geometry.is_persistent ? TB_MIN(tiles, workers) : tiles) * plan->cluster;
  return c->intermediate_n ? plan_first_product(plan, workers) : plan_split(plan, workers);
}

tilebed_status tb_make_plan(const tb_problem_key *key, const tb_decision *decision, int resident,
                            tb_launch_plan *plan) {
  *plan = (tb_launch_plan){.decision = *decision,
                           .key = decision->swapped ? tb_key_swapped(*key) : *key,
                           .cluster = tb_decision_cluster(decision, key),
                           .resident = resident};
  if (decision->swapped && !key->operation->swaps)
    return TB_FAIL(TILEBED_UNSUPPORTED,
                   "a %s product cannot exchange A and B, so its kernel must have the layout of D",
                   key->operation->name);
  if (decision->geometry.loads_by_tma && !tb_key_fits_32_bits(key))
    return TB_FAIL(TILEBED_UNSUPPORTED,
                   "TMA's coordinates have 32 bits, so this kernel needs m, n and k below 2^31 - 8192");
  return decision->config.family->plan(plan);
}

int tb_plan_alignment(const tb_launch_plan *plan, tb_side side) {
  const tb_copy *copy = &plan->copies[side];
  return copy->needed ? tb_power_of_two_in((int)(copy->stride_bytes % 128) | 128)
                      : plan->key.inputs[side].alignment;
}
