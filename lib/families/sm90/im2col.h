/* The option `im2col`: an SM90 convolution that loads by TMA, in its im2col mode. That cannot describe every
 * problem. Without the option, the producer gathers by cp.async. */
#ifndef TB_FAMILIES_SM90_IM2COL_H
#define TB_FAMILIES_SM90_IM2COL_H

#include "kernels/conv_parameters.h"
#include "plan/launch_list.h"

extern const tb_family tb_sm90_im2col;

/* Fills in key->own, which stays zero where the mode cannot follow the filter. */
void tb_im2col_finish_key(const conv_parameters *conv, tb_problem_key *key);
/* Whether the plan is a data gradient's with several phases: see phase_parameters. */
bool tb_scatters_rows(const tb_launch_plan *plan);

bool tb_is_gathered(const tb_launch_plan *plan, tb_side side);
/* `shape` is what the operand would have as a plain matrix. */
tilebed_status tb_encode_gathered(const tb_binding *binding, tb_side side, const gemm_parameters *gemm,
                                  tb_tensor_shape shape, tensor_map *map);

#endif
