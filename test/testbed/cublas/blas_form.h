/* A problem as BLAS states it: every matrix column-major, and a row-major one the transpose of such.
 * A row-major D is computed as its transpose, B' A', so A and B change places. */
#ifndef TB_TESTBED_CUBLAS_BLAS_FORM_H
#define TB_TESTBED_CUBLAS_BLAS_FORM_H

#include <tilebed/tilebed.h>

typedef struct {
  const void *data;
  tilebed_type type;
  bool transposed;
  int64_t rows, columns; /* as stored */
  int64_t ld, batch_stride;
} tb_blas_operand;

typedef struct {
  int64_t m, n, k;
  tb_blas_operand a, b, d;
} tb_blas_form;

tb_blas_form tb_blas_form_of(const tilebed_problem *problem);

#endif
