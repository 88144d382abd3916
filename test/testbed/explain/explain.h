/* Explains a failure by experiment: shrinks it, finds what it needs and where it lies, and makes sure that
 * its replay line will fail again. It takes a bounded time, and what it cannot find out it leaves unsaid. */
#ifndef TB_TESTBED_EXPLAIN_EXPLAIN_H
#define TB_TESTBED_EXPLAIN_EXPLAIN_H

#include "testbed/explain/outcome.h"
#include "testbed/worker/worker.h"

/* `common_traits` are those of every problem that the same check rejected. */
void tb_explain(tb_worker *worker, tb_traits common_traits, tb_failure *failure);

#endif
