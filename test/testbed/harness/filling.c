#include "testbed/harness/filling.h"

#include "reference/numbers.h"

#include <math.h>

static tb_range range_of(const double *values, int64_t count) {
  double largest = 0, unit = INFINITY;
  for (int64_t i = 0; i < count; i++) {
    if (isfinite(values[i])) largest = fmax(largest, fabs(values[i]));
    unit = fmin(unit, tb_lowest_bit(values[i]));
  }
  return largest > 0 ? (tb_range){.high = largest / unit, .exponent = ilogb(unit)} : (tb_range){.high = 1};
}

/* Rounding is monotonic, so the subject's middle element lies between these two. */
static double uncertainty_about(tilebed_type type, double want, double bound) {
  if (!isfinite(want) || bound == 0) return 0;
  double rounded[] = {want - bound, want, want + bound};
  tb_round_to(type, rounded, TB_COUNT(rounded));
  return rounded[0] == rounded[2] ? 0 : fmax(rounded[1] - rounded[0], rounded[2] - rounded[1]);
}

static tilebed_status make_middle(tb_fixture *fixture, tb_oracle *oracle, tb_verdict *verdict) {
  tb_buffers *second = &fixture->parts[TB_MAIN];
  const tb_problem *problem = &second->problem;
  const int64_t count = problem->m * problem->k;
  tb_expectation middle;
  TB_TRY(tb_buffers_send(&fixture->parts[TB_OTHER]));
  TB_TRY(tb_expect_middle(oracle, fixture, &middle, verdict));
  TB_TRY(tb_reserve(&fixture->uncertainty, count, sizeof(double)));
  double *uncertainty = fixture->uncertainty.data;
  for (int64_t i = 0; middle.bound && i < count; i++) {
    uncertainty[i] = uncertainty_about(problem->types.a, middle.want[i], middle.bound[i]);
    fixture->has_uncertainty |= uncertainty[i] != 0;
  }
  tb_write_matrix(tb_buffers_image(second, TB_A, 0), problem->m, problem->k, middle.want);
  second->plan = tb_plan_second_product(second->subject, problem, range_of(middle.want, count));
  if (fixture->has_uncertainty) second->plan.exact = second->plan.exact_sums = false;
  return TILEBED_OK;
}

tilebed_status tb_fixture_fill(tb_fixture *fixture, tb_oracle *oracle, tb_verdict *verdict) {
  if (fixture->job.family != TB_PLAIN) TB_TRY(tb_buffers_fill(&fixture->parts[TB_OTHER]));
  if (fixture->job.family == TB_FUSED) TB_TRY(make_middle(fixture, oracle, verdict));
  TB_TRY(tb_buffers_fill(&fixture->parts[TB_MAIN]));
  return tb_fixture_send(fixture);
}
