/* A run of `tilebed tune`. */
#ifndef TB_BENCH_TUNE_H
#define TB_BENCH_TUNE_H

#include "bench/comparison.h"
#include "testbed/sweep/sweep.h"

#include <stdio.h>

enum { TB_MOST_CANDIDATES = 256 };

typedef struct {
  int candidates;          /* how many of the dispatcher's best estimates to time */
  tb_level level;          /* at which a winner is checked */
  const char *tuning_file; /* gains a line for each winner; with NULL, no winner is picked */
  FILE *table;
  FILE *csv; /* for every candidate's estimate and time; may be NULL */
} tb_tune_settings;

/* The benchmarks force no choice of their own. */
tb_tally tb_tune_run(tb_bench_context *context, const tb_benchmarks *benchmarks,
                     const tb_tune_settings *settings);

#endif
