/* Things that cuBLAS does and the reference BLAS does not, shown with nothing of tilebed's.
 *
 *     cublas_departures libcublas.so.13
 */
#include <dlfcn.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
  MOST = 160,
  R_32F = 0,
  R_64F = 1,
  R_16BF = 14,
  COMPUTE_32F = 68,
  COMPUTE_64F = 70,
  DEFAULT = -1,
  ATTACH_GLOBAL = 1
};
enum { BF16_NAN = 0x7fc0, BF16_ONE = 0x3f80, BF16_256 = 0x4380, BF16_258 = 0x4381 };

static int (*gemm_ex)(void *, int, int, int, int, int, const void *, const void *, int, int, const void *,
                      int, int, const void *, void *, int, int, int, int);
typedef int rank_2k_update(void *, int, int, int, int, const void *, const void *, int, const void *, int,
                           const void *, void *, int);
static rank_2k_update *cher2k, *dsyr2k;
static int (*synchronize)(void);
static void *cublas, *a, *b, *c;

static void must(int failed, const char *what) {
  if (!failed) return;
  fprintf(stderr, "%s failed\n", what);
  exit(2);
}

static void *find(const char *library, const char *name) {
  void *opened = dlopen(library, RTLD_NOW), *symbol = opened ? dlsym(opened, name) : NULL;
  must(!symbol, name);
  return symbol;
}

static void start(const char *library) {
  const char *driver = "libcuda.so.1";
  void *context;
  must(((int (*)(unsigned))find(driver, "cuInit"))(0), "cuInit");
  must(((int (*)(void **, int))find(driver, "cuDevicePrimaryCtxRetain"))(&context, 0), "making a context");
  must(((int (*)(void *))find(driver, "cuCtxSetCurrent"))(context), "entering it");
  int (*allocate)(void **, size_t, unsigned) = find(driver, "cuMemAllocManaged");
  const size_t bytes = sizeof(double[MOST][MOST]);
  must(allocate(&a, bytes, ATTACH_GLOBAL) || allocate(&b, bytes, ATTACH_GLOBAL) ||
           allocate(&c, bytes, ATTACH_GLOBAL),
       "allocating");
  must(((int (*)(void **))find(library, "cublasCreate_v2"))(&cublas), "cublasCreate");
  gemm_ex = find(library, "cublasGemmEx");
  cher2k = find(library, "cublasCher2k_v2"), dsyr2k = find(library, "cublasDsyr2k_v2");
  synchronize = find(driver, "cuCtxSynchronize");
}

/* C = alpha A B + beta C on square matrices. */
static void multiply(int side, int type, const void *alpha, const void *beta) {
  must(gemm_ex(cublas, 0, 0, side, side, side, alpha, a, type, side, b, type, side, beta, c, type, side,
               type == R_64F ? COMPUTE_64F : COMPUTE_32F, DEFAULT) ||
           synchronize(),
       "cublasGemmEx");
}

static void fill_bf16(void *matrix, uint16_t value) {
  for (int i = 0; i < MOST * MOST; i++) ((uint16_t *)matrix)[i] = value;
}

static int reads_a_although_alpha_is_zero(int side) {
  fill_bf16(a, BF16_NAN), fill_bf16(b, BF16_ONE), fill_bf16(c, BF16_ONE);
  multiply(side, R_16BF, &(float){0}, &(float){2});
  return (*(uint16_t *)c & 0x7fff) > 0x7f80;
}

static int reads_c_although_beta_is_minus_zero(int side) {
  for (int i = 0; i < MOST * MOST; i++)
    ((double *)a)[i] = ((double *)b)[i] = 1, ((uint64_t *)c)[i] = UINT64_MAX;
  multiply(side, R_64F, &(double){1}, &(double){-0.0});
  return *(double *)c != side;
}

/* 256 + 1 + 1 is 258, which bf16 holds. 257 rounds to 256, and so does 256 + 1 again. */
static int rounds_before_adding_c(int side) {
  fill_bf16(a, 0), fill_bf16(b, BF16_ONE), fill_bf16(c, BF16_ONE);
  ((uint16_t *)a)[0] = BF16_256, ((uint16_t *)a)[side] = BF16_ONE;
  multiply(side, R_16BF, &(float){1}, &(float){1});
  return *(uint16_t *)c != BF16_258;
}

