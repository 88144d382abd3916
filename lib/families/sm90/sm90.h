/* What the families on the SM90 mainloop of kernels/sm90 share: ordinary products, convolutions that TMA
 * loads, and f32 or s32 emulated on narrower tensor cores. */
#ifndef TB_FAMILIES_SM90_SM90_H
#define TB_FAMILIES_SM90_SM90_H

#include "plan/block.h"
#include "plan/launch_list.h"

extern const tb_family tb_sm90, tb_sm90_emulated;

/* A kernel's geometry, with what only the SM90 mainloop has. kernels/config.h explains those. */
typedef struct {
  tb_geometry common;
  int producer_registers, consumer_registers, spare_registers;
  int store_stage_boxes, epi_smem_at, warp_epi_smem_bytes, barriers_at;
} tb_sm90_geometry;

/* The types that wgmma multiplies, which in an emulated product are the limbs'. */
tb_types tb_sm90_mma_types(const tb_config *config);
int tb_sm90_limbs(const tb_config *config);
bool tb_sm90_promotes(const tb_config *config);
bool tb_sm90_a_in_registers(const tb_geometry *g);
/* The width of a TMA store's box; 0 where the kernel has no register epilogue for a row-major D. */
int tb_sm90_store_bytes(const tb_config *config);
tb_sm90_geometry tb_sm90_lay_out(const tb_config *config);
tb_geometry tb_sm90_common_geometry(const tb_config *config);
tilebed_status tb_sm90_complete(tb_config *config);
void tb_sm90_program(const tb_config *config, const char *file, const char *entry, tb_program *program,
                     tb_block_shape *block);

void tb_sm90_define_register_epilogue(tb_program *program, const tb_config *config);
/* gemm_parameters.register_epilogue, for D and for an intermediate matrix. */
int tb_sm90_register_epilogue(const tb_launch_plan *plan);
int tb_sm90_first_register_epilogue(const tb_launch_plan *plan);

/* Whether this launch loads A and B by TMA. */
bool tb_sm90_maps_inputs(const tb_launch_plan *plan);
/* As in sm90_parameters. */
int tb_sm90_spare_rows(const tb_launch_plan *plan, tb_side side);
/* Appends the mainloop's launch. p->gemm must be filled in; this adds the rest. */
tilebed_status tb_sm90_add_mainloop(const tb_binding *binding, sm90_parameters *p, tb_launch_list *list);

void tb_sm90_describe(const tb_launch_plan *plan, tb_block *block);

#endif
