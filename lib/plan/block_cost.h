/* The cost model's view of one block, or of one thread of a direct kernel: see cost.c. */
#ifndef TB_PLAN_BLOCK_COST_H
#define TB_PLAN_BLOCK_COST_H

#include "plan/cost_constants.h"
#include "plan/route.h"

#include <math.h>

typedef struct {
  double work, chain, bytes;
} tb_cost;

static inline double tb_soft_max(double x, double y) { return sqrt(sqrt(x * x * x * x + y * y * y * y)); }

const mainloop_constants *tb_mainloop_constants(const tb_route *route);
/* Of one k tile. */
tb_cost tb_step_cost(const tb_route *route);
/* Of starting and finishing a piece of work, with the quick epilogue or the general one. */
tb_cost tb_piece_cost(const tb_route *route, bool quick);

#endif
