/* A rig runs trials on one subject, in the calling process, and keeps its guarded memory between them.
 * A subject may crash or hang it; after TB_CHECK_FAULT on a GPU, the process's CUDA context is lost. */
#ifndef TB_TESTBED_RIG_H
#define TB_TESTBED_RIG_H

#include "testbed/trial.h"
#include "testbed/verdict.h"

typedef struct tb_rig tb_rig;

tilebed_status tb_rig_open(const tb_subject *subject, tb_rig **opened);
void tb_rig_close(tb_rig *rig);

/* The status is about the testbed itself, which may be out of memory; the subject's faults go in `verdict`.
 */
tilebed_status tb_rig_run(tb_rig *rig, const tb_trial *trial, tb_verdict *verdict);

#endif
