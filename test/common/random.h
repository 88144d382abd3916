/* Seeded randomness: a small generator for choices, and cuRAND's numbers for the contents of tensors. */
#ifndef TB_COMMON_RANDOM_H
#define TB_COMMON_RANDOM_H

#include "base/arithmetic.h"

#include <tilebed/tilebed.h>

typedef struct {
  uint64_t state;
} tb_random;

/* Different pairs give unrelated sequences. */
tb_random tb_random_from(uint64_t seed, int64_t stream);
uint64_t tb_random_bits(tb_random *random);
/* Both ends are included. */
int64_t tb_random_between(tb_random *random, int64_t low, int64_t high);
/* The same range with each doubling equally likely; `low` is at least 1. */
int64_t tb_random_magnitude(tb_random *random, int64_t low, int64_t high);
bool tb_random_chance(tb_random *random, int percent);
#define TB_RANDOM_PICK(random, array) (array)[tb_random_between(random, 0, (int64_t)TB_COUNT(array) - 1)]

/* Whole numbers from `low` to `high`, below 2^53, times 2^exponent. */
typedef struct {
  double low, high;
  int exponent;
  bool either_sign;
} tb_range;

/* Fills from cuRAND's pool, at a place that `random` picks. Needs no GPU. */
tilebed_status tb_random_fill(tb_random *random, tb_range range, double *values, int64_t count);

#endif
