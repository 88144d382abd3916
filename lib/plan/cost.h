/* The dispatcher's model of how long a plan takes. */
#ifndef TB_PLAN_COST_H
#define TB_PLAN_COST_H

#include "plan/block_cost.h"

/* A guess at tb_device_calls.resident_blocks that needs no compiled kernel. */
int tb_estimate_resident_blocks(const tb_geometry *geometry, int cluster, const tb_device_info *device);

double tb_estimate_us(const tb_launch_plan *plan, const tb_block_cost *block, const tb_device_info *device);

#endif
