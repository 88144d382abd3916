/* A tensor core does not round as a chain of fused multiply-adds would. For one sum of one instruction it
 *
 *   1. forms the products exactly, each with the exponent ea + eb, not renormalised;
 *   2. takes E, the largest exponent among the non-zero products and the old sum;
 *   3. cuts each of these terms toward zero, to a multiple of 2^(E - term_bits);
 *   4. adds them exactly, and cuts the total toward zero to sum_bits fraction bits (f16 rounds to nearest).
 *
 * cut_sum is that, for any input. Two vector paths give the same bits faster where they apply: for moderate
 * exponents, and for small whole numbers, of which nothing is cut.
 */
#include "simulator/instructions/multiply.h"

#include "base/arithmetic.h"
#include "simulator/instructions/formats.h"

#include <math.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wpsabi" /* vectors are passed only to functions that are inlined */

enum { WIDTH = 8 };
typedef float floats __attribute__((vector_size(4 * WIDTH), aligned(4), may_alias));
typedef int32_t ints __attribute__((vector_size(4 * WIDTH), aligned(4), may_alias));
typedef uint32_t words __attribute__((vector_size(4 * WIDTH), aligned(4), may_alias));
typedef double doubles __attribute__((vector_size(8 * WIDTH)));
typedef int64_t longs __attribute__((vector_size(8 * WIDTH)));

/* The exponents given to zero and to infinity or NaN: beyond all others, even when added to each other. */
enum { ZERO_EXPONENT = -1000, SPECIAL_EXPONENT = 4000 };

typedef struct {
  int bytes;
  int exponent_bits, fraction_bits; /* 0 for integers */
  int32_t first_special;            /* the least magnitude that is not finite, as bits */
} format;

static const format formats[TB_SCALAR_COUNT] = {
    [TB_F16] = {2, 5, 10, 0x7c00}, [TB_BF16] = {2, 8, 7, 0x7f80}, [TB_TF32] = {4, 8, 10, 0x3fc00},
    [TB_E4M3] = {1, 4, 3, 0x7f},   [TB_E5M2] = {1, 5, 2, 0x7c},   [TB_S8] = {.bytes = 1},
    [TB_U8] = {.bytes = 1},
};

typedef struct {
  int depth; /* products in one step of the four above */
  int term_bits, sum_bits;
  bool half; /* the sums are f16 */
} precision;

static precision precision_of(const tb_mma_shape *shape, tb_tensor_core core) {
  if (shape->d_type == TB_S32) return (precision){.depth = shape->k};
  const bool half = shape->d_type == TB_F16;
  if (formats[shape->a_type].bytes == 1 && core == TB_WGMMA_CORE) return (precision){shape->k, 13, 13, half};
  return (precision){TB_MIN(shape->k, shape->sparse ? 32 : 16), 25, 23, half};
}

/* ---- Unpacking ---- */

TB_INLINE ints larger(ints x, ints y) {
  for (int i = 0; i < WIDTH; i++) x[i] = TB_MAX(x[i], y[i]);
  return x;
}

TB_INLINE bool any(ints mask) {
  uint64_t parts[WIDTH / 2];
  memcpy(parts, &mask, sizeof parts);
  return (parts[0] | parts[1] | parts[2] | parts[3]) != 0;
}

TB_INLINE floats magnitude_of(floats x) { return (floats)((ints)x & INT32_MAX); }

/* Right for magnitudes below 2^23; larger ones may pass or not. */
TB_INLINE ints is_fractional(floats magnitude) { return (magnitude + 0x1p23f) - 0x1p23f != magnitude; }

/* Element `k` of eight rows or columns, given the words that hold it. */
TB_INLINE void unpack(int type, const uint32_t *packed, int k, floats *values, ints *exponents) {
  const format f = formats[type];
  const words leading = *(const words *)packed << (32 - 8 * f.bytes - k * f.bytes % 4 * 8);
  if (!f.exponent_bits) {
    *values = __builtin_convertvector(type == TB_S8 ? (ints)leading >> 24 : (ints)(leading >> 24), floats);
    *exponents = (ints){0};
    return;
  }
  const int bias = (1 << (f.exponent_bits - 1)) - 1;
  const ints bits = (ints)(leading << 1 >> (32 - f.exponent_bits - f.fraction_bits));
  const ints special = bits >= f.first_special, zero = bits == 0;
  const floats finite =
      (floats)(bits << (23 - f.fraction_bits)) * tb_float_from_bits((uint32_t)(254 - bias) << 23);
  *values = (floats)((ints)finite | (special & 0x7f800000) | ((ints)leading & INT32_MIN));
  *exponents = larger(bits >> f.fraction_bits, (ints){0} + 1) - bias + (zero & ZERO_EXPONENT) +
               (special & SPECIAL_EXPONENT);
}

/* What decides the path: for each of eight rows or columns, the largest magnitude (as bits, so that NaN
 * counts as largest), and whether any element has a fraction. */
typedef struct {
  ints largest, fractional;
} survey;

