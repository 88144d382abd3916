/* The order of work in a back-to-back kernel. A block takes TILE_M rows at a time, and all their tiles: first
 * the intermediate matrix's, then D's. */
#ifndef TB_KERNELS_SCHEDULER_B2B_H
#define TB_KERNELS_SCHEDULER_B2B_H

#include "scheduler/work_tile.h"

DEVICE bool find_work_tile(scheduler *s, const gemm_parameters *p, work_tile *work) {
  if (s->tile >= p->schedule.tiles_m) return false;
  const int intermediate_tiles = p[0].schedule.tiles_n;
  work->set = s->step >= intermediate_tiles;
  const tile_coord place = {0, s->tile, work->set ? s->step - intermediate_tiles : s->step};
  work->place = place;
  work->k_begin = 0;
  work->k_end = p[work->set].schedule.k_tiles;
  work->slot = NO_SLOT;
  if (++s->step == intermediate_tiles + p[1].schedule.tiles_n) s->step = 0, s->tile += s->workers;
  return true;
}

#endif
