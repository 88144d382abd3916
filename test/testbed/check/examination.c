#include "testbed/check/examination.h"

#include "base/arithmetic.h"
#include "testbed/core/clock.h"
#include "testbed/explain/excuse.h"
#include "testbed/explain/explain.h"
#include "testbed/explain/probe.h"
#include "testbed/explain/traits.h"

#include <stdlib.h>
#include <string.h>

enum {
  LOST_SECONDS = 25,  /* a sweep stops when its failures have cost this much in waiting and restarting */
  PYTHON_SECONDS = 3, /* for which a Python function, whose problems may each be compiled, goes on failing */
  CRASHES_KEPT = 4,   /* and as many hangs */
  FAILURES_EXPLAINED = 3
};

/* The first reason stands, but a failure outranks a skip. */
static void set_result(tb_examination *examination, tb_result result, const char *reason) {
  tb_outcome *outcome = examination->outcome;
  pthread_mutex_lock(examination->lock);
  if (outcome->result != TB_RESULT_FAILED) {
    free(outcome->reason);
    outcome->result = result;
    outcome->reason = strdup(reason);
  }
  pthread_mutex_unlock(examination->lock);
}

static void keep(tb_outcome *outcome, int64_t index, const tb_problem *problem, const tb_verdict *verdict) {
  const int64_t earlier = outcome->by_check[verdict->check].problems++;
  tb_traits *common = &outcome->by_check[verdict->check].common_traits;
  *common = (earlier ? *common : ~(tb_traits)0) & tb_traits_of(problem, &outcome->profile);
  ++outcome->failed;

  const bool lost = verdict->check == TB_CHECK_CRASH || verdict->check == TB_CHECK_HANG;
  if (earlier >= (lost ? CRASHES_KEPT : 1) || outcome->failure_count == TB_FAILURES_KEPT) return;
  tb_failure *failure = malloc(sizeof *failure);
  if (!failure) return;
  *failure =
      (tb_failure){.index = index, .problem = *problem, .verdict = *verdict, .picture = verdict->wrong};
  outcome->failures[outcome->failure_count++] = failure;
}

static double products_of(tb_size size) { return (double)size.m * (double)size.n * (double)size.k; }

static void note_size(tb_examination *examination, const tb_problem *problem, double seconds) {
  tb_outcome *outcome = examination->outcome;
  const tb_size size = {problem->m, problem->n, problem->k};
  if (problem->alpha == 0 || problem->launch_only) return;
  outcome->longest_side = TB_MAX(TB_MAX(outcome->longest_side, size.m), TB_MAX(size.n, size.k));
  if (products_of(size) <= products_of(outcome->largest)) return;
  outcome->largest = size;
  examination->largest_seconds = seconds / (double)((1 + problem->repeats + problem->warm_ups) *
                                                    TB_MAX(problem->count, 1) * (1 + problem->contended));
}

/* Runs one problem, and says whether the sweep goes on. */
static tilebed_status run_problem(tb_examination *examination, tb_worker *worker, int64_t index,
                                  const tb_problem *problem, bool *go_on) {
  const double started = tb_seconds();
  const bool restarts = worker->process == 0;
  tb_verdict verdict;
  const tilebed_status status = tb_worker_run(worker, problem, &verdict);
  if (status == TILEBED_NO_DEVICE) return status; /* the simulator lacks something that the subject needs */
  if (status != TILEBED_OK) {
    char text[TB_PROBLEM_TEXT_BYTES];
    tb_problem_format(problem, text);
    return TB_FAIL(TILEBED_DEVICE_ERROR, "the testbed could not run %s: %s", text, tilebed_last_error());
  }

  pthread_mutex_lock(examination->lock);
  ++examination->outcome->ran;
  if (verdict.check != TB_PASSED)
    keep(examination->outcome, index, problem, &verdict);
  else
    note_size(examination, problem, worker->seconds);
  if (restarts || worker->process == 0) examination->lost_seconds += tb_seconds() - started;
  if (verdict.check != TB_PASSED && examination->first_failed == 0) examination->first_failed = tb_seconds();
  examination->stopped |= worker->settings->origin == TB_FROM_PYTHON && examination->first_failed != 0 &&
                          tb_seconds() - examination->first_failed > PYTHON_SECONDS;
  /* Cases come by the hundred and share their faults, so one failure each is enough. */
  examination->stopped |= examination->lost_seconds > LOST_SECONDS ||
                          (verdict.check != TB_PASSED &&
                           (worker->settings->origin == TB_FROM_CASES || worker->settings->discover));
  *go_on = !examination->stopped;
  pthread_mutex_unlock(examination->lock);
  return TILEBED_OK;
}