TB_INLINE void include(survey *seen, floats values) {
  seen->largest = larger(seen->largest, (ints)magnitude_of(values));
  seen->fractional |= is_fractional(magnitude_of(values));
}

/* ---- One row of A by eight columns of B ---- */

typedef struct {
  const float *values; /* TB_MOST_M apart, as are the exponents */
  const int32_t *exponents;
  uint64_t dropped; /* a bit for each byte: these zeros meet nothing of B, not even a NaN */
  int element_bytes;
} row;

typedef struct {
  floats values[TB_MOST_K];
  ints exponents[TB_MOST_K];
} columns;

static float cut_total(double total, precision p) {
  if (p.half) return tb_half_to_float(tb_half_from_double(total)) + 0.0f; /* never -0 */
  if (total == 0) return 0;
  const int last_place = TB_MAX(ilogb(total), -126) - p.sum_bits;
  return (float)ldexp(trunc(ldexp(total, -last_place)), last_place);
}

static float cut_sum(row a, const columns *b, int column, float old, precision p) {
  double terms[TB_MOST_K + 1], total = terms[p.depth] = old;
  int top = old != 0 && isfinite(old) ? TB_MAX(ilogbf(old), p.half ? -14 : -126) : -133;
  for (int k = 0; k < p.depth; k++) {
    terms[k] = 0;
    if (a.dropped >> k * a.element_bytes & 1) continue;
    total += terms[k] = (double)a.values[k * TB_MOST_M] * b->values[k][column];
    top = TB_MAX(top, a.exponents[k * TB_MOST_M] + b->exponents[k][column]);
  }
  if (!isfinite(total)) return isnan(total) ? tb_float_from_bits(INT32_MAX) : (float)total;
  const double scale = ldexp(1, p.term_bits - top);
  total = 0;
  for (int k = 0; k <= p.depth; k++) total += trunc(terms[k] * scale);
  return cut_total(total / scale, p);
}

TB_INLINE void add_cut_products(row a, const columns *b, floats *sums, precision p) {
  const ints old_magnitude = (ints)magnitude_of(*sums);
  ints top = larger((old_magnitude >> 23) - 127, (ints){0} + (p.half ? -14 : -126)) +
             ((old_magnitude == 0) & ZERO_EXPONENT);
  for (int k = 0; k < p.depth; k++) top = larger(top, b->exponents[k] + a.exponents[k * TB_MOST_M]);
  top &= top > ZERO_EXPONENT / 2; /* any scale serves a sum of zeros */
  if (any((top < -90) | (top > 100))) {
    for (int column = 0; column < WIDTH; column++)
      (*sums)[column] = cut_sum(a, b, column, (*sums)[column], p);
    return;
  }

  /* Each scaled product is below 2^(term_bits + 2), so they add up in 32 bits; with the old sum they may not.
   */
  const floats scale = (floats)((127 + p.term_bits - top) << 23),
               unit = (floats)((127 - p.term_bits + top) << 23);
  ints products = {0};
  for (int k = 0; k < p.depth; k++)
    products += __builtin_convertvector(b->values[k] * a.values[k * TB_MOST_M] * scale, ints);
  const doubles total = __builtin_convertvector(products, doubles) +
                        __builtin_convertvector(__builtin_convertvector(*sums * scale, ints), doubles);
  if (p.half)
    for (int column = 0; column < WIDTH; column++)
      (*sums)[column] = cut_total(total[column] * unit[column], p);
  else
    *sums =
        __builtin_convertvector((doubles)((longs)total >> (52 - p.sum_bits) << (52 - p.sum_bits)), floats) *
        unit;
}

/* Exact for whole numbers whose sums stay below 2^24. */
TB_INLINE floats plain_products(row a, const columns *b, int depth) {
  floats even = {0}, odd = {0};
  for (int k = 0; k < depth; k += 2) {
    even += b->values[k] * a.values[k * TB_MOST_M];
    odd += b->values[k + 1] * a.values[(k + 1) * TB_MOST_M];
  }
  return even + odd;
}

/* ---- Whole instructions ---- */

