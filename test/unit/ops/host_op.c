#include "unit/ops/host_op.h"

#include "common/shim.h"
#include "unit/testbed/rejection.h"

#include <string.h>

static void is_rejected(const void *context) {
  const tb_op_mutant *planted = context;
  tb_expect_rejected(
      &(tb_rejection){planted->subject(planted->mutation), TB_GATE, 1, .check = planted->check});
}

void tb_register_op_mutants(const tb_op_mutant *mutants, size_t count) {
  for (const tb_op_mutant *m = mutants; m < mutants + count; m++)
    tb_test_register(&(tb_test){"HostMutant", m->name, NULL, "mutant", is_rejected, m});
}

static tilebed_status refuse(const tilebed_problem *problem, void *context) {
  (void)problem, (void)context;
  return TILEBED_UNSUPPORTED;
}

tb_subject tb_op_subject(const char *operation, tilebed_subject declared, int mutation,
                         tilebed_status (*run)(const tb_call *call, void *context)) {
  declared.version = TILEBED_SUBJECT_VERSION;
  declared.run = refuse;
  declared.context = (void *)(intptr_t)mutation;
  declared.features |=
      TILEBED_HAS_SEPARATE_C | TILEBED_HAS_BIAS | TILEBED_HAS_SCALES | TILEBED_HAS_ACTIVATION;
  declared.tile_m = 8, declared.tile_n = 16, declared.tile_k = 8;
  tb_subject subject;
  ASSERT_OK(tb_subject_foreign(&declared, NULL, &subject));
  while (strcmp(tb_op_names[subject.op], operation) != 0) subject.op++;
  subject.run_call = run;
  return subject;
}
