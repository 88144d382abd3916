/* Finds, by experiment, the limits that would put a failure outside a subject's domain. */
#ifndef TB_TESTBED_EXPLAIN_EXCUSE_H
#define TB_TESTBED_EXPLAIN_EXCUSE_H

#include "testbed/worker/worker.h"

enum { TB_MOST_WITNESSES = 64 };

/* Problems that failed, and the narrowing that excuses them all. Start from zero. */
typedef struct {
  tb_problem witnesses[TB_MOST_WITNESSES];
  int count;
  tilebed_subject narrowing;
  /* Where the latest search met a race behind the failure: a narrowing that shows it. Otherwise it has no
   * limits. */
  tilebed_subject racy;
} tb_excuse;

/* Adds a failure, and makes the narrowing as mild as it can be while the nearest problem to each witness
 * passes. Returns false, and changes nothing, if no narrowing is found within `seconds` or the failure may be
 * a race. */
bool tb_excuse_failure(tb_excuse *excuse, tb_worker *worker, const tb_problem *problem,
                       const tb_verdict *verdict, double seconds);

#endif
