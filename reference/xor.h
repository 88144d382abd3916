/* For each row of A and column of B, the number of places at which they differ. */
#ifndef TB_REFERENCE_XOR_H
#define TB_REFERENCE_XOR_H

#include "reference/device.h"

/* Both take only the sizes, A, B and D of the problem. D is packed row-major f64. */
bool tb_host_xor(const tb_reference_problem *problem);
tilebed_status tb_device_xor(tb_device_reference *reference, const tb_reference_problem *problem);

#endif
