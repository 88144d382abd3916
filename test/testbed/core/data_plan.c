/* Chooses the ranges of a problem's values. Exact data are whole numbers times one power of two for each
 * operand, so "how large" below always counts those units. */
#include "testbed/core/data.h"

#include "reference/numbers.h"
#include "testbed/core/precision.h"

#include <math.h>

enum { SMALL = 7 }; /* every type of 8 bits or more holds the whole numbers up to here */

typedef struct {
  const tb_subject *subject;
  const tb_problem *problem;
  const tb_format *a, *b, *d, *accumulator;
  double k, terms; /* a complex sum has two terms for each value of k */
  tb_data_plan plan;
} planner;

static double largest_whole(const tb_format *format) { return ldexp(1, format->precision) - 1; }
static bool is_signed(const tb_format *format) { return format->lowest < 0; }
/* Whether whole numbers times a power of two have room to move. */
static bool has_exponents(const tb_format *format) { return !format->integer && format->bits >= 8; }
static int subnormal_exponent(const tb_format *format) {
  return format->min_exponent - format->precision + 1;
}

static tb_range up_to(const tb_format *format, double high) {
  return (tb_range){.high = high, .either_sign = is_signed(format)};
}

/* Reals below 1 with every bit in use, none so small as to be subnormal; or all of a type that has no room
 * for that. */
static tb_range full_precision(const tb_format *format, bool positive) {
  if (!format->integer && !has_exponents(format)) return (tb_range){0, 2 * format->highest, -1, !positive};
  const int bits = format->integer ? format->precision : TB_MIN(format->precision + 8, 53);
  const double top = ldexp(1, bits);
  if (format->integer && !positive) return up_to(format, fmax(format->highest, -format->lowest));
  return (tb_range){positive ? top / 2 : top / 32, top - 1, format->integer ? 0 : -bits, !positive};
}

/* ---- The epilogue's share ---- */

double tb_lowest_bit(double value) {
  if (!isnormal(value)) return INFINITY;
  int exponent;
  const int64_t significand = (int64_t)ldexp(frexp(fabs(value), &exponent), 53);
  return ldexp((double)(significand & -significand), exponent - 53);
}

/* The largest sum that the epilogue takes without rounding; negative if C and the bias already round. */
static double room_in_epilogue(const planner *p, double limit) {
  const tb_data_plan *plan = &p->plan;
  const double of_sums = ldexp(1, plan->a.exponent + plan->b.exponent), of_c = ldexp(1, plan->c.exponent);
  const double alpha = (fabs(plan->alpha) + fabs(plan->alpha_i)) * of_sums,
               beta = (fabs(plan->beta) + fabs(plan->beta_i)) * of_c;
  const double bias = p->problem->bias ? 1 : 0;
  const double scales = pow(plan->scale.high, !!p->problem->scale_a + !!p->problem->scale_b);
  const double alpha_unit = fmin(tb_lowest_bit(plan->alpha), tb_lowest_bit(plan->alpha_i)) * of_sums;
  const double beta_unit = fmin(tb_lowest_bit(plan->beta), tb_lowest_bit(plan->beta_i)) * of_c;
  const double left = limit * fmin(alpha_unit, fmin(beta_unit, tb_lowest_bit(bias))) - beta * plan->c.high -
                      bias * plan->bias.high;
  return alpha == 0 ? copysign(INFINITY, left) : left / (alpha * scales * p->terms);
}

/* Where beta is far from alpha, C makes up the difference, so that neither term hides the other. */
static int balancing_exponent(const planner *p) {
  const double alpha = fabs(p->plan.alpha) + fabs(p->plan.alpha_i),
               beta = fabs(p->plan.beta) + fabs(p->plan.beta_i);
  if (!isnormal(alpha) || !isnormal(beta) || p->d->max_exponent < 127) return 0;
  const int apart = ilogb(alpha) - ilogb(beta), most = p->d->max_exponent - 60;
  return abs(apart) <= 4 ? 0 : TB_MAX(-most, TB_MIN(apart, most));
}

/* ---- Whole numbers ---- */

/* Sums stay within the budget, and mostly within the whole numbers that D holds, so that an error of 1 shows.
 */
static void plan_small(planner *p, double budget) {
  const double visible = largest_whole(p->d) + 1;
  const bool cancels = is_signed(p->a) || is_signed(p->b);
  int high = SMALL;
  for (; high > 1; high--) {
    const double typical = cancels ? sqrt(p->k) * high * high / 3 : p->k * high * high / 4;
    if (p->k * high * high <= budget && typical <= visible / 2) break;
  }
  p->plan.a = up_to(p->a, fmin(high, largest_whole(p->a)));
  p->plan.b = up_to(p->b, fmin(high, largest_whole(p->b)));
  p->plan.period = (int64_t)ceil(p->k / floor(fmin(budget, cancels ? visible * visible : 2 * visible)));
}

