/* The inside of a harness, for the files that run a problem in particular circumstances. */
#ifndef TB_TESTBED_HARNESS_STATE_H
#define TB_TESTBED_HARNESS_STATE_H

#include "testbed/harness/harness.h"
#include "testbed/harness/judge.h"

#include <fenv.h>

struct tb_harness {
  const tb_subject *subject;
  tb_fixture fixture;
  tb_judge judge;
  tb_growable first, again; /* results */
  /* Loading a subject may have changed the floating-point modes. It runs under those, and the testbed under
   * the default ones. */
  fenv_t subject_modes;
  const tb_problem *problem;
  tb_verdict *verdict;
  uint64_t calls; /* in this problem */
  /* Makes each call, and returns when its work is done. */
  tilebed_status (*run)(tb_harness *harness, const tb_call *call);
};

static inline bool tb_passing(const tb_harness *harness) { return harness->verdict->check == TB_PASSED; }

/* As in tb_harness_run, a status below is about the testbed, and what the subject does wrong goes in the
 * verdict. */

/* Gives an arranged fixture its data, and sends it to the subject's memory. */
tilebed_status tb_harness_fill(tb_harness *harness, tb_fixture *fixture);
/* The usual tb_harness.run, which also checks that the floating-point state is kept. */
tilebed_status tb_call_plainly(tb_harness *harness, const tb_call *call);
/* Makes the call `count` times, or until it fails, and does not look at D. */
void tb_call_unchecked(tb_harness *harness, const tb_call *call, int64_t count);
/* Runs the filled fixture, judges it, and runs its repeats. */
tilebed_status tb_run_checked(tb_harness *harness);

/* The problem's warm-up calls, after which the fixture is as it was filled. */
tilebed_status tb_warm_up(tb_harness *harness);
/* These are tb_run_checked in the problem's tb_caller state, and beside its other threads. */
tilebed_status tb_run_as_caller(tb_harness *harness);
tilebed_status tb_run_contended(tb_harness *harness);
/* A tb_harness.run for TB_CALLER_BUSY_STREAM. */
tilebed_status tb_call_on_busy_stream(tb_harness *harness, const tb_call *given);
/* Makes one call, and returns whether the process then has more of some resource in use. */
bool tb_call_grows(tb_harness *harness);
/* Makes many unchecked calls, and fails the verdict if they leak. */
void tb_watch_for_leaks(tb_harness *harness);

#endif
