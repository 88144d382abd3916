/* Which configurations are legal, and what a name's omissions default to. */
#ifndef TB_CONFIG_RULES_H
#define TB_CONFIG_RULES_H

#include "config/family.h"

/* Fills in each of warp, instruction, cluster and stages that is zero, and fails with the first rule that the
 * result breaks. A warp k of 1 becomes the tile's. */
tilebed_status tb_config_complete(tb_config *config);

/* The complete, legal configuration that differs least from an incomplete one, which need not be legal. */
bool tb_config_nearest(const tb_config *wanted, tb_config *nearest);

const char *tb_class_name(tb_class kind);

/* A name's second shape is the cluster for wgmma, and a warp's tile for the other classes. */
static inline bool tb_names_cluster(tb_class kind) { return kind == TB_WGMMA; }

/* ---- For families ---- */

#define TB_SHAPE "%dx%dx%d"
#define TB_SIDES(shape) (shape).m, (shape).n, (shape).k

static inline bool tb_divides(tb_shape part, tb_shape whole) {
  return whole.m % part.m == 0 && whole.n % part.n == 0 && whole.k % part.k == 0;
}

/* Checks the instruction of a warp-level class, or takes the best that divides the tile. */
tilebed_status tb_choose_instruction(tb_config *config);
/* Checks the stages, or takes as many as fit, up to `usual`. */
tilebed_status tb_choose_stages(tb_config *config, int usual);
tilebed_status tb_check_resources(const tb_config *config, const tb_geometry *g,
                                  int most_accumulator_registers);

#endif
