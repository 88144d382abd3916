/* Measuring one benchmark. Whatever goes wrong is recorded in the result. */
#ifndef TB_BENCH_MEASURE_H
#define TB_BENCH_MEASURE_H

#include "bench/comparison.h"
#include "testbed/worker/worker.h"

/* Has the testbed check the benchmark's subject on that very problem, in the worker's process, where it may
 * crash or hang. If it passes, the subject's status becomes TB_UNVERIFIED, which lets tb_measure time it. */
void tb_admit_subject(tb_worker *worker, tb_bench_result *result);

/* Times and verifies what runs in the context's memory: tilebed, the best that `peer` (which may be NULL)
 * can do, and an admitted subject. Start from a result that has only its benchmark. */
void tb_measure(tb_bench_context *context, tb_peer *peer, tb_bench_result *result);

#endif
