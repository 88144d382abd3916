/* The course of one problem: arrange, fill, call, look for stray writes, judge the values, repeat. */
#include "testbed/harness/state.h"

#include "simulator/simulator.h"
#include "testbed/core/geometry.h"
#include "testbed/harness/call.h"
#include "testbed/harness/projection.h"

#include <float.h>

tilebed_status tb_harness_open(const tb_subject *subject, tb_harness **opened) {
  tb_harness *harness = *opened = calloc(1, sizeof *harness);
  if (!harness) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "the testbed is out of memory");
  harness->subject = subject;
  tb_fixture_open(&harness->fixture, subject);
  harness->judge.oracle.reference.device = subject->device;
  return TILEBED_OK;
}

void tb_harness_close(tb_harness *harness) {
  if (!harness) return;
  tb_fixture_close(&harness->fixture);
  tb_judge_close(&harness->judge);
  free(harness->first.data);
  free(harness->again.data);
  free(harness);
}

/* ---- Calling ---- */

/* The floating-point state that a call must keep. On x86 that is the x87 control word, whether its registers
 * are empty (they are not after MMX code without EMMS), and the vector unit's controls. */
static uint64_t floating_point_state(void) {
#ifdef __x86_64__
  fenv_t state;
  fegetenv(&state);
  return (uint64_t)state.__control_word << 48 | (uint64_t)state.__tags << 32 | (state.__mxcsr & ~0x3fu);
#else
  volatile double subnormal = DBL_TRUE_MIN;
  return (uint64_t)fegetround() << 1 | (subnormal + subnormal > 0);
#endif
}

/* Each call of a problem has its own schedule, so a repeat on the simulator swaps early for late. */
tilebed_status tb_call_plainly(tb_harness *harness, const tb_call *call) {
  tb_device *device = harness->subject->device;
  if (device && device->info.simulated)
    tb_simulator_set_schedule(device, (uint64_t)harness->problem->seed + harness->calls++);
  fesetenv(&harness->subject_modes);
  const uint64_t before = floating_point_state();
  const tilebed_status status =
      (harness->problem->graph ? tb_run_in_graph : tb_run_and_wait)(harness->subject, call);
  const bool kept = floating_point_state() == before;
  fesetenv(FE_DFL_ENV);
  if (!kept)
    tb_verdict_fail(
        harness->verdict, TB_CHECK_ENVIRONMENT,
        "the call changed the thread's rounding, flushing, precision or traps, or left x87 registers in use");
  return status;
}

void tb_call_unchecked(tb_harness *harness, const tb_call *call, int64_t count) {
  for (int64_t i = 0; i < count && tb_passing(harness); i++) {
    const tilebed_status status = harness->run(harness, call);
    if (status != TILEBED_OK) tb_verdict_fail_call(harness->verdict, status);
  }
}

static tilebed_status run_once(tb_harness *harness, tb_growable *result) {
  tb_call_unchecked(harness, &harness->fixture.call, 1);
  return tb_passing(harness) ? tb_fixture_collect(&harness->fixture, result, harness->verdict) : TILEBED_OK;
}

/* ---- Problems in guarded tensors ---- */

tilebed_status tb_harness_fill(tb_harness *harness, tb_fixture *fixture) {
  const tb_op_module *op = tb_op_of(&fixture->call);
  if (op->parts > 1) TB_TRY(tb_buffers_fill(&fixture->parts[TB_OTHER]));
  if (op->prepare) TB_TRY(op->prepare(fixture, &harness->judge.oracle, harness->verdict));
  TB_TRY(tb_buffers_fill(&fixture->parts[TB_MAIN]));
  if (op->encode) {
    const tb_call image = tb_fixture_image(fixture);
    TB_TRY(op->encode(&(tb_device_reference){0}, &image, (uint64_t)fixture->parts[TB_MAIN].problem.seed));
  }
  if (op->finish_data) TB_TRY(op->finish_data(fixture));
  return tb_fixture_send(fixture);
}

tilebed_status tb_run_checked(tb_harness *harness) {
  tb_fixture *fixture = &harness->fixture;
  /* Measuring is cheap on the host, so there every problem may show a leak on a path of its own. */
  const bool measures =
      !harness->subject->device && !harness->problem->contended && !harness->problem->caller;
  const bool may_leak = measures && tb_call_grows(harness);
  if (!measures) tb_call_unchecked(harness, &fixture->call, 1);
  if (tb_passing(harness)) TB_TRY(tb_fixture_collect(fixture, &harness->first, harness->verdict));
  if (tb_passing(harness))
    TB_TRY(tb_judge_values(&harness->judge, fixture, harness->first.data, harness->verdict));
  for (int64_t i = 0; tb_passing(harness) && i < harness->problem->repeats; i++) {
    TB_TRY(tb_fixture_reset(fixture));
    TB_TRY(run_once(harness, &harness->again));
    if (!tb_passing(harness)) break;
    if (harness->subject->declared.limits & TILEBED_NOT_REPEATABLE)
      TB_TRY(tb_judge_values(&harness->judge, fixture, harness->again.data, harness->verdict));
    else
      tb_judge_repeat(fixture, harness->first.data, harness->again.data, harness->verdict);
  }
  if (may_leak && tb_passing(harness)) tb_watch_for_leaks(harness);
  return TILEBED_OK;
}

