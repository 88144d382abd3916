/* What one block of a plan does, in quantities that can be counted. Beside the plan, this is all that the
 * cost model knows of a family. */
#ifndef TB_PLAN_BLOCK_H
#define TB_PLAN_BLOCK_H

#include "plan/plan.h"

/* How one k tile of an operand leaves global memory. */
typedef struct {
  double bytes;        /* that lie inside the matrix, on average */
  double instructions; /* of warps, where threads load it */
  double tma_rows;     /* of boxes, where TMA does */
  double filled_rows;  /* more of those, that lie outside the matrix and that TMA fills with zeros */
} tb_block_load;

/* How accumulators get to D. */
typedef enum {
  TB_STORES_BY_TMA,     /* converted in registers, and stored from shared memory */
  TB_STORES_BY_THREADS, /* converted in registers, and stored from there */
  TB_STORES_SHIFTED,    /* the same, but through shared memory to rows that start at any address */
  TB_STORES_STAGED,     /* moved through shared memory first, so that each thread has a vector of D */
  TB_STORES_ROLLED      /* by a loop that is not unrolled, a few elements at a time */
} tb_store_path;

typedef struct tb_block {
  double warps;      /* that multiply */
  double work_tiles; /* of all blocks together, but for those that they share through the workspace */

  /* For each k tile. */
  double products;     /* multiply-adds, on the units of the configuration's class */
  double instructions; /* of warps, that convert or promote values, or read single ones */
  double shared_bytes; /* that pass through shared memory or L1, in either direction */
  tb_block_load loads[2];
  double tiles_in_flight; /* k tiles whose loads are under way while one is multiplied */

  /* For each work tile. */
  double k_tiles, accumulators;
  tb_store_path store_path;
  int store_bytes;     /* that a thread stores at a time */
  int store_run_bytes; /* of D, that one store of a warp covers without a gap */
  bool hides_epilogue; /* under the next tile's mainloop */

  double rounds; /* for a block that first copies whole matrices to shared memory, the tiles that it then
                    takes in turn; otherwise 0 */
  bool has_run_time_shape; /* so it works out at its start what other kernels have compiled in */
  bool is_prefetched;      /* A and B are in L2 by the time that it loads them */
  double prepass_bytes;    /* that a prepass of the family's own reads and writes */
} tb_block;

/* Works it out from the plan's configuration and geometry, and lets the family correct that. */
void tb_describe_block(const tb_launch_plan *plan, tb_block *block);

#endif
