/* A run of the benchmark: compile everything, then measure and write row by row. */
#include "bench/bench.h"

#include "bench/context.h"
#include "bench/formats.h"
#include "bench/measure.h"
#include "plan/handle.h"

#include <stdlib.h>

typedef struct {
  tilebed_handle *handle;
  const tb_workloads *workloads;
} compilation;

static void compile_one(size_t index, const void *argument) {
  const compilation *all = argument;
  tb_compile_ahead(all->handle, &all->workloads->items[index], NULL);
}

static tb_exit_status conclude(const tb_bench_results *results, size_t asked, FILE *table) {
  size_t verified = 0, failed = 0;
  for (const tb_bench_result *result = results->items; result < results->items + results->count; result++) {
    verified += result->ours.status == TB_VERIFIED;
    failed += result->ours.status == TB_WRONG || result->ours.status == TB_CALL_FAILED;
  }
  fprintf(table, "%zu verified, %zu failed, %zu not run\n", verified, failed, asked - verified - failed);
  if (failed || results->count < asked) return TB_EXIT_FAILED;
  return verified ? TB_EXIT_PASSED : TB_EXIT_NOTHING_RAN;
}

tb_exit_status tb_bench_run(tb_bench_context *context, tb_peer *peer, const tb_workloads *workloads,
                            const tb_bench_outputs *outputs) {
  tb_bench_results results = {.device = tb_handle_device(context->handle)->info.name,
                              .peer = peer ? peer->name : NULL,
                              .bandwidth = context->timer->bandwidth,
                              .items = calloc(workloads->count, sizeof *results.items)};
  if (!results.items) return (tb_exit_status)tb_complain(TB_EXIT_NOTHING_RAN, "no memory for the results");
  const tb_columns columns = tb_columns_for(workloads);
  tb_table_head(outputs->table, &results);
  if (outputs->csv) tb_results_csv_head(outputs->csv, columns);
  fflush(NULL);
  /* All at once beforehand, for compilers running meanwhile would slow the timed calls. */
  tb_in_parallel(workloads->count, compile_one, &(compilation){context->handle, workloads});

  for (bool alive = true; alive && results.count < workloads->count; results.count++) {
    tb_bench_result *result = &results.items[results.count];
    tb_measure(context, peer, &workloads->items[results.count], result);
    tb_table_row(outputs->table, &results, result, outputs->explain);
    if (outputs->csv) tb_results_csv_row(outputs->csv, columns, result);
    alive = tb_context_is_alive(context, outputs->table);
    fflush(NULL);
  }

  tb_table_summary(outputs->table, &results);
  if (outputs->json) tb_results_json(outputs->json, &results);
  if (outputs->page) tb_results_page(outputs->page, &results);
  const tb_exit_status status = conclude(&results, workloads->count, outputs->table);
  free(results.items);
  return status;
}
