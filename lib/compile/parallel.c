#include "compile/parallel.h"

#include "base/arithmetic.h"
#include "base/error.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { MOST_THREADS = 256 };

typedef struct {
  tilebed_status (*job)(size_t index, void *context);
  void *context;
  size_t count;
  atomic_size_t next;
  _Atomic tilebed_status status;  /* of the first failure */
  char message[TB_MESSAGE_BYTES]; /* copied here because each thread has its own last error */
} job_queue;

static void *run_jobs(void *argument) {
  job_queue *queue = argument;
  for (size_t i; queue->status == TILEBED_OK && (i = queue->next++) < queue->count;) {
    const tilebed_status status = queue->job(i, queue->context);
    if (status != TILEBED_OK &&
        atomic_compare_exchange_strong(&queue->status, &(tilebed_status){TILEBED_OK}, status))
      snprintf(queue->message, sizeof queue->message, "%s", tilebed_last_error());
  }
  return NULL;
}

int tb_usable_cores(void) {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

tilebed_status tb_parallel_for(size_t count, int threads, tilebed_status (*job)(size_t index, void *context),
                               void *context) {
  job_queue queue = {.job = job, .context = context, .count = count};
  const size_t wanted =
      TB_MIN(count, (size_t)TB_MIN(threads > 0 ? threads : tb_usable_cores(), MOST_THREADS));

  /* The calling thread works too, so a thread that cannot be started costs only time. */
  pthread_t others[MOST_THREADS];
  size_t started = 0;
  while (started + 1 < wanted && pthread_create(&others[started], NULL, run_jobs, &queue) == 0) started++;
  run_jobs(&queue);
  while (started > 0) pthread_join(others[--started], NULL);
  return queue.status == TILEBED_OK ? TILEBED_OK : TB_FAIL(queue.status, "%s", queue.message);
}

static tilebed_status compile_job(size_t index, void *jobs) {
  tb_compile_job *job = (tb_compile_job *)jobs + index;
  if (!job->ptx_only) return tb_compile(&job->program, job->arch, &job->binary);
  char *ptx;
  TB_TRY(tb_compile_ptx(&job->program, job->arch, &ptx));
  free(ptx);
  return TILEBED_OK;
}

tilebed_status tb_compile_all(tb_compile_job *jobs, size_t count, int threads) {
  for (size_t i = 0; i < count; i++) jobs[i].binary = (tb_binary){0};
  return tb_parallel_for(count, threads, compile_job, jobs);
}
