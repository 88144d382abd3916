/* The tile scheduler: hands each block its work tiles, one after another.
 *
 * A worker is a block, or a cluster of them. Workers first take the data-parallel tiles in turn, each with
 * its whole k. The k tiles of the remaining tiles are laid end to end and dealt out in equal shares, whose
 * partial sums go to the workspace for epilogue/reduce.c to add in a fixed order. Split-K is the case where
 * every tile is shared and no share crosses a tile's end; stream-K shares only the last wave's tiles. No
 * block waits for another cluster, so kernels cannot deadlock however they share the device.
 *
 * In cluster split-K, a cluster's blocks instead each take one range of the same tile's k, and the epilogue
 * adds them through distributed shared memory.
 *
 * Every thread of a warp must ask for the next work tile together.
 */
#ifndef TB_KERNELS_SCHEDULER_SCHEDULER_H
#define TB_KERNELS_SCHEDULER_SCHEDULER_H

#include "batch.h"
#include "numbers.h"
#include "scheduler/regions.h"
#include "scheduler/triangle.h"

enum { CLUSTER_BLOCKS = CLUSTER_M * CLUSTER_N };

DEVICE scheduler scheduler_start(const gemm_parameters *p) {
  const int blocks = CLUSTER_BLOCKS > 1 ? CLUSTER_BLOCKS : p->schedule.cluster_splits;
  const int worker = quotient(block_index(), blocks);
  const scheduler s = {worker, quotient(block_count(), blocks),         block_index() - worker * blocks,
                       worker, worker * p->schedule.k_tiles_per_worker, 0};
  return s;
}

#if INTERMEDIATE_N
#include "scheduler/b2b.h"
#elif BATCHING == BATCH_GROUPED
#include "scheduler/grouped.h"
#else

DEVICE bool find_work_tile(scheduler *s, const gemm_parameters *p, work_tile *work) {
  const schedule_parameters *plan = &p->schedule;
  int tile = s->tile;
  if (tile < plan->data_parallel_tiles) {
    const int split_rank = CLUSTER_BLOCKS > 1 ? 0 : s->rank;
    work->k_begin = split_rank * plan->k_tiles_per_split;
    work->k_end = MIN(work->k_begin + plan->k_tiles_per_split, plan->k_tiles);
    work->slot = NO_SLOT;
    s->tile += s->workers;
  } else {
    const int end = MIN((s->worker + 1) * plan->k_tiles_per_worker,
                        (plan->tiles - plan->data_parallel_tiles) * plan->k_tiles_per_split);
    if (s->step >= end) return false;
    const int shared = quotient(s->step, plan->k_tiles_per_split);
    tile = plan->data_parallel_tiles + shared;
    work->k_begin = s->step - shared * plan->k_tiles_per_split;
    work->k_end = MIN(end - shared * plan->k_tiles_per_split, plan->k_tiles);
    work->slot = partial_slot(s->worker, shared, s->rank, CLUSTER_BLOCKS);
    s->step = (shared + 1) * plan->k_tiles_per_split;
  }
  work->place = coord_of_tile(plan, tile, CLUSTER_BLOCKS > 1 ? s->rank : 0, CLUSTER_M, CLUSTER_N);
  work->place = place_in_d(p, work->place, TILE_M, TILE_N);
  return true;
}

#endif

/* Trims a work tile to what device memory says of it. False if nothing is left. */
DEVICE bool trim_work_tile(const gemm_parameters *p, work_tile *work) {
  if (STORED_PLANES == 2) {
    const product x = product_of(p, work->place.matrix);
    work->k_end = tiles_across(x.k, TILE_K);
    return (s64)work->place.row * TILE_M < x.m && (s64)work->place.column * TILE_N < x.n;
  }
  if (TRIANGULAR_D && !meets_triangle(p, work->place, TILE_M, TILE_N, product_of(p, work->place.matrix).m))
    return false;
  if (A_STRUCTURE == A_TRIANGULAR) trim_to_triangle(p, work, TILE_M, TILE_K);
  const level3_parameters own = level3_of(p);
  if (scalar_value(&p->alpha) == 0 && (!INTERLEAVED_COMPLEX || scalar_value(&own.alpha_i) == 0))
    work->k_end = work->k_begin;
  return !((SCALED_LIMBS || FORMAT(A_TYPE) == FORMAT_f32) && p->unsafe[0] &&
           is_left_to_other_launch(p, work->place, TILE_M, TILE_N));
}

/* Waits for earlier kernels only if the work tile's description is in device memory. Otherwise the caller
 * goes on to work out its addresses while they are still running, and waits just before it uses one. */
DEVICE bool next_work_tile(scheduler *s, const gemm_parameters *p, work_tile *work) {
  if (BATCHING != BATCH_STRIDED || INTERMEDIATE_N || p->alpha.on_device || p->beta.on_device || p->unsafe[0])
    grid_dependency_wait();
  work->set = 0;
  while (find_work_tile(s, p, work)) {
    if (trim_work_tile(p + work->set, work)) return true;
  }
  return false;
}

#endif
