/* A harness runs problems on one subject, in the calling process, and keeps its guarded memory between them.
 * A subject may crash or hang it; after TB_CHECK_FAULT on a GPU, the process's CUDA context is lost. */
#ifndef TB_TESTBED_HARNESS_HARNESS_H
#define TB_TESTBED_HARNESS_HARNESS_H

#include "testbed/core/subject.h"
#include "testbed/core/verdict.h"

typedef struct tb_harness tb_harness;

/* The subject must outlast the harness. Its limits may change between problems. */
tilebed_status tb_harness_open(const tb_subject *subject, tb_harness **opened);
void tb_harness_close(tb_harness *harness);

/* The status is about the testbed itself, which may be out of memory; the subject's faults go in `verdict`.
 */
tilebed_status tb_harness_run(tb_harness *harness, const tb_problem *problem, tb_verdict *verdict);

#endif
