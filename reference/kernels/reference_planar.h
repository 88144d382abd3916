/* What the host passes to reference_planar.c. */
#ifndef TB_REFERENCE_KERNELS_REFERENCE_PLANAR_H
#define TB_REFERENCE_KERNELS_REFERENCE_PLANAR_H

#include "reference_parameters.h"

/* Each array holds the real part and then the imaginary part. */
typedef struct {
  reference_output d[2];
  reference_view a[2], b[2], c[2];
  long long k;
  double alpha[2], beta[2];
  double a_sign, b_sign; /* of the imaginary parts */
} reference_planar_parameters;

#endif
