/* Two of the host's products, back to back. */
#include "reference/numbers.h"

#include <stdlib.h>

size_t tb_b2b_middle_bytes(const tb_reference_b2b *problem) {
  return (size_t)(problem->first.m * problem->first.n * tb_format_of(problem->first.a.type)->bytes);
}

tb_reference_b2b tb_b2b_through(const tb_reference_b2b *problem, void *middle) {
  tb_reference_b2b joined = *problem;
  joined.first.d = joined.second.a =
      (tb_view){middle, problem->first.a.type, .row_stride = problem->first.n, .column_stride = 1};
  joined.second.m = problem->first.m;
  joined.second.k = problem->first.n;
  return joined;
}

bool tb_host_b2b(const tb_reference_b2b *problem) {
  void *middle = malloc(tb_b2b_middle_bytes(problem) + 1);
  const tb_reference_b2b joined = tb_b2b_through(problem, middle);
  const bool done = middle && tb_host_gemm(&joined.first) && tb_host_gemm(&joined.second);
  free(middle);
  return done;
}
