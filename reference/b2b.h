/* The reference for two GEMMs back to back. */
#ifndef TB_REFERENCE_B2B_H
#define TB_REFERENCE_B2B_H

#include "reference/device.h"

/* The intermediate matrix is rounded to the type of first.a. The views first.d and second.a, and second's m
 * and k, are ignored. A bias is a C with a stride of 0. */
typedef struct {
  tb_reference_problem first, second;
} tb_reference_b2b;

/* As tb_host_gemm and tb_device_gemm, except that the second also waits for its work. */
bool tb_host_b2b(const tb_reference_b2b *problem);
tilebed_status tb_device_b2b(tb_device_reference *reference, const tb_reference_b2b *problem);

#endif