/* BLAS says that the imaginary parts of C's diagonal need not be set. */
static int reads_the_imaginary_part_of_the_diagonal(int side) {
  for (int i = 0; i < 2 * MOST * MOST; i++) ((float *)a)[i] = ((float *)b)[i] = ((float *)c)[i] = 1;
  ((float *)c)[1] = NAN;
  must(cher2k(cublas, 0, 0, side, side, (float[]){1, 0}, a, side, b, side, &(float){1}, c, side) ||
           synchronize(),
       "cublasCher2k");
  return isnan(*(float *)c);
}

/* Each of the next two takes 17 GB. */
static void *huge_matrix(size_t bytes) {
  void *matrix;
  must(((int (*)(void **, size_t))find("libcuda.so.1", "cuMemAlloc_v2"))(&matrix, bytes), "allocating 17 GB");
  must(((int (*)(void *, unsigned, size_t))find("libcuda.so.1", "cuMemsetD32_v2"))(matrix, 0, bytes / 4),
       "clearing");
  return matrix;
}

/* C is 3 x 3, and its last column starts 2^31 elements after its first. B is padded, and A is not. */
static const char *outcome_of_a_huge_c(void) {
  enum { N = 3, LDC = 1 << 30 };
  double *wide = huge_matrix(((size_t)(N - 1) * LDC + N) * sizeof(double)), first[N];
  for (int i = 0; i < N; i++) ((double *)a)[i] = ((double(*)[2])b)[i][0] = 1, ((double(*)[2])b)[i][1] = NAN;
  if (dsyr2k(cublas, 0, 1, N, 1, &(double){1}, a, 1, b, 2, &(double){0}, wide, LDC) || synchronize())
    return "faults";
  must(((int (*)(void *, void *, size_t))find("libcuda.so.1", "cuMemcpyDtoH_v2"))(first, wide, sizeof first),
       "reading C");
  return first[0] == 2 && first[1] == 2 && first[2] == 2 ? "is right" : "is wrong";
}

/* A is 1 x 18, and its last element lies more than 2^32 elements from its first. */
static const char *outcome_of_a_huge_leading_dimension(void) {
  enum { N = 8, K = 18, LDA = 252702468, LDB = 20, LDC = 4, F32_ONE = 0x3f800000 };
  int (*set)(void *, unsigned, size_t) = find("libcuda.so.1", "cuMemsetD32_v2");
  float *wide = huge_matrix(((size_t)(K - 1) * LDA + 1) * sizeof(float));
  for (size_t k = 0; k < K; k++) must(set(wide + k * LDA, F32_ONE, 1), "filling A");
  must(set(b, F32_ONE, N * LDB) || set(c, 0, N * LDC), "filling B and C");
  must(gemm_ex(cublas, 0, 0, 1, N, K, &(float){1}, wide, R_32F, LDA, b, R_32F, LDB, &(float){1}, c, R_32F,
               LDC, COMPUTE_32F, DEFAULT),
       "cublasGemmEx");
  return synchronize() ? "faults" : *(float *)c != K ? "is wrong" : "is right";
}

static void report(const char *what, int (*happens)(int side)) {
  int count = 0, first = 0;
  for (int side = MOST; side >= 2; side--)
    if (happens(side)) count++, first = side;
  printf("cuBLAS %s at %d of the sizes from 2 to %d", what, count, MOST);
  printf(count ? ", first at %d\n" : "\n", first);
}

int main(int argc, char **argv) {
  must(argc != 2, "finding cuBLAS's library among the arguments");
  const pid_t child = fork(); /* a fault ends a context, so each test that may fault ends a process */
  must(child < 0, "fork");
  if (child) wait(NULL);
  start(argv[1]);
  if (!child)
    return printf("cublasDsyr2k %s where C spans more than 2^31 elements\n", outcome_of_a_huge_c()) < 0;
  report("reads A although alpha is 0", reads_a_although_alpha_is_zero);
  report("reads C although beta is -0", reads_c_although_beta_is_minus_zero);
  report("rounds to bf16 before it adds C", rounds_before_adding_c);
  report("reads the imaginary part of CHER2K's diagonal", reads_the_imaginary_part_of_the_diagonal);
  printf("cuBLAS %s where A spans more than 2^32 elements\n", outcome_of_a_huge_leading_dimension());
}
