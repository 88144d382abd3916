/* The testbed against a host GEMM: each planted fault is rejected by the check that is there for it, and the
 * faultless versions pass. */
#include "base/arithmetic.h"
#include "common/shim.h"
#include "testbed/harness/harness.h"
#include "testbed/sweep/sweep.h"
#include "unit/testbed/host_mutant.h"
#include "unit/testbed/host_mutant_jobs.h"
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

static void expect_rejected(tb_subject subject, tb_check check) {
  tb_expect_rejected(&(tb_rejection){subject, TB_GATE, SEED, .check = check});
}

static void try_mutant(const void *context) {
  const mutant *planted = context;
  expect_rejected(subject_of(planted->mutation), planted->check);
}

typedef struct {
  const char *name;
  tb_job_subject subject;
  tb_job_mutation mutation;
  tb_check check;
} job_mutant;

static tb_subject job_subject_of(tb_job_subject which, tb_job_mutation mutation) {
  tb_subject subject;
  ASSERT_OK(tb_job_mutant(which, mutation, &subject));
  return subject;
}

static void try_job_mutant(const void *context) {
  const job_mutant *planted = context;
  expect_rejected(job_subject_of(planted->subject, planted->mutation), planted->check);
}

TEST_GENERATOR(host_mutants) {
#define AS_MUTANT(fault, check) {#fault, fault, TB_CHECK_##check},
#define AS_JOB_MUTANT(fault, subject, check) {#fault, subject, fault, TB_CHECK_##check},
  static const mutant mutants[] = {TB_HOST_MUTANTS(AS_MUTANT)};
  static const job_mutant jobs[] = {TB_JOB_MUTANTS(AS_JOB_MUTANT)};
  for (size_t i = 0; i < TB_COUNT(mutants); i++)
    tb_test_register(&(tb_test){"HostMutant", mutants[i].name, NULL, "mutant", try_mutant, &mutants[i]});
  for (size_t i = 0; i < TB_COUNT(jobs); i++)
    tb_test_register(&(tb_test){"HostMutant", jobs[i].name, NULL, "mutant", try_job_mutant, &jobs[i]});
}

static void expect_accepted(tb_subject subject, tb_level level, uint64_t seed, double most_products) {
  static tb_verdict verdict;
  tb_harness *harness;
  ASSERT_OK(tb_harness_open(&subject, &harness));
  for (int64_t i = 0; i < tb_sweep_length(&subject, level); i++) {
    const tb_problem problem = tb_sweep_problem(&subject, level, seed, i);
    char text[TB_PROBLEM_TEXT_BYTES];
    tb_problem_format(&problem, text);
    ASSERT_THAT(!tb_problem_check(&subject, &problem), "%s: %s", text, tilebed_last_error());
    if (tb_problem_flops(&problem) / 2 * (double)(problem.repeats + 1) > most_products) continue;
    ASSERT_OK(tb_harness_run(harness, &problem, &verdict));
    ASSERT_THAT(verdict.check == TB_PASSED, "%s: %s", text, verdict.message);
  }
  tb_harness_close(harness);
}

TEST(HostGemm, passes_without_a_fault) { expect_accepted(subject_of(in_order), TB_GATE, SEED, INFINITY); }

TEST(HostGemm, passes_in_other_orders_of_arithmetic) {
  for (uint64_t seed = 1; seed <= 10; seed++) {
    expect_accepted(subject_of(in_blocks_from_the_end), TB_QUICK, seed, INFINITY);
    expect_accepted(subject_of(scalars_first), TB_QUICK, seed, INFINITY);
  }
}

TEST(HostGemm, passes_fused_and_planar) {
  for (tb_job_subject which = 0; which < TB_JOB_SUBJECTS; which++)
    expect_accepted(job_subject_of(which, faultless), TB_QUICK, SEED, 3e5);
}
