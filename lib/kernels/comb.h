/* A comb: the elements of one PATCH_M x PATCH_N patch of D that one thread finishes together.
 *
 * COMB_LANES threads deal out the patch in D's own order, a tooth at a time. A tooth is VECTOR elements wide
 * where D can be accessed in whole vectors, and otherwise one, so accesses are coalesced either way. Unless
 * one thread has the whole patch, every size is a power of two, which puts each element a constant step away
 * from its comb's first.
 */
#ifndef TB_KERNELS_COMB_H
#define TB_KERNELS_COMB_H

#include "common.h"

enum { PATCH_LENGTH = D_ROW_MAJOR ? PATCH_N : PATCH_M, COMB = PATCH_M * PATCH_N / COMB_LANES };

typedef struct {
  int line, position;
} step;

typedef struct {
  step first; /* from the tile's corner */
  step room;  /* lines and positions of D that are left from there */
  bool wide;
} comb;

/* From the patch's corner to the first element of `lane`. */
DEVICE step lane_step(int lane, bool wide) {
  const int at = lane * (wide ? VECTOR : 1);
  const step s = {quotient(at, PATCH_LENGTH), modulo(at, PATCH_LENGTH)};
  return s;
}

/* From a comb's first element to element `i`. */
DEVICE step element_step(int i, int width) {
  const int at = i / width * width * COMB_LANES;
  const step s = {at / PATCH_LENGTH, at % PATCH_LENGTH + i % width};
  return s;
}

DEVICE step step_in(comb c, int i) { return c.wide ? element_step(i, VECTOR) : element_step(i, 1); }
DEVICE bool is_inside(comb c, step s) { return s.line < c.room.line && s.position < c.room.position; }

#endif
