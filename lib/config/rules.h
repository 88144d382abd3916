/* Which configurations are legal, and what a name's omissions default to. */
#ifndef TB_CONFIG_RULES_H
#define TB_CONFIG_RULES_H

#include "config/config.h"

/* Fills in each of warp, instruction, cluster and stages that is zero, and fails with the first rule that the
 * result breaks. A warp k of 1 becomes the tile's. */
tilebed_status tb_config_complete(tb_config *config);

/* The complete, legal configuration that differs least from an incomplete one, which need not be legal. */
bool tb_config_nearest(const tb_config *wanted, tb_config *nearest);

const char *tb_class_name(tb_class kind);

#endif
