#include "linear/plan.h"

#include "base/arithmetic.h"
#include "base/error.h"

enum {
  MOST_CLUSTER_SPLITS = 8,
  MOST_SPLITS = 32,
  MOST_WORKERS = 256, /* whose count, squared and times the k tiles, stays within 32 bits */
  EXPERT_BOX_TOKENS = 32,
  PREFETCHED_BYTES = 36 << 10
};

tb_linear_key tb_linear_key_of(const tb_linear_args *args) {
  const tilebed_linear_problem *p = &args->problem;
  const int64_t even_share = tb_divide_up(p->m, tb_linear_matrices(p));
  return (tb_linear_key){
      .traits = args->traits,
      .m = (int)p->m,
      .n = (int)p->n,
      .k = (int)p->k,
      .experts = (int)p->experts.count,
      .typical_rows =
          (int)(p->experts.count && p->experts.typical_rows ? p->experts.typical_rows : even_share),
      .capacity = p->experts.counts ? (int)even_share : 0,
      .split_k = p->split_k};
}

static int64_t most_token_tiles(const tb_linear_key *key, int tokens) {
  if (key->capacity) return key->experts * tb_divide_up(key->capacity, tokens);
  const int64_t started = TB_MAX(TB_MIN(key->experts, key->m), 1);
  return started + (key->m - started) / tokens;
}

/* TMA is slow to fill in rows that do not exist, so tiles divide m evenly. An expert's tile takes as many
 * boxes as it needs. */
static int box_tokens_of(const tb_linear_key *key, int tokens) {
  if (!key->experts) return (int)tb_divide_up(key->m, tb_divide_up(key->m, tokens));
  return TB_MIN(tokens % EXPERT_BOX_TOKENS ? tokens : EXPERT_BOX_TOKENS, key->m);
}

typedef struct {
  const tb_linear_key *key;
  const tb_device_info *device;
  int wanted_splits;
  tb_linear_plan *best;
} search;

/* Keeps the plan if it is the best so far. A caller who asks for a split gets the nearest that there is. */
static void offer(const search *s, tb_linear_plan plan) {
  plan.estimated_us = tb_linear_estimate_us(s->key, &plan, s->device);
  const int gain = plan.most_splits * plan.cluster_splits - s->best->most_splits * s->best->cluster_splits;
  if (!s->best->workers || (s->wanted_splits && gain ? gain > 0 : plan.estimated_us < s->best->estimated_us))
    *s->best = plan;
}

/* The last wave's tiles are shared by all the workers, or by the same number each, which halves the partial
 * sums. With experts only the kernel knows how many those tiles are. */
static void offer_shared_tiles(const search *s, tb_linear_plan plan, int64_t tiles, int most) {
  const int workers = plan.workers, left = (int)(tiles % workers);
  if (s->key->experts) {
    plan.most_splits = TB_MIN(most, 8), plan.most_shared_tiles = workers * 3 / 4;
    offer(s, plan);
    return;
  }
  plan.most_shared_tiles = left;
  for (int splits = 2; left && splits <= most && (splits - 1) * left < workers; splits++) {
    plan.most_splits = splits;
    plan.workers = (int)TB_MIN(workers, tiles * splits);
    offer(s, plan);
  }
}

/* A cluster lies in one GPC, of about 16 multiprocessors, and some GPCs are smaller. More clusters than this
 * would leave some multiprocessors two blocks, or wait for others. */
static int clusters_that_spread(const tb_device_info *device, int blocks) {
  return blocks == 2 ? device->multiprocessors / 2 : 16 / blocks * device->multiprocessors * 10 / 188;
}

static void offer_clusters(const search *s, tb_linear_plan plan, int64_t tiles, int most) {
  const int limit = s->device->max_cluster_blocks ? s->device->max_cluster_blocks : MOST_CLUSTER_SPLITS;
  if (s->key->experts || plan.tile.arch < 90 || plan.tile.peers > 1 ||
      plan.tile.tokens * (plan.tile.rows + 4) * 4 > plan.geometry.scales_at)
    return;
  for (int splits = 2; splits <= TB_MIN(TB_MIN(most, limit), MOST_CLUSTER_SPLITS); splits++) {
    plan.cluster_splits = splits, plan.workers = (int)tiles;
    if (tiles <= clusters_that_spread(s->device, splits)) offer(s, plan);
  }
}

