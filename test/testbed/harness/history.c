/* Warm-up calls that are almost the checked one, for a subject that remembers operands or results to mistake.
 */
#include "reference/numbers.h"
#include "testbed/core/geometry.h"
#include "testbed/harness/state.h"

#include <math.h>
#include <string.h>

enum { EDITS = 3 };

typedef struct {
  void *element;
  double bits; /* room for any type's */
} edit;

/* The first element, the last and their neighbours are left alone, since a sampled checksum would take those.
 */
static edit edit_element(const tb_buffers *buffers, tb_operand operand, tb_random *random) {
  const tb_storage s = tb_storage_of(&buffers->problem, operand);
  const int64_t row = tb_random_between(random, s.rows / 4, s.rows - 1 - s.rows / 4);
  const int64_t column = tb_random_between(random, s.columns / 4, s.columns - 1 - s.columns / 4);
  const tb_view at = tb_view_at(tb_buffers_image(buffers, operand, 0), 0, row, column);
  edit made = {.element = at.data};
  memcpy(&made.bits, at.data, (size_t)tb_type_bytes(s.type));
  double value;
  tb_read_matrix(at, 1, 1, &value);
  tb_write_matrix(at, 1, 1, &(double){value > fmin(3, tb_format_of(s.type)->highest / 2) ? 0 : 7});
  return made;
}

static tilebed_status call_on_edited(tb_harness *harness, tb_operand operand) {
  const tb_buffers *buffers = &harness->fixture.parts[TB_MAIN];
  tb_random random = tb_random_from((uint64_t)harness->problem->seed, -1);
  edit edits[EDITS];
  for (int i = 0; i < EDITS; i++) edits[i] = edit_element(buffers, operand, &random);
  TB_TRY(tb_fixture_send(&harness->fixture));
  tb_call_unchecked(harness, &harness->fixture.call, harness->problem->warm_ups);
  for (int i = EDITS - 1; i >= 0; i--)
    memcpy(edits[i].element, &edits[i].bits,
           (size_t)tb_type_bytes(tb_storage_of(harness->problem, operand).type));
  return tb_fixture_send(&harness->fixture);
}

/* Another reading of the same memory, which may be outside the subject's domain. */
static tb_problem reinterpreted(const tb_subject *subject, tb_problem problem) {
  if (problem.history == TB_OTHER_SCALARS) {
    if (subject->declared.limits & TILEBED_ONLY_ALPHA_ONE || problem.seed % 2)
      problem.beta *= 2;
    else
      problem.alpha *= 2;
  }
  for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++)
    if (tb_history_packs(problem.history, operand)) problem.place[operand].pad = 0;
  if (problem.history == TB_OTHER_LAYOUTS && problem.k == problem.m) problem.a_layout = !problem.a_layout;
  if (problem.history == TB_OTHER_LAYOUTS && problem.k == problem.n) problem.b_layout = !problem.b_layout;
  return problem;
}

tilebed_status tb_warm_up(tb_harness *harness) {
  const tb_history history = harness->problem->history;
  if (history >= TB_OTHER_A && history <= TB_OTHER_C)
    return call_on_edited(harness, (tb_operand)(history - TB_OTHER_A));

  const tb_problem earlier = reinterpreted(harness->subject, *harness->problem);
  tb_call call = harness->fixture.call;
  tilebed_problem *args = &call.parts[TB_MAIN];
  if (history && !earlier.relation && tb_problem_check(harness->subject, &earlier) == TILEBED_OK) {
    args->a.layout = earlier.a_layout, args->a.ld = tb_storage_of(&earlier, TB_A).ld;
    args->b.layout = earlier.b_layout, args->b.ld = tb_storage_of(&earlier, TB_B).ld;
    args->c.ld = tb_storage_of(&earlier, TB_C).ld, args->d.ld = tb_storage_of(&earlier, TB_D).ld;
    if (history == TB_OTHER_EPILOGUE) {
      args->scale_a = args->scale_b = args->bias = (tilebed_vector){0};
      args->activation = TILEBED_IDENTITY;
    }
    if (args->alpha) args->alpha = &earlier.alpha, args->beta = &earlier.beta;
  }
  tb_call_unchecked(harness, &call, harness->problem->warm_ups);
  return tb_fixture_reset(&harness->fixture);
}
