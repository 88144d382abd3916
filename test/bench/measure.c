/* The peer's default and its suggested algorithms are screened. The best two are then timed beside ours, and
 * the faster of them gives the peer's time. An operation that takes several GEMMs is screened for each. */
#include "bench/measure.h"

#include "base/arithmetic.h"
#include "base/error.h"

#include <stdio.h>
#include <string.h>

enum { PEER_ALGORITHMS = 1 + TB_PEER_ALGORITHMS, PEER_FINALISTS = 2 };

static void note_failure(tb_timing *timing, tilebed_status status) {
  timing->status = status == TILEBED_UNSUPPORTED     ? TB_REFUSED
                   : status == TILEBED_OUT_OF_MEMORY ? TB_NO_ROOM
                                                     : TB_CALL_FAILED;
  snprintf(timing->note, sizeof timing->note, "%s", tilebed_last_error());
}

/* Puts the step's best algorithms in `finalists`, and returns how many. If there is none, `timing` says why.
 */
static int screen_peer(tb_bench_context *context, tb_peer *peer, int step,
                       tb_peer_gemm finalists[PEER_FINALISTS][TB_MOST_STEPS], tb_timing *timing) {
  double scalars[2];
  const tilebed_problem problem =
      tb_op_of(&context->operands.peer_sets[0])->step(&context->operands.peer_sets[0], step, scalars);
  tb_peer_gemm algorithms[PEER_ALGORITHMS] = {peer->standard};
  const int found = 1 + peer->search(peer, step, &problem, context->operands.alignment, algorithms + 1);
  tb_candidate candidates[PEER_ALGORITHMS], *list[PEER_ALGORITHMS];
  int prepared = 0;
  for (int at = 0; at < found; at++) {
    tb_peer_gemm alone[TB_MOST_STEPS] = {0};
    alone[step] = algorithms[at];
    list[prepared] = &candidates[prepared];
    const tilebed_status status = tb_prepare_peer(context, alone, list[prepared]);
    if (status == TILEBED_OK)
      prepared++;
    else
      note_failure(timing, status);
  }
  const tilebed_status status =
      prepared > PEER_FINALISTS ? tb_compare(context, TB_SCREENING, list, prepared) : TILEBED_OK;
  for (int at = 0; prepared && at < PEER_FINALISTS; at++)
    finalists[at][step] = list[at % prepared]->sample.steps[step];
  for (int at = 0; at < prepared; at++) tb_release(context, list[at]);
  if (status != TILEBED_OK) note_failure(timing, status);
  return status == TILEBED_OK ? TB_MIN(prepared, PEER_FINALISTS) : 0;
}

/* Returns how many finalists the peer has. If it has none, `timing` says why. */
static int prepare_peer(tb_bench_context *context, tb_peer *peer, tb_candidate candidates[PEER_FINALISTS],
                        tb_timing *timing) {
  tb_peer_gemm finalists[PEER_FINALISTS][TB_MOST_STEPS] = {0};
  int count = 0;
  for (int step = 0; step < tb_op_modules[context->operands.benchmark->problem.op]->steps; step++) {
    const int best = screen_peer(context, peer, step, finalists, timing);
    if (best == 0) return 0;
    count = TB_MAX(count, best);
  }
  for (int at = 0; at < count; at++) {
    const tilebed_status status = tb_prepare_peer(context, finalists[at], &candidates[at]);
    if (status == TILEBED_OK) continue;
    note_failure(timing, status);
    return at;
  }
  return count;
}

static void finish(tb_bench_context *context, tb_candidate *candidate, bool verifies, tb_timing *timing) {
  const tilebed_status status = verifies ? tb_verify(context, candidate) : TILEBED_OK;
  *timing = candidate->timing;
  if (status != TILEBED_OK) note_failure(timing, status);
}

