/* Timings of dynamic kernels, as `tilebed tune --csv` writes them, with the launch plans that they stand for.
 */
#ifndef TB_FIT_TIMINGS_H
#define TB_FIT_TIMINGS_H

#include "families/sm90_dynamic/cost.h"

typedef struct {
  tb_launch_plan plan;
  double us;
  size_t first; /* the first timing of the same problem; a problem's follow each other */
} tb_timing;

typedef struct {
  tb_timing *items;
  size_t count;
} tb_timings;

/* The device that the timings are taken to be of: an H100 SXM. */
extern const tb_device_info tb_timed_device;

/* Rows of other families' kernels are skipped. The caller frees timings->items. */
tilebed_status tb_timings_read(const char *path, tb_timings *timings);

/* How much longer the candidate that the model likes best takes than the quickest, as a part: its mean over
 * the problems, and its worst. `error` is the estimates' root mean square error, as a part. */
typedef struct {
  double mean, worst, error;
  int problems;
} tb_regret;

tb_regret tb_timings_regret(const tb_timings *timings, const tb_dynamic_constants *constants);

#endif
