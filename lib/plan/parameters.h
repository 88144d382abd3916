/* From a call's arguments and its plan to the parameters that every family's kernels take. */
#ifndef TB_PLAN_PARAMETERS_H
#define TB_PLAN_PARAMETERS_H

#include "plan/launch_list.h"

/* Of the call's product or plane number `set`, on the caller's own operands. Small operands are prefetched.
 */
gemm_parameters tb_gemm_parameters(const tb_binding *binding, int set);
alpha_parameters tb_alpha_parameters(const tb_launch_plan *plan, const gemm_parameters *gemm);
/* Has the blocks bring A and B into L2, but for the first `skipped` bytes, while the previous kernel still
 * runs. */
void tb_prefetch_operands(const tb_launch_plan *plan, int64_t skipped, gemm_parameters *gemm);
/* Makes a tensor map. `shape` comes with all but its base and strides. */
tilebed_status tb_encode_matrix(tb_device *device, const matrix_parameters *matrix, tb_tensor_shape shape,
                                tensor_map *map);
/* Appends the reduction of the partial sums of `gemm`, if the plan has one. */
void tb_add_reduction(const tb_binding *binding, const gemm_parameters *gemm, tb_launch_list *list);

#endif
