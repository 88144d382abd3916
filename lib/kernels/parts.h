/* The passes of a split product, in which each input is the sum of PARTS weighted parts: see split.c.
 *
 * A pass multiplies one part of A by one of B over the whole of k. Pairs whose numbers add up to PARTS or
 * more are left out: in s32 they are multiples of 2^32, and in f32 they are below the parts' own precision.
 * An ordinary product has one part and one pass.
 */
#ifndef TB_KERNELS_PARTS_H
#define TB_KERNELS_PARTS_H

#include "numbers.h"

typedef struct {
  int a, b;
} pass;

/* In f32 the two small products come first, so that the large sum is not rounded on their account. */
DEVICE pass first_pass(void) {
  const pass first = {PARTS - 1, 0};
  return first;
}

/* After the last, `a` is negative. */
DEVICE pass next_pass(pass last) {
  const pass next = {last.b ? last.a : last.a - 1, last.b ? last.b - 1 : PARTS - last.a};
  return next;
}

DEVICE sum weight_of(pass parts) {
  if (PARTS == 1) return 1;
  if (FORMAT(SUM_TYPE) == FORMAT_s32) return (sum)(1 << 8 * (parts.a + parts.b));
  return (sum)power_of_two(-LOW_PART_SHIFT * (parts.a + parts.b));
}

#endif
