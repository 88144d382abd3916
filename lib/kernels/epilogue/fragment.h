/* An output fragment: the elements of one epilogue tile that one thread finishes together.
 *
 * EPI_TILE_THREADS threads deal out the tile in D's own order, one access at a time. An access is VECTOR
 * elements wide where C and D are aligned for that, and otherwise one element, so it is coalesced either way.
 * Unless one thread has the whole epilogue tile, every size is a power of two, which puts each element at a
 * constant offset from its fragment's first.
 */
#ifndef TB_KERNELS_EPILOGUE_FRAGMENT_H
#define TB_KERNELS_EPILOGUE_FRAGMENT_H

#include "common.h"

enum {
  EPI_TILE_CONTIGUOUS = D_ROW_MAJOR ? EPI_TILE_N : EPI_TILE_M,
  FRAGMENT_SIZE = EPI_TILE_M * EPI_TILE_N / EPI_TILE_THREADS
};

typedef struct {
  int strided, contiguous;
} coord;

typedef struct {
  coord first; /* from the tile's corner */
  coord room;  /* how far D extends from there */
  bool wide;
  /* For a triangular D: level3_parameters.triangle, and the first element's strided index less its contiguous
   * one. */
  int triangle, off_diagonal;
} output_fragment;

/* From the epilogue tile's corner to the first element of `lane`. */
DEVICE coord lane_offset(int lane, bool wide) {
  const int at = lane * (wide ? VECTOR : 1);
  const coord s = {quotient(at, EPI_TILE_CONTIGUOUS), modulo(at, EPI_TILE_CONTIGUOUS)};
  return s;
}

/* From a fragment's first element to element `i`. */
DEVICE coord fragment_offset(int i, int width) {
  const int at = i / width * width * EPI_TILE_THREADS;
  const coord s = {at / EPI_TILE_CONTIGUOUS, at % EPI_TILE_CONTIGUOUS + i % width};
  return s;
}

DEVICE coord offset_in(output_fragment c, int i) {
  return c.wide ? fragment_offset(i, VECTOR) : fragment_offset(i, 1);
}
DEVICE int off_diagonal(output_fragment c, coord s) { return c.off_diagonal + s.strided - s.contiguous; }
DEVICE bool is_inside(output_fragment c, coord s) {
  return s.strided < c.room.strided && s.contiguous < c.room.contiguous &&
         (!TRIANGULAR_D || c.triangle * off_diagonal(c, s) >= 0);
}

#endif
