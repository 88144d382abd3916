/* An f32 product three ways: plain, split, and split on data that the device sends back to the plain path. */
#include "support.h"

#include <stdio.h>

static int64_t size, iterations;

static bool run(example *self, const char *name, tilebed_math math, const tb_reference_problem *reference,
                tb_view d) {
  const tilebed_problem problem = {.m = size,
                                   .n = size,
                                   .k = size,
                                   .a.data = reference->a.data,
                                   .b.data = reference->b.data,
                                   .d.data = d.data,
                                   .math = math};
  tilebed_plan *plan;
  must(tilebed_plan_create(self->handle, &problem, &plan));
  const double us = time_plans(self, &plan, 1, iterations);
  must(tb_device_gemm(&self->reference, reference));
  const bool right = agree(self, d, reference->d, size * size, 0, 0x1p-30);
  printf("%-20s %10.1f us  %s  %s\n", name, us, right ? "passed" : "FAILED",
         tilebed_plan_describe(plan).kernel);
  tilebed_plan_destroy(plan);
  return right;
}

int main(int argc, char **argv) {
  read_options(argc, argv,
               (example_option[]){{"size", .size = &size}, {"iterations", .size = &iterations}, {0}});
  example self = open_example();
  if (!size) size = self.simulated ? 128 : 4096;
  if (!iterations) iterations = self.simulated ? 1 : 20;
  tb_view views[4];
  for (int i = 0; i < 4; i++) views[i] = new_matrices(&self, TILEBED_F32, TILEBED_ROW_MAJOR, size, size, 1);
  const tb_reference_problem reference = {size, size, size, views[0], views[1], .d = views[2], .alpha = 1};

  bool right = run(&self, "plain", TILEBED_MATH_PLAIN, &reference, views[3]);
  right &= run(&self, "split", TILEBED_MATH_SPLIT, &reference, views[3]);
  /* One tiny column gives every row of A too wide a range. */
  must(tb_device_fill(&self.reference, reference.a, size, 1, 1,
                      (tb_device_pattern){.lowest = 0x1p-40, .choices = 1}));
  right &= run(&self, "split, unsuited data", TILEBED_MATH_SPLIT, &reference, views[3]);
  close_example(&self);
  return !right;
}
