/* The reference gives the sums of products in f64. The epilogue is applied here, where its terms are at hand
 * for the error bound. */
#include "testbed/harness/oracle.h"

#include "reference/numbers.h"
#include "testbed/core/geometry.h"
#include "testbed/harness/product.h"

#include <math.h>

void tb_oracle_close(tb_oracle *oracle) {
  tb_device *device = oracle->reference.device;
  if (oracle->device_values) device->calls->release(device, oracle->device_values);
  const tb_growable all[] = {oracle->want,   oracle->bound, oracle->typical,
                             oracle->source, oracle->spare, oracle->rebuilt_a};
  for (size_t i = 0; i < TB_COUNT(all); i++) free(all[i].data);
}

/* ---- The epilogue ---- */

/* Spreads a scale or the bias over a whole matrix. */
static void read_vector(const tb_product *p, int which, tilebed_axis axis, double *values) {
  tb_view view = tb_tensor_image(&p->buffers->tensors[which], p->index);
  view.row_stride = axis == TILEBED_PER_ROW;
  view.column_stride = axis == TILEBED_PER_COLUMN;
  tb_read_matrix(view, p->m, p->n, values);
}

/* want = factor * want + weight * source, as s32 arithmetic gives it. */
static void combine_words(const tb_product *p, double factor, double weight) {
  for (int64_t i = 0; i < p->elements; i++)
    p->want[i] = (int32_t)((uint32_t)(int32_t)factor * (uint32_t)(int32_t)p->want[i] +
                           (uint32_t)(int32_t)weight * (uint32_t)(int32_t)p->source[i]);
}

/* Turns the sums of magnitudes in `bound` into the errors of the sums themselves. */
static void bound_sums(const tb_product *p, bool inexact) {
  const tb_precision precision = p->precision;
  /* Partial sums lie near the line from 0 to the sum, and wander from it by the products' root sum square. */
  const double wander = 1 / sqrt((double)TB_MAX(p->planes * p->k, 1));
  for (int64_t i = 0; p->typical && i < p->elements; i++)
    p->typical[i] = precision.typical * (fabs(p->want[i]) + wander * p->bound[i]);
  for (int64_t i = 0; i < p->elements; i++) {
    const double error = inexact ? precision.worst * p->bound[i] + precision.underflow : 0;
    p->bound[i] = error + precision.epilogue * (fabs(p->want[i]) + error);
  }
}

/* Multiplies by `factor`, or with `each` by the elements of `source`. */
static void multiply(const tb_product *p, double factor, bool each) {
  double *arrays[] = {p->want, p->bound, p->typical};
  for (size_t which = 0; which < TB_COUNT(arrays); which++)
    for (int64_t i = 0; arrays[which] && i < p->elements; i++) {
      const double by = each ? p->source[i] : factor;
      arrays[which][i] *= which == 0 ? by : fabs(by);
    }
}

void tb_add_source(const tb_product *p, double weight) {
  const tb_precision precision = p->precision;
  const double worst = precision.epilogue + (precision.folds ? precision.worst : 0);
  const double typical = precision.epilogue + (precision.folds ? precision.typical : 0);
  if (p->buffers->problem.types.d == TILEBED_S32) {
    combine_words(p, 1, weight);
    return;
  }
  for (int64_t i = 0; i < p->elements; i++) p->want[i] += weight * p->source[i];
  for (int64_t i = 0; p->bound && i < p->elements; i++) p->bound[i] += worst * fabs(weight * p->source[i]);
  for (int64_t i = 0; p->typical && i < p->elements; i++)
    p->typical[i] += typical * fabs(weight * p->source[i]);
}

static bool rounds_twice(const tb_buffers *buffers) {
  return buffers->subject->declared.limits & TILEBED_ROUNDS_TWICE && buffers->plan.beta != 0;
}

