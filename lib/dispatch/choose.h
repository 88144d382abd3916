/* The dispatcher: of all the ways to run a problem, the one that the cost model likes best. */
#ifndef TB_DISPATCH_CHOOSE_H
#define TB_DISPATCH_CHOOSE_H

#include "plan/plan.h"

typedef struct {
  tb_launch_plan plan; /* for as many blocks at once as the device is expected to run */
  double estimated_us;
  int weighed; /* plans that it was chosen from */
} tb_winner;

/* How many blocks of a kernel the device runs at once, in clusters of some size. */
typedef struct {
  tb_config config;
  int cluster, blocks;
} tb_occupancy;

/* Those that have been measured lower than estimated. Each may cost another compilation. */
enum { TB_MOST_OCCUPANCIES = 3 };
typedef struct {
  tb_occupancy items[TB_MOST_OCCUPANCIES];
  int count;
} tb_occupancies;

/* With `forced`, that kernel is used, and only the split is chosen. `measured` may be NULL. */
tilebed_status tb_choose(const tb_problem_key *key, const tb_config *forced, const tb_device_info *device,
                         const tb_occupancies *measured, tb_winner *best);

/* Visits every plan that tb_choose would weigh. */
void tb_visit_plans(const tb_problem_key *key, const tb_config *forced, const tb_device_info *device,
                    void (*visit)(const tb_launch_plan *plan, double estimated_us, void *context),
                    void *context);

#endif
