/* The testbed against a host GEMM: each planted fault is rejected by the check that is there for it, and the
 * faultless versions pass. */
#include "base/arithmetic.h"
#include "common/shim.h"
#include "testbed/harness/harness.h"
#include "testbed/sweep/sweep.h"
#include "unit/testbed/host_mutant.h"
#include "unit/testbed/host_mutant_jobs.h"

#include <math.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SEED = 1, MOST_CRASHES = 200 };

typedef struct {
  const char *name;
  tb_mutation mutation;
  tb_check check;
} mutant;

/* Shared with the child processes, which the mutants may crash. */
typedef struct {
  int64_t next, fired[TB_CHECKS];
} progress;

static tb_subject subject_of(tb_mutation mutation) {
  const tilebed_subject declared = tb_host_mutant(mutation);
  tb_subject subject;
  ASSERT_OK(tb_subject_foreign(&declared, NULL, &subject));
  return subject;
}

static int sweep_until(const tb_subject *subject, tb_check check, progress *shared) {
  static tb_verdict verdict;
  tb_harness *harness;
  setrlimit(RLIMIT_CORE, &(struct rlimit){0});
  if (tb_harness_open(subject, &harness) != TILEBED_OK) return 1;
  while (shared->next < tb_sweep_length(subject, TB_GATE) && !shared->fired[check]) {
    const tb_problem problem = tb_sweep_problem(subject, TB_GATE, SEED, shared->next++);
    if (tb_harness_run(harness, &problem, &verdict) != TILEBED_OK) return 1;
    shared->fired[verdict.check]++;
  }
  return 0;
}

static void expect_rejected(tb_subject subject, tb_check wanted) {
  progress *shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  ASSERT(shared != MAP_FAILED);
  int status;
  do {
    const pid_t child = fork();
    if (child == 0) _exit(sweep_until(&subject, wanted, shared));
    ASSERT(child > 0 && waitpid(child, &status, 0) == child);
    shared->fired[TB_CHECK_CRASH] += WIFSIGNALED(status);
  } while (WIFSIGNALED(status) && !shared->fired[wanted] && shared->fired[TB_CHECK_CRASH] < MOST_CRASHES);
  EXPECT(WIFSIGNALED(status) || WEXITSTATUS(status) == 0);
  for (tb_check check = TB_PASSED; check < TB_CHECKS && !shared->fired[wanted]; check++)
    EXPECT_THAT(!shared->fired[check], "no problem failed the %s check; %ld ended as: %s",
                tb_check_name(wanted), (long)shared->fired[check], tb_check_name(check));
  EXPECT(shared->fired[wanted] > 0);
  munmap(shared, sizeof *shared);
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
    if ((double)problem.m * (double)problem.n * (double)problem.k > most_products) continue;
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
    expect_accepted(job_subject_of(which, faultless), TB_QUICK, SEED, 1e5);
}
