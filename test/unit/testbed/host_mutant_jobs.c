/* Element by element, with sums in f32. `IS(x)` marks where fault x lives. */
#include "unit/testbed/host_mutant_jobs.h"

#include "base/arithmetic.h"
#include "reference/numbers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define IS(fault) (mutation == (fault))

static tb_view view_of(tilebed_input x, tilebed_layout within, tilebed_batching kind, int64_t batch) {
  void *data = kind == TILEBED_ARRAY ? ((void *const *)x.data)[batch] : (void *)x.data;
  tb_view view = x.layout == TILEBED_INTERLEAVED_32 ? tb_interleaved_view(data, x.type, within, x.ld)
                                                    : tb_matrix_view(data, x.type, x.layout, x.ld);
  view.batch_stride = x.batch_stride;
  return tb_view_at(view, batch, 0, 0);
}

static tb_view output_view(const tilebed_problem *p, bool of_c, int64_t batch) {
  const tilebed_addend x = of_c ? p->c : (tilebed_addend){p->d.data, p->d.ld, p->d.batch_stride};
  return view_of((tilebed_input){x.data, p->d.type, p->d.layout, x.ld, x.batch_stride}, TILEBED_ROW_MAJOR,
                 p->batch.kind, batch);
}

static float get(tb_view view, int64_t row, int64_t column) {
  double value;
  tb_read_matrix(tb_view_at(view, 0, row, column), 1, 1, &value);
  return (float)value;
}

static void set(tb_view view, int64_t row, int64_t column, double value) {
  tb_write_matrix(tb_view_at(view, 0, row, column), 1, 1, &value);
}

static float sum_of(tb_view a, tb_view b, int64_t i, int64_t j, int64_t k) {
  float sum = 0;
  for (int64_t l = 0; l < k; l++) sum = fmaf(get(a, i, l), get(b, l, j), sum);
  return sum;
}

/* ---- Fused ---- */

static float vector_at(tilebed_vector vector, int64_t i, int64_t j, float absent) {
  const tb_view view = {(void *)vector.data, vector.type, vector.axis == TILEBED_PER_ROW,
                        .column_stride = vector.axis == TILEBED_PER_COLUMN};
  return vector.data ? get(view, i, j) : absent;
}

static float finish(const tilebed_problem *p, float sum, int64_t i, int64_t j) {
  float x = (float)*p->alpha * vector_at(p->scale_a, i, j, 1) * vector_at(p->scale_b, i, j, 1) * sum;
  if (*p->beta != 0) x += (float)*p->beta * get(output_view(p, true, 0), i, j);
  x += vector_at(p->bias, i, j, 0);
  if (p->activation == TILEBED_GELU) return x * erfcf(-x * (float)M_SQRT1_2) / 2;
  if (p->activation == TILEBED_SILU) return x / (1 + expf(-x));
  return p->activation == TILEBED_RELU && x < 0 ? 0 : x;
}

static double narrow_middle(tb_job_mutation mutation, const tilebed_problem *first, float x) {
  double rounded = x;
  tb_round_to(first->a.type, &rounded, 1);
  if (IS(skips_the_middle_rounding) || IS(keeps_a_wide_middle)) return x;
  if (IS(keeps_fractions_of_the_middle)) return fmin(fmax(x, INT8_MIN), INT8_MAX);
  if (IS(truncates_the_middle) && isnormal(x)) return ldexp(trunc(ldexp(x, 10 - ilogbf(x))), ilogbf(x) - 10);
  if (IS(wraps_the_middle)) return (int8_t)llrintf(x);
  return IS(loses_nan_in_the_first_relu) && first->activation == TILEBED_RELU ? fmax(rounded, 0) : rounded;
}

static void multiply_fused(tb_job_mutation mutation, tilebed_problem first, tilebed_problem second,
                           double *middle) {
  if (IS(forgets_the_first_relu) && first.activation == TILEBED_RELU) first.activation = TILEBED_IDENTITY;
  if (IS(takes_the_second_bias_for_the_first) && first.bias.axis == TILEBED_PER_ROW &&
      second.bias.axis == TILEBED_PER_ROW)
    first.bias = second.bias;
  if (IS(takes_interleaved_b_for_packed)) second.b.ld = TB_INTERLEAVE * second.n;
  const tb_view a = view_of(first.a, TILEBED_ROW_MAJOR, TILEBED_SINGLE, 0),
                d = output_view(&second, false, 0);
  const tb_view b0 = view_of(first.b, TILEBED_COLUMN_MAJOR, TILEBED_SINGLE, 0);
  const tb_view b1 = view_of(second.b, TILEBED_COLUMN_MAJOR, TILEBED_SINGLE, 0);
  const int64_t k = *first.alpha == 0 ? 0 : first.k;
  const int64_t width =
      *second.alpha == 0 ? 0 : first.n - (IS(drops_the_last_of_a_wide_middle) && first.n > 128);
  for (int64_t i = 0; i < first.m; i++) {
    float padding = 0;
    for (int64_t l = 0; IS(spreads_nan_through_a_padded_middle) && width % 8 && l < k; l++)
      padding += 0 * get(a, i, l);
    for (int64_t j = 0; j < width; j++)
      middle[j] = narrow_middle(mutation, &first, finish(&first, sum_of(a, b0, i, j, k), i, j));
    for (int64_t j = 0; j < second.n; j++)
      set(d, i, j, finish(&second, padding + sum_of(tb_view_of_doubles(middle, 0), b1, 0, j, width), i, j));
    if (IS(fills_the_holes_of_the_last_group) && second.n % 4) set(d, i, second.n, 0);
  }
}

