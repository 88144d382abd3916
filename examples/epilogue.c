/* An epilogue of your own: scores are capped softly, and those above the diagonal are masked. */
#include <stdio.h>
#include <tilebed/tilebed.h>

static const char cap_and_mask[] = "const float cap = *(const float *)data;\n"
                                   "return column > row ? -INFINITY : cap * tanhf(x / cap);";

int main(void) {
  float host[] = {1, 2, 3, 4, /* B */ 1, 0, 0, 10, /* D */ 0, 0, 0, 0, /* the cap */ 5};
  tilebed_handle *handle = NULL;
  void *memory = NULL;
  bool failed = tilebed_create(&handle, NULL) || tilebed_allocate(handle, &memory, sizeof host) ||
                tilebed_copy(handle, memory, host, sizeof host);
  if (!failed) {
    float *a = memory, *b = a + 4, *d = b + 4, *cap = d + 4;
    const tilebed_problem problem = {
        .m = 2, .n = 2, .k = 2, .a.data = a, .b.data = b, .d.data = d, .epilogue = {cap_and_mask, cap}};
    failed = tilebed_gemm(handle, &problem) || tilebed_copy(handle, host, memory, sizeof host);
  }
  if (failed) fprintf(stderr, "%s\n", tilebed_last_error());
  if (!failed) printf("%.3f %.3f\n%.3f %.3f\n", host[8], host[9], host[10], host[11]);
  tilebed_free(handle, memory);
  tilebed_destroy(handle);
  return failed;
}
