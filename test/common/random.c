#include "common/random.h"

#include "base/error.h"

#include <curand.h>
#include <math.h>
#include <pthread.h>

/* SplitMix64. */
uint64_t tb_random_bits(tb_random *random) {
  uint64_t x = random->state += 0x9e3779b97f4a7c15u;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9u;
  x = (x ^ x >> 27) * 0x94d049bb133111ebu;
  return x ^ x >> 31;
}

tb_random tb_random_from(uint64_t seed, int64_t stream) {
  tb_random random = {seed};
  random.state = tb_random_bits(&random) ^ (uint64_t)stream;
  return (tb_random){tb_random_bits(&random)};
}

int64_t tb_random_between(tb_random *random, int64_t low, int64_t high) {
  return low + (int64_t)(tb_random_bits(random) % (uint64_t)(high - low + 1));
}

int64_t tb_random_magnitude(tb_random *random, int64_t low, int64_t high) {
  const double fraction = (double)(tb_random_bits(random) >> 40) * 0x1p-24;
  return (int64_t)((double)low * pow((double)(high + 1) / (double)low, fraction));
}

bool tb_random_chance(tb_random *random, int percent) { return tb_random_between(random, 0, 99) < percent; }

/* Seeding cuRAND takes longer than most problems, so it fills one pool for the whole process. A fill combines
 * two rings of the pool. Their lengths are primes, so no wrapped index ever meets the same data again. */
enum { FIRST_RING = 8191, SECOND_RING = 8209 };
static uint64_t pool[FIRST_RING + SECOND_RING];
static curandStatus_t pool_status;

static void fill_pool(void) {
  curandGenerator_t generator;
  pool_status = curandCreateGeneratorHost(&generator, CURAND_RNG_PSEUDO_PHILOX4_32_10);
  if (pool_status != CURAND_STATUS_SUCCESS) return;
  pool_status = curandGenerate(generator, (unsigned *)pool, 2 * TB_COUNT(pool));
  curandDestroyGenerator(generator);
}

tilebed_status tb_random_fill(tb_random *random, tb_range range, double *values, int64_t count) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, fill_pool);
  if (pool_status != CURAND_STATUS_SUCCESS)
    return TB_FAIL(TILEBED_DEVICE_ERROR, "cuRAND's host generator failed with status %d", pool_status);

  const double width = (range.high - range.low + 1) * 0x1p-53, unit = ldexp(1, range.exponent);
  const double units[2] = {unit, range.either_sign ? -unit : unit};
  int64_t first = tb_random_between(random, 0, FIRST_RING - 1);
  int64_t second = tb_random_between(random, 0, SECOND_RING - 1);
  while (count > 0) {
    const int64_t run = TB_MIN(count, TB_MIN(FIRST_RING - first, SECOND_RING - second));
    for (int64_t i = 0; i < run; i++) {
      const uint64_t bits = pool[first + i] ^ pool[FIRST_RING + second + i];
      const int64_t step = (int64_t)((double)(int64_t)(bits >> 11) * width);
      values[i] = (range.low + (double)step) * units[bits & 1];
    }
    values += run;
    count -= run;
    first = (first + run) % FIRST_RING;
    second = (second + run) % SECOND_RING;
  }
  return TILEBED_OK;
}
