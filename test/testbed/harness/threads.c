/* Many callers at once. Each rival thread has a problem of its own, and calls the subject over and over. */
#include "testbed/core/geometry.h"
#include "testbed/harness/call.h"
#include "testbed/harness/state.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>

enum { MOST_CALLS = 500 }; /* or a subject with an unfair lock would starve the other threads */

typedef struct {
  const tb_subject *subject;
  tb_fixture fixture;
  pthread_t thread;
  int64_t least_calls;
  atomic_int *unfinished; /* threads, the harness's own among them, that have yet to make their least calls */
  atomic_bool running, *started; /* all wait for the last to be created */
  /* On the host: the first result, and a later one that differs. On a device, copying D would make the
   * threads wait for each other, so only the harness's own results are checked. */
  tb_growable first, again;
  bool differs;
  tb_verdict verdict;
  tilebed_status status;
} rival;

static tilebed_status call_once(rival *self, bool is_first) {
  const bool checked = !self->subject->device;
  if (checked && !is_first) TB_TRY(tb_fixture_reset(&self->fixture));
  const tilebed_status status = tb_run_on_new_stream(self->subject, &self->fixture.call);
  if (status != TILEBED_OK) tb_verdict_fail_call(&self->verdict, status);
  if (status != TILEBED_OK || !checked) return TILEBED_OK;
  TB_TRY(tb_fixture_collect(&self->fixture, is_first ? &self->first : &self->again, &self->verdict));
  const int64_t bytes = tb_result_bytes(&self->fixture) * tb_op_of(&self->fixture.call)->outputs;
  self->differs = !is_first && memcmp(self->first.data, self->again.data, (size_t)bytes) != 0;
  return TILEBED_OK;
}

static void *keep_calling(void *argument) {
  rival *self = argument;
  self->running = true;
  while (!*self->started) sched_yield();
  int64_t calls = 0;
  do {
    self->status = call_once(self, calls == 0);
    if (++calls == self->least_calls) --*self->unfinished;
  } while (*self->unfinished > 0 && calls < MOST_CALLS && !self->status && !self->verdict.check &&
           !self->differs);
  if (calls < self->least_calls) --*self->unfinished;
  return NULL;
}

/* Every other rival is a little larger, which shows sizes that a subject keeps in static variables. */
static tilebed_status prepare(tb_harness *harness, rival *self, int64_t index) {
  tb_problem problem = *harness->problem;
  problem.seed ^= index + 1;
  tb_problem larger = problem;
  larger.m += tb_size_rule_of(self->subject, &problem, 0).multiple;
  larger.k += tb_size_rule_of(self->subject, &problem, 2).multiple;
  TB_TRY(tb_fixture_arrange(&self->fixture,
                            index % 2 && tb_problem_check(self->subject, &larger) == TILEBED_OK ? &larger
                                                                                                : &problem));
  return tb_harness_fill(harness, &self->fixture);
}

static tilebed_status judge(tb_harness *harness, rival *self) {
  if (self->status != TILEBED_OK)
    return TB_FAIL(self->status, "the testbed ran out of memory in another thread");
  if (self->verdict.check != TB_PASSED) *harness->verdict = self->verdict;
  if (tb_passing(harness) && self->first.data)
    TB_TRY(tb_judge_values(&harness->judge, &self->fixture, self->first.data, harness->verdict));
  if (tb_passing(harness) && self->differs)
    TB_TRY(tb_judge_values(&harness->judge, &self->fixture, self->again.data, harness->verdict));
  return TILEBED_OK;
}

static tilebed_status run_beside(tb_harness *harness, rival *rivals, int64_t count, atomic_int *unfinished) {
  for (int64_t i = 0; i < count; i++) TB_TRY(prepare(harness, &rivals[i], i));
  TB_TRY(tb_await_tensors(harness->subject));
  atomic_bool all_started = false;
  for (int64_t i = 0; i < count; i++) rivals[i].started = &all_started;
  int64_t started = 0;
  while (started < count &&
         pthread_create(&rivals[started].thread, NULL, keep_calling, &rivals[started]) == 0)
    started++;
  while (started && !rivals[started - 1].running) sched_yield();
  all_started = true;
  tilebed_status status =
      started == count ? tb_run_checked(harness) : TB_FAIL(TILEBED_OUT_OF_MEMORY, "cannot start a thread");
  *unfinished -= (int)(1 + count - started);
  for (int64_t i = 0; i < started; i++) pthread_join(rivals[i].thread, NULL);
  for (int64_t i = 0; i < started && status == TILEBED_OK && tb_passing(harness); i++)
    status = judge(harness, &rivals[i]);
  return status;
}

tilebed_status tb_run_contended(tb_harness *harness) {
  const int64_t count = harness->problem->contended;
  rival *rivals = calloc((size_t)count, sizeof *rivals);
  if (!rivals) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "the testbed is out of memory");
  atomic_int unfinished = (int)count + 1;
  for (int64_t i = 0; i < count; i++) {
    rivals[i].subject = harness->subject;
    rivals[i].least_calls = harness->subject->device ? 1 : harness->problem->repeats + 1;
    rivals[i].unfinished = &unfinished;
    tb_fixture_open(&rivals[i].fixture, harness->subject);
  }
  const tilebed_status status = run_beside(harness, rivals, count, &unfinished);
  for (int64_t i = 0; i < count; i++) {
    tb_fixture_close(&rivals[i].fixture);
    free(rivals[i].first.data);
    free(rivals[i].again.data);
  }
  free(rivals);
  return status;
}
