/* The accuracy of split f32: at the edge of the range that it takes, and beside cuBLAS's SGEMM. */
#include "api/handle.h"
#include "cli/command.h"
#include "common/random.h"
#include "common/shim.h"
#include "device/gpu.h"
#include "testbed/cublas/subject.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SPLIT_KERNEL "SM90_Device_Gemm_f32t_f32n_f32t_tensor_op_gmma_f32_64x8x64_1x1x1_split"

/* A, B and D in one block, on the host and on the device. A and B both have k contiguous. */
typedef struct {
  tilebed_handle *handle;
  int64_t side, k;
  float *a, *b, *d;
  void *memory;
  tilebed_problem problem;
} product;

static size_t bytes_of(const product *p) { return (size_t)(p->side * (2 * p->k + p->side)) * sizeof(float); }

static product start(tilebed_handle *handle, int64_t side, int64_t k) {
  product p = {handle, side, .k = k};
  p.a = calloc(bytes_of(&p), 1);
  ASSERT(p.a);
  p.b = p.a + side * k, p.d = p.b + side * k;
  ASSERT_OK(tilebed_allocate(handle, &p.memory, bytes_of(&p)));
  float *a = p.memory, *b = a + side * k, *d = b + side * k;
  p.problem = (tilebed_problem){side,
                                side,
                                k,
                                .a = {a, TILEBED_F32, TILEBED_ROW_MAJOR, k, 0},
                                .b = {b, TILEBED_F32, TILEBED_COLUMN_MAJOR, k, 0},
                                .c = {d, side, 0},
                                .d = {d, TILEBED_F32, TILEBED_ROW_MAJOR, side, 0},
                                .accumulator = TILEBED_F32};
  return p;
}

static void finish(product *p) {
  tilebed_free(p->handle, p->memory);
  free(p->a);
}

static void upload(product *p) { ASSERT_OK(tilebed_copy(p->handle, p->memory, p->a, bytes_of(p))); }

/* Multiplies with `peer`, or else with split math. */
static void multiply(product *p, const tilebed_subject *peer) {
  tilebed_problem problem = p->problem;
  problem.alpha = &(double){1}, problem.beta = &(double){0};
  if (!peer) problem.math = TILEBED_MATH_SPLIT;
  ASSERT_OK(peer ? peer->run(&problem, peer->context) : tilebed_gemm(p->handle, &problem));
  ASSERT_OK(tilebed_copy(p->handle, p->d, problem.d.data, (size_t)(p->side * p->side) * sizeof(float)));
}

/* The large elements of A and B miss each other, so the sum is all small ones. Each of those lies just under
 * half way between two subnormal f16 values once it is scaled, where its low part is largest. */
TEST(Split, keeps_the_f32_bound_when_only_the_smallest_elements_meet) {
  tilebed_handle *handle;
  ASSERT_OK(tilebed_create(&handle, &(tilebed_options){.device = "sim:90"}));
  for (int64_t k = 256; k <= 8192; k *= 2)
    for (int range = 29; range <= 35; range++) {
      product p = start(handle, 1, k);
      const float small = ldexpf(1, -range) + 0.99F * 0x1p-39F;
      for (int64_t l = 2; l < k; l++) p.a[l] = p.b[l] = small;
      p.a[0] = p.b[1] = 1;
      p.problem.choice.kernel = SPLIT_KERNEL;
      upload(&p);
      multiply(&p, NULL);
      const double exact = (double)(k - 2) * small * small, error = fabs(*p.d - exact) / exact;
      EXPECT_THAT(error <= (double)k * 0x1p-24,
                  "with k = %lld and a range of 2^%d, the error is %g of the sum", (long long)k, range,
                  error);
      finish(&p);
    }
  tilebed_destroy(handle);
}

enum { NORMAL, POSITIVE, CANCELLING, WIDE, PAIRED, KINDS };
enum { DISTINCT_ROWS = 64 };
static const char *const kind_names[KINDS] = {"normal", "positive", "cancelling", "wide", "paired"};

static double uniform(tb_random *random) { return (double)(tb_random_bits(random) >> 11) * 0x1p-53; }

static float normal(tb_random *random) {
  const double radius = sqrt(-2 * log1p(-uniform(random)));
  return (float)(radius * cos(2 * M_PI * uniform(random)));
}

/* In cancelling data the second half of k takes back nearly all of the first. In paired data each odd term
 * does that to the one before it. */