/* Allows for rounding both terms to D's type, in which either may overflow. */
static void allow_early_rounding(const tb_product *p, double weight) {
  const tb_format *d = tb_format_of(p->buffers->problem.types.d);
  const double unit = ldexp(1, -d->precision), least = d->integer ? 1 : ldexp(2 * unit, d->min_exponent);
  for (int64_t i = 0; i < p->elements; i++) {
    const double product = fabs(p->want[i]) + p->bound[i], source = fabs(weight * p->source[i]);
    p->bound[i] += fmax(product, source) > d->highest ? INFINITY : unit * (product + source) + least;
  }
}

void tb_apply_real_terms(const tb_product *p) {
  const tb_problem *problem = &p->buffers->problem;
  const tb_data_plan *plan = &p->buffers->plan;
  if (plan->alpha != 1 && problem->types.d == TILEBED_S32) {
    for (int64_t i = 0; i < p->elements; i++) p->source[i] = 0;
    combine_words(p, plan->alpha, 0);
  } else if (plan->alpha != 1 && p->k > 0) {
    multiply(p, plan->alpha, false);
  }
  const tilebed_axis scales[] = {problem->scale_a, problem->scale_b};
  for (int i = 0; i < 2; i++)
    if (scales[i]) {
      read_vector(p, TB_SCALE_A + i, scales[i], p->source);
      multiply(p, 1, true);
    }
  if (plan->beta != 0) {
    tb_read_matrix(tb_buffers_image(p->buffers, TB_C, p->index), p->m, p->n, p->source);
    if (p->bound && rounds_twice(p->buffers)) allow_early_rounding(p, plan->beta);
    tb_add_source(p, plan->beta);
  }
  if (problem->bias) {
    read_vector(p, TB_BIAS, problem->bias, p->source);
    tb_add_source(p, 1);
  }
}

/* No activation's slope passes 1.13. Both GELUs and SiLU are x times a factor from 0 to 1 that is good to a
 * few units of roundoff, and at minus infinity each formula gives NaN. */
static void activate(const tb_product *p) {
  const tilebed_activation activation = p->buffers->problem.activation;
  const double least = ldexp(1, tb_format_of(tb_scalar_type(p->buffers->problem.types))->min_exponent);
  for (int64_t i = 0; activation == TILEBED_RELU && i < p->elements; i++)
    if (p->want[i] < 0) {
      if (p->bound) p->bound[i] = isinf(p->want[i]) ? 0 : fmax(p->bound[i] + p->want[i], 0);
      p->want[i] = 0;
    }
  for (int64_t i = 0; activation > TILEBED_RELU && i < p->elements; i++) {
    const double x = p->want[i];
    p->want[i] = tb_activate(activation, x);
    p->bound[i] = 1.13 * p->bound[i] + p->precision.epilogue * fabs(x) + least;
  }
}

/* ---- A user's epilogue ---- */

static tilebed_status evaluate(const tb_product *p, double *values) {
  tb_device *device = p->oracle->reference.device;
  const size_t bytes = (size_t)p->elements * sizeof(double);
  double *on_device;
  TB_TRY(tb_device_values(p, &on_device));
  TB_TRY(device->calls->copy(device, on_device, values, bytes));
  TB_TRY(tb_device_epilogue(&p->oracle->reference, p->buffers->args.epilogue,
                            tb_scalar_type(p->buffers->problem.types), on_device, p->m, p->n, p->index));
  return device->calls->copy(device, values, on_device, bytes);
}

/* Its argument is exact, but for the sign of a zero, so it is tried with both. */
static tilebed_status apply_users_epilogue(const tb_product *p) {
  for (int64_t i = 0; i < p->elements; i++) p->source[i] = p->want[i] == 0 ? -p->want[i] : p->want[i];
  TB_TRY(evaluate(p, p->want));
  TB_TRY(evaluate(p, p->source));
  const bool integers = p->buffers->problem.types.d == TILEBED_S32;
  for (int64_t i = 0; i < p->elements; i++) {
    const bool agree = p->want[i] == p->source[i] || (isnan(p->want[i]) && isnan(p->source[i]));
    p->bound[i] = integers ? 0 : p->precision.epilogue * fabs(p->want[i]);
    if (!agree) p->want[i] = 0, p->bound[i] = INFINITY;
  }
  return TILEBED_OK;
}

/* ---- All of it ---- */

