/* From an order and its route to what the kernels take. */
#ifndef TB_PLAN_ARGUMENTS_H
#define TB_PLAN_ARGUMENTS_H

#include "plan/route.h"

/* The parameters of the order's request number `set`, on the caller's own operands. */
gemm_parameters tb_gemm_arguments(const tb_route *route, const tb_order *order, int set, u8 *workspace);

/* Each describes the copies of A and B in the workspace, and points `gemm` at them. */
repack_parameters tb_repack_arguments(const tb_route *route, u8 *workspace, gemm_parameters *gemm);
limbs_parameters tb_split_arguments(const tb_route *route, u8 *workspace, gemm_parameters *gemm);

#endif