/* ---- Planar ---- */

static int64_t own_size(tb_job_mutation mutation, const int64_t *sizes, int64_t batch, int64_t limit) {
  if (!sizes || IS(ignores_own_sizes)) return limit;
  const int64_t size = IS(takes_own_sizes_as_32_bits) && sizes[batch] > INT32_MAX ? 0 : sizes[batch];
  return TB_MAX(0, TB_MIN(size, limit));
}

typedef struct {
  tb_view a, b, c, d;
  float alpha, beta;
} plane;

static plane plane_of(const tilebed_problem *p, int64_t batch) {
  return (plane){view_of(p->a, TILEBED_ROW_MAJOR, p->batch.kind, batch),
                 view_of(p->b, TILEBED_ROW_MAJOR, p->batch.kind, batch),
                 output_view(p, true, batch),
                 output_view(p, false, batch),
                 (float)*p->alpha,
                 (float)*p->beta};
}

static void multiply_planar(tb_job_mutation mutation, tb_call call, int64_t batch) {
  const tilebed_problem *p = &call.parts[TB_MAIN];
  if (IS(takes_the_real_ld_for_the_imaginary))
    call.parts[TB_OTHER].b.ld = TB_MIN(p->b.ld, call.parts[TB_OTHER].b.ld);
  const plane x = plane_of(p, batch), y = plane_of(&call.parts[TB_OTHER], batch);
  const float a_sign = call.conjugate_a != IS(flips_the_conjugate_of_a) ? -1 : 1;
  const float b_sign = call.conjugate_b != IS(flips_the_conjugate_of_b) ? -1 : 1;
  const float beta_i = IS(conjugates_beta) ? -y.beta : y.beta;
  const bool adds = x.beta != 0 || (y.beta != 0 && !IS(takes_an_imaginary_beta_for_zero));
  const int64_t m = own_size(mutation, call.sizes.m, batch, p->m),
                n = own_size(mutation, call.sizes.n, batch, p->n);
  const int64_t k = x.alpha == 0 && y.alpha == 0 ? 0 : own_size(mutation, call.sizes.k, batch, p->k);
  if (IS(skips_a_product_without_k) && call.sizes.k && call.sizes.k[batch] == 0) return;
  for (int64_t i = 0; i < m; i++)
    for (int64_t j = 0; j < n; j++) {
      const float real = sum_of(x.a, x.b, i, j, k) - a_sign * b_sign * sum_of(y.a, y.b, i, j, k);
      const float imaginary = b_sign * sum_of(x.a, y.b, i, j, k) + a_sign * sum_of(y.a, x.b, i, j, k);
      float u = adds ? get(x.c, i, j) : 0;
      const float v = adds ? get(y.c, i, j) : 0;
      set(x.d, i, j, x.alpha * real - y.alpha * imaginary + x.beta * u - beta_i * v);
      if (adds && IS(reads_c_after_writing_a_plane)) u = get(x.c, i, j);
      set(y.d, i, j, x.alpha * imaginary + y.alpha * real + x.beta * v + beta_i * u);
    }
}

/* ---- As subjects ---- */

static tilebed_status run(const tb_call *call, void *context) {
  const tb_job_mutation mutation = (tb_job_mutation)(uintptr_t)context;
  const tilebed_problem *p = &call->parts[TB_MAIN];
  double middle[256];
  if (tb_op_of(call)->has_intermediate) multiply_fused(mutation, call->parts[TB_OTHER], *p, middle);
  for (int64_t batch = 0; tb_op_of(call)->outputs == 2 && batch < (p->batch.kind ? p->batch.count : 1);
       batch++)
    multiply_planar(mutation, *call, batch);
  return TILEBED_OK;
}

static tilebed_status refuse(const tilebed_problem *problem, void *context) {
  (void)problem, (void)context;
  return TILEBED_UNSUPPORTED;
}

tilebed_status tb_job_mutant(tb_job_subject which, tb_job_mutation mutation, tb_subject *subject) {
  static const tilebed_type types[] = {
      [fused_f16] = TILEBED_F16,  [fused_bf16] = TILEBED_BF16, [fused_s8] = TILEBED_S8,
      [interleaved] = TILEBED_S8, [planar_f16] = TILEBED_F16,  [planar_array] = TILEBED_F32};
  const bool fused = which < planar_f16;
  const tilebed_subject declared = {
      TILEBED_SUBJECT_VERSION,
      .run = refuse,
      .context = (void *)(uintptr_t)mutation,
      .a = types[which],
      .layouts = fused ? TILEBED_LAYOUTS(TILEBED_ROW_MAJOR, TILEBED_COLUMN_MAJOR, TILEBED_ROW_MAJOR) : 0,
      .features = TILEBED_HAS_SEPARATE_C | TILEBED_HAS_BIAS | TILEBED_HAS_SCALES | TILEBED_HAS_ACTIVATION |
                  (which == planar_array ? TILEBED_HAS_ARRAY : TILEBED_HAS_STRIDED),
      .tile_m = 8,
      .tile_n = 16,
      .tile_k = 8};
  const tilebed_status status = tb_subject_foreign(&declared, NULL, subject);
  while (strcmp(tb_op_names[subject->op], fused ? "fused" : "planar") != 0) subject->op++;
  if (which == planar_array) subject->batching = TILEBED_ARRAY;
  subject->interleaved = which == interleaved;
  subject->conjugate_a = which == planar_f16;
  subject->conjugate_b = which == planar_array;
  subject->widest_intermediate = 256;
  subject->run_call = run;
  return status;
}
