/* The multistage kernel as complex products and the level-3 routines use it. A configuration's first option
 * is its tilebed_routine. Where a routine has a square operand, that is always the kernel's A. */
#ifndef TB_FAMILIES_MULTISTAGE_LEVEL3_H
#define TB_FAMILIES_MULTISTAGE_LEVEL3_H

#include "base/routines.h"
#include "config/family.h"

/* The operations select it, so it is not in the table of families. */
extern const tb_family tb_multistage_level3;

static inline tilebed_routine tb_routine_of(const tb_config *c) { return (tilebed_routine)c->options[0]; }

/* Whether each block of a TRMM takes two tiles, as level3_parameters.pairs_rows says. */
bool tb_pairs_rows(const struct tb_launch_plan *plan);

#endif
