/* What the host passes to reference_dequantize.c. quantized.h explains the fields. */
#ifndef TB_REFERENCE_KERNELS_QUANTIZED_H
#define TB_REFERENCE_KERNELS_QUANTIZED_H

#include "reference_parameters.h"

typedef struct {
  reference_output values;
  reference_view codes, scales, zeros;
  long long block_rows, block_columns;
  double zero_point;
  int rounded_to;
} reference_dequantize_parameters;

#endif
