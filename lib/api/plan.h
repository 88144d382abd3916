/* What each operation's public tilebed_*_plan_create comes to. */
#ifndef TB_API_PLAN_H
#define TB_API_PLAN_H

#include "args/op_args.h"

/* `status` is that of checking the arguments. With `problem`, which they were made from, the plan can later
 * run on other operands. */
tilebed_status tb_create_plan(tilebed_handle *handle, tilebed_status status, const tb_op_args *args,
                              const tilebed_problem *problem, tilebed_plan **result);

#endif
