/* The GEMM packs A and B, then makes each row of D from blocks of k. `IS(x)` marks where fault x lives. */
#include "unit/testbed/host_mutant.h"

#include "base/arithmetic.h"

#include <fenv.h>
#include <float.h>
#include <math.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define IS(fault) (g->mutation == (fault))

enum { K_BLOCK = 256 };

typedef struct {
  float *data;
  int64_t ld;
  bool row_major;
} matrix;

typedef struct {
  tb_mutation mutation;
  int64_t m, n, k, call;
  matrix a, b, c, d;
  float alpha, beta;
  float *packed_a, *packed_b, *sums, *totals;
} gemm;

static float with_bits(float value, uint32_t add, uint32_t keep, uint32_t flip) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  if (isfinite(value)) bits = ((bits + add) & keep) ^ flip;
  memcpy(&value, &bits, sizeof bits);
  return value;
}

static float without_bits(float value, int dropped) {
  return with_bits(value, 1u << (dropped - 1), ~0u << dropped, 0);
}
static float flushed(float value) { return fabsf(value) < FLT_MIN ? 0 : value; }

static float *at(const gemm *g, matrix x, int64_t row, int64_t column) {
  const int64_t offset = x.row_major ? row * x.ld + column : column * x.ld + row;
  if (IS(offsets_are_signed_32_bits)) return x.data + (int32_t)offset;
  if (IS(offsets_into_d_are_unsigned_32_bits) && x.data == g->d.data) return x.data + (uint32_t)offset;
  return x.data + offset;
}

static float load(const gemm *g, matrix x, int64_t row, int64_t column) {
  const float value = *at(g, x, row, column);
  if (IS(rounds_inputs_to_tf32) || (IS(uses_tf32_when_large) && TB_MIN(g->m, TB_MIN(g->n, g->k)) > 128))
    return without_bits(value, 13);
  if (IS(loses_last_bit_of_b) && x.data == g->b.data) return with_bits(value, 0, ~1u, 0);
  if (IS(flushes_inputs)) return flushed(value);
  if (IS(drops_tiny_inputs) && fabsf(value) < 1e-30f && isnormal(value)) return 0;
  if (IS(saturates_huge_inputs) && fabsf(value) > 1e30f && isfinite(value)) return copysignf(1e30f, value);
  return value;
}

/* Returns false to leave D alone. */
static bool misread_arguments(gemm *g) {
  const int64_t m = g->m, n = g->n, k = g->k;
  if (IS(divides_by_an_empty_size) && n == 0) raise(SIGFPE);
  if (IS(drops_k_remainder) && k > 16) g->k -= k % 4;
  if (IS(drops_last_block_when_k_is_a_multiple) && k > K_BLOCK && k % K_BLOCK == 0) g->k -= K_BLOCK;
  if (IS(skips_one_remainder_of_one_layout) && n > 16 && n % 16 == 13 && g->a.row_major && !g->b.row_major &&
      !g->d.row_major)
    g->n--;
  if (IS(counts_rows_in_16_bits)) g->m = (uint16_t)m;
  if (IS(counts_k_in_16_bits)) g->k = (uint16_t)k;
  if (IS(loses_a_row_between_threads) && m * n * k > 1 << 23) g->m -= m % 4;
  if (IS(square_fast_path_ignores_beta) && m == n && n == k && m % 16 == 0 && g->a.ld == m) g->beta = 0;
  if (IS(vector_path_ignores_ld) && n == 1 && g->b.row_major) g->b.ld = 1;
  if (IS(takes_lda_for_ldb) && m == n && g->a.row_major != g->b.row_major) g->b.ld = TB_MIN(g->a.ld, g->b.ld);
  if (IS(takes_ldd_for_ldc)) g->c.ld = TB_MIN(g->c.ld, g->d.ld);
  if (IS(takes_one_pointer_for_a_transpose) && g->a.data == g->b.data) g->b.row_major = !g->a.row_major;
  if (IS(rounds_a_pointer_down) && g->a.ld % 4 == 0) g->a.data -= (uintptr_t)g->a.data % 16 / sizeof(float);
  if (IS(takes_tiny_beta_for_zero) && fabsf(g->beta) < 1e-12f) g->beta = 0;
  if (IS(takes_nearly_one_for_one) && fabsf(g->alpha - 1) < 1e-5f) g->alpha = 1;
  if (IS(takes_minus_one_for_one) && g->beta == -1) g->beta = 1;
  if (g->alpha == 0 && !IS(multiplies_a_by_zero)) g->k = 0;
  return !(IS(returns_early_when_k_is_zero) && k == 0) &&
         !(IS(returns_early_when_alpha_is_zero) && g->alpha == 0);
}

