/* Runs a sweep on a subject: a faulty one in child processes, which it may crash. */
#ifndef TB_UNIT_TESTBED_REJECTION_H
#define TB_UNIT_TESTBED_REJECTION_H

#include "testbed/core/verdict.h"
#include "testbed/sweep/sweep.h"

typedef struct {
  tb_subject subject;
  tb_level level;
  uint64_t seed;
  tb_check check; /* TB_PASSED stands for any */
  /* Optional, to save time: problems for which this is false are left out. */
  bool (*may_fail)(const tb_problem *problem);
} tb_rejection;

/* Fails the test unless `check` rejects a problem of the sweep, or a required one of the ladder. */
void tb_expect_rejected(const tb_rejection *wanted);
/* Fails it unless every problem of the sweep passes, but for those of over `most_products`, which are not
 * run. */
void tb_expect_accepted(tb_subject subject, tb_level level, uint64_t seed, double most_products);

#endif