/* The problem as the testbed can check it at any size: with exact scalars, and no bias or activation. */
static tilebed_status testable_problem(const tb_benchmark *benchmark, tb_problem *problem) {
  tb_subject packed = *benchmark->subject; /* the benchmark never pads to suit an alignment */
  packed.declared.limits |= TILEBED_ONLY_PACKED;
  const uint32_t features = packed.declared.features;
  *problem = benchmark->problem;
  TB_REQUIRE(problem->batching <= TILEBED_STRIDED, "a subject is timed only on single and strided problems");
  TB_REQUIRE((!problem->bias || features & TILEBED_HAS_BIAS) &&
                 (!problem->activation || features & TILEBED_HAS_ACTIVATION),
             "%s does not take this bias or activation", packed.name);
  problem->projected = true;
  problem->alpha = tb_exact_scalar(problem->alpha);
  problem->beta = tb_exact_scalar(problem->beta);
  problem->bias = TILEBED_DEFAULT_AXIS;
  problem->activation = TILEBED_IDENTITY;
  for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++)
    problem->place[operand].align = packed.declared.alignment;
  return tb_problem_check(&packed, problem);
}

void tb_admit_subject(tb_worker *worker, tb_bench_result *result) {
  const char *name = result->benchmark->subject->name;
  tb_problem problem;
  tb_verdict verdict;
  tilebed_status status = testable_problem(result->benchmark, &problem) ? TILEBED_UNSUPPORTED : TILEBED_OK;
  if (status == TILEBED_OK && (!worker->process || strcmp(worker->subject, name) != 0))
    status = tb_worker_open(worker, name);
  if (status == TILEBED_OK) status = tb_worker_run(worker, &problem, &verdict);
  if (status == TILEBED_OK && verdict.check != TB_PASSED)
    status = TB_FAIL(TILEBED_DEVICE_ERROR, "not timed, because the %s check rejects it: %s",
                     tb_check_name(verdict.check), verdict.message);
  result->subject.status = TB_UNVERIFIED;
  if (status != TILEBED_OK) note_failure(&result->subject, status);
}

/* Adds the candidate to the finalists, or records why it cannot run. */
static bool join(tilebed_status prepared, tb_candidate *candidate, tb_timing *timing,
                 tb_candidate **finalists, int *count) {
  *timing = candidate->timing;
  if (prepared == TILEBED_OK)
    finalists[(*count)++] = candidate;
  else
    note_failure(timing, prepared);
  return prepared == TILEBED_OK;
}

void tb_measure(tb_bench_context *context, tb_peer *peer, tb_bench_result *result) {
  const tb_benchmark *benchmark = result->benchmark;
  const tilebed_subject *declared = benchmark->subject ? &benchmark->subject->declared : NULL;
  bool with_ours = context->handle;
  bool with_subject = declared && result->subject.status == TB_UNVERIFIED && declared->cuda == with_ours;
  if (!with_ours && !with_subject) return;
  tb_candidate ours, subject, peers[PEER_FINALISTS], *finalists[PEER_FINALISTS + 2];
  int count = 0, peer_count = 0;
  tilebed_status status = tb_context_load(context, benchmark);
  if (status == TILEBED_OK) {
    /* The peer has no call that takes the groups' sizes from device memory. */
    if (peer && benchmark->problem.batching != TILEBED_GROUPED)
      peer_count = prepare_peer(context, peer, peers, &result->peer);
    for (; count < peer_count; count++) finalists[count] = &peers[count];
    with_ours =
        with_ours && join(tb_prepare_ours(context, NULL, &ours), &ours, &result->ours, finalists, &count);
    if (with_subject) {
      const tb_peer_gemm steps[TB_MOST_STEPS] = {{.run = declared->run, .context = declared->context}};
      with_subject =
          join(tb_prepare_peer(context, steps, &subject), &subject, &result->subject, finalists, &count);
    }
    status = tb_compare(context, TB_FINAL, finalists, count);
  }
  if (status == TILEBED_OK) {
    if (with_ours) finish(context, &ours, true, &result->ours);
    if (peer_count)
      finish(context, &peers[peer_count > 1 && peers[1].timing.us < peers[0].timing.us], !context->quick,
             &result->peer);
    if (with_subject) finish(context, &subject, true, &result->subject);
  } else {
    if (with_ours) note_failure(&result->ours, status);
    if (peer_count) note_failure(&result->peer, status);
    if (with_subject) note_failure(&result->subject, status);
  }
  while (count) tb_release(context, finalists[--count]);
}
