/* Hands each block its work tiles of work, one after another. A work tile is a range of k tiles of one tile
 * of D.
 *
 * A worker is a block, or a cluster of them. Workers first take the whole tiles in turn. The other tiles'
 * k tiles are then laid end to end and dealt out in equal shares, whose accumulators go to the workspace for
 * the reduce kernel to add in a fixed order. Split-K is the case where every tile is shared and no share
 * crosses from one tile to the next; stream-K is the case where only the last wave's tiles are shared. No
 * block ever waits for another cluster, so kernels cannot deadlock however they share the device.
 *
 * Alternatively a cluster's blocks each take one slice of the same tile's k, and the epilogue adds them.
 *
 * A back-to-back kernel's worker takes TILE_M rows at a time, and all their tiles: first the intermediate
 * matrix's, then D's.
 *
 * Every thread of a warp must ask for the next work tile together.
 */
#ifndef TB_KERNELS_SCHEDULER_H
#define TB_KERNELS_SCHEDULER_H

#include "batch.h"
#include "numbers.h"
#include "regions.h"

enum { CLUSTER_BLOCKS = CLUSTER_M * CLUSTER_N, NO_SLOT = -1 };

typedef struct {
  tile_coord place;
  int k_begin, k_end; /* in k tiles; equal where there is nothing to multiply */
  int slot;           /* for partial sums, or NO_SLOT where the accumulators are final */
  int set;            /* of parameters: 1 for the second of two products back to back */
} work_tile;

DEVICE bool writes_intermediate(const work_tile *work) { return INTERMEDIATE_N && work->set == 0; }
DEVICE bool reads_intermediate(const work_tile *work) { return INTERMEDIATE_N && work->set == 1; }

typedef struct {
  int worker, workers;
  int rank; /* in the cluster */
  int tile; /* the next whole tile; in a grouped batch, counted from the start of `group` */
  int step; /* the next step of the shared tiles */
  int group;
} scheduler;

DEVICE scheduler scheduler_start(const gemm_parameters *p) {
  const int blocks = CLUSTER_BLOCKS > 1 ? CLUSTER_BLOCKS : p->schedule.cluster_splits;
  const int worker = quotient(block_index(), blocks);
  const scheduler s = {worker, quotient(block_count(), blocks),         block_index() - worker * blocks,
                       worker, worker * p->schedule.k_tiles_per_worker, 0};
  return s;
}

#if INTERMEDIATE_N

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

#elif BATCHING == BATCH_GROUPED

/* Moves on to the group that holds s->tile. The lanes size up 32 groups at a time. */
DEVICE bool find_group(scheduler *s, const gemm_parameters *p) {
  const int lane = lane_index();
  for (; s->group < p->schedule.tiles; s->group += 32) {
    int through_mine = 0;
    if (lane < p->schedule.tiles - s->group) {
      const product group = group_of(p, s->group + lane);
      through_mine = tiles_across(group.m, TILE_M) * tiles_across(group.n, TILE_N);
    }
    UNROLL for (int gap = 1; gap < 32; gap *= 2) {
      const int earlier = warp_shuffle(through_mine, MAX(lane - gap, 0));
      if (lane >= gap) through_mine += earlier;
    }
    int passed = 0; /* groups that end at or before the tile, by binary search */
    int tiles_passed = warp_shuffle(through_mine, 31);
    if (tiles_passed > s->tile) {
      tiles_passed = 0;
      UNROLL for (int gap = 16; gap > 0; gap /= 2) {
        const int through = warp_shuffle(through_mine, passed + gap - 1);
        if (through <= s->tile) passed += gap, tiles_passed = through;
      }
      s->group += passed;
      s->tile -= tiles_passed;
      return true;
    }
    s->tile -= tiles_passed;
  }
  return false;
}

DEVICE bool find_work_tile(scheduler *s, const gemm_parameters *p, work_tile *work) {
  if (!find_group(s, p)) return false;
  const product group = group_of(p, s->group);
  const int tiles_m = tiles_across(group.m, TILE_M), tiles_n = tiles_across(group.n, TILE_N);
  work->place = coord_in_matrix(s->group, s->tile, tiles_m, tiles_n, MIN(p->schedule.raster_group, tiles_m));
  work->k_begin = 0;
  work->k_end = tiles_across(group.k, TILE_K);
  work->slot = NO_SLOT;
  s->tile += s->workers;
  return true;
}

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
  return true;
}

#endif

/* Trims a work tile to what device memory says of it. False if nothing is left. */
DEVICE bool trim_work_tile(const gemm_parameters *p, work_tile *work) {
  if (PLANES == 2) {
    const product x = product_of(p, work->place.matrix);
    work->k_end = tiles_across(x.k, TILE_K);
    return (s64)work->place.row * TILE_M < x.m && (s64)work->place.column * TILE_N < x.n;
  }
  if (scalar_value(&p->alpha) == 0) work->k_end = work->k_begin;
  return !((LIMBS == 2 || FORMAT(A_TYPE) == FORMAT_f32) && p->unsafe[0] &&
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
