/* A whole problem in memory: the buffers of each of its parts, and the call that joins them. */
#ifndef TB_TESTBED_HARNESS_FIXTURE_H
#define TB_TESTBED_HARNESS_FIXTURE_H

#include "testbed/harness/buffers.h"

typedef struct tb_fixture {
  tb_buffers parts[TB_PARTS];
  tb_call call;
  /* Where an intermediate matrix is inexact, its rounding may go either way. Each of its elements may then be
   * this far from the one that the main part holds as its A. */
  bool has_uncertainty;
  tb_growable uncertainty;
} tb_fixture;

void tb_fixture_open(tb_fixture *fixture, const tb_subject *subject);
void tb_fixture_close(tb_fixture *fixture);

/* Each of these calls its namesake in buffers.h for every part. A `result` holds each output, one after the
 * other. */
tilebed_status tb_fixture_arrange(tb_fixture *fixture, const tb_problem *problem);
tilebed_status tb_fixture_send(tb_fixture *fixture);
tilebed_status tb_fixture_collect(tb_fixture *fixture, tb_growable *result, tb_verdict *verdict);

/* The call with A, B and the operation's own tensors in the host's images. */
tb_call tb_fixture_image(const tb_fixture *fixture);
/* Puts back what D held before the call. */
tilebed_status tb_fixture_reset(tb_fixture *fixture);
/* Of one plane of a result. */
int64_t tb_result_bytes(const tb_fixture *fixture);

#endif
