/* An order with the routes that run it. That is one route, unless two products back to back cannot be fused:
 * then each has its own, and the middle matrix lies at the start of the workspace. */
#ifndef TB_PLAN_ITINERARY_H
#define TB_PLAN_ITINERARY_H

#include "plan/routes.h"

typedef struct {
  tb_order order;
  tb_device *device; /* of the stream's context when it was planned */
  int legs;          /* 0 where D has no elements */
  tb_loaded_route routes[2];
  size_t middle_bytes, workspace_bytes;
} tb_itinerary;

/* Fills in all but the order. */
tilebed_status tb_itinerary_plan(tilebed_handle *handle, tb_itinerary *itinerary);
tilebed_status tb_itinerary_run(const tb_itinerary *itinerary);

#endif
