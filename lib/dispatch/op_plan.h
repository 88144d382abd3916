/* A call's arguments, with the launch plans that run them. Most operations need one plan; the functions for
 * that are here. */
#ifndef TB_DISPATCH_OP_PLAN_H
#define TB_DISPATCH_OP_PLAN_H

#include "dispatch/plan_cache.h"

typedef struct tb_op_plan {
  tb_op_args args;
  tb_device *device; /* of the context that the call's stream had when this was made */
  int plan_count;    /* 0 where D has no elements */
  tb_loaded_plan plans[2];
  size_t own_bytes; /* at the start of the workspace, that the operation keeps between its plans */
  size_t workspace_bytes;
} tb_op_plan;

/* Fills in all but the arguments. */
tilebed_status tb_op_plan_make(tilebed_handle *handle, tb_op_plan *plan);
tilebed_status tb_op_plan_run(const tb_op_plan *plan);
/* Both, for a public call. `status` is that of checking its arguments. */
tilebed_status tb_op_call(tilebed_handle *handle, tilebed_status status, tb_op_plan *plan);

/* Appends the launch plan for `args`. The plans run in turn, and share the workspace after `own_bytes`. */
tilebed_status tb_add_plan(tilebed_handle *handle, tb_op_plan *plan, const tb_op_args *args);
/* Appends the launches of plans[index], on the pointers of `args`. */
tilebed_status tb_lower_plan(const tb_op_plan *plan, int index, const tb_op_args *args,
                             unsigned char *workspace, tb_launch_list *list);

/* tb_operation's functions, where one launch plan does it all. */
tilebed_status tb_plan_whole(tilebed_handle *handle, tb_op_plan *plan);
tilebed_status tb_lower_whole(const tb_op_plan *plan, unsigned char *workspace, tb_launch_list *list);
void tb_explain_whole(const tb_op_plan *plan, char *reason, size_t bytes);

#endif