static void fill(product *p, int kind) {
  tb_random random = tb_random_from(7, kind);
  for (int64_t i = 0; i < 2 * p->side * p->k; i++) {
    if (i / p->k % p->side >= DISTINCT_ROWS) { /* which saves the host's time */
      memcpy(p->a + i, p->a + i - DISTINCT_ROWS * p->k, (size_t)p->k * sizeof(float));
      i += p->k - 1;
      continue;
    }
    float x = kind == NORMAL || kind == WIDE ? normal(&random) : (float)uniform(&random);
    if (kind == WIDE) x = ldexpf(x, (int)tb_random_between(&random, -4, 4) + (int)(i / p->k % 41) - 20);
    const int64_t back = kind == PAIRED ? i % 2 : kind == CANCELLING && i % p->k >= p->k / 2 ? p->k / 2 : 0;
    if (back) x = p->a + i < p->b ? -p->a[i - back] * (1 + x / 1024) : p->a[i - back];
    p->a[i] = x;
  }
}

/* Over a sample of D, each error as a share of the root sum square of its products. */
static double rms_error(const product *p) {
  enum { SAMPLES = 1024 };
  tb_random random = tb_random_from(8, 0);
  double total = 0;
  for (int sample = 0; sample < SAMPLES; sample++) {
    const int64_t at = tb_random_between(&random, 0, p->side * p->side - 1);
    const float *a = p->a + at / p->side * p->k, *b = p->b + at % p->side * p->k;
    double sum = 0, squares = 0;
    for (int64_t l = 0; l < p->k; l++) sum += (double)a[l] * b[l], squares += pow((double)a[l] * b[l], 2);
    total += pow(p->d[at] - sum, 2) / squares;
  }
  return sqrt(total / SAMPLES);
}

static double simulated_error(int64_t k, int kind, int32_t slices) {
  tilebed_handle *handle;
  ASSERT_OK(tilebed_create(&handle, &(tilebed_options){.device = "sim:90"}));
  product p = start(handle, 64, k);
  p.problem.choice = (tilebed_choice){SPLIT_KERNEL, .split_k = slices};
  fill(&p, kind);
  upload(&p);
  multiply(&p, NULL);
  const double error = rms_error(&p);
  finish(&p);
  tilebed_destroy(handle);
  return error;
}

/* On paired data the plain sums are small, so a drift in the low parts' sums shows. */
TEST(Split, does_not_let_truncation_build_up_over_a_long_k) {
  const double error = simulated_error(65536, PAIRED, 1);
  EXPECT_THAT(error <= 0x1p-24, "the RMS error is %g", error);
}

/* cuBLAS's SGEMM gives 5.6e-6 on such data at 512 x 512, and chains of four instructions 9.1e-6. */
TEST(Split, truncates_little_where_d_is_small) {
  const double error = simulated_error(4096, POSITIVE, 8);
  EXPECT_THAT(error <= 5.6e-6, "the RMS error is %g", error);
}

static tilebed_handle *open_hopper(void) {
  tilebed_handle *handle;
  ASSERT_OK(tilebed_create(&handle, &(tilebed_options){.device = tb_choose_device(NULL)}));
  const tb_device_info info = tb_handle_device(handle)->info;
  if (!info.simulated && info.arch == 90) return handle;
  tilebed_destroy(handle);
  SKIP("needs an SM90 GPU");
}

static void compare_with_cublas(int64_t side) {
  tilebed_subject cublas;
  if (tb_cublas_subject(0, &cublas) != TILEBED_OK) SKIP("%s", tilebed_last_error());
  tilebed_handle *handle = open_hopper();
  tb_gpu_enter(tb_handle_device(handle));
  for (int64_t k = 64; k <= 65536; k *= k == 256 || k == 512 ? 2 : 4)
    for (int kind = 0; kind < KINDS; kind++) {
      product p = start(handle, side, k);
      fill(&p, kind);
      upload(&p);
      multiply(&p, &cublas);
      const double theirs = rms_error(&p);
      multiply(&p, NULL);
      const double ours = rms_error(&p);
      printf("side %4lld, k = %5lld, %-10s: split %.2e, cuBLAS %.2e, ratio %.2f\n", (long long)side,
             (long long)k, kind_names[kind], ours, theirs, ours / theirs);
      /* A chain of fused multiply-adds is nearly exact on paired data, and 22 bits cannot match it. */
      EXPECT(ours <= (kind == PAIRED ? 0x1p-24 : 1.5 * theirs));
      finish(&p);
    }
  tilebed_destroy(handle);
}

/* On the smaller sides both libraries divide k, which makes either more exact. */
TEST(SplitOnGpu, is_as_accurate_as_the_docs_say_at_512) { compare_with_cublas(512); }
TEST(SplitOnGpu, is_as_accurate_as_the_docs_say_at_1024) { compare_with_cublas(1024); }
TEST(SplitOnGpu, is_as_accurate_as_the_docs_say_at_2048) { compare_with_cublas(2048); }