/* An uncertainty about the intermediate is an error of the second product's sums, and makes its terms larger.
 */
static void add_uncertainties(const tb_product *p, const double *uncertainties) {
  const double growth = (1 + p->precision.worst) * (1 + p->precision.epilogue);
  for (int64_t i = 0; i < p->elements; i++) p->bound[i] += growth * uncertainties[i];
}

/* Where the intermediate may or may not have overflowed, nothing is known of what follows from it. */
static void excuse_unknowns(const tb_product *p, const double *uncertainties) {
  for (int64_t i = 0; i < p->elements; i++) {
    if (!isfinite(uncertainties[i])) p->want[i] = 0, p->bound[i] = INFINITY;
  }
}

static tilebed_status expect(tb_product p, double *uncertainty, tb_expectation *expected,
                             tb_verdict *verdict) {
  const tb_buffers *buffers = p.buffers;
  const tb_problem *problem = &buffers->problem;
  const tb_size size = tb_product_size(problem, p.index);
  p.m = tb_corner(problem, size.m), p.n = tb_corner(problem, size.n),
  p.k = tb_has_alpha(problem) ? size.k : 0;
  p.elements = p.planes * p.m * p.n;
  p.precision = tb_precision_of(buffers->subject, problem->types, p.planes * p.k);
  const bool bounded = !buffers->plan.exact || problem->activation > TILEBED_RELU || rounds_twice(buffers);
  const bool inexact_sums = !buffers->plan.exact_sums || (!buffers->plan.exact && p.precision.folds);
  const bool statistical = tb_is_full_precision(problem->data) && p.precision.typical > 0 && p.k > 0 &&
                           !problem->activation && !tb_op_of(problem)->has_intermediate &&
                           !rounds_twice(buffers);

  tb_growable *arrays[] = {&p.oracle->want, &p.oracle->bound, &p.oracle->typical, &p.oracle->source};
  for (size_t i = 0; i < TB_COUNT(arrays); i++) TB_TRY(tb_reserve(arrays[i], p.elements, sizeof(double)));
  p.want = p.oracle->want.data;
  p.bound = bounded ? p.oracle->bound.data : NULL;
  p.typical = statistical ? p.oracle->typical.data : NULL;
  p.source = p.oracle->source.data;

  for (int plane = 0; plane < p.planes; plane++)
    p.a[plane] = tb_buffers_image(&buffers[plane], TB_A, p.index);
  if (tb_op_of(problem)->rebuild_a) TB_TRY(tb_op_of(problem)->rebuild_a(&p));
  TB_TRY(tb_sum_products(&p, verdict));
  if (inexact_sums) TB_TRY(tb_sum_magnitudes(&p));
  if (bounded) bound_sums(&p, inexact_sums);
  double *uncertainties = p.oracle->typical.data; /* free, since it has no RMS test */
  if (uncertainty) TB_TRY(tb_sum_uncertainties(&p, uncertainty, uncertainties));
  if (uncertainty) add_uncertainties(&p, uncertainties);
  tb_op_of(problem)->apply_linear_terms(&p);
  activate(&p);
  if (uncertainty) excuse_unknowns(&p, uncertainties);
  if (problem->epilogue && p.elements) {
    p.bound = p.oracle->bound.data;
    TB_TRY(apply_users_epilogue(&p));
  }
  *expected = (tb_expectation){p.want, p.bound, p.typical};
  return TILEBED_OK;
}

tilebed_status tb_expect(tb_oracle *oracle, const tb_fixture *fixture, int64_t index,
                         tb_expectation *expected, tb_verdict *verdict) {
  const tb_product p = {oracle, fixture->parts, tb_op_of(&fixture->call)->outputs, .index = index};
  return expect(p, fixture->has_uncertainty ? fixture->uncertainty.data : NULL, expected, verdict);
}

tilebed_status tb_expect_intermediate(tb_oracle *oracle, const tb_fixture *fixture, tb_expectation *expected,
                                      tb_verdict *verdict) {
  return expect((tb_product){oracle, &fixture->parts[TB_OTHER], .planes = 1}, NULL, expected, verdict);
}
