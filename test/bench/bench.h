/* A run of `tilebed bench`. */
#ifndef TB_BENCH_BENCH_H
#define TB_BENCH_BENCH_H

#include "bench/measure.h"

#include <stdio.h>

typedef struct {
  FILE *table;
  bool explain;
  FILE *csv, *json, *page; /* each may be NULL */
} tb_bench_outputs;

/* What takes part. Each may be NULL, but without a GPU there must be subjects that run on the host. */
typedef struct {
  tb_bench_context *gpu, *host;
  tb_peer *peer;
  tb_worker *worker; /* for the benchmarks' subjects */
} tb_bench_setup;

/* Stops early only if the device is lost. */
tb_tally tb_bench_run(const tb_bench_setup *setup, const tb_benchmarks *benchmarks,
                      const tb_bench_outputs *outputs);

#endif
