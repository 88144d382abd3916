/* A work tile is a range of k tiles of one tile of D. This file defines it, and the raster order in which
 * tiles are numbered. */
#ifndef TB_KERNELS_SCHEDULER_WORK_TILE_H
#define TB_KERNELS_SCHEDULER_WORK_TILE_H

#include "common.h"

/* Tile `row`, `column` of the batch's matrix `matrix`. */
typedef struct {
  int matrix, row, column;
#if BATCHING == BATCH_GROUPED
  u32 rows_before; /* the caller's m, summed over the earlier groups */
#endif
} tile_coord;

enum { NO_SLOT = -1 };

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
#if BATCHING == BATCH_GROUPED
  u32 rows_before; /* as in tile_coord */
#endif
} scheduler;

/* Numbers run down the columns of one raster group after another, so that the tiles in flight at one time
 * form a near square, whose operands stay in L2. Every other raster group runs backwards, to start
 * where the last ended.
 */
DEVICE tile_coord coord_in_matrix(int matrix, int tile, int tiles_m, int tiles_n, int raster_group) {
  const int group_index = quotient(tile, raster_group * tiles_n),
            within = tile - group_index * raster_group * tiles_n;
  const int height = MIN(raster_group, tiles_m - group_index * raster_group),
            column = quotient(within, height);
  const tile_coord place = {matrix, group_index * raster_group + within - column * height,
                            group_index & 1 ? tiles_n - 1 - column : column};
  return place;
}

/* The place of block `rank` of a cluster_m x cluster_n cluster. It may lie wholly outside D. */
DEVICE tile_coord coord_of_tile(const schedule_parameters *s, int tile, int rank, int cluster_m,
                                int cluster_n) {
  const int per_matrix = s->tiles_m * s->tiles_n, matrix = quotient(tile, per_matrix);
  tile_coord place =
      coord_in_matrix(matrix, tile - matrix * per_matrix, s->tiles_m, s->tiles_n, s->raster_group);
  place.row = place.row * cluster_m + modulo(rank, cluster_m);
  place.column = place.column * cluster_n + quotient(rank, cluster_m);
  return place;
}

/* Where `worker` leaves its accumulators for the shared tile `shared`. Both only ever rise from one work tile
 * of work to the next, so their sum tells the work tiles apart. */
DEVICE int partial_slot(int worker, int shared, int rank, int cluster_blocks) {
  return (worker + shared) * cluster_blocks + rank;
}

#endif
