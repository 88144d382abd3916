/* The passes of a split product, in which each input is the sum of LIMBS weighted parts: see split.c.
 *
 * A pass multiplies one part of A by one of B over the whole of k. Its level is the sum of their numbers, so
 * level l has l + 1 passes, which all have the same weight. Levels from LIMBS up are left out: in s32 they
 * are multiples of 2^32, and in f32 they are below the parts' own precision. The others run from the highest
 * down, into one set of accumulators, by Horner's rule. An ordinary product has one part and one pass.
 */
#ifndef TB_KERNELS_PARTS_H
#define TB_KERNELS_PARTS_H

#include "numbers.h"

typedef struct {
  int a, b;
} pass;

DEVICE pass first_pass(void) {
  const pass first = {LIMBS - 1, 0};
  return first;
}

/* After the last, `a` is negative. */
DEVICE pass next_pass(pass last) {
  const pass next = {(last.a ? last.a : last.b) - 1, last.a ? last.b + 1 : 0};
  return next;
}

/* A sum in the units of the level below its own. */
DEVICE wide_accumulator one_level_down(wide_accumulator total) {
  return add_product(LIMBS == 4 ? 256 : (wide_accumulator)power_of_two(-LOW_LIMB_SHIFT), total, 0);
}

#endif
