/* A run of the benchmark, on any context. */
#ifndef TB_BENCH_BENCH_H
#define TB_BENCH_BENCH_H

#include "bench/comparison.h"

#include <stdio.h>

typedef struct {
  FILE *table;
  bool explain;
  FILE *csv, *json, *page; /* each may be NULL */
} tb_bench_outputs;

/* Times every benchmark, beside `peer` unless that is NULL. It stops early only if the device is lost. */
tb_tally tb_bench_run(tb_bench_context *context, tb_peer *peer, const tb_benchmarks *benchmarks,
                      const tb_bench_outputs *outputs);

#endif
