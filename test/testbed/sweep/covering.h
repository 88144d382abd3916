/* A covering array: problems among which every value of one factor meets every value of every other, at every
 * seed. It is the orthogonal array over the integers modulo 13. Row (a, b) gives factor j the level a + j b,
 * which the seed then permutes. So 13 rows with one b have every level of every factor, and b can stand for
 * the size. */
#ifndef TB_TESTBED_SWEEP_COVERING_H
#define TB_TESTBED_SWEEP_COVERING_H

#include "testbed/sweep/builder.h"

/* Scaled and subnormal data rule out a bias, scales and fractional scalars. So that no pair is lost to that,
 * each b has two more rows, a = 13 and 14: those two rows again, with integer data. */
enum { TB_LEVELS = 13, TB_ROWS_EACH = TB_LEVELS + 2, TB_ROWS = TB_LEVELS * TB_ROWS_EACH };

typedef enum {
  TB_FACTOR_LAYOUTS,
  TB_FACTOR_BATCHING,
  TB_FACTOR_SCALARS,
  TB_FACTOR_DATA,
  TB_FACTOR_FEATURE,
  TB_FACTOR_REMAINDERS /* of the sizes; tb_cover leaves this one to its caller */
} tb_factor;

int64_t tb_level_of(uint64_t seed, tb_factor factor, int64_t a, int64_t b);
/* The first b from this one on whose 13 rows have every feature without those two more. */
int64_t tb_b_without_conflict(uint64_t seed, int64_t b);
/* Gives the problem row (a, b). A feature that depends on the sizes takes effect in tb_builder_legalize. */
void tb_cover(tb_builder *builder, int64_t a, int64_t b);

#endif
