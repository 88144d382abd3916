/* Races: how long a lap is, how many are run and in what order. */
#include "bench/race.h"

#include "base/arithmetic.h"
#include "plan/handle.h"
#include "testbed/projection.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LAPS_IN_BUDGET = 10, FEWEST_FINAL_LAPS = 4, MOST_LAPS = 1000, HEATS_SHARE = 3 };

void tb_track_open(tb_track *track, tilebed_handle *handle, tb_timer *timer, double budget_us) {
  *track = (tb_track){.handle = handle,
                      .timer = timer,
                      .budget_us = budget_us,
                      .arena = {.handle = handle},
                      .reference = {.device = tb_handle_device(handle)}};
}

void tb_track_close(tb_track *track) { tb_arena_release(&track->arena); }

tilebed_status tb_track_load(tb_track *track, const tb_workload *workload) {
  TB_TRY(tb_operands_place(&track->arena, workload, track->timer->stream, &track->operands));
  for (int slice = 0; slice < tb_operands_slices(&track->operands); slice++) {
    const tb_job job = tb_operands_slice(&track->operands, slice);
    TB_TRY(tb_fill_for_timing(&track->reference, &job, (uint64_t)slice));
  }
  return TILEBED_OK;
}

static tb_job with_choice(const tb_job *job, const tilebed_choice *choice) {
  tb_job chosen = *job;
  if (choice) chosen.parts[TB_MAIN].choice = *choice;
  return chosen;
}

static tilebed_status call_ours(const tb_lap *lap, const tb_job *job) {
  return tb_job_run(lap->handle, lap->choice ? (tb_job[]){with_choice(job, lap->choice)} : job);
}

static tilebed_status call_peer(const tb_lap *lap, const tb_job *job) {
  for (int step = 0; step < TB_MOST_STEPS; step++) {
    if (!lap->steps[step].run) continue;
    double scalars[2];
    const tilebed_problem problem = tb_job_step(job, step, scalars);
    TB_TRY(lap->steps[step].run(&problem, lap->steps[step].context));
  }
  return TILEBED_OK;
}

tilebed_status tb_lap_call(const tb_lap *lap) {
  const tb_operands *operands = lap->operands;
  for (int call = 0; call < lap->calls; call++)
    TB_TRY(lap->handle ? call_ours(lap, &operands->sets[call % operands->count])
                       : call_peer(lap, &operands->peer_sets[call % operands->count]));
  return TILEBED_OK;
}

static tilebed_status time_lap(tb_track *track, const tb_lap *lap, double *us) {
  return track->timer->time(track->timer, &lap, 1, us);
}

static tilebed_status record_lap(tb_track *track, tb_lap *lap) {
  return lap->operands->workload->eager ? TILEBED_OK : track->timer->record(track->timer, lap);
}

static tilebed_status warm_up(tb_track *track, tb_entrant *entrant) {
  /* The first call loads code, and the second gives a rough time. */
  TB_TRY(tb_lap_call(&entrant->lap));
  TB_TRY(time_lap(track, &entrant->lap, &entrant->us));
  /* A lap is whole passes over the sets, so that the next lap does not start on what this one left cached. */
  const int sets = track->operands.count, most_passes = TB_MAX_SETS / sets;
  const double passes = track->budget_us / LAPS_IN_BUDGET / (entrant->us * sets);
  entrant->lap.calls = sets * (int)fmax(1, fmin(round(passes), most_passes));
  TB_TRY(record_lap(track, &entrant->lap));
  double uploading_us; /* a graph's first launch is slow */
  return entrant->lap.graph ? time_lap(track, &entrant->lap, &uploading_us) : TILEBED_OK;
}

tilebed_status tb_enter(tb_track *track, const tb_contender steps[TB_MOST_STEPS], tb_entrant *entrant) {
  *entrant = (tb_entrant){.lap = {&track->operands, .calls = 1}};
  for (int step = 0; step < TB_MOST_STEPS; step++) {
    const size_t used = strlen(entrant->name);
    entrant->lap.steps[step] = steps[step];
    if (steps[step].run)
      snprintf(entrant->name + used, sizeof entrant->name - used, "%s%s", used ? "+" : "", steps[step].name);
  }
  return warm_up(track, entrant);
}

tilebed_status tb_enter_ours(tb_track *track, const tilebed_choice *choice, tb_entrant *entrant) {
  *entrant = (tb_entrant){.lap = {&track->operands, track->handle, choice, .calls = 1}};
  const tb_job job = with_choice(&track->operands.sets[0], choice);
  tilebed_plan *plan;
  TB_TRY(tb_job_plan(track->handle, &job, &plan));
  snprintf(entrant->name, sizeof entrant->name, "%s", tilebed_plan_describe(plan).kernel);
  snprintf(entrant->reason, sizeof entrant->reason, "%s", tilebed_plan_describe(plan).reason);
  tilebed_plan_destroy(plan);
  return warm_up(track, entrant);
}

