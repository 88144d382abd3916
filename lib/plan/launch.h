/* Runs a route: its phases, in order. */
#ifndef TB_PLAN_LAUNCH_H
#define TB_PLAN_LAUNCH_H

#include "plan/route.h"

/* A route with its kernels loaded. */
typedef struct {
  tb_route route;
  const tb_kernel *kernels[TB_PHASES]; /* NULL where the route has no such phase */
  double estimated_us;
  int weighed;              /* routes that the cost model chose it from */
  bool tuned;               /* a tuning file chose it */
  const char *unused_tuned; /* the kernel that a tuning file named, where that could not be used */
} tb_loaded_route;

/* Queues the order, whose task must be the one that the route was made for. */
tilebed_status tb_launch_route(tb_device *device, const tb_loaded_route *loaded, const tb_order *order,
                               void *workspace);

/* The launch of a route's main kernel, with all that it is given. It may be copied. */
typedef struct {
  sm90_parameters parameters; /* its `gemm` is also what the other mainloops take */
  tb_launch launch;           /* but for the parameters */
  bool is_hopper;
} tb_multiply_launch;

/* These two are tb_launch_route, for a route that needs no workspace and so has no other phase. */
tilebed_status tb_make_only_launch(tb_device *device, const tb_loaded_route *loaded, const tb_order *order,
                                   tb_multiply_launch *launch);
tilebed_status tb_launch_multiply(tb_device *device, const tb_multiply_launch *launch);

#endif
