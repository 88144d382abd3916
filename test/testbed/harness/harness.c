/* The course of one problem: arrange, fill, call, look for stray writes, judge the values, repeat. */
#include "testbed/harness/harness.h"

#include "simulator/simulator.h"
#include "testbed/core/geometry.h"
#include "testbed/harness/call.h"

#include "testbed/harness/judge.h"
#include "testbed/harness/projection.h"

#include <fenv.h>
#include <float.h>

struct tb_harness {
  tb_subject subject;
  tb_fixture fixture, rival;
  tb_judge judge;
  tb_growable first, again; /* results */
  /* Loading a subject may have changed the floating-point modes. It runs under those, and the testbed under
   * the default ones. */
  fenv_t subject_modes;
  const tb_problem *problem;
  tb_verdict *verdict;
  uint64_t calls; /* in this problem */
};

tilebed_status tb_harness_open(const tb_subject *subject, tb_harness **opened) {
  tb_harness *harness = *opened = calloc(1, sizeof *harness);
  if (!harness) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "the testbed is out of memory");
  harness->subject = *subject;
  tb_fixture_open(&harness->fixture, &harness->subject);
  tb_fixture_open(&harness->rival, &harness->subject);
  harness->judge.oracle.reference.device = subject->device;
  return TILEBED_OK;
}

void tb_harness_close(tb_harness *harness) {
  if (!harness) return;
  tb_fixture_close(&harness->fixture);
  tb_fixture_close(&harness->rival);
  tb_judge_close(&harness->judge);
  free(harness->first.data);
  free(harness->again.data);
  free(harness);
}

/* ---- Calling ---- */

/* Tells rounding directions and flushing apart by their effects, since fegetround misses the vector unit's.
 */
static int probe_modes(void) {
  volatile double one = 1, quarter_ulp = DBL_EPSILON / 4, subnormal = DBL_TRUE_MIN;
  return (one + quarter_ulp > 1) | (one + 3 * quarter_ulp > 1) << 1 | (-one - quarter_ulp < -1) << 2 |
         (subnormal + subnormal > 0) << 3;
}

/* Each call of a problem has its own schedule, so a repeat on the simulator swaps early for late. */
static tilebed_status call_subject(const tb_call *call, void *context) {
  tb_harness *harness = context;
  tb_device *device = harness->subject.device;
  if (device && device->info.simulated)
    tb_simulator_set_schedule(device, (uint64_t)harness->problem->seed + harness->calls++);
  fesetenv(&harness->subject_modes);
  const int modes = probe_modes();
  const tilebed_status status =
      (harness->problem->graph ? tb_run_in_graph : tb_run_and_wait)(&harness->subject, call);
  if (probe_modes() != modes)
    tb_verdict_fail(harness->verdict, TB_CHECK_ENVIRONMENT,
                    "the call left the thread rounding differently, or flushing subnormals");
  fesetenv(FE_DFL_ENV);
  return status;
}

static bool passing(const tb_harness *harness) { return harness->verdict->check == TB_PASSED; }

static tilebed_status run_once(tb_harness *harness, tb_growable *result) {
  const tilebed_status status = call_subject(&harness->fixture.call, harness);
  if (status != TILEBED_OK) tb_verdict_fail_call(harness->verdict, status);
  return passing(harness) ? tb_fixture_collect(&harness->fixture, result, harness->verdict) : TILEBED_OK;
}

/* ---- Problems that the host checks ---- */

static tilebed_status fill(tb_harness *harness, tb_fixture *fixture) {
  const tb_op_module *op = tb_op_of(&fixture->call);
  if (op->parts > 1) TB_TRY(tb_buffers_fill(&fixture->parts[TB_OTHER]));
  if (op->prepare) TB_TRY(op->prepare(fixture, &harness->judge.oracle, harness->verdict));
  TB_TRY(tb_buffers_fill(&fixture->parts[TB_MAIN]));
  return tb_fixture_send(fixture);
}

