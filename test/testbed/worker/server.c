/* The inside of a worker process. It holds one subject at a time, and its CUDA context from one to the next.
 */
#include "api/handle.h"
#include "base/text_file.h"
#include "testbed/core/clock.h"
#include "testbed/harness/harness.h"
#include "testbed/worker/compilation.h"
#include "testbed/worker/foreign.h"
#include "testbed/worker/protocol.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>

typedef struct {
  tb_settings settings;
  tilebed_handle *handle;
  tb_subject subject;
  tb_harness *harness;
  char *epilogue;
  tilebed_subject declared; /* of somebody else's subject, before any narrowing */
} server;

/* Each subject gets a new handle, so that it meets the same state as its replay will. The old one goes
 * afterwards, which keeps the context alive. */
static tilebed_status renew_handle(server *self, const char *device, tb_profile *profile) {
  tilebed_handle *handle = NULL;
  const tilebed_status status = tilebed_create(&handle, &(tilebed_options){.device = device});
  if (status != TILEBED_OK) return status == TILEBED_INVALID_ARGUMENT ? status : TILEBED_NO_DEVICE;
  if (self->handle) tilebed_destroy(self->handle);
  self->handle = handle;
  profile->device = tb_handle_device(handle)->info;
  return TILEBED_OK;
}

static tilebed_status open_kernel(server *self, const char *name, tb_profile *profile) {
  tb_config config;
  TB_TRY(tb_config_parse(name, &config));
  tb_config_ignored_words(name, profile->ignored_words);
  char own_simulator[16];
  snprintf(own_simulator, sizeof own_simulator, "sim:%d", config.arch);
  const char *device = self->settings.device;
  TB_TRY(renew_handle(self, strcasecmp(device, "sim") == 0 ? own_simulator : device, profile));
  TB_TRY(tb_config_runs_on(&config, &profile->device));
  tb_subject_kernel(self->handle, &config, &self->subject);
  return TILEBED_OK;
}

/* The harness sees the change, since it borrows the subject. */
static tilebed_status narrow(server *self, const tilebed_subject *narrowing) {
  tilebed_subject declared = self->declared;
  tb_domain_apply(&declared, narrowing);
  tb_subject narrowed;
  TB_TRY(tb_subject_foreign(&declared, self->subject.device, &narrowed));
  self->subject = narrowed;
  return TILEBED_OK;
}

static tilebed_status open_foreign(server *self, const char *name, const tilebed_subject *narrowing,
                                   tb_profile *profile) {
  tilebed_subject declared;
  TB_TRY(tb_foreign_find(&self->settings, name, &declared));
  tb_device *device = NULL;
  if (tb_hosted)
    TB_TRY(tb_hosted->open(&declared, &device));
  else if (tb_names_simulator(self->settings.device))
    TB_TRY(tb_cuda_simulate(self->settings.library, &declared, &device));
  if (declared.cuda && !device) {
    TB_TRY(renew_handle(self, self->settings.device, profile));
    device = tb_handle_device(self->handle);
  }
  if (device) profile->device = device->info;
  self->declared = declared;
  TB_TRY(tb_subject_foreign(&declared, device, &self->subject));
  return narrow(self, narrowing);
}

static tilebed_status add_epilogue(server *self) {
  const char *path = self->settings.epilogue;
  TB_REQUIRE(self->subject.op == TB_PLAIN_GEMM, "%s takes no epilogue: only plain kernels do",
             self->subject.name);
  if (!self->epilogue) TB_TRY(tb_read_text_file(path, TILEBED_MOST_EPILOGUE_BYTES, &self->epilogue));
  TB_REQUIRE(self->epilogue && self->epilogue[strspn(self->epilogue, " \t\r\n")],
             "%s is empty; an epilogue is at least `return x;`", path);
  self->subject.epilogue = self->epilogue;
  return TILEBED_OK;
}