static void plan_ramp(planner *p, double budget) {
  p->plan.period = (int64_t)ceil(p->k / floor(budget));
  const double product = floor(budget / ceil(p->k / (double)p->plan.period));
  const double b = fmin(floor(sqrt(product)), largest_whole(p->b));
  const double a = fmin(floor(product / b), largest_whole(p->a));
  p->plan.a = (tb_range){.low = ceil(a * 0.75), .high = a};
  p->plan.b = (tb_range){.low = ceil(b * 0.75), .high = b};
}

static double largest_sum(const planner *p) {
  const bool picks = p->problem->data == TB_DATA_WIDE_A || p->problem->data == TB_DATA_WIDE_B;
  return (picks ? 1 : ceil(p->k / (double)p->plan.period)) * p->plan.a.high * p->plan.b.high;
}

/* ---- Exponents ---- */

/* Every input and result stays normal and finite, even after alpha has been applied to an operand. */
static void spread_exponents(planner *p) {
  const int lowest = TB_MAX(p->d->min_exponent, p->accumulator->min_exponent);
  const int highest = TB_MIN(p->d->max_exponent, p->accumulator->max_exponent) -
                      ilogb((largest_sum(p) + SMALL) * p->terms * p->terms) - 3;
  const int input_lowest = TB_MAX(p->a->min_exponent, p->b->min_exponent);
  const int input_highest = TB_MIN(p->a->max_exponent, p->b->max_exponent) - 5;
  p->plan.outer.low = TB_MAX(lowest, input_lowest) / 2;
  p->plan.outer.high = TB_MAX(TB_MIN(highest, input_highest) / 2, p->plan.outer.low);
  const int inner = TB_MIN(p->plan.outer.low - input_lowest, input_highest - p->plan.outer.high);
  p->plan.inner.low = -inner;
  p->plan.inner.high = inner;
}

/* By the seed: A is subnormal, or B is, or C and the results are. */
static void sink_exponents(planner *p) {
  tb_data_plan *plan = &p->plan;
  const int a = subnormal_exponent(p->a), b = subnormal_exponent(p->b);
  if (p->problem->seed % 3 == 2) {
    const int result = TB_MAX(subnormal_exponent(p->d), subnormal_exponent(p->accumulator));
    plan->a.exponent = TB_MAX(result / 2, a);
    plan->b.exponent = TB_MAX(result - plan->a.exponent, b);
  } else {
    const bool in_a = p->problem->seed % 3 == 0;
    plan->a.exponent = in_a ? a : TB_MIN(p->a->max_exponent - 5, -b);
    plan->b.exponent = in_a ? TB_MIN(p->b->max_exponent - 5, -a) : b;
  }
  plan->c.exponent = plan->a.exponent + plan->b.exponent;
}

/* ---- The plan ---- */

static void plan_full_precision(planner *p) {
  const tb_problem *problem = p->problem;
  const bool positive = problem->data == TB_DATA_POSITIVE;
  const tilebed_type scalar = tb_scalar_type(problem->types);
  p->plan.a = full_precision(p->a, positive);
  p->plan.b = full_precision(p->b, positive);
  p->plan.c = full_precision(p->d, false);
  p->plan.c.exponent += balancing_exponent(p);
  p->plan.bias = full_precision(tb_format_of(problem->wide_bias ? scalar : problem->types.d), false);
  p->plan.scale = full_precision(tb_format_of(scalar), true);
  p->plan.exact_sums = p->accumulator->integer;
}

/* BLAS lets a matrix-vector product skip zeros, and so lose 0 * NaN. Libraries use one for a last odd row or
 * column, so somebody else's host code owes that NaN only where m and n are even. */
static bool may_skip_zeros(const planner *p) {
  return !p->subject->device && (p->problem->m % 2 || p->problem->n % 2);
}

/* Whether a subject that scales C by beta / alpha may round there. A fraction of a subnormal C is rounded
 * too. */
static bool quotient_rounds(const planner *p) {
  const double alpha = fabs(p->plan.alpha), beta = fabs(p->plan.beta);
  if (!(p->subject->declared.limits & TILEBED_DIVIDES_BY_ALPHA) || alpha == 0 || beta == 0) return false;
  const bool extreme = p->problem->data == TB_DATA_SUBNORMAL;
  return extreme ? fmod(beta, alpha) != 0
                 : fmod(beta / tb_lowest_bit(beta), alpha / tb_lowest_bit(alpha)) != 0;
}

