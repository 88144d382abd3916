/* The tiles that a triangle needs: those of a triangular D, and the k tiles of a triangular A. */
#ifndef TB_KERNELS_SCHEDULER_TRIANGLE_H
#define TB_KERNELS_SCHEDULER_TRIANGLE_H

#include "batch.h"
#include "scheduler/work_tile.h"

DEVICE bool d_is_lower(const gemm_parameters *p) { return (level3_of(p).triangle > 0) == D_ROW_MAJOR; }

/* The schedule numbers a rectangle of tiles, which is the triangle folded in two, so that no block is idle
 * and neighbouring blocks still share operands. Tiles are grouped in squares, and the lower triangle's rows
 * of squares are paired, a short one with a long one that runs backwards:
 *
 *     a
 *     b b          a d d d d
 *     c c c        b b c c c
 *     d d d d
 *
 * With an odd number of rows, the longest has the rectangle's first row to itself. */
DEVICE tile_coord unfold(const gemm_parameters *p, tile_coord folded, int tile_m, int tile_n) {
  const int side = MAX(tile_m, tile_n), down = quotient(side, tile_m), across = quotient(side, tile_n);
  const int squares = tiles_across(p->m, side), width = squares | 1;
  int row = quotient(folded.row, down) - (squares & 1), column = quotient(folded.column, across);
  if (column > row) row = width - 2 - row, column = width - 1 - column;
  const tile_coord place = {folded.matrix, (d_is_lower(p) ? row : column) * down + modulo(folded.row, down),
                            (d_is_lower(p) ? column : row) * across + modulo(folded.column, across)};
  return place;
}

/* 1 where A's lower triangle is stored, and -1 where its upper one is. Element (row, k) is stored unless
 * this times (row - k) is negative. */
DEVICE int a_triangle(const gemm_parameters *p) { return level3_of(p).a_is_lower ? 1 : -1; }

/* A triangular A's rows of tiles are taken from the longest to the shortest, so that the short ones fill the
 * gaps at the end. Where each block takes two tiles, the second half runs backwards, which evens out their
 * sums. */
DEVICE int row_by_length(const gemm_parameters *p, int turn) {
  const int rows = p->schedule.tiles_m, half = (rows + 1) >> 1;
  const int rank = level3_of(p).pairs_rows && turn >= half ? rows - 1 - (turn - half) : turn;
  return a_triangle(p) > 0 ? rows - 1 - rank : rank;
}

/* From a tile's place in the schedule to its place in D. */
DEVICE tile_coord place_in_d(const gemm_parameters *p, tile_coord place, int tile_m, int tile_n) {
  if (TRIANGULAR_D) return unfold(p, place, tile_m, tile_n);
  if (A_STRUCTURE == A_TRIANGULAR) place.row = row_by_length(p, place.row);
  return place;
}

/* Whether a tile of an m x m matrix has any of its triangle. */
DEVICE bool meets_triangle(const gemm_parameters *p, tile_coord place, int tile_m, int tile_n, s64 m) {
  const s64 row = (s64)place.row * tile_m, column = (s64)place.column * tile_n;
  return row < m && column < m && (d_is_lower(p) ? row + tile_m > column : column + tile_n > row);
}

/* Leaves out the k tiles in which a triangular A has only zeros. */
DEVICE void trim_to_triangle(const gemm_parameters *p, work_tile *work, int tile_m, int tile_k) {
  const int row = work->place.row * tile_m;
  if (a_triangle(p) > 0)
    work->k_end = MAX(work->k_begin, MIN(work->k_end, tiles_across(row + tile_m, tile_k)));
  else
    work->k_begin = MIN(work->k_end, MAX(work->k_begin, quotient(row, tile_k)));
}

#endif
