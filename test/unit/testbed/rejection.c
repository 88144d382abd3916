#include "unit/testbed/rejection.h"

#include "common/shim.h"
#include "testbed/harness/harness.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_CRASHES = 200 };

/* Shared with the child processes. */
typedef struct {
  int64_t next, fired[TB_CHECKS];
} progress;

static bool is_rejected(const tb_rejection *wanted, const progress *shared) {
  for (tb_check check = TB_PASSED + 1; check < TB_CHECKS; check++)
    if (shared->fired[check] && (check == wanted->check || wanted->check == TB_PASSED)) return true;
  return false;
}

static int sweep(const tb_rejection *wanted, progress *shared) {
  static tb_verdict verdict;
  const tb_subject *subject = &wanted->subject;
  const int64_t length =
      tb_sweep_length(subject, wanted->level) + tb_ladder_of(subject, wanted->level).required;
  tb_harness *harness;
  setrlimit(RLIMIT_CORE, &(struct rlimit){0});
  if (tb_harness_open(subject, &harness) != TILEBED_OK) return 1;
  while (shared->next < length && !is_rejected(wanted, shared)) {
    const tb_problem problem = tb_sweep_problem(subject, wanted->level, wanted->seed, shared->next++);
    if (wanted->may_fail && !wanted->may_fail(&problem)) continue;
    if (tb_harness_run(harness, &problem, &verdict) != TILEBED_OK) return 1;
    shared->fired[verdict.check]++;
  }
  return 0;
}

void tb_expect_rejected(const tb_rejection *wanted) {
  progress *shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  ASSERT(shared != MAP_FAILED);
  int status;
  do {
    const pid_t child = fork();
    if (child == 0) _exit(sweep(wanted, shared));
    ASSERT(child > 0 && waitpid(child, &status, 0) == child);
    shared->fired[TB_CHECK_CRASH] += WIFSIGNALED(status);
  } while (WIFSIGNALED(status) && !is_rejected(wanted, shared) &&
           shared->fired[TB_CHECK_CRASH] < MOST_CRASHES);
  EXPECT(WIFSIGNALED(status) || WEXITSTATUS(status) == 0);
  for (tb_check check = TB_PASSED; check < TB_CHECKS && !is_rejected(wanted, shared); check++)
    EXPECT_THAT(!shared->fired[check], "%ld problems ended as: %s", (long)shared->fired[check],
                tb_check_name(check));
  EXPECT_THAT(is_rejected(wanted, shared), "at seed %d, no problem failed the check", (int)wanted->seed);
  munmap(shared, sizeof *shared);
}

void tb_expect_accepted(tb_subject subject, tb_level level, uint64_t seed, double most_products) {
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
