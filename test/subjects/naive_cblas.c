/* The plainest right cblas_sgemm, and no cblas_dgemm. With FORGET_CONJUGATE set in the environment, it takes
 * CblasConjTrans for CblasNoTrans. Its Fortran form has a prefix of its own and 64-bit integers, and scales C
 * by beta / alpha as ATLAS does. */
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

static int64_t at(bool row_major, int64_t row, int64_t column, int64_t ld) {
  return row_major ? row * ld + column : column * ld + row;
}

void cblas_sgemm(int order, int transpose_a, int transpose_b, int m, int n, int k, float alpha,
                 const float *a, int lda, const float *b, int ldb, float beta, float *c, int ldc) {
  enum { ROW_MAJOR = 101, NO_TRANSPOSE = 111, CONJUGATE_TRANSPOSE = 113 };
  if (transpose_a == CONJUGATE_TRANSPOSE && getenv("FORGET_CONJUGATE")) transpose_a = NO_TRANSPOSE;
  const bool c_rows = order == ROW_MAJOR;
  const bool a_rows = c_rows == (transpose_a == NO_TRANSPOSE),
             b_rows = c_rows == (transpose_b == NO_TRANSPOSE);
  for (int i = 0; i < m; ++i)
    for (int j = 0; j < n; ++j) {
      float sum = 0;
      for (int l = 0; alpha != 0 && l < k; ++l) sum += a[at(a_rows, i, l, lda)] * b[at(b_rows, l, j, ldb)];
      float *out = &c[at(c_rows, i, j, ldc)];
      *out = beta == 0 ? alpha * sum : alpha * sum + beta * *out;
    }
}

void my_sgemm_64_(const char *transpose_a, const char *transpose_b, const int64_t *m, const int64_t *n,
                  const int64_t *k, const float *alpha, const float *a, const int64_t *lda, const float *b,
                  const int64_t *ldb, const float *beta, float *c, const int64_t *ldc) {
  const bool a_rows = (*transpose_a | 32) != 'n', b_rows = (*transpose_b | 32) != 'n';
  const float outer = *alpha == 0 ? 1 : *alpha;
  for (int64_t i = 0; i < *m; ++i)
    for (int64_t j = 0; j < *n; ++j) {
      float *out = &c[at(false, i, j, *ldc)], sum = *beta == 0 ? 0 : *beta / outer * *out;
      for (int64_t l = 0; *alpha != 0 && l < *k; ++l)
        sum += a[at(a_rows, i, l, *lda)] * b[at(b_rows, l, j, *ldb)];
      *out = outer * sum;
    }
}
