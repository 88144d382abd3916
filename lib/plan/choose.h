/* The dispatcher: of all the ways to run a task, the one that the cost model likes best. */
#ifndef TB_PLAN_CHOOSE_H
#define TB_PLAN_CHOOSE_H

#include "plan/route.h"

typedef struct {
  tb_decision decision;
  double estimated_us;
  int weighed; /* routes that it was chosen from */
} tb_winner;

/* With `forced`, that kernel is used, and only the split is chosen. */
tilebed_status tb_choose(const tb_task *task, const tb_config *forced, const tb_device_info *device,
                         tb_winner *best);

/* Visits every route that tb_choose would weigh. */
void tb_visit_routes(const tb_task *task, const tb_config *forced, const tb_device_info *device,
                     void (*visit)(const tb_route *route, double estimated_us, void *context), void *context);

#endif