static void plan_whole_numbers(planner *p, tb_precision precision) {
  tb_data_plan *plan = &p->plan;
  const tb_data kind = p->problem->data;
  const bool wide = kind == TB_DATA_WIDE_A || kind == TB_DATA_WIDE_B;
  plan->c = plan->bias = up_to(p->d, SMALL);
  if (wide) plan->c.high = largest_whole(p->d);
  if (kind == TB_DATA_ONES) plan->c = (tb_range){.low = 1, .high = 1};
  plan->c.exponent = balancing_exponent(p);
  plan->scale = (tb_range){.low = 1, .high = 3, .either_sign = true};

  /* Scalars that leave no useful room make the epilogue round whatever the sums are. */
  const double room = room_in_epilogue(p, precision.exact_epilogue);
  const double exact_sum = precision.exact_sum / p->terms;
  double budget = fmin(exact_sum, room >= SMALL * SMALL ? room : INFINITY);
  /* An intermediate that overflowed would leave the second product nothing to show. */
  if (tb_op_of(p->problem)->has_intermediate && !p->d->integer) budget = fmin(budget, p->d->highest / 8);
  if (kind == TB_DATA_ONES) {
    plan->a = plan->b = (tb_range){.low = 1, .high = 1};
  } else if (wide) {
    plan->a = up_to(p->a, kind == TB_DATA_WIDE_A ? largest_whole(p->a) : 1);
    plan->b = up_to(p->b, kind == TB_DATA_WIDE_B ? largest_whole(p->b) : 1);
    plan->a.low = plan->b.low = 1;
  } else if (kind == TB_DATA_RAMP || kind == TB_DATA_CANCEL) {
    plan_ramp(p, budget);
  } else {
    plan_small(p, budget);
    if (kind == TB_DATA_SPECIAL && may_skip_zeros(p)) plan->a.low = plan->b.low = 1;
  }
  plan->exact_sums = p->accumulator->integer || largest_sum(p) <= exact_sum;
  plan->exact = plan->exact_sums && largest_sum(p) <= room && !quotient_rounds(p);
  const bool scalable = has_exponents(p->a) && has_exponents(p->b);
  if (kind == TB_DATA_SCALED && scalable) spread_exponents(p);
  if (kind == TB_DATA_SUBNORMAL && scalable) sink_exponents(p);
  /* Some processors take a hundred times as long over a subnormal product, so a large problem has few. */
  if (kind == TB_DATA_SUBNORMAL && p->problem->periodic)
    plan->period = TB_MAX(plan->period, TB_MIN(p->problem->k / 8, 32));
}

static planner planner_for(const tb_subject *subject, const tb_problem *problem) {
  const tb_types types = problem->types;
  double scalars[] = {problem->alpha, problem->beta, problem->alpha_i, problem->beta_i};
  tb_round_to(tb_scalar_type(types), scalars, TB_COUNT(scalars));
  return (planner){
      .subject = subject,
      .problem = problem,
      .a = tb_format_of(types.a),
      .b = tb_format_of(types.b),
      .d = tb_format_of(types.d),
      .accumulator = tb_format_of(types.accumulator),
      .k = (double)TB_MAX(problem->k, 1),
      .terms =
          tb_op_of(problem)->outputs * (tb_op_of(problem)->terms ? tb_op_of(problem)->terms(problem) : 1),
      .plan = {
          .period = 1, .alpha = scalars[0], .beta = scalars[1], .alpha_i = scalars[2], .beta_i = scalars[3]}};
}

tb_data_plan tb_plan_data(const tb_subject *subject, const tb_problem *problem) {
  planner p = planner_for(subject, problem);
  if (tb_is_full_precision(problem->data))
    plan_full_precision(&p);
  else
    plan_whole_numbers(&p, tb_precision_of(subject, problem->types, problem->k));
  if (problem->types.d == TILEBED_S32) p.plan.exact = true;
  return p.plan;
}

/* B scales the intermediate down to below 8, so that no sum overflows even in f16. Sums in f16 have so loose
 * a bound that B is also thinned out until they are exact. */
tb_data_plan tb_plan_given_a(const tb_subject *subject, const tb_problem *problem, tb_range a) {
  planner p = planner_for(subject, problem);
  p.plan = tb_plan_data(subject, problem);
  const int shift = p.b->integer ? 0 : TB_MIN(2 - ilogb(a.high) - a.exponent, 0);
  p.plan.a = a;
  p.plan.b.exponent += shift;
  if (tb_is_full_precision(problem->data)) return p.plan;

  const tb_precision precision = tb_precision_of(subject, problem->types, problem->k);
  const double units = floor(precision.exact_sum / a.high); /* that a column of B may add up to */
  p.plan.b.high = fmin(fmax(floor(units / p.k), 1), SMALL);
  p.plan.b_period = problem->types.accumulator == TILEBED_F16 ? (int64_t)ceil(p.k / fmax(units, 1)) : 1;
  const double sum = ceil(p.k / (double)p.plan.b_period) * p.plan.b.high * a.high;
  const bool underflows = a.exponent + shift < p.accumulator->min_exponent && !p.b->integer;
  p.plan.exact_sums = sum <= precision.exact_sum && !underflows;
  p.plan.exact = p.plan.exact_sums && sum <= room_in_epilogue(&p, precision.exact_epilogue);
  return p.plan;
}

bool tb_suits_epilogue(const tb_subject *subject, const tb_problem *problem) {
  return problem->op == TB_PLAIN_GEMM && !problem->projected && problem->activation <= TILEBED_RELU &&
         tb_plan_data(subject, problem).exact;
}
