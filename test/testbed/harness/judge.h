/* Compares a subject's D with what the oracle expects, in every product of the batch. */
#ifndef TB_TESTBED_HARNESS_JUDGE_H
#define TB_TESTBED_HARNESS_JUDGE_H

#include "testbed/harness/oracle.h"

/* Start from a zeroed one whose oracle is set up. */
typedef struct {
  tb_oracle oracle;
  tb_growable got;
} tb_judge;

void tb_judge_close(tb_judge *judge);

/* A `result` is as tb_fixture_collect gives it. */
tilebed_status tb_judge_values(tb_judge *judge, const tb_fixture *fixture, char *result, tb_verdict *verdict);
/* Fails the verdict unless two runs gave the same bits. */
void tb_judge_repeat(const tb_fixture *fixture, char *first, char *again, tb_verdict *verdict);

#endif
