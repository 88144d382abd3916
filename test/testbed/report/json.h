/* The file that `tilebed check --json` writes. docs/command.md has its fields. */
#ifndef TB_TESTBED_REPORT_JSON_H
#define TB_TESTBED_REPORT_JSON_H

#include "testbed/explain/outcome.h"

#include <stdio.h>

/* As fputs, escaped for the inside of a JSON string. */
int tb_json_text(const char *text, FILE *out);

void tb_write_check_json(FILE *out, const tb_settings *settings, const tb_outcome *outcomes, size_t count,
                         const size_t tally[TB_RESULTS]);

#endif
