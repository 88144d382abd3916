/* The direct family, for batches of tiny matrices: see kernels/direct/gemm.c. */
#ifndef TB_FAMILIES_DIRECT_DIRECT_H
#define TB_FAMILIES_DIRECT_DIRECT_H

#include "plan/block.h"
#include "plan/launch_list.h"

extern const tb_family tb_direct;

tilebed_status tb_direct_complete(tb_config *config);
tb_geometry tb_direct_geometry(const tb_config *config);
/* Whether a warp has the registers to go from one tile of a matrix to another. */
bool tb_direct_takes_several_tiles(const tb_config *config, const tb_geometry *g);
/* Fills in how the blocks deal out the batch, and the shared memory that this leaves unused. */
void tb_direct_plan_rounds(tb_launch_plan *plan);
void tb_direct_describe(const tb_launch_plan *plan, tb_block *block);

#endif
