/* The reference gives the sums of products in f64. The epilogue is applied here, where its terms are at hand
 * for the error bound. */
#include "testbed/rig/oracle.h"

#include "reference/numbers.h"
#include "testbed/geometry.h"
#include "testbed/rig/precision.h"

#include <inttypes.h>
#include <math.h>

enum {
  CROSS_CHECKED_PRODUCTS = 3, /* of a batch */
  CROSS_CHECKED_ELEMENTS = 1 << 18
};

typedef struct {
  tb_oracle *oracle;
  const tb_scene *scene;
  int64_t index, m, n, k, elements; /* k is 0 where alpha is */
  tb_precision precision;
  double *want, *bound, *typical, *addend;
} product;

void tb_oracle_close(tb_oracle *oracle) {
  tb_device *device = oracle->reference.device;
  if (oracle->device_sums) device->calls->release(device, oracle->device_sums);
  const tb_growable all[] = {oracle->want, oracle->bound, oracle->typical, oracle->addend, oracle->spare};
  for (size_t i = 0; i < TB_COUNT(all); i++) free(all[i].data);
}

/* ---- Sums ---- */

static tb_reference_problem sums_of(const product *p, tb_view a, tb_view b, double *sums) {
  const tb_view d = tb_view_of_doubles(sums, p->n);
  return (tb_reference_problem){.m = p->m, .n = p->n, .k = p->k, .a = a, .b = b, .d = d, .alpha = 1};
}

static tilebed_status sum_on_host(const product *p, tb_view a, tb_view b, double *sums) {
  const tb_reference_problem problem = sums_of(p, a, b, sums);
  return tb_host_gemm(&problem) ? TILEBED_OK
                                : TB_FAIL(TILEBED_OUT_OF_MEMORY, "the reference is out of memory");
}

/* Leaves the sum of |a b| in `bound`. */
static tilebed_status sum_magnitudes(const product *p) {
  const int64_t count = (p->m + p->n) * p->k;
  TB_TRY(tb_reserve(&p->oracle->spare, count, sizeof(double)));
  double *a = p->oracle->spare.data, *b = a + p->m * p->k;
  tb_read_matrix(tb_scene_image(p->scene, TB_A, p->index), p->m, p->k, a);
  tb_read_matrix(tb_scene_image(p->scene, TB_B, p->index), p->k, p->n, b);
  for (int64_t i = 0; i < count; i++) a[i] = fabs(a[i]);
  return sum_on_host(p, tb_view_of_doubles(a, p->k), tb_view_of_doubles(b, p->n), p->bound);
}

static bool affords_cross_check(const product *p) {
  const tb_device *device = p->oracle->reference.device;
  if (!device || p->k == 0 || p->index >= CROSS_CHECKED_PRODUCTS) return false;
  if (device->info.simulated) return p->elements * (p->k + 4) <= 1 << 14;
  return p->elements <= CROSS_CHECKED_ELEMENTS && p->k <= 1 << 12;
}

static tilebed_status cross_check(const product *p, tb_verdict *verdict) {
  tb_oracle *oracle = p->oracle;
  tb_device *device = oracle->reference.device;
  if (!oracle->device_sums)
    TB_TRY(device->calls->allocate(device, CROSS_CHECKED_ELEMENTS * sizeof(double), &oracle->device_sums));
  const tb_reference_problem problem = sums_of(p, tb_scene_live(p->scene, TB_A, p->index),
                                               tb_scene_live(p->scene, TB_B, p->index), oracle->device_sums);
  TB_TRY(tb_device_gemm(&oracle->reference, &problem));
  double *sums = p->addend;
  TB_TRY(device->calls->copy(device, sums, oracle->device_sums, (size_t)p->elements * sizeof(double)));
  for (int64_t i = 0; i < p->elements; i++)
    if (sums[i] != p->want[i] && !(isnan(sums[i]) && isnan(p->want[i]))) {
      tb_verdict_fail(verdict, TB_CHECK_REFERENCES,
                      "sum (%" PRId64 ", %" PRId64
                      ") is %.17g by the host's reference and %.17g by the device's",
                      i / p->n, i % p->n, p->want[i], sums[i]);
      break;
    }
  return TILEBED_OK;
}

/* ---- The epilogue ---- */

/* Spreads a scale or the bias over a whole matrix. */
static void read_vector(const product *p, int which, tilebed_axis axis, double *values) {
  tb_view view = tb_tensor_image(&p->scene->tensors[which], p->index);
  view.row_stride = axis == TILEBED_PER_ROW;
  view.column_stride = axis == TILEBED_PER_COLUMN;
  tb_read_matrix(view, p->m, p->n, values);
}

/* want = factor * want + weight * addend, as s32 arithmetic gives it. */
static void combine_words(const product *p, double factor, double weight) {
  for (int64_t i = 0; i < p->elements; i++)
    p->want[i] = (int32_t)((uint32_t)(int32_t)factor * (uint32_t)(int32_t)p->want[i] +
                           (uint32_t)(int32_t)weight * (uint32_t)(int32_t)p->addend[i]);
}

/* Turns the sums of magnitudes in `bound` into the errors of the sums themselves. */
static void bound_sums(const product *p, bool inexact) {
  const tb_precision precision = p->precision;
  /* Partial sums lie near the line from 0 to the sum, and wander from it by the products' root sum square. */
  const double wander = 1 / sqrt((double)TB_MAX(p->k, 1));
  for (int64_t i = 0; p->typical && i < p->elements; i++)
    p->typical[i] = precision.typical * (fabs(p->want[i]) + wander * p->bound[i]);
  for (int64_t i = 0; i < p->elements; i++) {
    const double error = inexact ? precision.worst * p->bound[i] + precision.underflow : 0;
    p->bound[i] = error + precision.epilogue * (fabs(p->want[i]) + error);
  }
}

