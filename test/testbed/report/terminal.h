/* The report on standard output, and the progress line on standard error. */
#ifndef TB_TESTBED_REPORT_TERMINAL_H
#define TB_TESTBED_REPORT_TERMINAL_H

#include "testbed/explain/outcome.h"

void tb_print_heading(const tb_settings *settings, const tb_device_info *device);
void tb_print_outcome(const tb_settings *settings, const tb_outcome *outcome);
/* Ends with the line "N passed, N failed, N skipped". */
void tb_print_tally(const size_t tally[TB_RESULTS]);

/* A terminal gets one line that is rewritten; a log gets a new one after each long silence. */
typedef struct {
  double started, last_output;
  bool on_terminal, visible;
} tb_progress;

tb_progress tb_progress_start(void);
/* `planned` counts the problems of the subjects that have started. */
void tb_progress_show(tb_progress *progress, size_t finished, size_t subjects, int64_t ran, int64_t planned,
                      int64_t failed);
/* Call it before any other output. */
void tb_progress_clear(tb_progress *progress);

#endif
