/* The reference for complex GEMMs on separate real and imaginary planes. */
#ifndef TB_REFERENCE_PLANAR_H
#define TB_REFERENCE_PLANAR_H

#include "reference/device.h"

typedef struct {
  tb_view real, imaginary;
} tb_planes;

/* D = alpha A B + beta C on complex matrices of a floating-point type. For each l, a sum takes the product
 * with A's real part and then the one with its imaginary part. */
typedef struct {
  int64_t m, n, k;
  tb_planes a, b, c, d;
  bool conjugate_a, conjugate_b;
  tilebed_complex alpha, beta;
} tb_reference_planar;

/* As tb_host_gemm_batched and tb_device_gemm_batched. */
bool tb_host_planar(const tb_reference_planar *problem, int64_t count);
tilebed_status tb_device_planar(tb_device_reference *reference, const tb_reference_planar *problem,
                                int64_t count);

#endif
