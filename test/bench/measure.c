/* The peer's default and its suggested algorithms run a heat. The best two meet us in the final, and the
 * faster of them there gives the peer's time. A job of several steps has a heat for each. */
#include "bench/measure.h"

#include "base/arithmetic.h"
#include "base/error.h"

#include <stdio.h>

enum { PEER_ENTRANTS = 1 + TB_PEER_ALGORITHMS, PEER_FINALISTS = 2 };

static void note_failure(tb_timing *timing, tilebed_status status) {
  timing->standing = status == TILEBED_UNSUPPORTED     ? TB_REFUSED
                     : status == TILEBED_OUT_OF_MEMORY ? TB_NO_ROOM
                                                       : TB_BROKE;
  snprintf(timing->note, sizeof timing->note, "%s", tilebed_last_error());
}

static bool enter_ours(tb_track *track, tb_entrant *entrant, tb_timing *timing) {
  const tilebed_status status = tb_enter_ours(track, NULL, entrant);
  snprintf(timing->name, sizeof timing->name, "%s", entrant->name);
  if (status != TILEBED_OK) note_failure(timing, status);
  return status == TILEBED_OK;
}

/* Puts the step's best contenders in `finalists`, and returns how many. If there is none, `timing` says why.
 */
static int run_heat(tb_track *track, tb_peer *peer, int step,
                    tb_contender finalists[PEER_FINALISTS][TB_MOST_STEPS], tb_timing *timing) {
  double scalars[2];
  const tilebed_problem problem = tb_job_step(&track->operands.peer_sets[0], step, scalars);
  tb_contender contenders[PEER_ENTRANTS] = {peer->standard};
  const int found = 1 + peer->search(peer, step, &problem, track->operands.alignment, contenders + 1);
  tb_entrant entrants[PEER_ENTRANTS], *field[PEER_ENTRANTS];
  int entered = 0;
  for (int at = 0; at < found; at++) {
    tb_contender alone[TB_MOST_STEPS] = {0};
    alone[step] = contenders[at];
    field[entered] = &entrants[entered];
    const tilebed_status status = tb_enter(track, alone, field[entered]);
    if (status == TILEBED_OK)
      entered++;
    else
      note_failure(timing, status);
  }
  const tilebed_status status =
      entered > PEER_FINALISTS ? tb_race(track, TB_HEAT, field, entered) : TILEBED_OK;
  for (int at = 0; entered && at < PEER_FINALISTS; at++)
    finalists[at][step] = field[at % entered]->lap.steps[step];
  for (int at = 0; at < entered; at++) tb_withdraw(track, field[at]);
  if (status != TILEBED_OK) note_failure(timing, status);
  return status == TILEBED_OK ? TB_MIN(entered, PEER_FINALISTS) : 0;
}

/* Returns how many finalists the peer has. If it has none, `timing` says why. */
static int enter_peer(tb_track *track, tb_peer *peer, tb_entrant entrants[PEER_FINALISTS],
                      tb_timing *timing) {
  tb_contender finalists[PEER_FINALISTS][TB_MOST_STEPS] = {0};
  int count = 0;
  for (int step = 0; step < tb_step_count(track->operands.workload->family); step++) {
    const int best = run_heat(track, peer, step, finalists, timing);
    if (best == 0) return 0;
    count = TB_MAX(count, best);
  }
  for (int at = 0; at < count; at++) {
    const tilebed_status status = tb_enter(track, finalists[at], &entrants[at]);
    if (status == TILEBED_OK) continue;
    note_failure(timing, status);
    return at;
  }
  return count;
}

static void finish(tb_track *track, const tb_entrant *entrant, tb_timing *timing) {
  *timing =
      (tb_timing){.us = entrant->us, .spread = entrant->spread, .calls = entrant->laps * entrant->lap.calls};
  snprintf(timing->name, sizeof timing->name, "%s", entrant->name);
  bool right;
  const tilebed_status status = tb_verify(track, entrant, &right);
  /* A time that could not be verified is not given. */
  timing->standing = status != TILEBED_OK ? TB_BROKE : right ? TB_VERIFIED : TB_WRONG;
  snprintf(timing->note, sizeof timing->note, "%s",
           timing->standing == TB_VERIFIED ? entrant->reason : tilebed_last_error());
}

/* `ours` may be NULL. */
static tilebed_status compete(tb_track *track, tb_entrant *ours, tb_entrant *peers, int peer_count,
                              tb_bench_result *result) {
  tb_entrant *field[PEER_FINALISTS + 1];
  int finalists = 0;
  for (; finalists < peer_count; finalists++) field[finalists] = &peers[finalists];
  if (ours) field[finalists++] = ours;
  TB_TRY(tb_race(track, TB_FINAL, field, finalists));
  if (ours) finish(track, ours, &result->ours);
  if (peer_count) finish(track, field[field[0] == ours], &result->peer);
  return TILEBED_OK;
}

void tb_measure(tb_track *track, tb_peer *peer, const tb_workload *workload, tb_bench_result *result) {
  *result = (tb_bench_result){.workload = workload};
  tilebed_status status = tb_track_load(track, workload);
  if (status != TILEBED_OK) {
    note_failure(&result->ours, status);
    return;
  }
  tb_entrant ours, peers[PEER_FINALISTS];
  const bool entered = enter_ours(track, &ours, &result->ours);
  /* The peer has no call that takes the groups' sizes from device memory. */
  const bool compared = peer && workload->batching != TILEBED_GROUPED;
  const int peer_count = compared ? enter_peer(track, peer, peers, &result->peer) : 0;
  status = compete(track, entered ? &ours : NULL, peers, peer_count, result);
  if (status != TILEBED_OK && entered) note_failure(&result->ours, status);
  if (status != TILEBED_OK && peer_count) note_failure(&result->peer, status);
  if (entered) tb_withdraw(track, &ours);
  for (int at = 0; at < peer_count; at++) tb_withdraw(track, &peers[at]);
}
