/* What a call lowers to: launches with all their parameters. The whole list is made before any of it is
 * queued, so a call that fails on the way has written nothing. */
#ifndef TB_PLAN_LAUNCH_LIST_H
#define TB_PLAN_LAUNCH_LIST_H

#include "plan/plan.h"

#include <stdalign.h>

/* A plan with its kernels loaded. */
typedef struct {
  tb_launch_plan plan;
  const tb_kernel *kernels[TB_PHASES]; /* NULL where the plan has no such phase */
  double estimated_us;
  int weighed;              /* plans that the cost model chose it from */
  bool tuned;               /* a tuning file chose it */
  const char *unused_tuned; /* the kernel that a tuning file named, where that could not be used */
} tb_loaded_plan;

/* A plan, and one call's arguments and memory. The arguments must have the key that the plan was made for. */
typedef struct tb_binding {
  tb_device *device;
  const tb_loaded_plan *loaded;
  const tb_op_args *args;
  unsigned char *workspace;
} tb_binding;

enum { TB_MOST_PARAMETER_BYTES = 2048, TB_MOST_LAUNCHES = 6 };

/* It may be copied: launch.parameters is set only when it is queued. */
typedef struct {
  alignas(128) unsigned char parameters[TB_MOST_PARAMETER_BYTES];
  tb_launch launch;
} tb_bound_launch;

/* Start with a count of 0, and `overlaps` from tb_device_overlaps. */
typedef struct tb_launch_list {
  tb_bound_launch items[TB_MOST_LAUNCHES];
  int count;
  bool overlaps; /* the next launch to be added may start beside the kernel before it */
  void *flags;   /* for a plan that uses them: see tb_workspace */
} tb_launch_list;

void tb_add_launch(tb_launch_list *list, const tb_binding *binding, tb_phase phase, const void *parameters,
                   size_t bytes);
tilebed_status tb_queue_launches(tb_device *device, const tb_bound_launch *launches, int count);

#endif