/* Offers every way to divide the problem's work for one tile. */
static tilebed_status offer_plans(const search *s, const tb_linear_tile *tile) {
  const tb_linear_key *key = s->key;
  const tb_device_info *device = s->device;
  tb_linear_plan plan = {.tile = *tile, .most_splits = 1, .cluster_splits = 1};
  TB_TRY(tb_linear_geometry_of(&key->traits, tile, key->experts, device->shared_bytes_per_block,
                               &plan.geometry));
  plan.token_tiles = (int)most_token_tiles(key, tile->tokens);
  plan.box_tokens = box_tokens_of(key, tile->tokens);
  plan.feature_tiles = (int)tb_divide_up(key->n, tile->rows / key->traits.halves * tile->peers);
  plan.k_tiles = (int)tb_divide_up(key->k, plan.geometry.k);
  plan.prefetched_tiles = (int)tb_divide_up(PREFETCHED_BYTES, plan.geometry.w_bytes);
  const int64_t tiles = (int64_t)plan.token_tiles * plan.feature_tiles;
  if (tiles > INT32_MAX / 2) return TB_FAIL(TILEBED_UNSUPPORTED, "y has more than 2^30 tiles");
  const int most = TB_MIN(key->split_k ? key->split_k : MOST_SPLITS, TB_MIN(plan.k_tiles, MOST_SPLITS));
  plan.workers = TB_MAX(TB_MIN(device->multiprocessors / tile->peers, MOST_WORKERS), 1);
  if (most > 1) offer_shared_tiles(s, plan, tiles, most);
  offer_clusters(s, plan, tiles, most);
  plan.workers = (int)TB_MIN(plan.workers, tiles);
  offer(s, plan);
  return TILEBED_OK;
}

/* A block that would leave room for another is also weighed with twice the stages, and none. */
static void weigh_tile(const search *s, tb_linear_tile tile) {
  tb_linear_geometry g;
  if (tb_linear_geometry_of(&s->key->traits, &tile, s->key->experts, s->device->shared_bytes_per_block, &g))
    return;
  /* wgmma takes 16-bit stages faster than three of them can be refilled. */
  if (tile.kind == TB_WGMMA && g.k == 64 && !g.leaves_room && g.stages < 4) return;
  offer_plans(s, &tile);
  tile.stages = TB_MIN(2 * g.stages, TB_LINEAR_MOST_STAGES);
  if (g.leaves_room) offer_plans(s, &tile);
}

tilebed_status tb_linear_choose(const tb_linear_key *key, const tb_linear_tile *forced,
                                const tb_device_info *device, tb_linear_plan *plan) {
  static const int widths[] = {8, 16, 32, 48, 64, 96, 128, 160, 192, 256};
  const search s = {key, device, forced ? key->split_k : 0, plan};
  *plan = (tb_linear_plan){0};
  if (forced) return offer_plans(&s, forced);
  const int oldest = tb_linear_is_fp8(&key->traits) ? 89 : 80;
  if (device->arch < oldest)
    return TB_FAIL(TILEBED_UNSUPPORTED, "tilebed_linear needs SM%d for this x.type, and %s is SM%d", oldest,
                   device->name, device->arch);
  tb_linear_tile tile = {.arch = device->arch >= 90 ? 90 : oldest};
  for (size_t i = 0; i < TB_COUNT(widths); i++) {
    if (plan->workers && key->m <= widths[0]) break;
    /* Wider tiles of narrow weights have few stages, so they pay only where they save a ragged tile. */
    if (tb_linear_dequantizes(&key->traits) && widths[i] > 128 && key->typical_rows > 2 * widths[i]) continue;
    /* At the least width mma.sync is quicker than wgmma, since it lets each warp go at its own pace. */
    tile.kind = device->arch != 90 || (key->traits.packed && widths[i] == 8) ? TB_MMA : TB_WGMMA;
    const bool multicasts = tile.kind == TB_WGMMA && widths[i] >= 128 && device->multiprocessors > 1;
    for (tile.tokens = widths[i], tile.rows = 64; tile.rows <= 256; tile.rows += 64)
      for (tile.peers = 1; tile.peers <= 1 + multicasts; tile.peers++) weigh_tile(&s, tile);
  }
  return plan->workers ? TILEBED_OK : TILEBED_UNSUPPORTED; /* with the last tile's reason */
}
