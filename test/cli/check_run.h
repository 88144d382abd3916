/* A whole run: examines subjects in parallel, and reports each as it ends. */
#ifndef TB_CLI_CHECK_RUN_H
#define TB_CLI_CHECK_RUN_H

#include "testbed/worker/settings.h"

#include <stdio.h>

enum { TB_MOST_JOBS = 256 };

typedef struct {
  const tb_settings *settings;
  const char *const *subjects;
  size_t subject_count;
  int jobs;
  FILE *page;    /* for the HTML report; may be NULL */
  FILE *json;    /* likewise */
  int interrupt; /* as tb_worker.interrupt */
} tb_run;

/* Returns the command's exit status. */
int tb_run_checks(const tb_run *run);

#endif
