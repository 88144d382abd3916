/* Squares a matrix, with the kernel named by the argument if there is one. It is both C and C++. */
#include <stdio.h>
#include <string.h>
#include <tilebed/tilebed.h>

/* The library uses this name too, and must keep it to itself. */
int tb_compile;

int main(int argc, char **argv) {
  float matrix[4] = {1, 2, 3, 4};
  tilebed_handle *handle = NULL;
  tilebed_problem problem;
  memset(&problem, 0, sizeof problem);
  problem.m = problem.n = problem.k = 2;
  problem.choice.kernel = argc > 1 ? argv[1] : NULL;
  void *input = NULL;

  bool failed = tilebed_create(&handle, NULL) || tilebed_allocate(handle, &input, sizeof matrix) ||
                tilebed_allocate(handle, &problem.d.data, sizeof matrix) ||
                tilebed_copy(handle, input, matrix, sizeof matrix);
  problem.a.data = problem.b.data = input;
  failed =
      failed || tilebed_gemm(handle, &problem) || tilebed_copy(handle, matrix, problem.d.data, sizeof matrix);
  if (failed) {
    fprintf(stderr, "%s\n", tilebed_last_error());
    return 1;
  }
  printf("%g %g %g %g\n", matrix[0], matrix[1], matrix[2], matrix[3]);
  tilebed_free(handle, input);
  tilebed_free(handle, problem.d.data);
  tilebed_destroy(handle);
  return 0;
}
