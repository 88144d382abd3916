/* Filling a whole trial. The second of two products gets its data only once the first's result is known. */
#ifndef TB_TESTBED_RIG_FILLING_H
#define TB_TESTBED_RIG_FILLING_H

#include "testbed/rig/oracle.h"

/* Fills an arranged assembly and sends it. `verdict` is as for tb_expect. */
tilebed_status tb_assembly_fill(tb_assembly *assembly, tb_oracle *oracle, tb_verdict *verdict);

#endif
