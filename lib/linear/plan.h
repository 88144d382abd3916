/* How a call of tilebed_linear is run: its tile, and how its work is divided. */
#ifndef TB_LINEAR_PLAN_H
#define TB_LINEAR_PLAN_H

#include "device/program_set.h"
#include "linear/kernel.h"

/* All that the choice depends on. It has no padding. */
typedef struct {
  tb_linear_traits traits;
  int m, n, k;
  int experts, typical_rows, capacity;
  int split_k;
} tb_linear_key;

/* kernels/linear/schedule.h explains the division. */
typedef struct {
  tb_linear_tile tile;
  tb_linear_geometry geometry;
  int token_tiles, feature_tiles, k_tiles; /* with experts, the first is the most that there can be */
  int box_tokens;
  int workers, most_splits, most_shared_tiles, cluster_splits;
  int prefetched_tiles;
  double estimated_us;
  const tb_kernel *kernel;
} tb_linear_plan;

tb_linear_key tb_linear_key_of(const tb_linear_args *args);

/* The quickest plan by the estimates, for the `forced` tile or with NULL for any. It has no kernel yet. */
tilebed_status tb_linear_choose(const tb_linear_key *key, const tb_linear_tile *forced,
                                const tb_device_info *device, tb_linear_plan *plan);
double tb_linear_estimate_us(const tb_linear_key *key, const tb_linear_plan *plan,
                             const tb_device_info *device);

tilebed_status tb_linear_gather_program(tb_sources overlay, const tb_linear_traits *traits,
                                        const tb_linear_plan *plan, tb_program_set *set);
/* Loads the plan's kernel, and makes sure that all its workers run at once. */
tilebed_status tb_linear_load(tb_device *device, tb_sources overlay, const tb_linear_traits *traits,
                              tb_linear_plan *plan);
size_t tb_linear_workspace_bytes(const tb_linear_traits *traits, const tb_linear_plan *plan);
tilebed_status tb_linear_launch(tb_device *device, const tb_linear_args *args, const tb_linear_plan *plan);

static inline int tb_linear_cluster(const tb_linear_plan *plan) {
  return plan->tile.peers * plan->cluster_splits;
}

#endif
