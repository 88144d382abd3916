/* A sweep: the problems that one subject gets at one level. Each is a pure function of its index, so a run
 * may be shared among processes, or resume after a crash. */
#ifndef TB_TESTBED_SWEEP_SWEEP_H
#define TB_TESTBED_SWEEP_SWEEP_H

#include "testbed/core/subject.h"

typedef enum { TB_QUICK, TB_GATE, TB_FULL } tb_level;

/* The dispatcher's problems keep their types and layouts, and so their few kernels, for this many indices. */
enum { TB_SWEEP_RUN = 64 };

int64_t tb_sweep_length(const tb_subject *subject, tb_level level);
/* Other people's subjects then climb a ladder of large problems, whose indices follow the sweep's. The first
 * `required` are run unless the subject is very slow, and the rest as far as a time budget allows. */
typedef struct {
  int64_t steps, required;
} tb_ladder;

tb_ladder tb_ladder_of(const tb_subject *subject, tb_level level);
/* An index past the ladder is allowed, and gives further random problems. */
tb_problem tb_sweep_problem(const tb_subject *subject, tb_level level, uint64_t seed, int64_t index);

/* The nearest problem in the subject's domain, which may be narrower than the one that the problem was made
 * for. */
tb_problem tb_nearest_problem(const tb_subject *subject, const tb_problem *problem);

#endif
