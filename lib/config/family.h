/* A kernel family: one mainloop, with all that the host must know of it. Each lives in a folder of
 * lib/families, and no other code asks which one a configuration has. */
#ifndef TB_CONFIG_FAMILY_H
#define TB_CONFIG_FAMILY_H

#include "config/geometry.h"
#include "config/tiles.h"

struct tb_problem_key;
struct tb_launch_plan;
struct tb_block;
struct tb_binding;
struct tb_launch_list;

struct tb_family {
  /* A name selects the family whose `option` it ends with, or without one, the family that has its class
   * among `default_classes`: bits numbered by tb_class. */
  const char *option;
  unsigned default_classes;
  const char *remark; /* one of tb_remarks, which selects the family too where its rules allow; or NULL */

  /* What the dispatcher chooses from. */
  const tb_tile *tiles;
  size_t tile_count;

  bool has_own_prepass; /* which reads A and B in any layout; the others' operands are repacked */
  bool takes_no_batches;
  bool needs_no_repack;     /* it reads any layout as quickly, so the dispatcher repacks nothing for it */
  bool sizes_shared_memory; /* for each launch, so the dispatcher must add none */
  bool reduces_in_launch;   /* partial sums from the workspace, so it has no TB_REDUCE phase */
  bool has_no_second_shape; /* its names go without a warp's tile */

  /* Fills in each of warp, instruction and stages that is zero, and fails with the first rule that is broken.
   */
  tilebed_status (*complete)(tb_config *config);
  /* The configuration's shapes must divide each other; it need not fit the hardware. */
  tb_geometry (*geometry)(const tb_config *config);
  /* As tb_config_phase. */
  bool (*program)(const tb_config *config, tb_phase phase, tb_program *program, tb_block_shape *block);

  /* Whether the dispatcher may choose the kernel for the problem, as the kernel sees it. NULL for always. */
  bool (*suits)(const tb_config *config, const struct tb_problem_key *key);
  /* For a family whose kernels take part of their configuration at run time: visits the configurations that
   * share the program of `config` and are worth weighing for the problem. One whose stages are 0 is completed
   * only if it looks promising, and until then counts as having the geometry of `config`. NULL otherwise. */
  void (*adapt)(const tb_config *config, const struct tb_problem_key *key, const tb_device_info *device,
                void (*visit)(const tb_config *config, void *context), void *context);
  /* The reverse of `adapt`, and NULL where that is: the catalogue's configuration with the same program. */
  tb_config (*shipped_form)(const tb_config *config);
  /* Fills in the plan's schedule, grids and workspace, or fails with TILEBED_UNSUPPORTED and the reason. */
  tilebed_status (*plan)(struct tb_launch_plan *plan);
  /* Corrects what the cost model has worked out from the geometry: see plan/block.h. May be NULL. */
  void (*describe)(const struct tb_launch_plan *plan, struct tb_block *block);
  /* Replaces the cost model, for a family whose tiles have unequal work. Usually NULL. */
  double (*estimate_us)(const struct tb_launch_plan *plan, const tb_device_info *device);
  /* Appends the plan's launches, with their parameters. */
  tilebed_status (*lower)(const struct tb_binding *binding, struct tb_launch_list *list);
};

/* Ends with NULL. See families/families.c. */
extern const tb_family *const tb_families[];

const tb_family *tb_default_family(tb_class kind);

#endif
