/* Setting up for `bench` and `tune`. */
#include "bench/context.h"

#include "base/arithmetic.h"
#include "cli/command.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static tilebed_status open_timed(const tilebed_options *options, tilebed_handle **handle, tb_timer **timer) {
  TB_TRY(tilebed_create(handle, options));
  const tilebed_status status = tb_cuda_timer_open(*handle, timer);
  if (status != TILEBED_OK) tilebed_destroy(*handle);
  return status;
}

tilebed_status tb_context_open_gpu(const tb_bench_options *shared, const char *tuning_file,
                                   tb_bench_context **context) {
  const tilebed_options options = {.device = shared->device, .tuning_file = tuning_file};
  *context = malloc(sizeof **context);
  if (!*context) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "no memory to start");
  tilebed_handle *handle;
  tb_timer *timer;
  const tilebed_status status = open_timed(&options, &handle, &timer);
  if (status == TILEBED_OK) {
    tb_context_open(*context, handle, timer, 1e3 * (double)shared->budget_ms);
    return TILEBED_OK;
  }
  free(*context);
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

void tb_compile_ahead(tilebed_handle *handle, const tb_workload *workload, const tilebed_choice *choice) {
  tb_job job = tb_operands_pretend(workload);
  if (choice) job.parts[TB_MAIN].choice = *choice;
  tilebed_plan *plan;
  if (tb_job_plan(handle, &job, &plan) == TILEBED_OK) tilebed_plan_destroy(plan);
}

typedef struct {
  atomic_size_t next;
  size_t count;
  void (*work)(size_t index, const void *argument);
  const void *argument;
} job;

static void *work_on(void *argument) {
  job *shared = argument;
  for (size_t index; (index = atomic_fetch_add(&shared->next, 1)) < shared->count;)
    shared->work(index, shared->argument);
  return NULL;
}

void tb_in_parallel(size_t count, void (*work)(size_t index, const void *argument), const void *argument) {
  job shared = {.count = count, .work = work, .argument = argument};
  pthread_t others[63];
  const size_t wanted = TB_MIN((size_t)sysconf(_SC_NPROCESSORS_ONLN) - 1, TB_COUNT(others));
  size_t started = 0;
  while (started < wanted && pthread_create(&others[started], NULL, work_on, &shared) == 0) started++;
  work_on(&shared);
  while (started) pthread_join(others[--started], NULL);
}

tilebed_status tb_output_open(const char *path, FILE **file) {
  *file = NULL;
  if (!path) return TILEBED_OK;
  *file = fopen(path, "we");
  return *file ? TILEBED_OK : TB_FAIL(TILEBED_INVALID_ARGUMENT, "cannot write %s: %s", path, strerror(errno));
}

bool tb_output_close(const char *path, FILE *file) {
  if (!file) return true;
  const bool spoiled = ferror(file);
  if (fclose(file) == 0 && !spoiled) return true;
  tb_complain(TB_EXIT_FAILED, "could not write all of %s", path);
  return false;
}
