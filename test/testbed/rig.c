/* The course of one trial: arrange, fill, call, look for stray writes, judge the values, repeat. */
#include "testbed/rig.h"

#include "simulator/simulator.h"
#include "testbed/geometry.h"
#include "testbed/projection.h"
#include "testbed/rig/call.h"
#include "testbed/rig/filling.h"
#include "testbed/rig/judge.h"

#include <fenv.h>
#include <float.h>

struct tb_rig {
  tb_subject subject;
  tb_assembly assembly, rival;
  tb_judge judge;
  tb_growable first, again; /* results */
  /* Loading a subject may have changed the floating-point modes. It runs under those, and the testbed under
   * the default ones. */
  fenv_t subject_modes;
  const tb_trial *trial;
  tb_verdict *verdict;
  uint64_t calls; /* in this trial */
};

tilebed_status tb_rig_open(const tb_subject *subject, tb_rig **opened) {
  tb_rig *rig = *opened = calloc(1, sizeof *rig);
  if (!rig) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "the testbed is out of memory");
  rig->subject = *subject;
  tb_assembly_open(&rig->assembly, &rig->subject);
  tb_assembly_open(&rig->rival, &rig->subject);
  rig->judge.oracle.reference.device = subject->device;
  return TILEBED_OK;
}

void tb_rig_close(tb_rig *rig) {
  if (!rig) return;
  tb_assembly_close(&rig->assembly);
  tb_assembly_close(&rig->rival);
  tb_judge_close(&rig->judge);
  free(rig->first.data);
  free(rig->again.data);
  free(rig);
}

/* ---- Calling ---- */

/* Tells rounding directions and flushing apart by their effects, since fegetround misses the vector unit's.
 */
static int probe_modes(void) {
  volatile double one = 1, quarter_ulp = DBL_EPSILON / 4, subnormal = DBL_TRUE_MIN;
  return (one + quarter_ulp > 1) | (one + 3 * quarter_ulp > 1) << 1 | (-one - quarter_ulp < -1) << 2 |
         (subnormal + subnormal > 0) << 3;
}

/* Each call of a trial has its own schedule, so a repeat on the simulator swaps early for late. */
static tilebed_status call_subject(const tb_job *job, void *context) {
  tb_rig *rig = context;
  tb_device *device = rig->subject.device;
  if (device && device->info.simulated)
    tb_simulator_set_schedule(device, (uint64_t)rig->trial->seed + rig->calls++);
  fesetenv(&rig->subject_modes);
  const int modes = probe_modes();
  const tilebed_status status = (rig->trial->graph ? tb_call_in_graph : tb_call)(&rig->subject, job);
  if (probe_modes() != modes)
    tb_verdict_fail(rig->verdict, TB_CHECK_ENVIRONMENT,
                    "the call left the thread rounding differently, or flushing subnormals");
  fesetenv(FE_DFL_ENV);
  return status;
}

static bool passing(const tb_rig *rig) { return rig->verdict->check == TB_PASSED; }

static tilebed_status run_once(tb_rig *rig, tb_growable *result) {
  const tilebed_status status = call_subject(&rig->assembly.job, rig);
  if (status != TILEBED_OK) tb_verdict_fail_call(rig->verdict, status);
  return passing(rig) ? tb_assembly_collect(&rig->assembly, result, rig->verdict) : TILEBED_OK;
}

/* ---- Trials that the host checks ---- */

static tilebed_status run_and_repeat(tb_rig *rig) {
  tb_assembly *assembly = &rig->assembly;
  TB_TRY(run_once(rig, &rig->first));
  if (passing(rig)) TB_TRY(tb_judge_values(&rig->judge, assembly, rig->first.data, rig->verdict));
  for (int64_t i = 0; passing(rig) && i < rig->trial->repeats; i++) {
    TB_TRY(tb_assembly_reset(assembly));
    TB_TRY(run_once(rig, &rig->again));
    if (!passing(rig)) break;
    if (rig->subject.declared.limits & TILEBED_NOT_REPEATABLE)
      TB_TRY(tb_judge_values(&rig->judge, assembly, rig->again.data, rig->verdict));
    else
      tb_judge_repeat(assembly, rig->first.data, rig->again.data, rig->verdict);
  }
  return TILEBED_OK;
}

