/* Which part of D each tile number stands for. */
#ifndef TB_KERNELS_TILE_ORDER_H
#define TB_KERNELS_TILE_ORDER_H

#include "common.h"

/* Tile `row`, `column` of the batch's matrix `matrix`. */
typedef struct {
  int matrix, row, column;
} tile_place;

/* Numbers run down the columns of one band after another, so that the tiles in flight at one time form a
 * squarish patch, whose operands stay in L2. Every other band runs backwards, to start where the last ended.
 */
DEVICE tile_place place_in_matrix(int matrix, int tile, int tiles_m, int tiles_n, int band) {
  const int band_index = quotient(tile, band * tiles_n), within = tile - band_index * band * tiles_n;
  const int height = MIN(band, tiles_m - band_index * band), column = quotient(within, height);
  const tile_place place = {matrix, band_index * band + within - column * height,
                            band_index & 1 ? tiles_n - 1 - column : column};
  return place;
}

/* The place of block `rank` of a cluster_m x cluster_n cluster. It may lie wholly outside D. */
DEVICE tile_place place_of_tile(const schedule_parameters *s, int tile, int rank, int cluster_m,
                                int cluster_n) {
  const int per_matrix = s->tiles_m * s->tiles_n, matrix = quotient(tile, per_matrix);
  tile_place place = place_in_matrix(matrix, tile - matrix * per_matrix, s->tiles_m, s->tiles_n, s->band);
  place.row = place.row * cluster_m + modulo(rank, cluster_m);
  place.column = place.column * cluster_n + quotient(rank, cluster_m);
  return place;
}

/* Where `worker` leaves its sums for the shared tile `shared`. Both only ever rise from one piece of work to
 * the next, so their sum tells the pieces apart. */
DEVICE int partial_slot(int worker, int shared, int rank, int cluster_blocks) {
  return (worker + shared) * cluster_blocks + rank;
}

#endif
