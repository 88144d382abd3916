#include "dispatch/splits.h"

#include "base/arithmetic.h"

enum { LEAST_STREAMED_K_TILES = 8 };

static void add(tb_split_choices *choices, tb_split split, int splits) {
  choices->items[choices->count++] = (tb_split_choice){split, splits};
}

/* The most splits of k that a cluster of the kernel has room for. */
static int most_cluster_splits(const tb_config *c, const tb_geometry *g, const tb_device_info *device) {
  if (device->arch < 90 || !g->can_cluster_split) return 1;
  const int blocks = device->max_cluster_blocks ? device->max_cluster_blocks : MOST_CLUSTER_SPLITS;
  return TB_MAX(TB_MIN(blocks, MOST_CLUSTER_SPLITS) / (c->cluster.m * c->cluster.n), 1);
}

/* A kernel that splits k only inside a cluster takes as many splits as that has room for. */
static void add_asked_split(const tb_problem_key *key, const tb_geometry *g, int in_cluster,
                            tb_split_choices *choices) {
  if ((key->split_k > in_cluster || key->stream_k) && g->can_split_k)
    add(choices, TB_SPLIT_IN_WORKSPACE, key->split_k);
  else
    add(choices, in_cluster > 1 ? TB_SPLIT_IN_CLUSTER : TB_SPLIT_NONE, TB_MIN(key->split_k, in_cluster));
}

/* Every number that a cluster could hold, and a few larger ones. Clusters leave some multiprocessors idle, so
 * the workspace is a match for them even where they have room, if it takes no second launch. */
static void add_splits_up_to(int most, const tb_config *c, const tb_geometry *g, int in_cluster,
                             tb_split_choices *choices) {
  for (int splits = 2; splits <= TB_MIN(most, MOST_CLUSTER_SPLITS); splits++) {
    if (splits <= in_cluster) add(choices, TB_SPLIT_IN_CLUSTER, splits);
    if (g->can_split_k && (splits > in_cluster || c->family->reduces_in_launch))
      add(choices, TB_SPLIT_IN_WORKSPACE, splits);
  }
  for (int splits = most; g->can_split_k && splits > MOST_CLUSTER_SPLITS && splits > most / 8; splits /= 2)
    add(choices, TB_SPLIT_IN_WORKSPACE, splits);
}

void tb_list_splits(const tb_problem_key *key, const tb_config *c, const tb_geometry *g, double tiles,
                    const tb_device_info *device, tb_split_choices *choices) {
  const bool can_split =
      (g->can_split_k || (g->can_cluster_split && !key->stream_k)) && key->k > c->tile.k && key->split_k != 1;
  choices->count = 0;
  if (!can_split || (!key->split_k && !key->stream_k)) add(choices, TB_SPLIT_NONE, 1);
  if (!can_split) return;
  if (key->split_k) {
    add_asked_split(key, g, most_cluster_splits(c, g, device), choices);
    return;
  }
  if (g->can_split_k && (key->stream_k || key->k > (int64_t)(LEAST_STREAMED_K_TILES - 1) * c->tile.k))
    add(choices, TB_SPLIT_STREAM, 1);

  /* Splits pay only while they find idle multiprocessors. */
  const double places = device->multiprocessors * g->blocks_per_sm;
  if (key->stream_k || 2 * tiles > places) return;
  const int most = (int)TB_MIN((int64_t)(places / tiles), tb_divide_up(key->k, c->tile.k));
  add_splits_up_to(most, c, g, most_cluster_splits(c, g, device), choices);
}
