/* Shows, with nothing of tilebed's, whether a cblas_sgemm touches memory past the end of C. It multiplies 2 x
 * 2 matrices, of which only C ends at an unmapped page. BLIS 0.9.0's AVX2 kernels crash here.
 *
 *     cc read_past_c.c -o read_past_c && ./read_past_c libblis.so.4 */
#include <dlfcn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

typedef void sgemm(int order, int transpose_a, int transpose_b, int m, int n, int k, float alpha,
                   const float *a, int lda, const float *b, int ldb, float beta, float *c, int ldc);

int main(int argc, char **argv) {
  enum { ROW_MAJOR = 101, NO_TRANSPOSE = 111 };
  void *library = argc == 2 ? dlopen(argv[1], RTLD_NOW) : NULL;
  sgemm *multiply = library ? (sgemm *)dlsym(library, "cblas_sgemm") : NULL;
  const size_t page = (size_t)sysconf(_SC_PAGESIZE);
  char *memory = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (!multiply || memory == MAP_FAILED || mprotect(memory + page, page, PROT_NONE) != 0) {
    fputs("Usage: read_past_c CBLAS_LIBRARY\n", stderr);
    return 2;
  }

  const float a[64] = {1, 2, 3, 4}, b[64] = {1, 0, 0, 1};
  float *c = (float *)(memory + page) - 4;
  multiply(ROW_MAJOR, NO_TRANSPOSE, NO_TRANSPOSE, 2, 2, 2, 1, a, 2, b, 2, 1, c, 2);
  printf("C = %g %g; %g %g, and nothing past it was touched\n", c[0], c[1], c[2], c[3]);
  return 0;
}
