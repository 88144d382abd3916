/* A sweep: the problems that one subject gets at one level. Each is a pure function of its index, so a run
 * may be shared among processes, or resume after a crash. */
#ifndef TB_TESTBED_SWEEP_SWEEP_H
#define TB_TESTBED_SWEEP_SWEEP_H

#include "testbed/core/subject.h"

typedef enum { TB_QUICK, TB_GATE, TB_FULL } tb_level;

/* The dispatcher's problems keep their types and layouts, and so their few kernels, for this many indices. */
enum { TB_SWEEP_RUN = 64 };

int64_t tb_sweep_length(const tb_subject *subject, tb_level level);
/* An index past the sweep's length is allowed, and gives further random problems. */
tb_problem tb_sweep_problem(const tb_subject *subject, tb_level level, uint64_t seed, int64_t index);

#endif
