/* The testbed against a host GEMM: each planted fault is rejected by the check that is there for it, and the
 * faultless versions pass. */
#include "base/arithmetic.h"
#include "common/shim.h"
#include "unit/testbed/host_mutant.h"
#include "unit/testbed/rejection.h"

#include <math.h>

enum { SEED = 1 };

typedef struct {
  const char *name;
  tb_mutation mutation;
  tb_check check;
} mutant;

static tb_subject subject_of(tb_mutation mutation) {
  const tilebed_subject declared = tb_host_mutant(mutation);
  tb_subject subject;
  ASSERT_OK(tb_subject_foreign(&declared, NULL, &subject));
  return subject;
}

static void try_mutant(const void *context) {
  const mutant *planted = context;
  tb_expect_rejected(&(tb_rejection){subject_of(planted->mutation), TB_GATE, SEED, .check = planted->check});
}

TEST_GENERATOR(host_mutants) {
#define AS_MUTANT(fault, check) {#fault, fault, TB_CHECK_##check},
  static const mutant mutants[] = {TB_HOST_MUTANTS(AS_MUTANT)};
  for (size_t i = 0; i < TB_COUNT(mutants); i++)
    tb_test_register(&(tb_test){"HostMutant", mutants[i].name, NULL, "mutant", try_mutant, &mutants[i]});
}

TEST(HostGemm, passes_without_a_fault) { tb_expect_accepted(subject_of(in_order), TB_GATE, SEED, INFINITY); }

TEST(HostGemm, passes_in_other_orders_of_arithmetic) {
  for (uint64_t seed = 1; seed <= 10; seed++) {
    tb_expect_accepted(subject_of(in_blocks_from_the_end), TB_QUICK, seed, INFINITY);
    tb_expect_accepted(subject_of(scalars_first), TB_QUICK, seed, INFINITY);
  }
}
