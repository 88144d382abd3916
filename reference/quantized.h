/* What a quantised matrix stands for. Its values, in f64, are what the reference GEMM then multiplies. */
#ifndef TB_REFERENCE_QUANTIZED_H
#define TB_REFERENCE_QUANTIZED_H

#include "reference/device.h"

/* Element (i, j) is (code - zero point) * scale, which f64 holds exactly, rounded to `rounded_to`. Its scale
 * and zero point are element (i / block_rows, j / block_columns) of their views, which have no data where
 * there are none. A scale of type u8 is an e8m0: 2^(scale - 127), or NaN for 255. */
typedef struct {
  int64_t rows, columns;
  tb_view codes, scales, zeros;
  int64_t block_rows, block_columns;
  double zero_point; /* where there are no `zeros` */
  tilebed_type rounded_to;
} tb_quantized;

/* Both write packed row-major values. The second works on the device's memory, in its default stream. */
void tb_host_dequantize(const tb_quantized *q, double *values);
tilebed_status tb_device_dequantize(tb_device_reference *reference, const tb_quantized *q, double *values);

#endif
