/* A fixture: a whole problem in memory, as a buffers for each of its parts and the job that joins them. */
#ifndef TB_TESTBED_HARNESS_FIXTURE_H
#define TB_TESTBED_HARNESS_FIXTURE_H

#include "testbed/harness/buffers.h"

typedef struct {
  tb_buffers parts[TB_PARTS];
  tb_job job;
  /* Where the first of two products is inexact, its rounding may go either way. Each element of the middle
   * matrix may then be this far from the one in the second product's buffers. */
  bool has_uncertainty;
  tb_growable uncertainty;
} tb_fixture;

void tb_fixture_open(tb_fixture *fixture, const tb_subject *subject);
void tb_fixture_close(tb_fixture *fixture);

/* These do for every part what buffers.h's do for one. A `result` holds one D, or two planes one after the
 * other. */
tilebed_status tb_fixture_arrange(tb_fixture *fixture, const tb_problem *problem);
tilebed_status tb_fixture_send(tb_fixture *fixture);
tilebed_status tb_fixture_collect(tb_fixture *fixture, tb_growable *result, tb_verdict *verdict);

/* Puts back what D held before the call. */
tilebed_status tb_fixture_reset(tb_fixture *fixture);
/* Of one plane of a result. */
int64_t tb_result_bytes(const tb_fixture *fixture);

/* The problem's job with no parts yet. */
tb_job tb_bare_job(const tb_problem *problem);

#endif
