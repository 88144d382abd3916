/* The page that `tilebed check --report` writes: the tally, each failure, then a table of every subject. */
#ifndef TB_TESTBED_REPORT_PAGE_H
#define TB_TESTBED_REPORT_PAGE_H

#include "testbed/explain/outcome.h"

#include <stdio.h>

void tb_write_page(FILE *page, const tb_settings *settings, const tb_outcome *outcomes, size_t count,
                   const size_t tally[TB_RESULTS]);

#endif
