/* An operation: what one public call computes. Each lives in a file of lib/ops, with its public calls. */
#ifndef TB_CONFIG_OPERATION_H
#define TB_CONFIG_OPERATION_H

#include "config/config.h"

struct tb_tile;
struct tb_op_args;
struct tb_problem_key;
struct tb_op_plan;
struct tb_binding;
struct tb_launch_list;

/* A choice that selects a kernel. A name ends with `word` where the value is 1, and with the word and the
 * value where it is more. The kernel gets the value as `define`. */
typedef struct {
  const char *word, *define;
  int values; /* the catalogue has kernels for each value below this, or for 0 alone */
} tb_option;

/* Only `plan`, `lower` and `explain` may not be NULL. */
struct tb_operation {
  const char *name;                       /* as the testbed spells it */
  const char *words[TILEBED_GROUPED + 1]; /* in kernels' names, for each batching that it has */
  tb_option options[TB_OPTIONS];

  /* Its kernels in the catalogue, each in the default family of its class. Rows for another family go in that
   * family's table. */
  const struct tb_tile *tiles;
  size_t tile_count;

  int planes;             /* of each matrix: 2 where real and imaginary parts lie apart */
  int products;           /* in a chain, each of which is the next one's A */
  bool splits_k;          /* among warps, and for strided batches among blocks too */
  bool repacks;           /* A and B of a strided batch may be copied to the workspace first */
  bool swaps;             /* it may be computed as D' = B' A' */
  bool interleaves;       /* it takes the interleaved layout, for a single problem */
  bool is_tunable;        /* tuning files speak of it */
  bool interleaves_parts; /* its two planes alternate in memory, and so share one set of parameters */
  bool gathers;           /* A is a convolution's im2col matrix: see kernels/conv_parameters.h */
  bool has_sparse_a;      /* A is compressed to half of its values: see kernels/sparse_layout.h */
  bool names_own_word;    /* its own grammar has the operation's word, and `words` only marks its batchings */
  bool checks_own_types;  /* in `complete`, in place of tb_types_check */

  /* For a grammar of its own, from after the operation's word to before the tile. The first reads that with
   * name_reader.h, and returns false if the name is not of this operation; several may share a word. */
  bool (*read_operands)(const char **at, tb_config *config, char ignored[TB_NAME_BYTES]);
  void (*write_operands)(const tb_config *config, char text[TB_NAME_BYTES]);
  /* Fills in the operation's own defaults, and fails with the first of its rules that is broken. It may set
   * the family. */
  tilebed_status (*complete)(tb_config *config);
  /* Adds its own defines to the mainloop's program, and to the reduction's. */
  void (*define)(const tb_config *config, tb_program *program);

  /* Fills in key->own, and may correct the rest, such as an operand's alignment. */
  void (*finish_key)(const struct tb_op_args *args, struct tb_problem_key *key);
  /* Fills in gemm_parameters.own. */
  void (*bind)(const struct tb_binding *binding, void *own);

  /* Chooses and loads the kernels for plan->args, which are not empty. */
  tilebed_status (*plan)(tilebed_handle *handle, struct tb_op_plan *plan);
  /* Appends the launches that run the plan. */
  tilebed_status (*lower)(const struct tb_op_plan *plan, unsigned char *workspace,
                          struct tb_launch_list *list);
  /* Writes tilebed_plan_info's `reason`. */
  void (*explain)(const struct tb_op_plan *plan, char *reason, size_t bytes);
};

extern const tb_operation tb_gemm;
/* Ends with NULL, and starts with the plain product. See ops/ops.c. */
extern const tb_operation *const tb_operations[];

static inline int tb_parameter_sets(const tb_operation *operation) {
  return operation->interleaves_parts ? 1 : operation->planes * operation->products;
}

static inline bool tb_config_splits_k(const tb_config *config) {
  return config->operation->splits_k && tb_is_strided(config->batching);
}

static inline bool tb_config_repacks(const tb_config *config) {
  return config->operation->repacks && tb_is_strided(config->batching) &&
         config->a_layout != TILEBED_INTERLEAVED_32;
}

#endif
