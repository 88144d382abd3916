/* What became of one problem. A verdict holds no pointer, so it may be sent down a pipe. */
#ifndef TB_TESTBED_CORE_VERDICT_H
#define TB_TESTBED_CORE_VERDICT_H

#include "base/error.h"

typedef enum {
  TB_PASSED,
  TB_CHECK_REFUSAL,     /* the subject refused a problem inside its domain, or did not compile */
  TB_CHECK_FAULT,       /* the device faulted, or the simulator caught a broken rule */
  TB_CHECK_CRASH,       /* these two are found by whoever watches the process */
  TB_CHECK_HANG,        /*   that runs the problem */
  TB_CHECK_GUARD,       /* padding, or memory around D or the workspace, was written */
  TB_CHECK_NEIGHBOUR,   /* another thread's write to D's padding was lost */
  TB_CHECK_INPUT,       /* an input was written */
  TB_CHECK_UNWRITTEN,   /* an element of D still holds what it held before */
  TB_CHECK_POISON,      /* a NaN or infinity came from memory that must not be read */
  TB_CHECK_SPECIAL,     /* a NaN or infinity was lost or changed */
  TB_CHECK_EXACT,       /* an element that has one right value has another */
  TB_CHECK_BOUND,       /* an element is outside its worst-case error bound */
  TB_CHECK_RMS,         /* the errors together are too large for the accumulator's precision */
  TB_CHECK_REPEAT,      /* the same call gave different bits */
  TB_CHECK_ENVIRONMENT, /* the call changed the thread's floating-point state */
  TB_CHECK_LEAK,        /* every call leaves more memory or more files in use */
  TB_CHECK_PROJECTION,  /* D x differs from A (B x) */
  TB_CHECK_REFERENCES,  /* the device's reference disagrees with the host's: suspect the machine */
  TB_CHECKS
} tb_check;

enum { TB_MAP_SIDE = 128 };

/* The wrong elements of the first matrix of D that has any. */
typedef struct {
  int64_t count; /* 0 where the check that fired is not about elements; the rest is then unset */
  int64_t batch, m, n;
  int64_t row, column; /* the first wrong element */
  double got, want, bound;
  int64_t first_row, last_row, first_column, last_column; /* the box around them all */
  /* Element (i, j) belongs to map[i / cell_rows][j / cell_columns]; both divisors are powers of two. */
  int64_t cell_rows, cell_columns;
  bool map[TB_MAP_SIDE][TB_MAP_SIDE];
} tb_wrong_elements;

typedef struct tb_verdict {
  tb_check check;
  char message[TB_MESSAGE_BYTES]; /* what was seen, with the first wrong element where there is one */
  tb_wrong_elements wrong;
} tb_verdict;

/* One lower-case word: "guard". */
const char *tb_check_name(tb_check check);

/* Records a failure that is not about particular elements. */
void tb_verdict_fail(tb_verdict *verdict, tb_check check, const char *format, ...) TB_PRINTF(3, 4);
/* Records that the subject, or the wait for it, returned a failing status. */
void tb_verdict_fail_call(tb_verdict *verdict, tilebed_status status);

void tb_wrong_begin(tb_wrong_elements *wrong, int64_t batch, int64_t m, int64_t n);
void tb_wrong_add(tb_wrong_elements *wrong, int64_t row, int64_t column);

/* Whether two runs have as many wrong elements, and the same first one. */
bool tb_same_wrong_elements(const tb_wrong_elements *a, const tb_wrong_elements *b);

#endif
