/* Draws a matrix from its planned range, then gives it the structure that its kind of data calls for. */
#include "testbed/core/data.h"

#include "reference/numbers.h"

#include <math.h>
#include <string.h>

typedef struct {
  double *values;
  int64_t rows, columns;
  tb_random *random;
} sheet;

static double *row_of(sheet s, int64_t row) { return s.values + row * s.columns; }

/* Each row starts at its own place, so that between them the rows still use every value of k. */
static void keep_one_in(sheet s, int64_t period) {
  for (int64_t i = 0; i < s.rows; i++)
    for (int64_t j = 0, next = tb_random_between(s.random, 0, period - 1); j < s.columns; j++)
      if (j == next)
        next += period;
      else
        row_of(s, i)[j] = 0;
}

/* The second half of k repeats the first, negated in A, which a few times a row also comes 1 closer to zero.
 */
static void mirror(sheet s, bool negate) {
  const int64_t half = s.columns / 2;
  for (int64_t i = 0; i < s.rows && half > 0; i++) {
    double *row = row_of(s, i);
    for (int64_t j = 0; j < half; j++) row[half + j] = negate ? -row[j] : row[j];
    if (!negate) continue;
    if (s.columns % 2) row[s.columns - 1] = 0;
    for (int nudges = 0; nudges < 3; nudges++) {
      double *element = &row[half + tb_random_between(s.random, 0, half - 1)];
      if (*element < 0) ++*element;
    }
  }
}

/* Zeroes some rows, some aligned runs of columns in every row, and now and then everything. A large problem
 * may be the only one of its kind, so it keeps nearly all rows. */
static void clear_parts(sheet s, bool large) {
  const int64_t run = INT64_C(1) << tb_random_between(s.random, 0, 6);
  const int row_percent = large ? 2 : tb_random_chance(s.random, 10) ? 100 : 25;
  for (int64_t j = 0; j < s.columns; j += run)
    if (tb_random_chance(s.random, 40))
      for (int64_t i = 0; i < s.rows; i++)
        memset(row_of(s, i) + j, 0, (size_t)TB_MIN(run, s.columns - j) * sizeof(double));
  for (int64_t i = 0; i < s.rows; i++)
    if (tb_random_chance(s.random, row_percent)) memset(row_of(s, i), 0, (size_t)s.columns * sizeof(double));
}

static int64_t anywhere_or_last(tb_random *random, int64_t count) {
  return tb_random_chance(random, 25) ? count - 1 : tb_random_between(random, 0, count - 1);
}

/* Few enough that most results stay finite, and so show a special value that spreads too far. */
static void plant_specials(sheet s) {
  static const double specials[] = {NAN, INFINITY, -INFINITY};
  for (int64_t left = tb_random_between(s.random, 0, 3); left > 0; left--) {
    const int64_t i = anywhere_or_last(s.random, s.rows), j = anywhere_or_last(s.random, s.columns);
    row_of(s, i)[j] = TB_RANDOM_PICK(s.random, specials);
  }
}

/* The power of two that one value of m, n or k gets, the same in every operand. Half are extreme. Rows that
 * share a bias share their factor. */
static double factor_of(const tb_problem *problem, const tb_data_plan *plan, char axis, int64_t index) {
  tb_random random =
      tb_random_from((uint64_t)problem->seed + (uint64_t)axis, axis == 'm' && problem->bias ? 0 : index);
  const int low = axis == 'k' ? plan->inner.low : plan->outer.low;
  const int high = axis == 'k' ? plan->inner.high : plan->outer.high;
  if (tb_random_chance(&random, 50)) return ldexp(1, tb_random_chance(&random, 50) ? low : high);
  return ldexp(1, (int)tb_random_between(&random, low, high));
}

static void scale(sheet s, const tb_problem *problem, const tb_data_plan *plan, tb_operand operand) {
  for (int64_t i = 0; i < s.rows; i++) {
    const double factor = factor_of(problem, plan, operand == TB_B ? 'n' : 'm', i);
    for (int64_t j = 0; j < s.columns; j++) row_of(s, i)[j] *= factor;
  }
  for (int64_t j = 0; j < s.columns; j++) {
    const double power = factor_of(problem, plan, operand == TB_C ? 'n' : 'k', j);
    const double factor = operand == TB_B ? 1 / power : power;
    for (int64_t i = 0; i < s.rows; i++) row_of(s, i)[j] *= factor;
  }
}

/* A few values of k are loud in half the lines of one operand, and as quiet in all of the other, or silent.
 * No product grows, so whoever scales a line by its largest element loses bits that the result needs. */
static void spread(sheet s, const tb_problem *problem, tb_operand operand) {
  tb_random shared = tb_random_from((uint64_t)problem->seed, TB_DATA_SPREAD);
  const double loudness = ldexp(1, (int)tb_random_between(&shared, 4, 44));
  const bool is_loud = tb_random_chance(&shared, 50) == (operand == TB_A),
             silent = tb_random_chance(&shared, 50);
  for (int64_t i = 0; i < s.rows; i++) {
    if (is_loud && tb_random_chance(s.random, 50)) continue;
    const double factor = is_loud ? loudness : silent ? 0 : 1 / loudness;
    tb_random places = shared;
    for (int64_t j = tb_random_between(&places, 1, 15); j < s.columns; j += tb_random_between(&places, 8, 80))
      row_of(s, i)[j] *= factor;
  }
}

tilebed_status tb_make_data(const tb_problem *problem, const tb_data_plan *plan, tb_operand operand,
                            tb_random *random, int64_t rows, int64_t columns, double *values) {
  const tb_range ranges[] = {[TB_A] = plan->a, [TB_B] = plan->b, [TB_C] = plan->c};
  const tilebed_type types[] = {
      [TB_A] = problem->types.a, [TB_B] = problem->types.b, [TB_C] = problem->types.d};
  const sheet s = {values, rows, columns, random};
  if (rows == 0 || columns == 0) return TILEBED_OK;
  TB_TRY(tb_random_fill(random, ranges[operand], values, rows * columns));
  if (operand == TB_A && plan->period > 1) keep_one_in(s, plan->period);
  if (operand == TB_B && plan->b_period > 1) keep_one_in(s, plan->b_period);

  switch (problem->data) {
  case TB_DATA_SPARSE: clear_parts(s, problem->periodic); break;
  case TB_DATA_SCALED: scale(s, problem, plan, operand); break;
  case TB_DATA_SPREAD:
    if (operand != TB_C && tb_format_of(types[operand])->max_exponent >= 127) spread(s, problem, operand);
    break;
  case TB_DATA_WIDE_A:
  case TB_DATA_WIDE_B:
    if (operand == (problem->data == TB_DATA_WIDE_A ? TB_B : TB_A)) keep_one_in(s, columns);
    break;
  case TB_DATA_CANCEL:
    if (operand != TB_C && tb_format_of(problem->types.a)->lowest < 0) mirror(s, operand == TB_A);
    break;
  case TB_DATA_SPECIAL:
    if (!tb_format_of(types[operand])->integer && (operand != TB_C || tb_has_beta(problem)))
      plant_specials(s);
    break;
  default: break;
  }
  return TILEBED_OK;
}

tilebed_status tb_make_bias(const tb_problem *problem, const tb_data_plan *plan, tb_random *random,
                            int64_t count, double *values) {
  TB_TRY(tb_random_fill(random, plan->bias, values, count));
  if (tb_scales_its_bias(problem)) scale((sheet){values, 1, count, random}, problem, plan, TB_C);
  return TILEBED_OK;
}
