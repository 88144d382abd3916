/* Compares a grid of D's elements with the reference GEMM. This serves where the projection check cannot,
 * which needs exact results and a D that is linear in A and B. */
#ifndef TB_BENCH_SPOT_CHECK_H
#define TB_BENCH_SPOT_CHECK_H

#include "testbed/harness/projection.h"

/* Fills the problem's bias, if it has one, with small integers. Returns when it is done. */
tilebed_status tb_fill_bias(tb_device_reference *reference, const tilebed_problem *problem);

/* Overwrites the operands of a packed, strided batch whose C is D, calls `run`, and checks every D. With
 * `random_seed` 0 the data is small integers; otherwise it is about normal, and the tolerance allows for
 * rounding. The status is about the check itself; what `run` gets wrong goes in `verdict`. */
tilebed_status tb_spot_check(tb_device_reference *reference, const tb_call *call, uint64_t random_seed,
                             tilebed_status (*run)(const tb_call *call, void *context), void *context,
                             tb_verdict *verdict);

#endif
