#include "testbed/worker/worker.h"

#include "base/arithmetic.h"
#include "testbed/worker/fork_server.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SET_UP_SECONDS = 300, EXIT_SECONDS = 30 };

/* ---- The process ---- */

/* A new image of this program: threads make a bare fork unsafe. Its output goes to stderr, so that a subject
 * cannot write in the report. Closes the worker's end of the socket, and returns an errno value. */
static int spawn(int workers_end, pid_t *process) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, workers_end, TB_WORKER_SOCKET);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  const int error =
      posix_spawn(process, "/proc/self/exe", &actions, NULL, (char *[]){"tilebed", "worker", NULL}, environ);
  posix_spawn_file_actions_destroy(&actions);
  close(workers_end);
  return error;
}

static tilebed_status start(tb_worker *worker) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
    return TB_FAIL(TILEBED_OUT_OF_MEMORY, "cannot make a socket for a worker: %s", strerror(errno));
  pid_t process = 0;
  const int error = worker->settings->origin == TB_FROM_PYTHON
                        ? tb_request_fork((int)worker->settings->fork_server, ends, &process)
                        : spawn(ends[1], &process);
  if (error) {
    close(ends[0]);
    return TB_FAIL(TILEBED_OUT_OF_MEMORY, "cannot start a worker process: %s", strerror(error));
  }
  worker->process = process;
  worker->socket = ends[0];
  send(worker->socket, worker->settings, sizeof *worker->settings, MSG_NOSIGNAL);
  return TILEBED_OK;
}

/* A process that is already exiting keeps its own status. Returns whether that was 0; either way the error
 * message says how it ended. */
static bool reap(tb_worker *worker) {
  int status = 0;
  kill(worker->process, SIGKILL);
  waitpid(worker->process, &status, 0);
  close(worker->socket);
  worker->process = 0;
  if (WIFSIGNALED(status))
    tb_set_error("the process was ended by signal %d (%s)", WTERMSIG(status), strsignal(WTERMSIG(status)));
  else
    tb_set_error("the process exited with status %d", WEXITSTATUS(status));
  return status == 0;
}

void tb_worker_kill(tb_worker *worker) {
  char reason[TB_MESSAGE_BYTES];
  snprintf(reason, sizeof reason, "%s", tilebed_last_error());
  if (worker->process) reap(worker);
  tb_set_error("%s", reason);
}

bool tb_worker_interrupted(const tb_worker *worker) {
  return poll(&(struct pollfd){.fd = worker->interrupt, .events = POLLIN}, 1, 0) > 0;
}

/* Whether a reply or the socket's end came in time. */
static bool await(const tb_worker *worker, double seconds) {
  struct pollfd watched[] = {{.fd = worker->socket, .events = POLLIN},
                             {.fd = worker->interrupt, .events = POLLIN}};
  return poll(watched, TB_COUNT(watched), (int)TB_MIN(seconds * 1000, INT_MAX)) > 0 && !watched[1].revents;
}

tilebed_status tb_worker_retire(tb_worker *worker) {
  if (!worker->process) return TILEBED_OK;
  shutdown(worker->socket, SHUT_WR);
  await(worker, EXIT_SECONDS);
  return reap(worker) ? TILEBED_OK
                      : TB_FAIL(TILEBED_DEVICE_ERROR, "after its last problem, %s", tilebed_last_error());
}

/* ---- Requests ---- */

/* TB_PASSED once there is a reply. Otherwise the process is gone, and the error message says how. */
static tb_check exchange(tb_worker *worker, const tb_request *request, double seconds, tb_reply *reply) {
  tb_request sent = *request;
  sent.narrowing = worker->narrowing;
  send(worker->socket, &sent, sizeof sent, MSG_NOSIGNAL);
  if (!await(worker, seconds)) {
    reap(worker);
    tb_set_error("no answer within %.1f s; --timeout allows more", seconds);
    return TB_CHECK_HANG;
  }
  if (recv(worker->socket, reply, sizeof *reply, 0) == sizeof *reply) return TB_PASSED;
  reap(worker);
  return TB_CHECK_CRASH;
}

static tilebed_status status_of(const tb_reply *reply) {
  return reply->status == TILEBED_OK ? TILEBED_OK : TB_FAIL(reply->status, "%s", reply->error);
}

static tilebed_status ask(tb_worker *worker, const tb_request *request, tb_reply *reply) {
  if (!worker->process) TB_TRY(start(worker));
  const double seconds = (double)TB_MAX(SET_UP_SECONDS, worker->settings->timeout);
  return exchange(worker, request, seconds, reply) == TB_PASSED ? status_of(reply) : TILEBED_DEVICE_ERROR;
}