static tilebed_status sweep(tb_examination *examination, tb_worker *worker) {
  const int64_t problems = worker->profile.problems;
  for (bool go_on = true; go_on;) {
    pthread_mutex_lock(examination->lock);
    const int64_t first = examination->next_index;
    examination->next_index += TB_SWEEP_RUN;
    go_on = first < problems && !examination->stopped;
    pthread_mutex_unlock(examination->lock);
    for (int64_t index = first; go_on && index < TB_MIN(first + TB_SWEEP_RUN, problems); ++index) {
      tb_problem problem;
      TB_TRY(tb_worker_problem(worker, index, &problem));
      TB_TRY(run_problem(examination, worker, index, &problem, &go_on));
    }
  }
  return TILEBED_OK;
}

static double budget_of(const tb_worker *worker) {
  const tb_settings *settings = worker->settings;
  const double at_gate = worker->profile.device.simulated ? 3 : worker->profile.device.arch ? 5 : 11;
  return settings->budget >= 0        ? (double)settings->budget
         : settings->level == TB_FULL ? 6 * at_gate
                                      : at_gate;
}

/* Climbs the ladder until a problem fails, or the next would overrun the budget at the subject's measured
 * speed. The problems that ran are always the first so many, so --count repeats the run exactly. The required
 * ones get several budgets, so that a verdict on them does not depend on the machine. */
static tilebed_status climb(tb_examination *examination, tb_worker *worker) {
  enum { BUDGETS_FOR_REQUIRED = 8 };
  tb_outcome *outcome = examination->outcome;
  const int64_t first = worker->profile.problems;
  const tb_ladder ladder = worker->profile.ladder;
  double spent = 0;
  bool go_on = true;
  for (int64_t step = 0; step < ladder.steps && go_on && !outcome->failed; step++) {
    tb_problem problem;
    TB_TRY(tb_worker_problem(worker, first + step, &problem));
    const double expected = examination->largest_seconds * tb_problem_flops(&problem) / 2 /
                            TB_MAX(products_of(outcome->largest), 1);
    const bool required = step < ladder.required && worker->settings->budget < 0;
    if (spent + (problem.alpha == 0 ? 0 : expected) >=
        budget_of(worker) * (required ? BUDGETS_FOR_REQUIRED : 1)) {
      outcome->out_of_time = ladder.steps - step;
      break;
    }
    TB_TRY(run_problem(examination, worker, first + step, &problem, &go_on));
    spent += worker->seconds;
  }
  return TILEBED_OK;
}

/* Code that compiles badly fails, but is still run. */
static tilebed_status compile(tb_examination *examination, tb_worker *worker) {
  tb_compilation *compilation = &examination->outcome->compilation;
  TB_TRY(tb_worker_compile(worker, examination->outcome->name, compilation));
  if (compilation->fault[0]) set_result(examination, TB_RESULT_FAILED, compilation->fault);
  return TILEBED_OK;
}

/* TILEBED_UNSUPPORTED stands for a skip. */
static tilebed_status take_part(tb_examination *examination, tb_worker *worker) {
  if (worker->settings->compile_for) return compile(examination, worker);
  const tilebed_status status = tb_worker_open(worker, examination->outcome->name);
  pthread_mutex_lock(examination->lock);
  examination->outcome->profile = worker->profile;
  pthread_mutex_unlock(examination->lock);
  TB_TRY(status);
  if (worker->settings->origin == TB_FROM_CASES && compile(examination, worker) != TILEBED_OK)
    return TILEBED_COMPILE_ERROR;
  TB_TRY(sweep(examination, worker));
  return climb(examination, worker);
}

/* Narrows the domain after each failure and starts again, so that the last round is a whole check of the
 * result. */
