/* Timings of the dispatcher's candidates on an H100, as `tilebed tune --csv` writes them. */
#ifndef TB_FIT_TIMINGS_H
#define TB_FIT_TIMINGS_H

#include "plan/cost.h"

extern const tb_device_info tb_timed_device;

typedef struct {
  tb_launch_plan plan;
  tb_block block;
  double us;
} tb_timing;

/* The timings of one problem's candidates. */
typedef struct {
  tb_problem_key key;
  size_t first, count;
  double quickest_us;
} tb_timed_problem;

/* Start it at zero. */
typedef struct {
  tb_timing *items;
  tb_timed_problem *problems;
  size_t count, problem_count;
} tb_timings;

/* Adds a file's rows, in which each problem's must follow each other. */
tilebed_status tb_timings_read(const char *path, tb_timings *timings);
void tb_timings_free(tb_timings *timings);

/* All are fractions of a time. */
typedef struct {
  double mean, worst; /* by which the candidate with the least estimate is slower than the quickest */
  double error;       /* of the estimates: the root mean square of their logarithms' */
} tb_regret;

tb_regret tb_timings_regret(const tb_timings *timings, const tb_cost_constants *constants);

#endif
