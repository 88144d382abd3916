#include "cli/check_run.h"

#include "base/arithmetic.h"
#include "cli/command.h"
#include "testbed/check/examination.h"
#include "testbed/report/json.h"
#include "testbed/report/page.h"
#include "testbed/report/terminal.h"

#include <stdlib.h>

typedef struct {
  const tb_run *run;
  tb_outcome *outcomes;
  tb_examination *examinations;
  size_t examiners_each;

  pthread_mutex_t lock; /* guards the examinations, the terminal and what follows */
  size_t next_task;
  size_t tally[TB_RESULTS];
  bool announced;
  tb_progress progress;
  int abort_status; /* of a run that cannot go on */
  bool unclean_exit;
} run_state;

/* The device is known once any worker has opened it. Call it with the lock held. */
static void announce(run_state *state, const tb_profile *profile) {
  if (!state->announced) tb_print_heading(state->run->settings, &profile->device);
  state->announced = true;
}

static tb_examination *next_examination(run_state *state) {
  pthread_mutex_lock(&state->lock);
  const size_t index = state->next_task++ / state->examiners_each;
  const bool more = index < state->run->subject_count && !state->abort_status;
  pthread_mutex_unlock(&state->lock);
  return more ? &state->examinations[index] : NULL;
}

static void examine(run_state *state, tb_examination *examination, tb_worker *worker) {
  bool concluded = false;
  const tilebed_status status = tb_examine(examination, worker, &concluded);
  pthread_mutex_lock(&state->lock);
  tb_progress_clear(&state->progress);
  if (!state->abort_status) state->abort_status = tb_complain_of(status);
  if (concluded && examination->outcome->result != TB_RESULT_UNFINISHED) {
    announce(state, &examination->outcome->profile);
    tb_print_outcome(state->run->settings, examination->outcome);
    ++state->tally[examination->outcome->result];
  }
  pthread_mutex_unlock(&state->lock);
}

static void *work(void *context) {
  run_state *state = context;
  tb_worker worker = {.settings = state->run->settings, .interrupt = state->run->interrupt};
  for (tb_examination *next; !tb_worker_interrupted(&worker) && (next = next_examination(state));)
    examine(state, next, &worker);

  /* How other people's libraries tidy up is no part of a GEMM's contract. */
  if (tb_is_foreign(worker.settings)) tb_worker_kill(&worker);
  if (tb_worker_retire(&worker) != TILEBED_OK && !tb_worker_interrupted(&worker)) {
    pthread_mutex_lock(&state->lock);
    state->unclean_exit = tb_complain(TB_EXIT_FAILED, "a worker failed: %s", tilebed_last_error());
    pthread_mutex_unlock(&state->lock);
  }
  return NULL;
}

static size_t finished(const run_state *state) {
  return state->tally[TB_RESULT_PASSED] + state->tally[TB_RESULT_FAILED] + state->tally[TB_RESULT_SKIPPED];
}

static void show_progress(run_state *state) {
  pthread_mutex_lock(&state->lock);
  int64_t ran = 0, failed = 0, planned = 0;
  for (size_t i = 0; i < state->run->subject_count; ++i) {
    const tb_outcome *outcome = &state->outcomes[i];
    if (outcome->profile.problems) announce(state, &outcome->profile);
    ran += outcome->ran;
    failed += outcome->failed;
    planned += outcome->profile.problems + outcome->profile.ladder.steps - outcome->out_of_time;
  }
  if (finished(state) < state->run->subject_count)
    tb_progress_show(&state->progress, finished(state), state->run->subject_count, ran, planned, failed);
  pthread_mutex_unlock(&state->lock);
}

static void join_showing_progress(run_state *state, pthread_t thread) {
  for (;;) {
    struct timespec soon;
    clock_gettime(CLOCK_REALTIME, &soon);
    ++soon.tv_sec;
    if (pthread_timedjoin_np(thread, NULL, &soon) == 0) return;
    show_progress(state);
  }
}

static void work_in_parallel(run_state *state) {
  const size_t wanted = TB_MIN((size_t)state->run->jobs, state->run->subject_count * state->examiners_each);
  pthread_t threads[TB_MOST_JOBS];
  size_t started = 0;
  while (started < wanted && pthread_create(&threads[started], NULL, work, state) == 0) ++started;
  if (started == 0) state->abort_status = tb_complain(TB_EXIT_NOTHING_RAN, "cannot start a thread");
  for (size_t i = 0; i < started; ++i) join_showing_progress(state, threads[i]);
  tb_progress_clear(&state->progress);
}

static int sum_up(run_state *state) {
  const tb_run *run = state->run;
  size_t *tally = state->tally;
  tally[TB_RESULT_UNFINISHED] = run->subject_count - finished(state);
  if (run->page) tb_write_page(run->page, run->settings, state->outcomes, run->subject_count, tally);
  if (run->json) tb_write_check_json(run->json, run->settings, state->outcomes, run->subject_count, tally);
  if (state->abort_status) return state->abort_status;
  tb_print_tally(tally);
  if (tally[TB_RESULT_FAILED] || tally[TB_RESULT_UNFINISHED] || state->unclean_exit) return TB_EXIT_FAILED;
  return tally[TB_RESULT_PASSED] ? TB_EXIT_PASSED : TB_EXIT_NOTHING_RAN;
}

static int examine_all(run_state *state) {
  for (size_t i = 0; i < state->run->subject_count; ++i) {
    state->outcomes[i].name = state->run->subjects[i];
    state->outcomes[i].domain = state->run->settings->domain;
    state->examinations[i] = (tb_examination){
        .outcome = &state->outcomes[i], .lock = &state->lock, .examiners = (int)state->examiners_each};
  }
  work_in_parallel(state);
  const int status = sum_up(state);
  for (size_t i = 0; i < state->run->subject_count; ++i) tb_outcome_free(&state->outcomes[i]);
  return status;
}

int tb_run_checks(const tb_run *run) {
  const bool shared = run->settings->origin == TB_FROM_DISPATCHER && !run->settings->replay[0];
  run_state state = {.run = run,
                     .outcomes = calloc(run->subject_count, sizeof(tb_outcome)),
                     .examinations = calloc(run->subject_count, sizeof(tb_examination)),
                     .examiners_each = shared ? (size_t)run->jobs : 1,
                     .lock = PTHREAD_MUTEX_INITIALIZER,
                     .progress = tb_progress_start()};
  const int status = state.outcomes && state.examinations ? examine_all(&state)
                                                          : tb_complain(TB_EXIT_NOTHING_RAN, "out of memory");
  free(state.outcomes);
  free(state.examinations);
  return status;
}
