/* The order of work in a grouped batch. The groups' tiles are numbered end to end, and blocks take them in
 * turn. Sizes are in device memory, so each warp searches for its tile's group. */
#ifndef TB_KERNELS_SCHEDULER_GROUPED_H
#define TB_KERNELS_SCHEDULER_GROUPED_H

#include "batch.h"
#include "scheduler/work_tile.h"

/* Moves on to the group that holds s->tile. The lanes size up 32 groups at a time. */
DEVICE bool find_group(scheduler *s, const gemm_parameters *p) {
  const int lane = lane_index();
  for (; s->group < p->schedule.tiles; s->group += 32) {
    int through_mine = 0;
    u32 rows_through_mine = 0;
    if (lane < p->schedule.tiles - s->group) {
      const product group = group_of(p, s->group + lane);
      through_mine = tiles_across(group.m, TILE_M) * tiles_across(group.n, TILE_N);
      rows_through_mine = (u32)MAX(p->groups_swapped ? group.n : group.m, 0);
    }
    UNROLL for (int gap = 1; gap < 32; gap *= 2) {
      const int earlier = warp_shuffle(through_mine, MAX(lane - gap, 0));
      const u32 earlier_rows = (u32)warp_shuffle((int)rows_through_mine, MAX(lane - gap, 0));
      if (lane >= gap) through_mine += earlier, rows_through_mine += earlier_rows;
    }
    int passed = 0; /* groups that end at or before the tile, by binary search */
    int tiles_passed = warp_shuffle(through_mine, 31);
    if (tiles_passed > s->tile) {
      tiles_passed = 0;
      UNROLL for (int gap = 16; gap > 0; gap /= 2) {
        const int through = warp_shuffle(through_mine, passed + gap - 1);
        if (through <= s->tile) passed += gap, tiles_passed = through;
      }
      if (passed) s->rows_before += (u32)warp_shuffle((int)rows_through_mine, passed - 1);
      s->group += passed;
      s->tile -= tiles_passed;
      return true;
    }
    s->tile -= tiles_passed;
    s->rows_before += (u32)warp_shuffle((int)rows_through_mine, 31);
  }
  return false;
}

DEVICE bool find_work_tile(scheduler *s, const gemm_parameters *p, work_tile *work) {
  if (!find_group(s, p)) return false;
  const product group = group_of(p, s->group);
  const int tiles_m = tiles_across(group.m, TILE_M), tiles_n = tiles_across(group.n, TILE_N);
  work->place = coord_in_matrix(s->group, s->tile, tiles_m, tiles_n, MIN(p->schedule.raster_group, tiles_m));
  work->place.rows_before = s->rows_before;
  work->k_begin = 0;
  work->k_end = tiles_across(group.k, TILE_K);
  work->slot = NO_SLOT;
  s->tile += s->workers;
  return true;
}

#endif
