/* An assembly: a whole trial in memory, as a scene for each of its parts and the job that joins them. */
#ifndef TB_TESTBED_RIG_ASSEMBLY_H
#define TB_TESTBED_RIG_ASSEMBLY_H

#include "testbed/rig/scene.h"

typedef struct {
  tb_scene scenes[TB_PARTS];
  tb_job job;
  /* Where the first of two products is inexact, its rounding may go either way. Each element of the middle
   * matrix may then be this far from the one in the second product's scene. */
  bool has_doubt;
  tb_growable doubt;
} tb_assembly;

void tb_assembly_open(tb_assembly *assembly, const tb_subject *subject);
void tb_assembly_close(tb_assembly *assembly);

/* These do for every part what scene.h's do for one. A `result` holds one D, or two planes one after the
 * other. */
tilebed_status tb_assembly_arrange(tb_assembly *assembly, const tb_trial *trial);
tilebed_status tb_assembly_send(tb_assembly *assembly);
tilebed_status tb_assembly_collect(tb_assembly *assembly, tb_growable *result, tb_verdict *verdict);

/* Puts back what D held before the call. */
tilebed_status tb_assembly_reset(tb_assembly *assembly);
/* Of one plane of a result. */
int64_t tb_result_bytes(const tb_assembly *assembly);

/* The trial's job with no parts yet. */
tb_job tb_bare_job(const tb_trial *trial);

#endif
