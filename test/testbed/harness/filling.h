/* Filling a whole problem. The second of two products gets its data only once the first's result is known. */
#ifndef TB_TESTBED_HARNESS_FILLING_H
#define TB_TESTBED_HARNESS_FILLING_H

#include "testbed/harness/oracle.h"

/* Fills an arranged fixture and sends it. `verdict` is as for tb_expect. */
tilebed_status tb_fixture_fill(tb_fixture *fixture, tb_oracle *oracle, tb_verdict *verdict);

#endif