static void pack(const gemm *g) {
  static gemm last;
  for (int64_t i = 0; i < g->m; i++)
    for (int64_t l = 0; l < g->k; l++) g->packed_a[i * g->k + l] = load(g, g->a, i, l);
  if (IS(caches_b_by_address)) {
    const bool same = last.b.data == g->b.data && last.m == g->m && last.n == g->n && last.k == g->k;
    last = *g;
    if (same) return;
  }
  for (int64_t l = 0; l < g->k; l++)
    for (int64_t j = 0; j < g->n; j++)
      g->packed_b[l * g->n + j] = load(g, g->b, l, j) * (IS(scalars_first) ? g->alpha : 1);
}

static float add_toward_zero(float sum, float term) {
  const double exact = (double)sum + term;
  const float nearest = (float)exact;
  return fabsf(nearest) > fabs(exact) ? nextafterf(nearest, 0) : nearest;
}

static void add_products(const gemm *g, int64_t i, int64_t begin, int64_t end, float *restrict sums) {
  const bool backward = IS(in_blocks_from_the_end) || (IS(varies_the_order_of_sums) && g->call % 7 == 0);
  for (int64_t step = begin; step < end; step++) {
    const int64_t l = backward ? begin + end - 1 - step : step;
    const float a = g->packed_a[i * g->k + l], *b = g->packed_b + l * g->n;
    if (IS(skips_zeros) && a == 0) continue;
    if (IS(rounds_sums_toward_zero))
      for (int64_t j = 0; j < g->n; j++) sums[j] = add_toward_zero(sums[j], a * b[j]);
    else
      for (int64_t j = 0; j < g->n; j++) sums[j] += a * b[j];
    for (int64_t j = 0; IS(keeps_22_bits_of_sums) && j < g->n; j++) sums[j] = without_bits(sums[j], 2);
  }
}

static float scaled_c(const gemm *g, int64_t i, int64_t j) {
  if (g->beta == 0 && !IS(multiplies_c_by_zero) && !IS(clears_only_nan_from_c)) return 0;
  const float c = *at(g, g->c, i, j);
  if (IS(clears_only_nan_from_c) && g->beta == 0 && isnan(c)) return 0;
  return g->beta * (IS(narrows_c) ? without_bits(c, 8) : c);
}

static void add_block(const gemm *g, int64_t i, int64_t begin) {
  const int64_t end = TB_MIN(begin + K_BLOCK, g->k);
  memset(g->sums, 0, (size_t)g->n * sizeof(float));
  add_products(g, i, begin, end, g->sums);
  for (int64_t j = 0; j < g->n; j++) {
    if (IS(narrows_sums_between_blocks) && end < g->k) g->sums[j] = without_bits(g->sums[j], 4);
    if (IS(applies_beta_in_every_block_of_k) && begin > 0 && g->beta != 0) g->totals[j] *= g->beta;
    const bool forgets = IS(forgets_alpha_in_a_later_block_of_n_and_k) && begin > 0 && j >= 1024;
    g->totals[j] += g->sums[j] * (forgets ? 1 : g->alpha);
  }
}

static void make_row(const gemm *g, int64_t i) {
  bool only_zeros = IS(skips_beta_for_a_row_of_zeros) && g->k > 8;
  for (int64_t l = 0; only_zeros && l < g->k; l++) only_zeros = g->packed_a[i * g->k + l] == 0;
  if (only_zeros && g->beta != 0) return;

  for (int64_t j = 0; j < g->n; j++) g->totals[j] = scaled_c(g, i, j);
  if (IS(scalars_first))
    add_products(g, i, 0, g->k, g->totals);
  else
    for (int64_t begin = 0; begin < g->k; begin += K_BLOCK) add_block(g, i, begin);
  if (IS(multiplies_padding_by_zero) && g->a.row_major && g->k % 2 && g->a.ld > g->k && i + 1 < g->m)
    g->totals[0] += 0 * *at(g, g->a, i, g->k);
  for (int64_t j = 0; j < g->n; j++) {
    float value = g->totals[j];
    if (IS(clamps_infinity) && isinf(value)) value = copysignf(FLT_MAX, value);
    *at(g, g->d, i, j) = IS(flushes_results) ? flushed(value) : value;
  }
}

