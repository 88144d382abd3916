/* The Hamming distance between each row of A and each column of B. */
#ifndef TILEBED_XOR_H
#define TILEBED_XOR_H

#include <tilebed/tilebed.h>

#ifdef __cplusplus
extern "C" {
#endif

/* tilebed_gemm for b1 inputs, with exclusive or in place of the product of two bits. It is a single or
 * strided problem. */
TILEBED_API tilebed_status tilebed_xor_gemm(tilebed_handle *handle, const tilebed_problem *problem);
/* tilebed_plan_run takes only NULL operands for this plan. */
TILEBED_API tilebed_status tilebed_xor_plan_create(tilebed_handle *handle, const tilebed_problem *problem,
                                                   tilebed_plan **plan);

#ifdef __cplusplus
}
#endif
#endif
