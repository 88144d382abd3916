/* The dispatcher's model of how long a plan takes: see docs/cost-model.md. */
#ifndef TB_PLAN_COST_H
#define TB_PLAN_COST_H

#include "plan/block.h"
#include "plan/cost_constants.h"

/* A guess at tb_device_calls.resident_blocks that needs no compiled kernel. */
int tb_estimate_resident_blocks(const tb_geometry *geometry, int cluster, const tb_device_info *device);

/* Of one multiply-add, on the units of one multiprocessor that the kernel uses. */
double tb_product_clocks(const tb_config *config, const tb_geometry *geometry, const tb_device_info *device,
                         const tb_cost_constants *k);

double tb_estimate_us(const tb_launch_plan *plan, const tb_device_info *device);
/* The same with other constants, for the fitter. */
double tb_model_us(const tb_launch_plan *plan, const tb_block *block, const tb_device_info *device,
                   const tb_cost_constants *k);

#endif