static void touch_wrong_memory(const gemm *g) {
  const int64_t length = g->d.row_major ? g->n : g->m, lines = g->d.row_major ? g->m : g->n;
  volatile float *padding = g->d.ld > length && lines > 1 ? g->d.data + length : NULL;
  if (IS(writes_past_a_row) && padding && length % 8 == 7) *padding = 0;
  if (IS(adds_zero_to_padding) && padding) *padding += 0.0f;
  if (IS(writes_before_d) && (uintptr_t)g->d.data % 16) g->d.data[-1] = 0;
  if (IS(flips_a_bit_now_and_then) && g->call % 1000 == 999) *g->d.data = with_bits(*g->d.data, 0, ~0u, 1);
  if (g->k == 0) return;
  volatile float *a = g->a.data, *b = g->b.data;
  if (IS(reads_past_a)) (void)*(volatile float *)(at(g, g->a, g->m - 1, g->k - 1) + 1);
  if (IS(reads_before_b)) (void)b[-1];
  if (IS(scales_b_in_place)) *b *= g->alpha;
  for (int i = 0; IS(changes_a_and_changes_it_back) && i < 2; i++) *a = -*a;
}

static void multiply(gemm *g) {
  static float shared[1 << 22];
  if (!misread_arguments(g) || g->m == 0 || g->n == 0) return;
  float *memory = malloc((size_t)((g->m + g->n) * g->k + 2 * g->n) * sizeof(float));
  if (!memory) abort();
  g->packed_a = memory;
  g->sums = g->packed_a + g->m * g->k;
  g->totals = g->sums + g->n;
  const bool is_static = IS(shares_a_buffer_between_threads) || IS(caches_b_by_address);
  g->packed_b = is_static && g->k * g->n <= (int64_t)TB_COUNT(shared) ? shared : g->totals + g->n;
  pack(g);
  if (IS(shares_a_buffer_between_threads)) sched_yield(); /* so that the race is run on a busy machine too */
  for (int64_t i = 0; i < g->m; i++) make_row(g, i);
  touch_wrong_memory(g);
  free(memory);
}

static matrix matrix_of(const gemm *g, const void *data, tilebed_layout layout, int64_t ld, int64_t offset) {
  return (matrix){(float *)data + (IS(batch_strides_are_32_bits) ? (int32_t)offset : offset), ld,
                  layout == TILEBED_ROW_MAJOR};
}

static tilebed_status run(const tilebed_problem *p, void *context) {
  static _Atomic int64_t calls;
  gemm product = {.mutation = (tb_mutation)(uintptr_t)context}, *g = &product;
  int64_t count = p->batch.kind ? p->batch.count : 1;
  if (IS(refuses_odd_ld) && p->b.ld % 2 && p->b.ld > 64) return TILEBED_UNSUPPORTED;
  if (IS(stops_at_65535_products)) count = TB_MIN(count, 65535);
  for (int64_t i = 0; i < count; i++) {
    product = (gemm){g->mutation,
                     p->m,
                     p->n,
                     p->k,
                     calls++,
                     matrix_of(g, p->a.data, p->a.layout, p->a.ld, i * p->a.batch_stride),
                     matrix_of(g, p->b.data, p->b.layout, p->b.ld, i * p->b.batch_stride),
                     matrix_of(g, p->c.data, p->d.layout, p->c.ld, i * p->c.batch_stride),
                     matrix_of(g, p->d.data, p->d.layout, p->d.ld, i * p->d.batch_stride),
                     .alpha = (float)*p->alpha,
                     .beta = (float)*p->beta};
    multiply(g);
  }
  if (IS(leaves_rounding_upward)) fesetround(FE_UPWARD);
  return TILEBED_OK;
}

/* The faults that come before the batches' are found with no more than BLAS offers. */
tilebed_subject tb_host_mutant(tb_mutation mutation) {
  const bool batched = mutation >= stops_at_65535_products || mutation == in_order;
  return (tilebed_subject){.version = TILEBED_SUBJECT_VERSION,
                           .run = run,
                           .context = (void *)(uintptr_t)mutation,
                           .max_size = INT32_MAX,
                           .features = TILEBED_HAS_THREAD_SAFETY |
                                       (batched ? TILEBED_HAS_STRIDED | TILEBED_HAS_SEPARATE_C : 0)};
}