/* Multiplies by `factor`, or with `each` by the elements of `addend`. */
static void multiply(const product *p, double factor, bool each) {
  double *arrays[] = {p->want, p->bound, p->typical};
  for (size_t which = 0; which < TB_COUNT(arrays); which++)
    for (int64_t i = 0; arrays[which] && i < p->elements; i++) {
      const double by = each ? p->addend[i] : factor;
      arrays[which][i] *= which == 0 ? by : fabs(by);
    }
}

static void add(const product *p, double weight) {
  const tb_precision precision = p->precision;
  const double worst = precision.epilogue + (precision.folds ? precision.worst : 0);
  const double typical = precision.epilogue + (precision.folds ? precision.typical : 0);
  if (p->scene->trial.types.d == TILEBED_S32) {
    combine_words(p, 1, weight);
    return;
  }
  for (int64_t i = 0; i < p->elements; i++) p->want[i] += weight * p->addend[i];
  for (int64_t i = 0; p->bound && i < p->elements; i++) p->bound[i] += worst * fabs(weight * p->addend[i]);
  for (int64_t i = 0; p->typical && i < p->elements; i++)
    p->typical[i] += typical * fabs(weight * p->addend[i]);
}

static void apply_linear_terms(const product *p) {
  const tb_trial *trial = &p->scene->trial;
  const tb_data_plan *plan = &p->scene->plan;
  if (plan->alpha != 1 && trial->types.d == TILEBED_S32) {
    for (int64_t i = 0; i < p->elements; i++) p->addend[i] = 0;
    combine_words(p, plan->alpha, 0);
  } else if (plan->alpha != 1 && p->k > 0) {
    multiply(p, plan->alpha, false);
  }
  const tilebed_axis scales[] = {trial->scale_a, trial->scale_b};
  for (int i = 0; i < 2; i++)
    if (scales[i]) {
      read_vector(p, TB_SCALE_A + i, scales[i], p->addend);
      multiply(p, 1, true);
    }
  if (plan->beta != 0) {
    tb_read_matrix(tb_scene_image(p->scene, TB_C, p->index), p->m, p->n, p->addend);
    add(p, plan->beta);
  }
  if (trial->bias) {
    read_vector(p, TB_BIAS, trial->bias, p->addend);
    add(p, 1);
  }
}

/* No activation's slope passes 1.13. GELU and SiLU are x times a factor from 0 to 1 that is good to a few
 * units of roundoff, and at minus infinity both formulas give NaN. */
static void activate(const product *p) {
  const tilebed_activation activation = p->scene->trial.activation;
  const double least = ldexp(1, tb_format_of(tb_scalar_type(p->scene->trial.types))->min_exponent);
  for (int64_t i = 0; activation == TILEBED_RELU && i < p->elements; i++)
    if (p->want[i] < 0) {
      if (p->bound) p->bound[i] = isinf(p->want[i]) ? 0 : fmax(p->bound[i] + p->want[i], 0);
      p->want[i] = 0;
    }
  for (int64_t i = 0; activation > TILEBED_RELU && i < p->elements; i++) {
    const double x = p->want[i];
    p->want[i] = x * (activation == TILEBED_GELU ? erfc(-x * M_SQRT1_2) / 2 : 1 / (1 + exp(-x)));
    p->bound[i] = 1.13 * p->bound[i] + p->precision.epilogue * fabs(x) + least;
  }
}

tilebed_status tb_expect(tb_oracle *oracle, const tb_scene *scene, int64_t index, tb_expectation *expected,
                         tb_verdict *verdict) {
  const tb_trial *trial = &scene->trial;
  const tb_size size = tb_product_size(trial, index);
  product p = {
      oracle, scene, index, size.m, size.n, trial->alpha == 0 ? 0 : size.k, .elements = size.m * size.n};
  p.precision = tb_precision_of(scene->subject, trial->types, p.k);
  const bool bounded = !scene->plan.exact || trial->activation > TILEBED_RELU;
  const bool inexact_sums = !scene->plan.exact_sums || (!scene->plan.exact && p.precision.folds);
  const bool statistical = (trial->data == TB_DATA_UNIFORM || trial->data == TB_DATA_POSITIVE) &&
                           p.precision.typical > 0 && p.k > 0 && !trial->activation;

  tb_growable *arrays[] = {&oracle->want, &oracle->bound, &oracle->typical, &oracle->addend};
  for (size_t i = 0; i < TB_COUNT(arrays); i++) TB_TRY(tb_reserve(arrays[i], p.elements, sizeof(double)));
  p.want = oracle->want.data;
  p.bound = bounded ? oracle->bound.data : NULL;
  p.typical = statistical ? oracle->typical.data : NULL;
  p.addend = oracle->addend.data;

  TB_TRY(sum_on_host(&p, tb_scene_image(scene, TB_A, index), tb_scene_image(scene, TB_B, index), p.want));
  if (affords_cross_check(&p)) TB_TRY(cross_check(&p, verdict));
  if (inexact_sums) TB_TRY(sum_magnitudes(&p));
  if (bounded) bound_sums(&p, inexact_sums);
  apply_linear_terms(&p);
  activate(&p);
  *expected = (tb_expectation){p.want, p.bound, p.typical};
  return TILEBED_OK;
}
