/* The device's values of a quantised matrix: a thread for each element. */
#include "reference_elements.h"
#include "reference_quantized.h"

DEVICE f64 element_at(reference_view view, s64 row, s64 column, f64 otherwise) {
  return view.first ? load_element(view.type, address_of(view, 0, row, column)) : otherwise;
}

DEVICE void dequantize(const reference_dequantize_parameters *p) {
  ROLLED for (s64 element = first_element(); element < element_count(p->values); element += element_step()) {
    const position at = position_of(p->values, element);
    const s64 row = at.row / p->block_rows, column = at.column / p->block_columns;
    f64 scale = element_at(p->scales, row, column, 1);
    if (p->scales.first && p->scales.type == FORMAT_u8)
      scale = from_bits(scale == 255 ? F64_NAN : (u64)(scale + 1023 - 127) << 52);
    f64 value =
        (element_at(p->codes, at.row, at.column, 0) - element_at(p->zeros, row, column, p->zero_point)) *
        scale;
    if (p->rounded_to != FORMAT_f64) value = decode(p->rounded_to, encode(p->rounded_to, value));
    store_element(FORMAT_f64, address_of(p->values.view, 0, at.row, at.column), value);
  }
}

KERNEL(reference_dequantize, dequantize, reference_dequantize_parameters, REFERENCE_THREADS, 1)
