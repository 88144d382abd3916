/* Verifies a product with a bias or an activation. The projection check cannot, since it needs D to be linear
 * in A and B. */
#ifndef TB_BENCH_EPILOGUE_CHECK_H
#define TB_BENCH_EPILOGUE_CHECK_H

#include "testbed/harness/projection.h"

/* Fills the problem's bias, if it has one, with small integers. Returns when it is done. */
tilebed_status tb_fill_bias(tb_device_reference *reference, const tilebed_problem *problem);

/* Overwrites the operands of a strided batch whose C is D, calls `run`, and compares a grid of each D's
 * elements with the reference GEMM. The status is about the check itself; what `run` gets wrong goes in
 * `verdict`. */
tilebed_status tb_epilogue_check(tb_device_reference *reference, const tilebed_problem *problem,
                                 tilebed_status (*run)(const tb_call *call, void *context), void *context,
                                 tb_verdict *verdict);

#endif
