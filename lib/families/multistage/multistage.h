/* The multistage family, for the classes simt, wmma_tensor_op and tensor_op: see kernels/multistage/gemm.c.
 */
#ifndef TB_FAMILIES_MULTISTAGE_MULTISTAGE_H
#define TB_FAMILIES_MULTISTAGE_MULTISTAGE_H

#include "plan/launch_list.h"

extern const tb_family tb_multistage;

tilebed_status tb_multistage_complete(tb_config *config);
tb_geometry tb_multistage_geometry(const tb_config *config);
bool tb_multistage_program(const tb_config *config, tb_phase phase, tb_program *program,
                           tb_block_shape *block);
tilebed_status tb_multistage_lower(const tb_binding *binding, tb_launch_list *list);
/* Of the tiles that a symmetric A has in the other layout; 0 where there are none. */
int tb_mirrored_pitch(const tb_config *config);
/* SIMT: the lanes of a warp that lie along m. */
int tb_simt_lanes_m(tb_shape warp);

#endif
