/* The dispatcher's model of how long a route takes. */
#ifndef TB_PLAN_COST_H
#define TB_PLAN_COST_H

#include "plan/route.h"

/* A guess at tb_device_calls.resident_blocks that needs no compiled kernel. */
int tb_estimate_resident_blocks(const tb_geometry *geometry, int cluster, const tb_device_info *device);

double tb_estimate_microseconds(const tb_route *route, const tb_device_info *device);

#endif
