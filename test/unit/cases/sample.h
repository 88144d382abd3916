/* The sample of cases that `./run test` runs. */
#ifndef TB_UNIT_CASES_SAMPLE_H
#define TB_UNIT_CASES_SAMPLE_H

#include "testbed/cases/case_list.h"

/* Sets `chosen` for a few cases that between them have every architecture, input type, output type, and
 * operation of each kernel family in the list. `chosen` has one element for each case, and starts false. */
void tb_sample_cases(const tb_case_list *list, bool *chosen);

#endif