static tilebed_status run_against_rival(tb_rig *rig) {
  tb_trial other = *rig->trial;
  other.seed ^= 1;
  TB_TRY(tb_assembly_arrange(&rig->rival, &other));
  TB_TRY(tb_assembly_fill(&rig->rival, &rig->judge.oracle, rig->verdict));
  tb_rival rival;
  TB_TRY(tb_rival_start(&rival, &rig->subject, &rig->rival.job));
  const tilebed_status status = run_and_repeat(rig), rival_status = tb_rival_stop(&rival);
  if (rival_status != TILEBED_OK && passing(rig)) tb_verdict_fail_call(rig->verdict, rival_status);
  return status;
}

static tilebed_status run_guarded(tb_rig *rig) {
  TB_TRY(tb_assembly_arrange(&rig->assembly, rig->trial));
  if (rig->trial->primed) {
    TB_TRY(tb_assembly_send(&rig->assembly));
    TB_TRY(run_once(rig, &rig->first));
  }
  if (passing(rig)) TB_TRY(tb_assembly_fill(&rig->assembly, &rig->judge.oracle, rig->verdict));
  if (!passing(rig)) return TILEBED_OK;
  return rig->trial->contended ? run_against_rival(rig) : run_and_repeat(rig);
}

/* ---- Trials that the device checks ---- */

/* `trial` is the part's, and the problem points into it. */
static tilebed_status allocate_part(const tb_subject *subject, const tb_trial *trial, tb_part part,
                                    void *memory[TB_OPERANDS], tilebed_problem *problem) {
  void *data[TB_OPERANDS] = {0};
  for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++) {
    if (!tb_is_given(trial, part, operand)) continue;
    const tb_storage storage = tb_storage_of(trial, operand);
    const int64_t bytes = tb_type_bytes(storage.type), offset = trial->place[operand].offset;
    TB_TRY(subject->device->calls->allocate(subject->device, (size_t)((offset + storage.span) * bytes),
                                            &memory[operand]));
    data[operand] = (char *)memory[operand] + offset * bytes;
  }
  data[TB_C] = data[tb_owner_of(trial, TB_C)];
  *problem = tb_bare_problem(subject, trial, data);
  return TILEBED_OK;
}

static tilebed_status run_projected(tb_rig *rig) {
  const tb_trial *trial = rig->trial;
  tb_device *device = rig->subject.device;
  tb_trial parts[TB_PARTS];
  void *memory[TB_PARTS][TB_OPERANDS] = {0};
  tb_job job = tb_bare_job(trial);
  tilebed_status status = TILEBED_OK;
  for (int part = 0; part < tb_part_count(trial->family) && status == TILEBED_OK; part++) {
    parts[part] = tb_trial_part(trial, (tb_part)part);
    status = allocate_part(&rig->subject, &parts[part], (tb_part)part, memory[part], &job.parts[part]);
  }
  if (status == TILEBED_OK)
    status = tb_projection_check(&rig->judge.oracle.reference, &job, (uint64_t)trial->seed, trial->repeats,
                                 call_subject, rig, rig->verdict);
  for (tb_part part = TB_MAIN; part < TB_PARTS; part++)
    for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++)
      if (memory[part][operand]) device->calls->release(device, memory[part][operand]);
  return status;
}

tilebed_status tb_rig_run(tb_rig *rig, const tb_trial *trial, tb_verdict *verdict) {
  *verdict = (tb_verdict){.check = TB_PASSED};
  rig->trial = trial;
  rig->verdict = verdict;
  rig->calls = 0;
  fegetenv(&rig->subject_modes);
  fesetenv(FE_DFL_ENV);
  const tilebed_status status = trial->projected ? run_projected(rig) : run_guarded(rig);
  fesetenv(&rig->subject_modes);
  return status;
}