static tilebed_status open_subject(server *self, const tb_request *request, tb_profile *profile) {
  const char *name = request->subject;
  const tb_settings *settings = &self->settings;
  if (self->harness) tb_harness_close(self->harness);
  self->harness = NULL;
  if (settings->origin == TB_FROM_DISPATCHER) {
    TB_TRY(renew_handle(self, settings->device, profile));
    tb_subject_dispatcher(self->handle, &self->subject);
  } else {
    TB_TRY(tb_is_foreign(settings) ? open_foreign(self, name, &request->narrowing, profile)
                                   : open_kernel(self, name, profile));
  }

  if (settings->epilogue[0]) TB_TRY(add_epilogue(self));

  profile->declared = self->subject.declared;
  profile->is_complex = tb_op_of(&self->subject)->interleaves_parts;
  profile->problems = settings->replay[0] ? 1
                      : settings->count   ? (int64_t)settings->count
                                          : tb_sweep_length(&self->subject, settings->level);
  if (!settings->replay[0] && !settings->count)
    profile->ladder = tb_ladder_of(&self->subject, settings->level);
  /* Whatever stops the testbed itself is an error, and must not be taken for a reason to skip. */
  return tb_harness_open(&self->subject, &self->harness) == TILEBED_OK ? TILEBED_OK : TILEBED_DEVICE_ERROR;
}

static tilebed_status find_problem(const server *self, int64_t index, tb_problem *problem) {
  if (self->settings.replay[0]) return tb_problem_parse(&self->subject, self->settings.replay, problem);
  *problem = tb_sweep_problem(&self->subject, self->settings.level, self->settings.seed, index);
  return TILEBED_OK;
}

static tilebed_status run_problem(server *self, const tb_problem *problem, tb_reply *reply) {
  TB_TRY(tb_problem_check(&self->subject, problem));
  if (tb_hosted) tb_hosted->begin_problem(problem);
  const double started = tb_seconds();
  const clock_t used = clock();
  tilebed_status status = tb_harness_run(self->harness, problem, &reply->verdict);
  /* An interpreter's caches may grow for hundreds of calls, but only a leak goes on growing. */
  enum { LEAK_CONFIRMATIONS = 4 };
  for (int i = 0; tb_hosted && i < LEAK_CONFIRMATIONS && status == TILEBED_OK; i++)
    if (reply->verdict.check == TB_CHECK_LEAK)
      status = tb_harness_run(self->harness, problem, &reply->verdict);
  reply->seconds = tb_seconds() - started;
  if (!self->subject.device || self->subject.device->info.simulated)
    reply->seconds = TB_MIN(reply->seconds, (double)(clock() - used) / CLOCKS_PER_SEC);
  TB_TRY(tb_hosted ? tb_hosted->check_simulated() : tb_cuda_check_simulated());
  return status;
}

static tilebed_status answer(server *self, const tb_request *request, tb_reply *reply) {
  if (request->kind >= TB_ASK_PROBLEM && tb_is_foreign(&self->settings))
    TB_TRY(narrow(self, &request->narrowing));
  switch (request->kind) {
  case TB_ASK_NAME: return tb_foreign_name(&self->settings, (int)request->index, reply->name);
  case TB_ASK_OPEN: return open_subject(self, request, &reply->profile);
  case TB_ASK_COMPILE:
    if (self->settings.compile_for)
      return tb_compile_case_for(request->subject, (int)self->settings.compile_for, &reply->compilation);
    return tb_compile_case_on(request->subject, &self->subject.device->info, &reply->compilation);
  case TB_ASK_PROBLEM: return find_problem(self, request->index, &reply->problem);
  case TB_ASK_NEAREST:
    reply->problem = tb_nearest_problem(&self->subject, &request->problem);
    return TILEBED_OK;
  default: return run_problem(self, &request->problem, reply);
  }
}

int tb_worker_main(const tb_hosted_subjects *hosted) {
  static server self;
  tb_hosted = hosted;
  if (recv(TB_WORKER_SOCKET, &self.settings, sizeof self.settings, 0) != sizeof self.settings) {
    fputs("tilebed: only `tilebed check` starts workers\n", stderr);
    return 2;
  }
  fcntl(TB_WORKER_SOCKET, F_SETFD, FD_CLOEXEC);
  prctl(PR_SET_PDEATHSIG, SIGKILL);               /* a hung subject must not outlive the command */
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}); /* shrinking crashes a subject hundreds of times */

  tb_request request;
  while (recv(TB_WORKER_SOCKET, &request, sizeof request, 0) == sizeof request) {
    tb_reply reply = {0};
    reply.status = answer(&self, &request, &reply);
    if (reply.status != TILEBED_OK) snprintf(reply.error, sizeof reply.error, "%s", tilebed_last_error());
    fflush(stdout); /* a subject's own output would be lost in a later crash */
    send(TB_WORKER_SOCKET, &reply, sizeof reply, MSG_NOSIGNAL);
  }
  if (self.harness) tb_harness_close(self.harness);
  if (self.handle) tilebed_destroy(self.handle);
  free(self.epilogue);
  return 0;
}