static tilebed_status run_and_repeat(tb_harness *harness) {
  tb_fixture *fixture = &harness->fixture;
  TB_TRY(run_once(harness, &harness->first));
  if (passing(harness))
    TB_TRY(tb_judge_values(&harness->judge, fixture, harness->first.data, harness->verdict));
  for (int64_t i = 0; passing(harness) && i < harness->problem->repeats; i++) {
    TB_TRY(tb_fixture_reset(fixture));
    TB_TRY(run_once(harness, &harness->again));
    if (!passing(harness)) break;
    if (harness->subject.declared.limits & TILEBED_NOT_REPEATABLE)
      TB_TRY(tb_judge_values(&harness->judge, fixture, harness->again.data, harness->verdict));
    else
      tb_judge_repeat(fixture, harness->first.data, harness->again.data, harness->verdict);
  }
  return TILEBED_OK;
}

static tilebed_status run_against_rival(tb_harness *harness) {
  tb_problem other = *harness->problem;
  other.seed ^= 1;
  TB_TRY(tb_fixture_arrange(&harness->rival, &other));
  TB_TRY(fill(harness, &harness->rival));
  tb_rival rival;
  TB_TRY(tb_rival_start(&rival, &harness->subject, &harness->rival.call));
  const tilebed_status status = run_and_repeat(harness), rival_status = tb_rival_stop(&rival);
  if (rival_status != TILEBED_OK && passing(harness)) tb_verdict_fail_call(harness->verdict, rival_status);
  return status;
}

static tilebed_status run_guarded(tb_harness *harness) {
  TB_TRY(tb_fixture_arrange(&harness->fixture, harness->problem));
  if (harness->problem->primed) {
    TB_TRY(tb_fixture_send(&harness->fixture));
    TB_TRY(run_once(harness, &harness->first));
  }
  if (passing(harness)) TB_TRY(fill(harness, &harness->fixture));
  if (!passing(harness)) return TILEBED_OK;
  return harness->problem->contended ? run_against_rival(harness) : run_and_repeat(harness);
}

/* ---- Problems that the device checks ---- */

/* `problem` is the part's, and the problem points into it. */
static tilebed_status allocate_part(const tb_subject *subject, const tb_problem *problem, tb_part part,
                                    void *memory[TB_OPERANDS], tilebed_problem *args) {
  void *data[TB_OPERANDS] = {0};
  for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++) {
    if (!tb_is_given(problem, part, operand)) continue;
    const tb_storage storage = tb_storage_of(problem, operand);
    const int64_t bytes = tb_type_bytes(storage.type), offset = problem->place[operand].offset;
    TB_TRY(tb_memory_allocate(subject->device, (size_t)((offset + storage.span) * bytes), &memory[operand]));
    data[operand] = (char *)memory[operand] + offset * bytes;
  }
  data[TB_C] = data[tb_owner_of(problem, TB_C)];
  *args = tb_bare_arguments(problem, tb_forced_kernel(subject), data);
  return TILEBED_OK;
}

static tilebed_status run_projected(tb_harness *harness) {
  const tb_problem *problem = harness->problem;
  tb_device *device = harness->subject.device;
  tb_problem parts[TB_PARTS];
  void *memory[TB_PARTS][TB_OPERANDS] = {0};
  tb_call call = tb_bare_call(problem);
  tilebed_status status = TILEBED_OK;
  for (int part = 0; part < tb_op_of(problem)->parts && status == TILEBED_OK; part++) {
    parts[part] = tb_problem_part(problem, (tb_part)part);
    status = allocate_part(&harness->subject, &parts[part], (tb_part)part, memory[part], &call.parts[part]);
  }
  if (status == TILEBED_OK)
    status = tb_projection_check(&harness->judge.oracle.reference, &call, (uint64_t)problem->seed,
                                 problem->repeats, call_subject, harness, harness->verdict);
  for (tb_part part = TB_MAIN; part < TB_PARTS; part++)
    for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++)
      if (memory[part][operand]) tb_memory_release(device, memory[part][operand]);
  return status;
}

tilebed_status tb_harness_run(tb_harness *harness, const tb_problem *problem, tb_verdict *verdict) {
  *verdict = (tb_verdict){.check = TB_PASSED};
  harness->problem = problem;
  harness->verdict = verdict;
  harness->calls = 0;
  fegetenv(&harness->subject_modes);
  fesetenv(FE_DFL_ENV);
  const tilebed_status status = problem->projected ? run_projected(harness) : run_guarded(harness);
  fesetenv(&harness->subject_modes);
  return status;
}
