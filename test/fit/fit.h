/* Fits the cost model's constants to timings. */
#ifndef TB_FIT_FIT_H
#define TB_FIT_FIT_H

#include "fit/timings.h"

/* Takes `steps` steps from `start`, and keeps those that improve the fit. */
tb_cost_constants tb_fit(const tb_timings *timings, const tb_cost_constants *start, int steps);

#endif
