/* What became of one subject: all that the reports are written from. */
#ifndef TB_TESTBED_EXPLAIN_OUTCOME_H
#define TB_TESTBED_EXPLAIN_OUTCOME_H

#include "testbed/core/geometry.h"
#include "testbed/explain/traits.h"

enum { TB_FAILURES_KEPT = 12, TB_PATTERN_BYTES = 768 };

typedef struct {
  int64_t index; /* in the sweep */
  tb_problem problem;
  tb_verdict verdict;

  /* Explaining replaces the two above by the smallest that fails alike, and fills in the rest. */
  bool shrunk;
  bool needs_history;             /* alone in a new process it passes, so its replay is the sweep up to it */
  char pattern[TB_PATTERN_BYTES]; /* "only when beta is 0; only the last row of tiles" */
  char excuse[TB_DOMAIN_TEXT_BYTES]; /* " --limits reads_c": the options that put it outside the domain */
  tb_wrong_elements picture;         /* may be of a larger problem, which has several tiles */
} tb_failure;

typedef enum {
  TB_RESULT_UNFINISHED,
  TB_RESULT_PASSED,
  TB_RESULT_FAILED,
  TB_RESULT_SKIPPED,
  TB_RESULTS
} tb_result;

typedef struct {
  const char *name;
  tb_result result;
  double seconds;
  tb_profile profile;
  tb_compilation compilation;
  char *reason; /* for a skip, or for a failure that is no one problem's; allocated */

  tilebed_subject domain; /* as the options gave it, or --discover found it */

  int64_t ran, failed;
  int64_t out_of_time; /* large problems that the time budget left out */
  tb_size largest;     /* by m n k, of the problems that ran */
  int64_t longest_side;
  struct {
    int64_t problems;
    tb_traits common_traits;
  } by_check[TB_CHECKS];
  tb_failure
      *failures[TB_FAILURES_KEPT]; /* allocated; the first that each check rejected, and some crashes */
  int failure_count;
} tb_outcome;

#endif
