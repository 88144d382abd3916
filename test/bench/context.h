/* What `bench` and `tune` both set up before they time anything: a GPU, and compiled kernels. */
#ifndef TB_BENCH_CONTEXT_H
#define TB_BENCH_CONTEXT_H

#include "bench/comparison.h"

#include <stdio.h>

/* A context with a handle and a timer of its own, on a GPU. */
tilebed_status tb_context_open_gpu(const tilebed_options *options, double budget_us,
                                   tb_bench_context **context);
void tb_context_destroy(tb_bench_context *context);
/* After a kernel faults, a CUDA context refuses all further work. If that has happened, says so in `table`.
 */
bool tb_context_is_alive(const tb_bench_context *context, FILE *table);

/* One of the dispatcher's candidates. */
typedef struct {
  const tb_benchmark *benchmark;
  char kernel[TB_NAME_BYTES];
  char program[TB_NAME_BYTES]; /* the name that stands for all the kernels that share it */
  tilebed_choice choice;       /* whose `kernel` is left NULL */
  double estimated_us;
} tb_estimate;

/* Gives up to `most` candidates for a plain GEMM, best estimate first, and returns how many. Those estimated
 * to take several times as long as the best are left out. */
int tb_estimate_candidates(tilebed_handle *handle, const tb_benchmark *benchmark, int most,
                           tb_estimate *estimates);

/* Compiles and loads, on all the cores, each benchmark's first `candidates` candidates, or with 0 the kernels
 * that it runs as it is. A failure is left for the timed run to meet. */
void tb_compile_benchmarks(tilebed_handle *handle, const tb_benchmarks *benchmarks, int candidates);

#endif
