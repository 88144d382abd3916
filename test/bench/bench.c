/* A run of the benchmark: compile everything, then measure and write row by row. */
#include "bench/bench.h"

#include "api/handle.h"
#include "bench/context.h"
#include "bench/formats.h"
#include "bench/measure.h"
#include "testbed/core/clock.h"

#include <stdlib.h>

static bool is_failure(const tb_timing *timing) {
  return timing->status == TB_WRONG || timing->status == TB_CALL_FAILED;
}

static tb_tally conclude(const tb_bench_results *results, size_t asked, FILE *table) {
  size_t verified = 0, failed = 0;
  for (const tb_bench_result *result = results->items; result < results->items + results->count; result++) {
    verified += (result->benchmark->subject ? result->subject : result->ours).status == TB_VERIFIED &&
                !is_failure(&result->ours);
    failed += is_failure(&result->ours) || is_failure(&result->subject);
  }
  fprintf(table, "%zu verified, %zu failed, %zu not run\n", verified, failed, asked - verified - failed);
  return (tb_tally){verified, failed + asked - results->count};
}

tb_tally tb_bench_run(const tb_bench_setup *setup, const tb_benchmarks *benchmarks,
                      const tb_bench_outputs *outputs) {
  tb_bench_context *gpu = setup->gpu;
  tb_bench_results results = {.device = gpu ? tb_handle_device(gpu->handle)->info.name : NULL,
                              .peer = setup->peer ? setup->peer->name : NULL,
                              .bandwidth = gpu ? gpu->timer->bandwidth : 0,
                              .items = calloc(benchmarks->count, sizeof *results.items)};
  if (!results.items) {
    fputs("There is no memory for the results.\n", outputs->table);
    return (tb_tally){0};
  }
  const tb_columns columns = tb_columns_for(benchmarks);
  tb_table_head(outputs->table, &results);
  if (outputs->csv) tb_results_csv_head(outputs->csv, columns, setup->worker);
  fflush(NULL);
  /* Compile everything first, because a compiler running on another core would disturb the timing. */
  const double start = tb_seconds();
  if (gpu) tb_compile_benchmarks(gpu->handle, benchmarks, 0);
  const double compiled = tb_seconds();

  for (bool alive = true; alive && results.count < benchmarks->count; results.count++) {
    tb_bench_result *result = &results.items[results.count];
    result->benchmark = &benchmarks->items[results.count];
    if (result->benchmark->subject) tb_admit_subject(setup->worker, result);
    if (gpu) tb_measure(gpu, setup->peer, result);
    if (setup->host) tb_measure(setup->host, NULL, result);
    tb_table_row(outputs->table, &results, result, outputs->explain);
    if (outputs->csv) tb_results_csv_row(outputs->csv, columns, result);
    alive = !gpu || tb_context_is_alive(gpu, outputs->table);
    fflush(NULL);
  }

  if (gpu) tb_table_summary(outputs->table, &results);
  if (outputs->json) tb_results_json(outputs->json, &results);
  if (outputs->page) tb_results_page(outputs->page, &results);
  fprintf(outputs->table, "Compiling took %.1f s, and measuring %.1f s.\n", compiled - start,
          tb_seconds() - compiled);
  const tb_tally tally = conclude(&results, benchmarks->count, outputs->table);
  free(results.items);
  return tally;
}