void tb_withdraw(tb_track *track, tb_entrant *entrant) { track->timer->discard(track->timer, &entrant->lap); }

/* An even number in a final, so that each entrant runs as often before another as after it. */
static int rounds_for(const tb_track *track, tb_race_kind kind, tb_entrant *const *entrants, int count) {
  double shortest = INFINITY;
  for (int at = 0; at < count; at++) shortest = fmin(shortest, entrants[at]->us * entrants[at]->lap.calls);
  const double affordable = fmin(track->budget_us / shortest, MOST_LAPS);
  if (kind == TB_HEAT) return (int)fmax(1, fmin(round(affordable), LAPS_IN_BUDGET) / HEATS_SHARE);
  return 2 * (int)round(fmax(FEWEST_FINAL_LAPS, affordable) / 2);
}

/* Every other round is run in reverse. */
static int place_in_order(int round, int entrant, int count) {
  return round * count + (round % 2 ? count - 1 - entrant : entrant);
}

static int compare_times(const void *left, const void *right) {
  return (*(const double *)left > *(const double *)right) - (*(const double *)left < *(const double *)right);
}

static int compare_entrants(const void *left, const void *right) {
  return compare_times(&(*(tb_entrant *const *)left)->us, &(*(tb_entrant *const *)right)->us);
}

static void summarise(tb_entrant *entrant, double *laps, int count) {
  qsort(laps, (size_t)count, sizeof *laps, compare_times);
  const double median = (laps[(count - 1) / 2] + laps[count / 2]) / 2;
  entrant->us = median / entrant->lap.calls;
  entrant->spread = (laps[count - 1 - count / 4] - laps[count / 4]) / median;
  entrant->laps = count;
}

static tilebed_status run_rounds(tb_track *track, tb_entrant **entrants, int count, int rounds,
                                 const tb_lap **order, double *times) {
  for (int round = 0; round < rounds; round++)
    for (int at = 0; at < count; at++) order[place_in_order(round, at, count)] = &entrants[at]->lap;
  TB_TRY(track->timer->time(track->timer, order, rounds * count, times));
  for (int at = 0; at < count; at++) {
    double laps[MOST_LAPS];
    for (int round = 0; round < rounds; round++) laps[round] = times[place_in_order(round, at, count)];
    summarise(entrants[at], laps, rounds);
  }
  qsort(entrants, (size_t)count, sizeof(tb_entrant *), compare_entrants);
  return TILEBED_OK;
}

tilebed_status tb_race(tb_track *track, tb_race_kind kind, tb_entrant **entrants, int count) {
  if (count == 0) return TILEBED_OK;
  const int rounds = rounds_for(track, kind, entrants, count);
  const tb_lap **order = calloc((size_t)rounds * (size_t)count, sizeof(tb_lap *));
  double *times = calloc((size_t)rounds * (size_t)count, sizeof *times);
  const tilebed_status status = order && times ? run_rounds(track, entrants, count, rounds, order, times)
                                               : TB_FAIL(TILEBED_OUT_OF_MEMORY, "no memory for a race");
  free(order);
  free(times);
  return status;
}

/* ---- Verifying ---- */

typedef struct {
  tb_track *track;
  const tb_lap *lap;
} rerun;

/* One lap computes all the slices, the one that is being checked among them. */
static tilebed_status run_again(const tb_job *slice, void *context) {
  (void)slice;
  const rerun *again = context;
  double us;
  return time_lap(again->track, again->lap, &us);
}

static tilebed_status project(tb_track *track, const tb_lap *lap, bool *right) {
  *right = true;
  for (int slice = 0; *right && slice < tb_operands_slices(&track->operands); slice++) {
    const tb_job job = tb_operands_slice(&track->operands, slice);
    tb_verdict verdict;
    TB_TRY(tb_projection_check(&track->reference, &job, (uint64_t)slice, 0, run_again, &(rerun){track, lap},
                               &verdict));
    *right = verdict.check == TB_PASSED;
    if (!*right) tb_set_error("%s", verdict.message);
  }
  return TILEBED_OK;
}

/* Keeps the values that kernels treat specially, and turns any other into one that keeps sums exact. */
static double exact_scalar(double value) { return value == 0 || value == 1 ? value : 2; }

tilebed_status tb_verify(tb_track *track, const tb_entrant *entrant, bool *right) {
  tb_operands *operands = &track->operands;
  const double alpha = operands->alpha, beta = operands->beta;
  if (alpha == exact_scalar(alpha) && beta == 0) return project(track, &entrant->lap, right);

  /* The timed lap adds to D more than once, or rounds, so a single pass stands in for it. */
  tb_lap pass = entrant->lap;
  pass.calls = operands->count;
  pass.graph = NULL;
  operands->alpha = exact_scalar(alpha);
  operands->beta = exact_scalar(beta);
  tilebed_status status = record_lap(track, &pass);
  if (status == TILEBED_OK) status = project(track, &pass, right);
  track->timer->discard(track->timer, &pass);
  operands->alpha = alpha;
  operands->beta = beta;
  return status;
}
