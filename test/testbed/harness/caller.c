/* Runs a problem from a caller in an unusual state: see tb_caller. */
#include "testbed/core/geometry.h"
#include "testbed/harness/state.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* ---- Rounding upward ---- */

static tilebed_status call_rounding_up(tb_harness *harness, const tb_call *call) {
  const fenv_t usual = harness->subject_modes;
  fesetenv(&usual);
  fesetround(FE_UPWARD);
  fegetenv(&harness->subject_modes);
#ifdef __x86_64__
  enum { FLUSH_TO_ZERO = 0x8000, DENORMALS_ARE_ZERO = 0x40 };
  harness->subject_modes.__mxcsr |= FLUSH_TO_ZERO | DENORMALS_ARE_ZERO;
#endif
  const tilebed_status status = tb_call_plainly(harness, call);
  harness->subject_modes = usual;
  return status;
}

/* ---- A thread for each call ---- */

typedef struct {
  tb_harness *harness;
  const tb_call *call;
  tilebed_status status;
} thread_call;

static void *make_call(void *argument) {
  thread_call *self = argument;
  self->status = tb_call_plainly(self->harness, self->call);
  return NULL;
}

/* The guard is wide, so that a large frame cannot jump over it into other memory. */
static tilebed_status call_on_new_thread(tb_harness *harness, const tb_call *call) {
  enum { SMALL_STACK_BYTES = 64 << 10, GUARD_BYTES = 64 << 20 };
  thread_call made = {.harness = harness, .call = call};
  pthread_attr_t attributes;
  pthread_t thread;
  pthread_attr_init(&attributes);
  if (harness->problem->caller == TB_CALLER_SMALL_STACK)
    pthread_attr_setstacksize(&attributes, (size_t)TB_MAX(SMALL_STACK_BYTES, PTHREAD_STACK_MIN));
  pthread_attr_setguardsize(&attributes, GUARD_BYTES);
  const int error = pthread_create(&thread, &attributes, make_call, &made);
  pthread_attr_destroy(&attributes);
  if (error) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "cannot start a thread for the call: %s", strerror(error));
  pthread_join(thread, NULL);
  return made.status;
}

/* ---- After fork ---- */

/* The child judges the problem, and then the parent does, since a subject's fork handlers run in both. */
static tilebed_status run_forked(tb_harness *harness) {
  tb_verdict *shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "the testbed is out of memory");
  tb_verdict_fail(shared, TB_CHECK_CRASH, "the forked process exited during the call");
  fflush(NULL);
  const pid_t child = fork();
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL); /* if it hangs, its parent is killed for that */
    if (tb_run_checked(harness) == TILEBED_OK) *shared = *harness->verdict;
    _exit(0);
  }
  int ending = 0;
  while (child > 0 && waitpid(child, &ending, 0) < 0 && errno == EINTR) continue;
  *harness->verdict = *shared;
  munmap(shared, sizeof *shared);
  if (child < 0) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "cannot fork");
  if (WIFSIGNALED(ending))
    tb_verdict_fail(harness->verdict, TB_CHECK_CRASH, "the forked process was ended by signal %d (%s)",
                    WTERMSIG(ending), strsignal(WTERMSIG(ending)));
  return tb_passing(harness) ? tb_run_checked(harness) : TILEBED_OK;
}

/* ---- A neighbour ---- */

/* A thread that counts in the first and last byte of the padding after each of D's lines. */
typedef struct {
  volatile unsigned char *padding;
  int64_t lines, step, last; /* in bytes from `padding` */
  _Atomic int64_t rounds, lost_line;
  atomic_bool stopping;
} neighbour;

static void *keep_counting(void *argument) {
  neighbour *self = argument;
  const unsigned char first = self->padding[0], last = self->padding[self->last];
  for (unsigned char count = 0; (count || !self->stopping) && self->lost_line < 0; count++, self->rounds++)
    for (int64_t line = 0; line < self->lines; line++) {
      volatile unsigned char *at = self->padding + line * self->step;
      if (at[0] != (unsigned char)(first + count) || at[self->last] != (unsigned char)(last + count))
        self->lost_line = line;
      at[0] = (unsigned char)(first + count + 1);
      at[self->last] = (unsigned char)(last + count + 1);
    }
  return NULL;
}

/* A write is lost only if the two threads overlap, so calls go on until enough of them have. The count ends
 * at a multiple of 256, which leaves the padding as it was. */
static tilebed_status call_beside_neighbour(tb_harness *harness) {
  enum { OVERLAPS = 1000 };
  const tb_storage d = tb_storage_of(harness->problem, TB_D);
  const int64_t length = tb_bytes_of(d.type, d.length), step = tb_bytes_of(d.type, d.ld);
  if (d.lines < 2 || step == length || harness->problem->edge) return TILEBED_OK;
  neighbour other = {(unsigned char *)harness->fixture.call.parts[TB_MAIN].d.data + length, d.lines - 1, step,
                     step - length - 1, .lost_line = -1};
  pthread_t thread;
  if (pthread_create(&thread, NULL, keep_counting, &other) != 0)
    return TB_FAIL(TILEBED_OUT_OF_MEMORY, "cannot start a thread");
  cpu_set_t cores; /* on a busy machine the two threads would otherwise take turns on one core */
  sched_getaffinity(0, sizeof cores, &cores);
  CPU_CLR((size_t)sched_getcpu(), &cores);
  pthread_setaffinity_np(thread, sizeof cores, &cores);
  const double most_calls = 0x1p29 / (tb_problem_flops(harness->problem) + 0x1p12);
  for (int64_t calls = 0, overlaps = 0;
       overlaps < OVERLAPS && (double)calls < most_calls && other.lost_line < 0 && tb_passing(harness);
       calls++) {
    const int64_t before = other.rounds;
    tb_call_unchecked(harness, &harness->fixture.call, 1);
    overlaps += other.rounds != before;
  }
  other.stopping = true;
  pthread_join(thread, NULL);
  if (other.lost_line >= 0)
    tb_verdict_fail(harness->verdict, TB_CHECK_NEIGHBOUR,
                    "another thread's write to the padding after line %" PRId64
                    " of D was lost: the call writes back what it read there",
                    (int64_t)other.lost_line);
  return TILEBED_OK;
}

tilebed_status tb_run_as_caller(tb_harness *harness) {
  const tb_caller caller = harness->problem->caller;
  /* A subject loads its kernels and starts its threads in its first call, which is therefore a plain one. */
  tb_call_unchecked(harness, &harness->fixture.call, 1);
  if (caller == TB_CALLER_LONG_LIVED) tb_watch_for_leaks(harness);
  if (caller == TB_CALLER_NEIGHBOUR) TB_TRY(call_beside_neighbour(harness));
  if (!tb_passing(harness)) return TILEBED_OK;
  TB_TRY(tb_fixture_reset(&harness->fixture));
  if (caller == TB_CALLER_ROUNDS_UP) harness->run = call_rounding_up;
  if (caller == TB_CALLER_SMALL_STACK || caller == TB_CALLER_NEW_THREAD) harness->run = call_on_new_thread;
  if (caller == TB_CALLER_BUSY_STREAM) harness->run = tb_call_on_busy_stream;
  return caller == TB_CALLER_FORKED ? run_forked(harness) : tb_run_checked(harness);
}
