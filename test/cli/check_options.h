/* The command line of `tilebed check`. */
#ifndef TB_CLI_CHECK_OPTIONS_H
#define TB_CLI_CHECK_OPTIONS_H

#include "testbed/cases/selection.h"
#include "testbed/worker/settings.h"

typedef struct {
  tb_settings settings;
  tb_selection selection;
  uint64_t jobs;
  const char *report, *json;
} tb_check_options;

/* Returns false, with the exit status, once it has printed the help or a complaint. */
bool tb_read_check_options(int argc, char **argv, tb_check_options *options, int *exit_status);

#endif
