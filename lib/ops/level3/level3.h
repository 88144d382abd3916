/* Complex products with interleaved parts, and the level-3 routines. Each is held as one plain product, with
 * its tilebed_routine as the first option:
 *
 *     a rank update    has B' or B*, or for rank k A' or A*, as its B
 *     side = right     is turned into its transpose, so that the square operand is always A
 */
#ifndef TB_OPS_LEVEL3_LEVEL3_H
#define TB_OPS_LEVEL3_LEVEL3_H

#include "dispatch/op_plan.h"
#include "families/multistage/level3.h"
#include "kernels/level3_parameters.h"

#include <string.h>

extern const tb_operation tb_level3, tb_level3_complex;

/* It lies in tb_op_args.own. */
typedef struct {
  level3_parameters kernel;
  bool in_place; /* D is B */
} tb_level3_args;

static inline tb_level3_args tb_level3_args_of(const tb_op_args *args) {
  tb_level3_args own;
  memcpy(&own, args->own, sizeof own);
  return own;
}

/* ---- args.c ---- */

tilebed_status tb_level3_make_args(const tilebed_level3_problem *problem, tb_op_args *args);
/* The plain problem with the same sizes and addresses, and the real parts of its scalars. */
tilebed_problem tb_real_parts_of(const tilebed_level3_problem *problem);

/* ---- names.c: tb_operation's functions for configurations ---- */

bool tb_level3_read_name(const char **at, tb_config *config, char ignored[TB_NAME_BYTES]);
void tb_level3_write_name(const tb_config *config, char text[TB_NAME_BYTES]);
tilebed_status tb_level3_complete(tb_config *config);
tilebed_status tb_level3_check_batching(tilebed_routine routine, tilebed_batching batching);
const char *tb_routine_name(tilebed_routine routine);

/* ---- split.c: complex f32 as a real product that is split ---- */

/* Leaves plan_count at 0 where the plain path is the better one. */
tilebed_status tb_plan_split_complex(tilebed_handle *handle, tb_op_plan *plan);
tilebed_status tb_lower_split_complex(const tb_op_plan *plan, unsigned char *workspace, tb_launch_list *list);

#endif
