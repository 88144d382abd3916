/* Runs a route: repack, multiply, reduce. */
#ifndef TB_PLAN_LAUNCH_H
#define TB_PLAN_LAUNCH_H

#include "plan/route.h"

/* A route with its kernels loaded. */
typedef struct {
  tb_route route;
  const tb_kernel *repack, *multiply, *reduce; /* NULL where the route has no such step */
  double estimated_us;
  int weighed; /* routes that the cost model chose it from */
  bool tuned;  /* a tuning file chose it */
} tb_loaded_route;

/* Queues the request, whose task must be the one that the route was made for. */
tilebed_status tb_launch_route(tb_device *device, const tb_loaded_route *loaded, const tb_request *request);

#endif
