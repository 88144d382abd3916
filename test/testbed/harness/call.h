/* Ways of calling a subject. Each returns when the subject's work is done, with the subject's status. */
#ifndef TB_TESTBED_HARNESS_CALL_H
#define TB_TESTBED_HARNESS_CALL_H

#include "base/error.h"
#include "testbed/core/subject.h"

#include <pthread.h>
#include <stdatomic.h>

/* On the call's stream. A failure leaves tilebed_last_error empty unless the subject set it. */
tilebed_status tb_run_and_wait(const tb_subject *subject, const tb_call *call);
/* Captures the call on a new stream, and launches the graph. Needs a GPU. */
tilebed_status tb_run_in_graph(const tb_subject *subject, const tb_call *call);

/* A thread that calls the subject over and over, on a GPU in a stream of its own. */
typedef struct {
  const tb_subject *subject;
  tb_call call;
  pthread_t thread;
  atomic_bool running, stopping;
  tilebed_status status;
  char message[TB_MESSAGE_BYTES];
} tb_rival;

/* Returns once the thread is at work. */
tilebed_status tb_rival_start(tb_rival *rival, const tb_subject *subject, const tb_call *call);
/* Gives the status and the message of the call that failed, if one did. */
tilebed_status tb_rival_stop(tb_rival *rival);

#endif
