#include "testbed/rig/filling.h"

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
static double doubt_about(tilebed_type type, double want, double bound) {
  if (!isfinite(want) || bound == 0) return 0;
  double rounded[] = {want - bound, want, want + bound};
  tb_round_to(type, rounded, TB_COUNT(rounded));
  return rounded[0] == rounded[2] ? 0 : fmax(rounded[1] - rounded[0], rounded[2] - rounded[1]);
}

static tilebed_status make_middle(tb_assembly *assembly, tb_oracle *oracle, tb_verdict *verdict) {
  tb_scene *second = &assembly->scenes[TB_MAIN];
  const tb_trial *trial = &second->trial;
  const int64_t count = trial->m * trial->k;
  tb_expectation middle;
  TB_TRY(tb_scene_send(&assembly->scenes[TB_OTHER]));
  TB_TRY(tb_expect_middle(oracle, assembly, &middle, verdict));
  TB_TRY(tb_reserve(&assembly->doubt, count, sizeof(double)));
  double *doubt = assembly->doubt.data;
  for (int64_t i = 0; middle.bound && i < count; i++) {
    doubt[i] = doubt_about(trial->types.a, middle.want[i], middle.bound[i]);
    assembly->has_doubt |= doubt[i] != 0;
  }
  tb_write_matrix(tb_scene_image(second, TB_A, 0), trial->m, trial->k, middle.want);
  second->plan = tb_plan_second_product(second->subject, trial, range_of(middle.want, count));
  if (assembly->has_doubt) second->plan.exact = second->plan.exact_sums = false;
  return TILEBED_OK;
}

tilebed_status tb_assembly_fill(tb_assembly *assembly, tb_oracle *oracle, tb_verdict *verdict) {
  if (assembly->job.family != TB_PLAIN) TB_TRY(tb_scene_fill(&assembly->scenes[TB_OTHER]));
  if (assembly->job.family == TB_FUSED) TB_TRY(make_middle(assembly, oracle, verdict));
  TB_TRY(tb_scene_fill(&assembly->scenes[TB_MAIN]));
  return tb_assembly_send(assembly);
}
