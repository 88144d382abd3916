/* D = alpha conj(A) B + beta C on a batch of planar complex f16 matrices, through arrays of pointers. */
#include "reference/planar.h"
#include "support.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static int64_t m, n, k, batch = 1, iterations;
static tilebed_complex alpha = {1, 0}, beta = {0, 0};

static tb_planes new_planes(example *self, int64_t rows, int64_t columns) {
  const tb_view real = new_matrices(self, TILEBED_F16, TILEBED_COLUMN_MAJOR, rows, columns, batch);
  return (tb_planes){real, new_matrices(self, TILEBED_F16, TILEBED_COLUMN_MAJOR, rows, columns, batch)};
}

/* One device array for each of the eight planes, each of `batch` pointers. */
static void **upload_pointers(example *self, const tb_planes operands[4]) {
  const size_t bytes = 8 * (size_t)batch * sizeof(void *);
  void **host = malloc(bytes), **device = new_memory(self, bytes);
  if (!host) abort();
  for (int64_t plane = 0; plane < 8; plane++) {
    const tb_view view = plane % 2 ? operands[plane / 2].imaginary : operands[plane / 2].real;
    for (int64_t i = 0; i < batch; i++)
      host[plane * batch + i] = (uint16_t *)view.data + i * view.batch_stride;
  }
  must(tilebed_copy(self->handle, device, host, bytes));
  free(host);
  return device;
}

int main(int argc, char **argv) {
  read_options(argc, argv,
               (example_option[]){{"m", .size = &m},
                                  {"n", .size = &n},
                                  {"k", .size = &k},
                                  {"batch", .size = &batch},
                                  {"alpha", .real = &alpha.real},
                                  {"alpha_i", .real = &alpha.imaginary},
                                  {"beta", .real = &beta.real},
                                  {"beta_i", .real = &beta.imaginary},
                                  {"iterations", .size = &iterations},
                                  {0}});
  example self = open_example();
  const int64_t side = self.simulated ? 128 : 1024;
  m = m ? m : side, n = n ? n : side, k = k ? k : side;
  if (!iterations) iterations = self.simulated ? 1 : 20;

  const tb_planes a = new_planes(&self, m, k), b = new_planes(&self, k, n), c = new_planes(&self, m, n),
                  d = new_planes(&self, m, n), want = new_planes(&self, m, n);
  void **arrays = upload_pointers(&self, (tb_planes[]){a, b, c, d});
  const tilebed_planar_problem problem = {
      .m = m,
      .n = n,
      .k = k,
      .alpha = &alpha,
      .beta = &beta,
      .a = {.real.data = arrays,
            .imaginary.data = arrays + batch,
            .type = TILEBED_F16,
            .layout = TILEBED_COLUMN_MAJOR,
            .conjugate = true},
      .b = {.real.data = arrays + 2 * batch,
            .imaginary.data = arrays + 3 * batch,
            .layout = TILEBED_COLUMN_MAJOR},
      .c = {.real.data = arrays + 4 * batch, .imaginary.data = arrays + 5 * batch},
      .d = {.real.data = arrays + 6 * batch,
            .imaginary.data = arrays + 7 * batch,
            .layout = TILEBED_COLUMN_MAJOR},
      .batch = {.kind = TILEBED_ARRAY, .count = batch}};
  tilebed_plan *plan;
  must(tilebed_planar_plan_create(self.handle, &problem, &plan));
  const double us = time_plans(&self, &plan, 1, iterations);

  /* The sums are exact, so only the f32 epilogue and the rounding to f16 may differ from the reference. */
  must(tb_device_planar(
      &self.reference,
      &(tb_reference_planar){m, n, k, a, b, c, want, .conjugate_a = true, .alpha = alpha, .beta = beta},
      batch));
  const double largest_terms = 8 * (double)k * (fabs(alpha.real) + fabs(alpha.imaginary)) +
                               2 * (fabs(beta.real) + fabs(beta.imaginary));
  const double slack = 0x1p-21 * largest_terms + 0x1p-24;
  const bool right = agree(&self, d.real, want.real, m * n * batch, 0x1p-10, slack) &&
                     agree(&self, d.imaginary, want.imaginary, m * n * batch, 0x1p-10, slack);

  printf("Kernel: %s\nProblem: %lldx%lldx%lld, batch %lld\nTime: %.1f us\nGFLOP/s: %.1f\n%s\n",
         tilebed_plan_describe(plan).kernel, (long long)m, (long long)n, (long long)k, (long long)batch, us,
         8 * (double)m * (double)n * (double)k * (double)batch / us / 1e3, right ? "passed" : "FAILED");
  tilebed_plan_destroy(plan);
  close_example(&self);
  return !right;
}
