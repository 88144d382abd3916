/* A worker process, seen from the command. It starts when first needed, and again after it has crashed or
 * hung, with the same subject open. One thread owns it, and must outlive it. */
#ifndef TB_TESTBED_WORKER_WORKER_H
#define TB_TESTBED_WORKER_WORKER_H

#include "testbed/worker/protocol.h"

#include <sys/types.h>

typedef struct {
  const tb_settings *settings;
  int interrupt; /* a descriptor that becomes readable on Ctrl-C; every call then fails */

  /* The rest starts at zero. */
  pid_t process;
  int socket;
  char subject[TB_NAME_BYTES];
  tb_profile profile;
  tilebed_subject narrowing; /* applies to every request from now on */
  double seconds;            /* of the latest problem, as in tb_reply */
  bool warm;                 /* this process has run the subject before */
  bool has_hung;             /* the subject has, in any process */
} tb_worker;

/* As tb_foreign_name. */
tilebed_status tb_worker_name(tb_worker *worker, int index, char name[TB_NAME_BYTES]);
/* Fills worker->profile. TILEBED_UNSUPPORTED: the device cannot run this subject. TILEBED_NO_DEVICE: the
 * device cannot be had. TILEBED_INVALID_ARGUMENT: the user's mistake. */
tilebed_status tb_worker_open(tb_worker *worker, const char *subject);
/* As worker/compilation.h: for settings->compile_for, or else for the open subject's device. */
tilebed_status tb_worker_compile(tb_worker *worker, const char *name, tb_compilation *compilation);
tilebed_status tb_worker_problem(tb_worker *worker, int64_t index, tb_problem *problem);
/* As tb_nearest_problem. */
tilebed_status tb_worker_nearest(tb_worker *worker, tb_problem *problem);
/* A crash or a hang is a verdict. Fails if the problem is outside the domain. */
tilebed_status tb_worker_run(tb_worker *worker, const tb_problem *problem, tb_verdict *verdict);

/* The next call gets a new process. The latest error message is kept. */
void tb_worker_kill(tb_worker *worker);
/* Lets the process tidy up and exit. Fails if it does not exit cleanly, as when a sanitizer finds a leak. */
tilebed_status tb_worker_retire(tb_worker *worker);

bool tb_worker_interrupted(const tb_worker *worker);

#endif
