/* The peer's default and its suggested algorithms run a heat. The best two meet us in the final, and the
 * faster of them there gives the peer's time. */
#include "testbed/bench/measure.h"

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
  snprintf(timing->name, sizeof timing->name, "%s", entrant->lap.contender.name);
  if (status != TILEBED_OK) note_failure(timing, status);
  return status == TILEBED_OK;
}

/* Returns how many of the peer's contenders took the problem. If none did, `timing` says why. */
static int enter_peer(tb_track *track, tb_peer *peer, tb_entrant entrants[PEER_ENTRANTS], tb_timing *timing) {
  tb_contender contenders[PEER_ENTRANTS] = {peer->standard};
  const int found =
      1 + peer->search(peer, &track->operands.sets[0], track->operands.alignment, contenders + 1);
  int entered = 0;
  for (int at = 0; at < found; at++) {
    const tilebed_status status = tb_enter(track, &contenders[at], &entrants[entered]);
    if (status == TILEBED_OK)
      entered++;
    else
      note_failure(timing, status);
  }
  return entered;
}

static void finish(tb_track *track, const tb_entrant *entrant, tb_timing *timing) {
  *timing =
      (tb_timing){.us = entrant->us, .spread = entrant->spread, .calls = entrant->laps * entrant->lap.calls};
  snprintf(timing->name, sizeof timing->name, "%s", entrant->lap.contender.name);
  bool right;
  const tilebed_status status = tb_verify(track, entrant, &right);
  /* A time that could not be verified is not given. */
  timing->standing = status != TILEBED_OK ? TB_BROKE : right ? TB_VERIFIED : TB_WRONG;
  snprintf(timing->note, sizeof timing->note, "%s",
           timing->standing == TB_VERIFIED ? entrant->lap.contender.reason : tilebed_last_error());
}

/* `ours` may be NULL. */
static tilebed_status compete(tb_track *track, tb_entrant *ours, tb_entrant *peers, int peer_count,
                              tb_bench_result *result) {
  tb_entrant *field[PEER_ENTRANTS];
  for (int at = 0; at < peer_count; at++) field[at] = &peers[at];
  if (peer_count > PEER_FINALISTS) TB_TRY(tb_race(track, TB_HEAT, field, peer_count));
  int finalists = TB_MIN(peer_count, PEER_FINALISTS);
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
  tb_entrant ours, peers[PEER_ENTRANTS];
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
