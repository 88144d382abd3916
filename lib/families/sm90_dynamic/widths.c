/* Which tile widths and clusters are worth weighing for a problem: the narrowest tiles that cover it in a
 * whole number of waves. */
#include "base/arithmetic.h"
#include "families/sm90_dynamic/dynamic.h"
#include "plan/cost.h"

#include <math.h>

enum { MORE_WAVES = 2 /* than the fewest, that are tried */, LEAST_SPLIT_K_TILES = 4 };

static const tb_shape clusters[] = {{1, 1, 1}, {2, 1, 1}, {1, 2, 1}, {2, 2, 1}, {4, 1, 1}, {1, 4, 1}};

/* A set of widths, as bits numbered by an eighth of each. It has the narrowest with which `clusters_across`
 * cover the problem's n, if that is not too wide. */
static uint64_t width_for(const tb_config *widest, const tb_problem_key *key, int64_t clusters_across) {
  if (clusters_across < 1) return 0;
  const int64_t eighths = tb_divide_up(key->n, 8 * clusters_across * widest->cluster.n);
  if (eighths * 8 > widest->tile.n) return 0;
  /* An MN-major B loads quickest in whole boxes. */
  const int64_t whole_boxes = tb_round_up(eighths, 8);
  const bool has_boxes = !tb_is_k_major(TB_B, widest->b_layout) && whole_boxes * 8 <= widest->tile.n;
  return (uint64_t)1 << eighths | (uint64_t)has_boxes << whole_boxes;
}

static uint64_t widths_of(const tb_config *widest, const tb_problem_key *key, const tb_device_info *device) {
  const tb_geometry one_block = {.blocks_per_sm = 1};
  const int blocks = widest->cluster.m * widest->cluster.n;
  const double down =
      (double)key->count * (double)tb_divide_up(key->m, (int64_t)widest->tile.m * widest->cluster.m);
  const int workers = tb_estimate_resident_blocks(&one_block, blocks, device) / blocks;
  const double fewest_waves =
      ceil(down * (double)tb_divide_up(key->n, (int64_t)widest->tile.n * widest->cluster.n) / workers);
  uint64_t widths = 0;
  for (int more = 0; more <= (fewest_waves > 1 ? MORE_WAVES : 1); more++)
    widths |= width_for(widest, key, (int64_t)((fewest_waves + more) * workers / down));
  const int64_t most_splits =
      tb_dynamic_variant_of(widest)->splits_k
          ? TB_MIN(MOST_CLUSTER_SPLITS / blocks, key->k / widest->tile.k / LEAST_SPLIT_K_TILES)
          : 1;
  for (int splits = 2; splits <= most_splits && fewest_waves == 1; splits += splits < 4 ? 1 : 2) {
    const int clusters_at_once =
        tb_estimate_resident_blocks(&one_block, blocks * splits, device) / (blocks * splits);
    widths |= width_for(widest, key, (int64_t)(clusters_at_once / down));
  }
  return widths;
}

void tb_dynamic_adapt(const tb_config *config, const tb_problem_key *key, const tb_device_info *device,
                      void (*visit)(const tb_config *config, void *context), void *context) {
  /* Every layout has a program, so there is nothing to gain from transposing an operand first. */
  if (config->a_layout != key->inputs[TB_A].layout || config->b_layout != key->inputs[TB_B].layout) return;
  if (config->tile.m > 64 && key->m <= config->tile.m - 64) return;
  for (const tb_shape *cluster = clusters; cluster < clusters + TB_COUNT(clusters); cluster++) {
    if (cluster->m > tb_divide_up(key->m, config->tile.m)) continue;
    tb_config c = *config;
    c.cluster = *cluster;
    for (uint64_t widths = widths_of(&c, key, device); widths; widths &= widths - 1) {
      c.tile.n = 8 * __builtin_ctzll(widths), c.stages = c.instruction.m = 0;
      if (cluster->n > 1 && key->n <= (cluster->n - 1) * c.tile.n) continue;
      visit(&c, context);
    }
  }
}
