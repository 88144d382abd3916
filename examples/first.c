/* A first product: D = A B in f32, with every other field at its default. */
#include <stdio.h>
#include <tilebed/tilebed.h>

int main(void) {
  float host[] = {1, 2, 3, 4, 5, 6, /* B */ 1, 0, 0, 1, 1, 1, /* D */ 0, 0, 0, 0};
  tilebed_handle *handle = NULL;
  void *memory = NULL;
  bool failed = tilebed_create(&handle, NULL) || tilebed_allocate(handle, &memory, sizeof host) ||
                tilebed_copy(handle, memory, host, sizeof host);
  if (!failed) {
    float *a = memory, *b = a + 6, *d = b + 6;
    const tilebed_problem problem = {.m = 2, .n = 2, .k = 3, .a.data = a, .b.data = b, .d.data = d};
    failed = tilebed_gemm(handle, &problem) || tilebed_copy(handle, host, memory, sizeof host);
  }
  if (failed) fprintf(stderr, "%s\n", tilebed_last_error());
  if (!failed) printf("%g %g\n%g %g\n", host[12], host[13], host[14], host[15]);
  tilebed_free(handle, memory);
  tilebed_destroy(handle);
  return failed;
}
