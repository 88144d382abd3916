/* D = relu(alpha1 relu(alpha0 A B0) B1) as one kernel and as two, in f16 and in s8. */
#include "reference/b2b.h"
#include "support.h"

#include <stdio.h>

static int64_t m, k0 = 576, n0 = 64, n1 = 128, iterations;
static const double alpha0 = 0.125, alpha1 = 0.25;

static bool compare(example *self, tilebed_type type, const char *name) {
  const tb_view a = new_matrices(self, type, TILEBED_ROW_MAJOR, m, k0, 1),
                b0 = new_matrices(self, type, TILEBED_COLUMN_MAJOR, k0, n0, 1),
                b1 = new_matrices(self, type, TILEBED_COLUMN_MAJOR, n0, n1, 1),
                middle = new_matrices(self, type, TILEBED_ROW_MAJOR, m, n0, 1),
                fused_d = new_matrices(self, type, TILEBED_ROW_MAJOR, m, n1, 1),
                unfused_d = new_matrices(self, type, TILEBED_ROW_MAJOR, m, n1, 1),
                want = new_matrices(self, type, TILEBED_ROW_MAJOR, m, n1, 1);

  tilebed_b2b_problem problem = {.first = {.m = m,
                                           .n = n0,
                                           .k = k0,
                                           .a = {.data = a.data, .type = type},
                                           .b = {.data = b0.data, .layout = TILEBED_COLUMN_MAJOR},
                                           .alpha = &alpha0,
                                           .activation = TILEBED_RELU},
                                 .second = {.n = n1,
                                            .b = {.data = b1.data, .layout = TILEBED_COLUMN_MAJOR},
                                            .d.data = fused_d.data,
                                            .alpha = &alpha1,
                                            .activation = TILEBED_RELU}};
  tilebed_plan *fused, *unfused[2];
  must(tilebed_b2b_plan_create(self->handle, &problem, &fused));

  /* The same two products, with the middle matrix in memory. */
  problem.first.d.data = middle.data;
  problem.second.m = m;
  problem.second.k = n0;
  problem.second.a = (tilebed_input){.data = middle.data, .type = type};
  problem.second.d.data = unfused_d.data;
  must(tilebed_plan_create(self->handle, &problem.first, &unfused[0]));
  must(tilebed_plan_create(self->handle, &problem.second, &unfused[1]));

  const double fused_us = time_plans(self, &fused, 1, iterations);
  const double unfused_us = time_plans(self, unfused, 2, iterations);
  must(tb_device_b2b(
      &self->reference,
      &(tb_reference_b2b){{.m = m, .n = n0, .k = k0, .a = a, .b = b0, .alpha = alpha0, .relu = true},
                          {.n = n1, .b = b1, .d = want, .alpha = alpha1, .relu = true}}));
  const bool fused_right = agree(self, fused_d, want, m * n1, 0, 0);
  const bool unfused_right = agree(self, unfused_d, want, m * n1, 0, 0);
  printf("%-3s fused   %10.1f us  %s  %s\n", name, fused_us, fused_right ? "passed" : "FAILED",
         tilebed_plan_describe(fused).kernel);
  printf("%-3s unfused %10.1f us  %s\n", name, unfused_us, unfused_right ? "passed" : "FAILED");

  tilebed_plan_destroy(fused);
  for (int i = 0; i < 2; i++) tilebed_plan_destroy(unfused[i]);
  return fused_right && unfused_right;
}

int main(int argc, char **argv) {
  read_options(argc, argv,
               (example_option[]){{"m", .size = &m},
                                  {"k0", .size = &k0},
                                  {"n0", .size = &n0},
                                  {"n1", .size = &n1},
                                  {"iterations", .size = &iterations},
                                  {0}});
  example self = open_example();
  if (!m) m = self.simulated ? 200 : 204800;
  if (!iterations) iterations = self.simulated ? 1 : 20;
  printf("%lldx%lldx%lld, then %lldx%lldx%lld\n", (long long)m, (long long)n0, (long long)k0, (long long)m,
         (long long)n1, (long long)n0);
  const bool f16_right = compare(&self, TILEBED_F16, "f16"), s8_right = compare(&self, TILEBED_S8, "s8");
  close_example(&self);
  return !(f16_right && s8_right);
}
