/* The peer's default and its suggested algorithms run a screening. The best two meet us in the final, and the
 * faster of them there gives the peer's time. A call of several steps has a screening for each. */
#include "bench/measure.h"

#include "base/arithmetic.h"
#include "base/error.h"

#include <stdio.h>

enum { PEER_CANDIDATES = 1 + TB_PEER_ALGORITHMS, PEER_FINALISTS = 2 };

static void note_failure(tb_timing *timing, tilebed_status status) {
  timing->status = status == TILEBED_UNSUPPORTED     ? TB_REFUSED
                   : status == TILEBED_OUT_OF_MEMORY ? TB_NO_ROOM
                                                     : TB_CALL_FAILED;
  snprintf(timing->note, sizeof timing->note, "%s", tilebed_last_error());
}

static bool prepare_ours(tb_bench_context *context, tb_candidate *candidate, tb_timing *timing) {
  const tilebed_status status = tb_prepare_ours(context, NULL, candidate);
  snprintf(timing->name, sizeof timing->name, "%s", candidate->name);
  if (status != TILEBED_OK) note_failure(timing, status);
  return status == TILEBED_OK;
}

/* Puts the step's best contenders in `finalists`, and returns how many. If there is none, `timing` says why.
 */
static int screen_peer(tb_bench_context *context, tb_peer *peer, int step,
                       tb_contender finalists[PEER_FINALISTS][TB_MOST_STEPS], tb_timing *timing) {
  double scalars[2];
  const tilebed_problem problem =
      tb_op_of(&context->operands.peer_sets[0])->step(&context->operands.peer_sets[0], step, scalars);
  tb_contender contenders[PEER_CANDIDATES] = {peer->standard};
  const int found = 1 + peer->search(peer, step, &problem, context->operands.alignment, contenders + 1);
  tb_candidate candidates[PEER_CANDIDATES], *list[PEER_CANDIDATES];
  int prepared = 0;
  for (int at = 0; at < found; at++) {
    tb_contender alone[TB_MOST_STEPS] = {0};
    alone[step] = contenders[at];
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
  tb_contender finalists[PEER_FINALISTS][TB_MOST_STEPS] = {0};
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

static void finish(tb_bench_context *context, const tb_candidate *candidate, tb_timing *timing) {
  *timing = (tb_timing){.us = candidate->us,
                        .spread = candidate->spread,
                        .calls = candidate->samples * candidate->sample.calls};
  snprintf(timing->name, sizeof timing->name, "%s", candidate->name);
  timing->status = TB_UNVERIFIED;
  if (context->quick && !candidate->sample.handle) return;
  bool right;
  const tilebed_status status = tb_verify(context, candidate, &right);
  /* A time that could not be verified is not given. */
  timing->status = status != TILEBED_OK ? TB_CALL_FAILED : right ? TB_VERIFIED : TB_WRONG;
  snprintf(timing->note, sizeof timing->note, "%s",
           timing->status == TB_VERIFIED ? candidate->reason : tilebed_last_error());
}

/* `ours` may be NULL. */
static tilebed_status compete(tb_bench_context *context, tb_candidate *ours, tb_candidate *peers,
                              int peer_count, tb_bench_result *result) {
  tb_candidate *list[PEER_FINALISTS + 1];
  int finalists = 0;
  for (; finalists < peer_count; finalists++) list[finalists] = &peers[finalists];
  if (ours) list[finalists++] = ours;
  TB_TRY(tb_compare(context, TB_FINAL, list, finalists));
  if (ours) finish(context, ours, &result->ours);
  if (peer_count) finish(context, list[list[0] == ours], &result->peer);
  return TILEBED_OK;
}

void tb_measure(tb_bench_context *context, tb_peer *peer, const tb_benchmark *benchmark,
                tb_bench_result *result) {
  *result = (tb_bench_result){.benchmark = benchmark};
  tilebed_status status = tb_context_load(context, benchmark);
  if (status != TILEBED_OK) {
    note_failure(&result->ours, status);
    return;
  }
  tb_candidate ours, peers[PEER_FINALISTS];
  const bool prepared = prepare_ours(context, &ours, &result->ours);
  /* The peer has no call that takes the groups' sizes from device memory. */
  const bool compared = peer && benchmark->problem.batching != TILEBED_GROUPED;
  const int peer_count = compared ? prepare_peer(context, peer, peers, &result->peer) : 0;
  status = compete(context, prepared ? &ours : NULL, peers, peer_count, result);
  if (status != TILEBED_OK && prepared) note_failure(&result->ours, status);
  if (status != TILEBED_OK && peer_count) note_failure(&result->peer, status);
  if (prepared) tb_release(context, &ours);
  for (int at = 0; at < peer_count; at++) tb_release(context, &peers[at]);
}
