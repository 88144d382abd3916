/* The option `im2col`: an SM90 convolution that loads by TMA, in its im2col mode. That cannot describe every
 * problem. Without the option, the producer gathers by cp.async. */
#ifndef TB_FAMILIES_SM90_IM2COL_H
#define TB_FAMILIES_SM90_IM2COL_H

#include "kernels/conv_parameters.h"
#include "plan/plan.h"

extern const tb_family tb_sm90_im2col;

/* For key.own[0]: the largest power of two that divides A's channels, or 0 if the mode cannot follow the
 * filter.
 */
int32_t tb_im2col_channel_unit(const conv_parameters *conv);

bool tb_is_gathered(const tb_launch_plan *plan, tb_side side);
/* `shape` is what the operand would have as a plain matrix. */
tilebed_status tb_encode_gathered(tb_device *device, tb_side side, const gemm_parameters *gemm,
                                  tb_tensor_shape shape, tensor_map *map);

#endif