static tilebed_status run_guarded(tb_harness *harness) {
  TB_TRY(tb_fixture_arrange(&harness->fixture, harness->problem));
  if (harness->problem->primed) {
    TB_TRY(tb_fixture_send(&harness->fixture));
    TB_TRY(run_once(harness, &harness->first));
  }
  if (tb_passing(harness)) TB_TRY(tb_harness_fill(harness, &harness->fixture));
  if (tb_passing(harness) && harness->problem->warm_ups) TB_TRY(tb_warm_up(harness));
  if (!tb_passing(harness)) return TILEBED_OK;
  if (harness->problem->caller) return tb_run_as_caller(harness);
  return harness->problem->contended ? tb_run_contended(harness) : tb_run_checked(harness);
}

/* ---- Projected problems ---- */

static tilebed_status call_subject(const tb_call *call, void *harness) {
  return tb_call_plainly(harness, call);
}

/* `problem` is the part's, and `args` points into it. */
static tilebed_status allocate_part(const tb_subject *subject, const tb_problem *problem, tb_part part,
                                    void *memory[TB_OPERANDS], tilebed_problem *args) {
  void *data[TB_OPERANDS] = {0};
  for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++) {
    if (!tb_is_given(problem, part, operand)) continue;
    const tb_storage storage = tb_storage_of(problem, operand);
    const int64_t offset = tb_bytes_of(storage.type, problem->place[operand].offset);
    TB_TRY(tb_memory_allocate(subject->device, (size_t)(offset + tb_bytes_of(storage.type, storage.span)),
                              &memory[operand]));
    data[operand] = (char *)memory[operand] + offset;
  }
  data[TB_C] = data[tb_owner_of(problem, TB_C)];
  *args = tb_bare_arguments(problem, tb_forced_kernel(subject), data);
  return TILEBED_OK;
}

static tilebed_status allocate_own(tb_device *device, const tb_problem *problem, void *memory[TB_OWN_TENSORS],
                                   tb_call *call) {
  for (int i = 0; i < TB_OWN_TENSORS; i++) {
    const tb_own_tensor own = tb_own_tensor_of(problem, i);
    if (!own.name) continue;
    const int64_t stride = tb_round_up(own.elements, tb_alignment_in_elements(own.type, own.alignment));
    TB_TRY(tb_memory_allocate(
        device, (size_t)tb_bytes_of(own.type, own.offset + TB_MAX(problem->count, 1) * stride) + 1,
        &memory[i]));
    call->own[i].data = (char *)memory[i] + tb_bytes_of(own.type, own.offset);
    call->own[i].batch_stride = stride;
  }
  return TILEBED_OK;
}

/* The operands are never filled and no kernel runs, so a subject that looks at results on the host may well
 * fail. Only a refusal, by the subject or of one of its launches, counts against it. */
static void try_launches(tb_harness *harness, const tb_call *call) {
  tb_simulator_skip_kernels(harness->subject->device, true);
  const tilebed_status status = tb_call_plainly(harness, call);
  tb_simulator_skip_kernels(harness->subject->device, false);
  if (status == TILEBED_INVALID_ARGUMENT || status == TILEBED_UNSUPPORTED)
    tb_verdict_fail_call(harness->verdict, status);
}

static tilebed_status run_projected(tb_harness *harness) {
  const tb_problem *problem = harness->problem;
  tb_device *device = harness->subject->device;
  tb_problem parts[TB_PARTS];
  enum { FIRST_OWN = TB_PARTS * TB_OPERANDS };
  void *memory[FIRST_OWN + TB_OWN_TENSORS] = {0};
  tb_call call = tb_bare_call(problem);
  call.needs_finite_c = harness->subject->declared.limits & (TILEBED_READS_C | TILEBED_ONLY_FINITE);
  tilebed_status status = allocate_own(device, problem, &memory[FIRST_OWN], &call);
  for (int part = 0; part < tb_op_of(problem)->parts && status == TILEBED_OK; part++) {
    parts[part] = tb_problem_part(problem, (tb_part)part);
    status = allocate_part(harness->subject, &parts[part], (tb_part)part, &memory[part * TB_OPERANDS],
                           &call.parts[part]);
  }
  if (status == TILEBED_OK && problem->launch_only)
    try_launches(harness, &call);
  else if (status == TILEBED_OK)
    status = tb_projection_check(&harness->judge.oracle.reference, &call, (uint64_t)problem->seed,
                                 problem->repeats, call_subject, harness, harness->verdict);
  for (size_t i = 0; i < TB_COUNT(memory); i++)
    if (memory[i]) tb_memory_release(device, memory[i]);
  return status;
}

tilebed_status tb_harness_run(tb_harness *harness, const tb_problem *problem, tb_verdict *verdict) {
  *verdict = (tb_verdict){.check = TB_PASSED};
  if (tb_op_of(problem)->examine) return tb_op_of(problem)->examine(harness->subject, problem, verdict);
  harness->problem = problem;
  harness->verdict = verdict;
  harness->calls = 0;
  harness->run = tb_call_plainly;
  fegetenv(&harness->subject_modes);
  fesetenv(FE_DFL_ENV);
  const tilebed_status status = problem->projected ? run_projected(harness) : run_guarded(harness);
  fesetenv(&harness->subject_modes);
  return status;
}
