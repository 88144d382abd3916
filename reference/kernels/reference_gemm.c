/* The device's reference GEMM: each thread sums one element of D, in the order of k. */
#include "reference_elements.h"

DEVICE f64 sum_products(const reference_gemm_parameters *p, position at) {
  const bool integers = is_integer(p->a.type) && is_integer(p->b.type);
  s64 a = address_of(p->a, at.batch, at.row, 0), b = address_of(p->b, at.batch, 0, at.column);
  f64 sum = p->initial_accumulator;
  ROLLED for (s64 l = 0; l < p->k; l++, a += p->a.column_stride, b += p->b.row_stride) {
    const f64 x = load_element(p->a.type, a), y = load_element(p->b.type, b);
    sum = integers ? (s32)((u32)(s32)sum + (u32)(s32)x * (u32)(s32)y) : fma(x, y, sum);
    if ((l + 1) % REFERENCE_INTERLEAVE == 0) {
      a += p->a.column_jump;
      b += p->b.row_jump;
    }
  }
  return sum;
}

DEVICE void multiply(const reference_gemm_parameters *p) {
  ROLLED for (s64 element = first_element(); element < element_count(p->d); element += element_step()) {
    const position at = position_of(p->d, element);
    const f64 sum = sum_products(p, at);
    const f64 c = p->beta == 0 ? 0 : load_element(p->c.type, address_of(p->c, at.batch, at.row, at.column));
    const f64 d = p->d.view.type == FORMAT_s32
                      ? (s32)(low_bits(p->alpha) * low_bits(sum) + low_bits(p->beta) * low_bits(c))
                      : p->alpha * sum + p->beta * c;
    store_element(p->d.view.type, address_of(p->d.view, at.batch, at.row, at.column),
                  p->relu && d < 0 ? 0 : d);
  }
}

KERNEL(reference_gemm, multiply, reference_gemm_parameters, REFERENCE_THREADS, 1)
