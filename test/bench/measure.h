/* One row of the benchmark. */
#ifndef TB_BENCH_MEASURE_H
#define TB_BENCH_MEASURE_H

#include "bench/comparison.h"
#include "bench/results.h"

/* Times and verifies tilebed_gemm, and the best that `peer` (which may be NULL) can do. Whatever goes wrong
 * is recorded in `result`. */
void tb_measure(tb_bench_context *context, tb_peer *peer, const tb_benchmark *benchmark,
                tb_bench_result *result);

#endif
