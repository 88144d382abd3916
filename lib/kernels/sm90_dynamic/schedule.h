/* Which tiles, and which part of their k, a block takes. */
#ifndef TB_KERNELS_SM90_DYNAMIC_SCHEDULE_H
#define TB_KERNELS_SM90_DYNAMIC_SCHEDULE_H

#include "scheduler/fast_divisor.h"
#include "scheduler/work_tile.h"
#include "sm90_dynamic/parameters.h"

/* A cluster's blocks are numbered along m first, then along n, and then by their split of k. */
typedef struct {
  int worker;      /* the cluster, in the grid */
  int row, column; /* in the cluster */
  int split;
  int first_peer, peers; /* the blocks of the same split, which multicast to each other */
  int k_begin, k_tiles;
} block_role;

DEVICE block_role role_of_block(const dynamic_parameters *p) {
  block_role role;
  role.worker = divide(block_index(), p->cluster_blocks);
  const int rank = block_index() - role.worker * p->cluster_blocks.divisor,
            log2_peers = p->log2_cluster_m + p->log2_cluster_n;
  role.peers = 1 << log2_peers;
  role.split = rank >> log2_peers;
  role.first_peer = role.split << log2_peers;
  role.row = rank & ((1 << p->log2_cluster_m) - 1);
  role.column = (rank - role.first_peer) >> p->log2_cluster_m;
  role.k_begin = role.split * p->k_tiles_per_split;
  role.k_tiles = MIN(p->k_tiles_per_split, p->k_tiles - role.k_begin);
  return role;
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

#endif
