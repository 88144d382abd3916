/* An operation: what one public call computes. Each lives in a file of lib/ops, with its public calls. */
#ifndef TB_CONFIG_OPERATION_H
#define TB_CONFIG_OPERATION_H

#include "config/config.h"

struct tb_op_plan;
struct tb_launch_list;

struct tb_operation {
  const char *name;                       /* as the testbed spells it */
  const char *words[TILEBED_GROUPED + 1]; /* in kernels' names, for each batching that it has */

  int planes;       /* of each matrix: 2 where real and imaginary parts lie apart */
  int products;     /* in a chain, each of which is the next one's A */
  bool splits_k;    /* among warps, and for strided batches among blocks too */
  bool repacks;     /* A and B of a strided batch may be copied to the workspace first */
  bool swaps;       /* it may be computed as D' = B' A' */
  bool interleaves; /* it takes the interleaved layout, for a single problem */
  bool is_tunable;  /* tuning files speak of it */

  /* Fills in the operation's own defaults, and fails with the first of its rules that is broken. May be NULL.
   */
  tilebed_status (*complete)(tb_config *config);

  /* Chooses and loads the kernels for plan->args, which are not empty. */
  tilebed_status (*plan)(tilebed_handle *handle, struct tb_op_plan *plan);
  /* Appends the launches that run the plan. */
  tilebed_status (*lower)(const struct tb_op_plan *plan, unsigned char *workspace,
                          struct tb_launch_list *list);
  /* Writes tilebed_plan_info's `reason`. */
  void (*explain)(const struct tb_op_plan *plan, char *reason, size_t bytes);
};

extern const tb_operation tb_gemm, tb_planar, tb_b2b;
/* Ends with NULL, and starts with the plain product. See ops/ops.c. */
extern const tb_operation *const tb_operations[];
enum { TB_OPERATION_WORDS = 7 }; /* that they have in all */

static inline int tb_parameter_sets(const tb_operation *operation) {
  return operation->planes * operation->products;
}

static inline bool tb_config_splits_k(const tb_config *config) {
  return config->operation->splits_k && tb_is_strided(config->batching);
}

static inline bool tb_config_repacks(const tb_config *config) {
  return config->operation->repacks && tb_is_strided(config->batching) &&
         config->a_layout != TILEBED_INTERLEAVED_32;
}

#endif