TB_INLINE void add_step(const tb_mma_shape *shape, tb_mma_operands *operands, uint32_t *sums, int first_k,
                        precision p) {
  const int bytes = formats[shape->a_type].bytes, m = shape->m, n = shape->n;
  survey rows[TB_MOST_M / WIDTH];
  for (int i = 0; i < m; i += WIDTH) {
    survey seen = {0};
    for (int k = 0; k < p.depth; k++) {
      floats *values = (floats *)&operands->a_values[k][i];
      unpack(shape->a_type, &operands->a[(first_k + k) * bytes / 4][i], k, values,
             (ints *)&operands->a_exponents[k][i]);
      include(&seen, *values);
    }
    rows[i / WIDTH] = seen;
  }

  const float uncut_limit = p.half ? 0x1p11f : (float)(1 << p.sum_bits);
  for (int j = 0; j < n; j += WIDTH) {
    columns b;
    survey seen = {0};
    for (int k = 0; k < p.depth; k++) {
      unpack(shape->b_type, &operands->b[(first_k + k) * bytes / 4][j], k, &b.values[k], &b.exponents[k]);
      include(&seen, b.values[k]);
    }
    const bool b_finite = !any(seen.largest >= 0x7f800000), b_zero = !any(seen.largest);
    const bool b_whole = !any(seen.fractional);
    const floats b_reach = (floats)seen.largest * (float)p.depth;

    for (int i = 0; i < m; i++) {
      const row a = {&operands->a_values[0][i], &operands->a_exponents[0][i],
                     shape->sparse ? operands->dropped[i] : 0, bytes};
      const float a_largest = tb_float_from_bits((uint32_t)rows[i / WIDTH].largest[i % WIDTH]);
      floats *out = (floats *)&sums[i * n + j];
      /* Ragged tiles are mostly zeros. */
      if ((a_largest == 0 && b_finite) || (b_zero && isfinite(a_largest))) continue;
      if (shape->d_type == TB_S32)
        *(words *)out += (words) __builtin_convertvector(plain_products(a, &b, p.depth), ints);
      else if (b_whole && !rows[i / WIDTH].fractional[i % WIDTH] &&
               !any(is_fractional(magnitude_of(*out)) |
                    ~(magnitude_of(*out) + b_reach * a_largest < uncut_limit)))
        *out += plain_products(a, &b, p.depth);
      else
        add_cut_products(a, &b, out, p);
    }
  }
}

/* The usual depths are spelled out so that their loops unroll. */
TB_VECTORISED static void add_steps(const tb_mma_shape *shape, tb_tensor_core core, tb_mma_operands *operands,
                                    uint32_t *sums) {
  const precision p = precision_of(shape, core);
  for (int k = 0; k < shape->k; k += p.depth)
    if (p.depth == 16)
      add_step(shape, operands, sums, k, (precision){16, p.term_bits, p.sum_bits, p.half});
    else
      add_step(shape, operands, sums, k, p);
}

/* The lower or upper two fp8 values of each of eight words, as f16. */
static void widen_pairs(int type, const uint32_t *packed, int upper, uint32_t *halves) {
  floats values[2];
  ints exponents;
  for (int i = 0; i < 2; i++) unpack(type, packed, 2 * upper + i, &values[i], &exponents);
  for (int i = 0; i < WIDTH; i++)
    halves[i] = tb_half_from_double(values[0][i]) | (uint32_t)tb_half_from_double(values[1][i]) << 16;
}

/* Widens half of the values of k: the lower or upper pair of each word, or in a sparse instruction the even
 * or odd words, which keeps each group of four whole. */
static void widen_half(const tb_mma_shape *shape, uint32_t (*a)[16], uint32_t (*b)[8],
                       const uint64_t *dropped, int upper, tb_mma_operands *operands) {
  for (int word = 0; word < (shape->sparse ? TB_SPARSE_WORDS : TB_MOST_WORDS); word++) {
    const int from = shape->sparse ? word / 2 * 2 + upper : word, pair = shape->sparse ? word % 2 : upper;
    for (int i = 0; i < 16; i += WIDTH) widen_pairs(shape->a_type, &a[from][i], pair, &operands->a[word][i]);
    widen_pairs(shape->b_type, b[from], pair, operands->b[word]);
    for (int i = 0; i < 16 && shape->sparse; i++) {
      const uint64_t two = dropped[i] >> (4 * from + 2 * pair);
      operands->dropped[i] = (word ? operands->dropped[i] : 0) | ((two & 1) | (two & 2) << 1) << 4 * word;
    }
  }
}

/* Only wgmma has the narrow fp8 sums. For mma.sync an H100 chains two f16 instructions from zero, and adds
 * their result to the old sums in plain f32. */
static void add_widened(const tb_mma_shape *shape, tb_mma_operands *operands, uint32_t *sums) {
  enum { M = 16, N = 8, WORDS = TB_SPARSE_WORDS };
  uint32_t a[WORDS][M], b[WORDS][N], chain[M * N] = {0};
  for (int word = 0; word < WORDS; word++) {
    memcpy(a[word], operands->a[word], sizeof a[word]);
    memcpy(b[word], operands->b[word], sizeof b[word]);
  }
  uint64_t dropped[M];
  memcpy(dropped, operands->dropped, sizeof dropped);
  tb_mma_shape widened = *shape;
  widened.a_type = widened.b_type = TB_F16;
  widened.k = shape->k / 2;
  for (int upper = 0; upper < 2; upper++) {
    widen_half(shape, a, b, dropped, upper, operands);
    add_steps(&widened, TB_MMA_CORE, operands, chain);
  }
  for (int i = 0; i < M * N; i++) {
    const float total = tb_float_from_bits(sums[i]) + tb_float_from_bits(chain[i]);
    sums[i] = isnan(total) ? INT32_MAX : tb_float_bits(total);
  }
}

void tb_multiply(const tb_mma_shape *shape, tb_tensor_core core, tb_mma_operands *operands, uint32_t *sums) {
  if ((shape->a_type == TB_E4M3 || shape->a_type == TB_E5M2) && core == TB_MMA_CORE)
    add_widened(shape, operands, sums);
  else
    add_steps(shape, core, operands, sums);
}
