/* An emulated f32 product is two launches, one on tensor cores and a plain fallback, which divide D between
 * them by regions. prepass/limbs.c decides which takes each region. */
#ifndef TB_KERNELS_SCHEDULER_REGIONS_H
#define TB_KERNELS_SCHEDULER_REGIONS_H

#include "scheduler/work_tile.h"

/* Only for a launch whose parameters have `unsafe`. */
DEVICE bool is_left_to_other_launch(const gemm_parameters *p, tile_coord place, int tile_m, int tile_n) {
  u64 rows, columns;
  load_global(&rows, p->unsafe[0] + quotient(place.row, MAX(REGION_ROWS / tile_m, 1)), sizeof rows);
  load_global(&columns, p->unsafe[1] + quotient(place.column, MAX(REGION_ROWS / tile_n, 1)), sizeof columns);
  return ((rows | columns) != 0) == SCALED_LIMBS;
}

#endif
