/* The family of the option `skinny`: see kernels/skinny/gemm.c. Names that differ only in the tile share
 * one program.
 */
#ifndef TB_FAMILIES_SKINNY_SKINNY_H
#define TB_FAMILIES_SKINNY_SKINNY_H

#include "plan/block.h"
#include "plan/launch_list.h"

#include "kernels/skinny/parameters.h"

extern const tb_family tb_skinny;

tilebed_status tb_skinny_lower(const tb_binding *binding, tb_launch_list *list);
void tb_skinny_describe(const tb_launch_plan *plan, tb_block *block);

#endif
