/* The suites that ship with the benchmark: `sweep`, and each problem file in suites/. */
#ifndef TB_BENCH_SUITES_H
#define TB_BENCH_SUITES_H

#include "bench/benchmark.h"

/* Appends benchmarks as tb_problem_file_read does. */
tilebed_status tb_suite_read(const char *name, tb_benchmarks *list);

#endif
