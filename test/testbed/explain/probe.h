/* Experiments on a failure: other problems, run until a deadline. */
#ifndef TB_TESTBED_EXPLAIN_PROBE_H
#define TB_TESTBED_EXPLAIN_PROBE_H

#include "testbed/core/clock.h"
#include "testbed/explain/outcome.h"
#include "testbed/worker/worker.h"

typedef struct {
  tb_worker *worker;
  tb_failure *failure;
  double deadline;    /* on tb_seconds' clock */
  tb_verdict verdict; /* of the latest probe */
} tb_prober;

typedef enum {
  TB_PROBE_PASSES,
  TB_PROBE_FAILS_ALIKE,
  TB_PROBE_UNCLEAR /* another check rejected it, it is outside the domain, or time is up */
} tb_probe_result;

static inline tb_probe_result tb_probe(tb_prober *prober, const tb_problem *problem) {

  if (tb_seconds() > prober->deadline ||
      tb_worker_run(prober->worker, problem, &prober->verdict) != TILEBED_OK)
    return TB_PROBE_UNCLEAR;
  if (prober->verdict.check == TB_PASSED) return TB_PROBE_PASSES;
  return prober->verdict.check == prober->failure->verdict.check ? TB_PROBE_FAILS_ALIKE : TB_PROBE_UNCLEAR;
}

/* Replaces the failure's problem and verdict by ever smaller and plainer ones that fail alike. */
void tb_shrink(tb_prober *prober);

#endif
