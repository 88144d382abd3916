/* Setting up for `bench` and `tune`. */
#include "bench/context.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "compile/parallel.h"
#include "config/config.h"
#include "dispatch/catalogue.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_SLOWDOWN = 4 };

static tilebed_status open_timed(const tilebed_options *options, tilebed_handle **handle, tb_timer **timer) {
  TB_TRY(tilebed_create(handle, options));
  const tilebed_status status = tb_cuda_timer_open(*handle, timer);
  if (status != TILEBED_OK) tilebed_destroy(*handle);
  return status;
}

tilebed_status tb_context_open_gpu(const tilebed_options *options, double budget_us,
                                   tb_bench_context **context) {
  *context = malloc(sizeof **context);
  if (!*context) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "no memory to start");
  tilebed_handle *handle;
  tb_timer *timer;
  const tilebed_status status = open_timed(options, &handle, &timer);
  if (status == TILEBED_OK) {
    tb_context_open(*context, handle, timer, budget_us);
    return TILEBED_OK;
  }
  free(*context);
  *context = NULL;
  if (status != TILEBED_NO_DEVICE) return status;
  /* After a semicolon, the library would suggest the simulator. */
  return TB_FAIL(status, "timing needs a GPU: %.*s", (int)strcspn(tilebed_last_error(), ";"),
                 tilebed_last_error());
}

void tb_context_destroy(tb_bench_context *context) {
  tb_context_close(context);
  context->timer->close(context->timer);
  tilebed_destroy(context->handle);
  free(context);
}

bool tb_context_is_alive(const tb_bench_context *context, FILE *table) {
  if (tilebed_synchronize(context->handle, context->timer->stream) == TILEBED_OK) return true;
  fprintf(table, "The device is lost, so the run ends here: %s\n", tilebed_last_error());
  return false;
}

typedef struct {
  const tb_benchmark *benchmark;
  tb_estimate *estimates;
  int count, most;
} estimate_list;

static void add_estimate(const tilebed_choice *choice, double estimated_us, void *argument) {
  estimate_list *list = argument;
  if (list->count == list->most ||
      (list->count && estimated_us > MOST_SLOWDOWN * list->estimates->estimated_us))
    return;
  tb_estimate *added = &list->estimates[list->count++];
  *added = (tb_estimate){list->benchmark, .choice = *choice, .estimated_us = estimated_us};
  added->choice.kernel = NULL;
  snprintf(added->kernel, sizeof added->kernel, "%s", choice->kernel);
}

int tb_estimate_candidates(tilebed_handle *handle, const tb_benchmark *benchmark, int most,
                           tb_estimate *estimates) {
  estimate_list list = {benchmark, estimates, .most = most};
  tb_problem parts[TB_PARTS];
  const tb_call call = tb_planning_call(benchmark, parts);
  if (call.op == TB_PLAIN_GEMM) tb_catalogue_candidates(handle, &call.parts[TB_MAIN], add_estimate, &list);
  return list.count;
}

typedef struct {
  tilebed_handle *handle;
  bool forced;
  tb_estimate *items; /* sorted by program */
  size_t count;
} compile_queue;

/* Makes two passes, of which the first takes each program only once. Otherwise similar problems would have
 * many threads compile the same one at the same time. */
static tilebed_status plan_item(size_t turn, void *context) {
  const compile_queue *queue = context;
  const tb_estimate *item = &queue->items[turn % queue->count];
  const bool repeated = item > queue->items && *item->program && strcmp(item->program, item[-1].program) == 0;
  if (repeated != (turn >= queue->count)) return TILEBED_OK;
  tb_problem parts[TB_PARTS];
  tb_call call = tb_planning_call(item->benchmark, parts);
  tilebed_choice *choice = &call.parts[TB_MAIN].choice;
  if (queue->forced) *choice = item->choice, choice->kernel = item->kernel;
  tilebed_plan *plan;
  if (tb_op_of(&call)->run(queue->handle, &call, &plan) == TILEBED_OK) tilebed_plan_destroy(plan);
  return TILEBED_OK;
}

static int by_program(const void *left, const void *right) {
  return strcmp(((const tb_estimate *)left)->program, ((const tb_estimate *)right)->program);
}

static void name_program(tb_estimate *item) {
  tb_config config;
  if (tb_config_parse(item->kernel, &config) != TILEBED_OK) return;
  config = tb_shipped_form(&config);
  tb_config_name(&config, item->program);
}

void tb_compile_benchmarks(tilebed_handle *handle, const tb_benchmarks *benchmarks, int candidates) {
  compile_queue queue = {handle, candidates > 0,
                         .items =
                             calloc(benchmarks->count * (size_t)TB_MAX(candidates, 1), sizeof(tb_estimate))};
  if (!queue.items) return;
  for (const tb_benchmark *benchmark = benchmarks->items; benchmark < benchmarks->items + benchmarks->count;
       benchmark++) {
    tb_estimate *items = &queue.items[queue.count];
    items->benchmark = benchmark;
    memcpy(items->kernel, benchmark->kernel, sizeof items->kernel);
    const int found =
        *items->kernel ? 0 : tb_estimate_candidates(handle, benchmark, TB_MAX(candidates, 1), items);
    queue.count += candidates ? (size_t)found : 1;
  }
  for (size_t i = 0; i < queue.count; i++) name_program(&queue.items[i]);
  qsort(queue.items, queue.count, sizeof *queue.items, by_program);
  tb_parallel_for(2 * queue.count, 0, plan_item, &queue);
  free(queue.items);
}
