/* The cost model's view of one block. A family describes its block from the pieces here, and cost.c adds up
 * the grid. */
#ifndef TB_PLAN_BLOCK_COST_H
#define TB_PLAN_BLOCK_COST_H

#include "plan/cost_constants.h"
#include "plan/plan.h"

#include <math.h>

/* Clocks of the multiprocessor's throughput, clocks of latency, and bytes from or to L2. */
typedef struct {
  double work, chain, bytes;
} tb_cost;

typedef struct {
  const tb_mainloop_constants *constants;
  tb_cost k_tile;
  tb_cost tile, shared_tile; /* starting and finishing a work tile that goes to D, and to partial sums */
  tb_cost start;             /* once for the block */
  double passes;             /* over k */
  /* Where a block takes many tiles side by side: how many, and in how many rounds. Otherwise 0. */
  double tiles_at_once, rounds;
  double input_scatter;   /* more bytes of A and B from memory, as a part of their size */
  double prepass_traffic; /* times that A and B cross the memory bus in a prepass of the family's own */
} tb_block_cost;

static inline double tb_soft_max(double x, double y) { return sqrt(sqrt(x * x * x * x + y * y * y * y)); }

/* Whether one side of D is at most `side`, so that a large operand streams from memory once. */
bool tb_key_is_thin(const tb_problem_key *key, int side);
/* The part of an operand's tile that the matrix fills, on average. */
double tb_filled_part(const tb_launch_plan *plan, tb_side side);
double tb_tile_bytes(const tb_launch_plan *plan, tb_side side);
/* Of one k tile of an operand: its traffic from L2, and with that the cost of `warps` copying it. */
double tb_load_traffic(const tb_launch_plan *plan, const tb_mainloop_constants *k, tb_side side);
tb_cost tb_copy_cost(const tb_launch_plan *plan, const tb_mainloop_constants *k, tb_side side, double warps);
/* Of multiplying one k tile, given its loads. `slowdown` scales the arithmetic, and `extra_work` is added. */
tb_cost tb_k_tile_cost(const tb_launch_plan *plan, const tb_mainloop_constants *k, tb_cost a, tb_cost b,
                       double slowdown, double extra_work);
/* Of the general epilogue, whose `bytes` counts for each byte of D. `odd_store` is that of a misaligned
 * element. */
tb_cost tb_general_store_cost(const tb_launch_plan *plan, const tb_mainloop_constants *k, double odd_store);
/* Of starting a work tile, and finishing it with such a store. */
tb_cost tb_work_tile_cost(const tb_launch_plan *plan, const tb_mainloop_constants *k, tb_cost store);

#endif
