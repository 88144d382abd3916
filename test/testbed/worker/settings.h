/* What one run of `tilebed check` was asked to do. Worker processes get a copy, and follow none of its
 * pointers. */
#ifndef TB_TESTBED_WORKER_SETTINGS_H
#define TB_TESTBED_WORKER_SETTINGS_H

#include "cuda/subject.h"
#include "testbed/sweep/sweep.h"

#include <limits.h>

/* Where the run's subjects come from. */
typedef enum {
  TB_FROM_CASES,
  TB_FROM_DISPATCHER,
  TB_FROM_CBLAS,
  TB_FROM_CUBLAS,
  TB_FROM_PLUGIN,
  TB_FROM_PYTHON
} tb_origin;

typedef struct {
  tb_origin origin;
  char library[PATH_MAX];  /* of TB_FROM_CBLAS and TB_FROM_PLUGIN */
  tb_cuda_source cuda;     /* that the library was compiled from, if its `file` is set */
  uint64_t fork_server;    /* of TB_FROM_PYTHON: the socket of fork_server.h */
  char epilogue[PATH_MAX]; /* the file that holds a user's, or "" */
  char device[32];
  tilebed_subject domain; /* what options such as --limits say about a library's subjects */
  bool discover;          /* narrow the domain until the subject passes */
  tb_level level;
  uint64_t seed;
  uint64_t count;                     /* problems for each subject; 0 leaves it to the level */
  int64_t budget;                     /* seconds for the ladder of large problems; negative for the default */
  uint64_t timeout;                   /* seconds that a small problem may take; 0 for the default */
  uint64_t compile_for;               /* an architecture: compile for it, and run nothing */
  char replay[TB_PROBLEM_TEXT_BYTES]; /* the one problem to run instead of a sweep, or "" */
} tb_settings;

static inline bool tb_is_foreign(const tb_settings *settings) { return settings->origin >= TB_FROM_CBLAS; }

static inline const char *tb_level_name(tb_level level) {
  return level == TB_QUICK ? "quick" : level == TB_GATE ? "gate" : "full";
}

#endif
