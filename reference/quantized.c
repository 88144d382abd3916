#include "reference/quantized.h"

#include "reference/kernels/reference_quantized.h"
#include "reference/numbers.h"

#include <math.h>

static double element_at(tb_view view, int64_t row, int64_t column, double otherwise) {
  if (view.data) tb_read_matrix(tb_view_at(view, 0, row, column), 1, 1, &otherwise);
  return otherwise;
}

void tb_host_dequantize(const tb_quantized *q, double *values) {
  tb_read_matrix(q->codes, q->rows, q->columns, values);
  for (int64_t row = 0; row < q->rows; row++)
    for (int64_t first = 0, block = 0; first < q->columns; first += q->block_columns, block++) {
      const double zero = element_at(q->zeros, row / q->block_rows, block, q->zero_point);
      double scale = element_at(q->scales, row / q->block_rows, block, 1);
      if (q->scales.data && q->scales.type == TILEBED_U8)
        scale = scale == 255 ? NAN : ldexp(1, (int)scale - 127);
      for (int64_t column = first; column < q->columns && column < first + q->block_columns; column++)
        values[row * q->columns + column] = (values[row * q->columns + column] - zero) * scale;
    }
  tb_round_to(q->rounded_to, values, q->rows * q->columns);
}

static reference_view view_or_none(tb_view view) {
  return view.data ? tb_device_view(view) : (reference_view){0};
}

tilebed_status tb_device_dequantize(tb_device_reference *reference, const tb_quantized *q, double *values) {
  const reference_dequantize_parameters parameters = {
      .values = {tb_device_view(tb_view_of_doubles(values, q->columns)), q->rows, q->columns, 1},
      .codes = tb_device_view(q->codes),
      .scales = view_or_none(q->scales),
      .zeros = view_or_none(q->zeros),
      .block_rows = q->block_rows,
      .block_columns = q->block_columns,
      .zero_point = q->zero_point,
      .rounded_to = (int)q->rounded_to};
  return tb_reference_launch(reference, "reference_dequantize", &parameters, sizeof parameters);
}