static tilebed_status discover(tb_examination *examination, tb_worker *worker) {
  enum { SEARCH_SECONDS = 300, SHRINK_SECONDS = 20 };
  tb_outcome *outcome = examination->outcome;
  tb_excuse excuse = {0};
  for (bool last = false;;) {
    TB_TRY(take_part(examination, worker));
    if (last && !outcome->failed)
      set_result(examination, TB_RESULT_FAILED, "the simulator found a race while the domain was sought");
    if (outcome->failure_count == 0 || last) return TILEBED_OK;
    tb_failure failure = *outcome->failures[0];
    /* Shrinking keeps every later probe cheap, and takes away other threads that the failure does not need.
     */
    if (failure.problem.contended ||
        tb_problem_flops(&failure.problem) + tb_problem_bytes(&failure.problem) > 0x1p26)
      tb_shrink(&(tb_prober){worker, &failure, .deadline = tb_seconds() + SHRINK_SECONDS});
    excuse.racy.limits = 0;
    last = !tb_excuse_failure(&excuse, worker, &failure.problem, &failure.verdict, SEARCH_SECONDS);
    if (last && !excuse.racy.limits) return TILEBED_OK;
    if (last) excuse.narrowing = excuse.racy; /* one more round, so that the report is of the race */

    pthread_mutex_lock(examination->lock);
    tb_outcome_free(outcome);
    *outcome = (tb_outcome){.name = outcome->name, .domain = worker->settings->domain};
    tb_domain_apply(&outcome->domain, &excuse.narrowing);
    *examination =
        (tb_examination){outcome, examination->lock, examination->examiners, .started = examination->started};
    pthread_mutex_unlock(examination->lock);
    worker->narrowing = excuse.narrowing;
  }
}

static void explain_failures(tb_outcome *outcome, tb_worker *worker) {
  uint32_t explained = 0; /* a bit for each check */
  for (int i = 0; i < outcome->failure_count && __builtin_popcount(explained) < FAILURES_EXPLAINED; ++i) {
    const tb_check check = outcome->failures[i]->verdict.check;
    if (!(explained >> check & 1))
      tb_explain(worker, outcome->by_check[check].common_traits, outcome->failures[i]);
    explained |= 1u << check;
  }
}

static void conclude(tb_examination *examination, tb_worker *worker) {
  tb_outcome *outcome = examination->outcome;
  if (!worker->settings->replay[0]) explain_failures(outcome, worker);
  /* A subject that failed may have damaged its process, and the next one must not be blamed. */
  if (outcome->failed || outcome->result == TB_RESULT_FAILED) tb_worker_kill(worker);

  pthread_mutex_lock(examination->lock);
  if (outcome->failed) outcome->result = TB_RESULT_FAILED;
  if (outcome->result == TB_RESULT_UNFINISHED && !tb_worker_interrupted(worker))
    outcome->result = TB_RESULT_PASSED;
  outcome->seconds = tb_seconds() - examination->started;
  pthread_mutex_unlock(examination->lock);
}

tilebed_status tb_examine(tb_examination *examination, tb_worker *worker, bool *concluded) {
  pthread_mutex_lock(examination->lock);
  if (examination->started == 0) examination->started = tb_seconds();
  pthread_mutex_unlock(examination->lock);

  worker->narrowing = (tilebed_subject){0};
  const tilebed_status status = (worker->settings->discover ? discover : take_part)(examination, worker);
  if (status == TILEBED_INVALID_ARGUMENT || status == TILEBED_NO_DEVICE) return status;
  if (status != TILEBED_OK && !tb_worker_interrupted(worker))
    set_result(examination, status == TILEBED_UNSUPPORTED ? TB_RESULT_SKIPPED : TB_RESULT_FAILED,
               tilebed_last_error());

  pthread_mutex_lock(examination->lock);
  *concluded = --examination->examiners == 0;
  pthread_mutex_unlock(examination->lock);
  if (*concluded) conclude(examination, worker);
  return TILEBED_OK;
}

void tb_outcome_free(tb_outcome *outcome) {
  for (int i = 0; i < outcome->failure_count; ++i) free(outcome->failures[i]);
  free(outcome->reason);
}
