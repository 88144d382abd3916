/* Restating a problem for BLAS. */
#include "testbed/cublas/blas_form.h"

#include "base/arithmetic.h"

/* `input` is rows x columns in the product as BLAS will see it, whose D has the layout `order`. */
static tb_blas_operand matrix_of(tilebed_input input, tilebed_layout order, int64_t rows, int64_t columns) {
  const bool transposed = input.layout != order;
  const int64_t stored_rows = transposed ? columns : rows;
  return (tb_blas_operand){.data = input.data,
                           .type = input.type,
                           .transposed = transposed,
                           .rows = stored_rows,
                           .columns = transposed ? rows : columns,
                           .ld = input.ld ? input.ld : TB_MAX(stored_rows, 1),
                           .batch_stride = input.batch_stride};
}

tb_blas_form tb_blas_form_of(const tilebed_problem *problem) {
  const tilebed_output d = problem->d;
  const bool swapped = d.layout == TILEBED_ROW_MAJOR;
  const int64_t m = swapped ? problem->n : problem->m, n = swapped ? problem->m : problem->n, k = problem->k;
  return (tb_blas_form){
      .m = m,
      .n = n,
      .k = k,
      .a = matrix_of(swapped ? problem->b : problem->a, d.layout, m, k),
      .b = matrix_of(swapped ? problem->a : problem->b, d.layout, k, n),
      .d = matrix_of((tilebed_input){d.data, d.type, d.layout, d.ld, d.batch_stride}, d.layout, m, n),
  };
}
