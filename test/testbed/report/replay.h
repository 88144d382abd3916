/* Replay lines: commands that a shell runs as they stand, from any folder. */
#ifndef TB_TESTBED_REPORT_REPLAY_H
#define TB_TESTBED_REPORT_REPLAY_H

#include "testbed/explain/outcome.h"

#include <stdio.h>

/* How text reaches a stream: as it is, or escaped for a page. */
typedef int tb_text_writer(const char *text, FILE *out);

/* Without a `failure`, the line checks the whole subject again. */
void tb_write_replay(FILE *out, tb_text_writer *put, const tb_settings *settings, const tb_outcome *outcome,
                     const tb_failure *failure);

#endif
