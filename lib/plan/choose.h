/* The dispatcher: of all the ways to run a task, the one that the cost model likes best. */
#ifndef TB_PLAN_CHOOSE_H
#define TB_PLAN_CHOOSE_H

#include "plan/route.h"

typedef struct {
  tb_decision decision;
  double estimated_us;
  int weighed;         /* routes that it was chosen from */
  int expected_blocks; /* that the estimate has running at once */
} tb_winner;

/* How many blocks of a kernel the device runs at once, in clusters of some size. */
typedef struct {
  tb_config config;
  int cluster, blocks;
} tb_residence;

/* Those that have turned out lower than estimated. Each may cost another compilation. */
enum { TB_MOST_SURPRISES = 3 };
typedef struct {
  tb_residence items[TB_MOST_SURPRISES];
  int count;
} tb_surprises;

/* With `forced`, that kernel is used, and only the split is chosen. `surprises` may be NULL. */
tilebed_status tb_choose(const tb_task *task, const tb_config *forced, const tb_device_info *device,
                         const tb_surprises *surprises, tb_winner *best);

/* Visits every route that tb_choose would weigh. */
void tb_visit_routes(const tb_task *task, const tb_config *forced, const tb_device_info *device,
                     void (*visit)(const tb_route *route, double estimated_us, void *context), void *context);

#endif
