/* A first look at a plan, some thirty times quicker than making it and asking the cost model. It only has to
 * keep the best plans near the top. Times are in clocks. */
#ifndef TB_PLAN_SCREEN_H
#define TB_PLAN_SCREEN_H

#include "plan/plan.h"

typedef struct {
  /* What the kernels of one program have in common. */
  double m, n, k, count, multiprocessors, places;
  double product, loads[2]; /* of one multiply-add, and of one element of A and of B */
  double start;             /* of the launch, and of any repack before it */
  double box_columns;       /* of B, that TMA loads together */
  double source; /* for each element of C, in a kernel of run-time shape, whose epilogue is then a loop */
  bool is_repacked;
  /* And the splits of one kernel. */
  double tiles, k_tiles;
  double turns; /* tiles for each multiprocessor */
  double k_tile, epilogue;
} tb_sketch;

/* `key` is as the kernel sees it. `realigned` has a bit for each side that is repacked by choice. */
void tb_sketch_program(tb_sketch *sketch, const tb_problem_key *key, const tb_config *config,
                       const tb_geometry *geometry, unsigned realigned, const tb_device_info *device);
/* `config` need not be complete. */
void tb_sketch_kernel(tb_sketch *sketch, const tb_config *config);
/* No split comes out quicker than this. */
double tb_sketch_floor(const tb_sketch *sketch);
double tb_sketch_clocks(const tb_sketch *sketch, tb_split split, int splits);

#endif
