#include "reference/xor.h"

#include "reference/numbers.h"

#include <stdlib.h>

bool tb_host_xor(const tb_reference_problem *p) {
  double *a = malloc((size_t)((p->m + p->n) * p->k + 1) * sizeof *a), *d = p->d.data;
  if (!a) return false;
  double *b = a + p->m * p->k;
  tb_read_matrix(p->a, p->m, p->k, a);
  tb_read_matrix(tb_transposed(p->b), p->n, p->k, b);
  for (int64_t i = 0; i < p->m; i++)
    for (int64_t j = 0; j < p->n; j++) {
      int64_t differences = 0;
      for (int64_t l = 0; l < p->k; l++) differences += a[i * p->k + l] != b[j * p->k + l];
      d[i * p->n + j] = (double)differences;
    }
  free(a);
  return true;
}

tilebed_status tb_device_xor(tb_device_reference *reference, const tb_reference_problem *p) {
  const reference_gemm_parameters parameters = {.d = {tb_device_view(p->d), p->m, p->n, 1},
                                                .a = tb_device_view(p->a),
                                                .b = tb_device_view(p->b),
                                                .k = p->k};
  return tb_reference_launch(reference, "reference_xor", &parameters, sizeof parameters);
}
