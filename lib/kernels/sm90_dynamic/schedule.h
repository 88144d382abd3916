/* Which tiles, and which part of their k, a block takes. */
#ifndef TB_KERNELS_SM90_DYNAMIC_SCHEDULE_H
#define TB_KERNELS_SM90_DYNAMIC_SCHEDULE_H

#include "isa/gpu/cluster.h"
#include "numbers.h"
#include "scheduler/fast_divisor.h"
#include "scheduler/work_tile.h"
#include "sm90_dynamic/parameters.h"

/* For a condition whose code should lie out of the way of the usual path. */
#define RARELY(condition) __builtin_expect(!!(condition), 0)

/* A cluster's blocks are numbered along m first, then along n, and then by their split of k. */
typedef struct {
  int worker;      /* the cluster, in the grid */
  int row, column; /* in the cluster */
  int split;
  int first_peer;       /* the blocks of one split are peers, which multicast to each other */
  int k_begin, k_tiles; /* of a tile that stream-K does not share */
} block_role;

DEVICE block_role role_of_block(const dynamic_parameters *p) {
  block_role role;
  role.worker = divide(block_index(), p->cluster_blocks);
  const int rank = cluster_rank(), log2_peers = p->log2_cluster_m + p->log2_cluster_n;
  role.split = rank >> log2_peers;
  role.first_peer = role.split << log2_peers;
  role.row = rank & ((1 << p->log2_cluster_m) - 1);
  role.column = (rank - role.first_peer) >> p->log2_cluster_m;
  role.k_begin = role.split * p->k_tiles_per_split;
  role.k_tiles = MIN(p->k_tiles_per_split, p->k_tiles - role.k_begin);
  if (RARELY(p->has_device_alpha)) {
    grid_dependency_wait();
    if (scalar_value(&p->gemm.alpha) == 0) role.k_tiles = 0; /* then A and B are not read */
  }
  return role;
}

/* A worker takes its data-parallel tiles, and then the tiles of its stream-K share from the last to the
 * first. A shared tile is finished by the worker that has its end. So a worker writes its partial sums before
 * it waits for any, and waits only for workers that were launched before it. After the last comes p->tiles.
 */
DEVICE bool is_shared(const dynamic_parameters *p, int tile) {
  return CAN_SPLIT_K && tile >= p->data_parallel_tiles;
}

/* Where the worker's share starts in a shared tile; negative if in an earlier one. */
DEVICE int share_start(const dynamic_parameters *p, const block_role *role, int tile) {
  return role->worker * p->share.divisor - (tile - p->data_parallel_tiles) * p->span.divisor;
}

/* `tile`, unless that is past the data-parallel ones. */
DEVICE int or_first_shared(const dynamic_parameters *p, const block_role *role, int tile) {
  if (!is_shared(p, tile)) return tile;
  const int start = role->worker * p->share.divisor, end = MIN(start + p->share.divisor, p->shared_k_tiles);
  return start < end ? p->data_parallel_tiles + divide(end - 1, p->span) : p->tiles;
}

/* Every other raster group runs backwards, to start where the last ended. The result may lie wholly outside
 * D. */
DEVICE tile_coord coord_of(const dynamic_parameters *p, const block_role *role, int tile) {
  const int matrix = divide(tile, p->matrix_tiles), in_matrix = tile - matrix * p->matrix_tiles.divisor;
  const int group = divide(in_matrix, p->group_tiles), in_group = in_matrix - group * p->group_tiles.divisor;
  const fast_divisor size = group == p->last_group ? p->last_group_size : p->group_size;
  const int step = divide(in_group, size),
            along = group * p->group_size.divisor + in_group - step * size.divisor;
  const int across = group & 1 ? p->tiles_across - 1 - step : step;
  const tile_coord coord = {matrix, ((p->along_n ? across : along) << p->log2_cluster_m) + role->row,
                            ((p->along_n ? along : across) << p->log2_cluster_n) + role->column};
  return coord;
}

/* A block's part in one tile. */
typedef struct {
  int tile, next_tile;
  tile_coord place;
  int k_begin, k_tiles;
} block_work;

/* `is_first` is a constant. It says that `tile` is the worker's number, and may be past the data-parallel
 * tiles. */
DEVICE block_work work_of(const dynamic_parameters *p, const block_role *role, int tile, bool is_first) {
  block_work work = {tile, tile + p->workers, {0, 0, 0}, role->k_begin, role->k_tiles};
  if (RARELY(CAN_SPLIT_K && p->data_parallel_tiles < p->tiles)) {
    if (is_first) work.tile = tile = or_first_shared(p, role, tile);
    const int start = share_start(p, role, tile);
    work.next_tile = !is_shared(p, tile) ? or_first_shared(p, role, tile + p->workers)
                     : start < 0         ? tile - 1
                                         : p->tiles;
    if (is_shared(p, tile) && role->k_tiles > 0) {
      work.k_begin = MAX(start, 0);
      work.k_tiles = MIN(start + p->share.divisor, p->k_tiles) - work.k_begin;
    }
  }
  work.place = coord_of(p, role, tile);
  return work;
}

#endif
