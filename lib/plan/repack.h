/* The prepass that realigns or transposes A and B for a mainloop: see kernels/prepass/repack.c. */
#ifndef TB_PLAN_REPACK_H
#define TB_PLAN_REPACK_H

#include "plan/launch_list.h"

/* Plans a copy of each operand that the mainloop cannot read as it is, or that the decision realigns. */
tilebed_status tb_plan_repack(tb_launch_plan *plan);
/* That, and then tb_plan_schedule: the whole plan of most families. */
tilebed_status tb_plan_repack_and_schedule(tb_launch_plan *plan);
/* Appends the launch, if the plan has one, and points `gemm` at the copies. */
void tb_add_repack(const tb_binding *binding, gemm_parameters *gemm, tb_launch_list *list);

#endif
