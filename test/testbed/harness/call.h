/* Ways of calling a subject. Each returns when the subject's work is done, with the subject's status. */
#ifndef TB_TESTBED_HARNESS_CALL_H
#define TB_TESTBED_HARNESS_CALL_H

#include "base/error.h"
#include "testbed/core/subject.h"

/* On the call's stream. A failure leaves tilebed_last_error empty unless the subject set it. */
tilebed_status tb_run_and_wait(const tb_subject *subject, const tb_call *call);
/* Captures the call on a new stream, and launches the graph. Needs a GPU. */
tilebed_status tb_run_in_graph(const tb_subject *subject, const tb_call *call);

/* On a GPU, on a stream of its own. */
tilebed_status tb_run_on_new_stream(const tb_subject *subject, const tb_call *call);

/* Tensors are sent on the default stream, for which other streams do not wait. This does. */
tilebed_status tb_await_tensors(const tb_subject *subject);

#endif