tilebed_status tb_worker_name(tb_worker *worker, int index, char name[TB_NAME_BYTES]) {
  tb_reply reply;
  TB_TRY(ask(worker, &(tb_request){.kind = TB_ASK_NAME, .index = index}, &reply));
  memcpy(name, reply.name, TB_NAME_BYTES);
  return TILEBED_OK;
}

static tilebed_status open_subject(tb_worker *worker) {
  tb_request request = {.kind = TB_ASK_OPEN};
  tb_reply reply = {0};
  memcpy(request.subject, worker->subject, TB_NAME_BYTES);
  const tilebed_status status = ask(worker, &request, &reply);

  worker->profile = reply.profile;
  worker->warm = false;
  return status;
}

tilebed_status tb_worker_open(tb_worker *worker, const char *subject) {
  snprintf(worker->subject, sizeof worker->subject, "%s", subject);
  worker->has_hung = false;
  return open_subject(worker);
}

tilebed_status tb_worker_compile(tb_worker *worker, const char *name, tb_compilation *compilation) {
  tb_request request = {.kind = TB_ASK_COMPILE};
  tb_reply reply;
  snprintf(request.subject, sizeof request.subject, "%s", name);
  TB_TRY(ask(worker, &request, &reply));
  *compilation = reply.compilation;
  return TILEBED_OK;
}

static tilebed_status revive(tb_worker *worker) {
  if (worker->process || open_subject(worker) == TILEBED_OK) return TILEBED_OK;
  tb_worker_kill(worker);
  return TB_FAIL(TILEBED_DEVICE_ERROR, "cannot open the subject again: %s", tilebed_last_error());
}

tilebed_status tb_worker_problem(tb_worker *worker, int64_t index, tb_problem *problem) {
  tb_reply reply;
  TB_TRY(revive(worker));
  TB_TRY(ask(worker, &(tb_request){.kind = TB_ASK_PROBLEM, .index = index}, &reply));
  *problem = reply.problem;
  return TILEBED_OK;
}

tilebed_status tb_worker_nearest(tb_worker *worker, tb_problem *problem) {
  tb_reply reply;
  TB_TRY(revive(worker));
  TB_TRY(ask(worker, &(tb_request){.kind = TB_ASK_NEAREST, .problem = *problem}, &reply));
  *problem = reply.problem;
  return TILEBED_OK;
}

/* A fixed allowance, plus the work at a tenth of a naive loop's speed. The library's own subjects compile as
 * they go; the simulator is slow, but finds deadlocks by itself. */
static double time_limit(const tb_worker *worker, const tb_problem *problem) {
  const tb_settings *settings = worker->settings;
  const bool simulated = worker->profile.device.simulated, on_gpu = worker->profile.device.arch && !simulated;
  double allowance = simulated ? 300 : on_gpu ? (worker->warm ? 30 : 60) : 10;
  if (settings->origin == TB_FROM_PYTHON && !worker->warm) allowance = TB_MAX(allowance, 120); /* imports */
  if (settings->timeout) allowance = (double)settings->timeout;
  if (worker->has_hung) allowance /= 10; /* it has failed already, and may hang a hundred times more */
  const double elements = (double)problem->m * (double)problem->n * (double)TB_MAX(problem->count, 1);
  const double products =
      (tb_problem_flops(problem) / 2 + 16 * elements) *
      (double)(problem->repeats + problem->warm_ups + (problem->caller == TB_CALLER_LONG_LIVED ? 50 : 1)) *
      (double)(problem->contended + 1);
  return allowance + products / (on_gpu && problem->projected  ? 1e11
                                 : on_gpu && problem->periodic ? 1e9
                                                               : 2e7);
}

tilebed_status tb_worker_run(tb_worker *worker, const tb_problem *problem, tb_verdict *verdict) {
  TB_TRY(revive(worker));
  tb_reply reply;
  const tb_request request = {.kind = TB_ASK_RUN, .problem = *problem};
  const tb_check loss = exchange(worker, &request, time_limit(worker, problem), &reply);
  if (loss != TB_PASSED) {
    worker->has_hung |= loss == TB_CHECK_HANG;
    *verdict = (tb_verdict){0};
    tb_verdict_fail(verdict, loss, "%s", tilebed_last_error());
    return tb_worker_interrupted(worker) ? TB_FAIL(TILEBED_DEVICE_ERROR, "interrupted") : TILEBED_OK;
  }
  /* A GPU's fault takes the context with it. */
  const bool faulted = reply.status == TILEBED_DEVICE_ERROR || reply.verdict.check == TB_CHECK_FAULT;
  if (faulted && !worker->profile.device.simulated) tb_worker_kill(worker);
  worker->warm = true;
  worker->seconds = reply.seconds;
  *verdict = reply.verdict;
  return status_of(&reply);
}
