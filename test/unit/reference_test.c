/* The two references against closed forms and against each other. */
#include "base/types.h"
#include "common/random.h"
#include "common/shim.h"
#include "plan/handle.h"
#include "reference/device.h"
#include "reference/numbers.h"
#include "testbed/command/command.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { CAPACITY = 1 << 16 }; /* elements of each operand */

/* Operands on the host, and room for their copies on the device. */
typedef struct {
  tilebed_handle *handle;
  tb_device_reference reference;
  double host[4][CAPACITY], from_device[CAPACITY];
  void *device[4];
} stage;

static stage *open_stage(void) {
  static stage s;
  if (s.handle) return &s;
  ASSERT_OK(tilebed_create(&s.handle, &(tilebed_options){.device = tb_choose_device(NULL)}));
  s.reference.device = tb_handle_device(s.handle);
  for (int i = 0; i < 4; i++) ASSERT_OK(tilebed_allocate(s.handle, &s.device[i], sizeof s.host[i]));
  return &s;
}

static bool same(double x, double y) { return x == y || (isnan(x) && isnan(y)); }

/* Runs both references on the stage's operands, which `problem` need not point at, and expects the same
 * values everywhere in D's memory. Leaves the host's D in host[3]. */
static void run_both(stage *s, tb_reference_problem problem, int64_t count) {
  tb_view *views[] = {&problem.a, &problem.b, &problem.c, &problem.d};
  for (int i = 0; i < 4; i++) {
    ASSERT_OK(tilebed_copy(s->handle, s->device[i], s->host[i], sizeof s->host[i]));
    views[i]->data = s->device[i];
  }
  ASSERT_OK(count == 1 ? tb_device_gemm(&s->reference, &problem)
                       : tb_device_gemm_batched(&s->reference, &problem, count));
  ASSERT_OK(tilebed_copy(s->handle, s->from_device, s->device[3], sizeof s->from_device));
  for (int i = 0; i < 4; i++) views[i]->data = s->host[i];
  ASSERT(count == 1 ? tb_host_gemm(&problem) : tb_host_gemm_batched(&problem, count));

  static double values[2][CAPACITY];
  tb_read_matrix((tb_view){s->host[3], problem.d.type, .column_stride = 1}, 1, CAPACITY, values[0]);
  tb_read_matrix((tb_view){s->from_device, problem.d.type, .column_stride = 1}, 1, CAPACITY, values[1]);
  for (int i = 0; i < CAPACITY; i++)
    ASSERT_THAT(same(values[0][i], values[1][i]),
                "%s to %s: element %d is %a on the host and %a on the device", tb_type_name(problem.a.type),
                tb_type_name(problem.d.type), i, values[0][i], values[1][i]);
}

/* D = C: converts `count` elements of host[2]. */
static void convert_both(stage *s, tilebed_type from, tilebed_type to, int64_t count) {
  const tb_view unused = {.type = TILEBED_F32};
  run_both(s,
           (tb_reference_problem){1, count, 0, unused, unused, .c = {.type = from, .column_stride = 1},
                                  .d = {.type = to, .column_stride = 1}, .beta = 1},
           1);
}

TEST(Reference, reads_the_bit_patterns_that_the_formats_define) {
  static const struct {
    tilebed_type type;
    uint32_t bits;
    double value;
  } patterns[] = {
      {TILEBED_F16, 0x3c00, 1},           {TILEBED_F16, 0x0001, 0x1p-24},
      {TILEBED_F16, 0xfbff, -65504},      {TILEBED_F16, 0x7c00, INFINITY},
      {TILEBED_F16, 0x7c01, NAN},         {TILEBED_BF16, 0x4049, 3.140625},
      {TILEBED_BF16, 0x0001, 0x1p-133},   {TILEBED_BF16, 0xff80, -INFINITY},
      {TILEBED_E4M3, 0x7e, 448},          {TILEBED_E4M3, 0x78, 256},
      {TILEBED_E4M3, 0x01, 0x1p-9},       {TILEBED_E4M3, 0xff, NAN},
      {TILEBED_E5M2, 0x7b, 57344},        {TILEBED_E5M2, 0x7c, INFINITY},
      {TILEBED_E5M2, 0x81, -0x1p-16},     {TILEBED_TF32, 0x3f803fff, 1 + 0x1p-10},
      {TILEBED_S8, 0x80, -128},           {TILEBED_U8, 0xff, 255},
      {TILEBED_S32, 0x80000000, -0x1p31},
  };
  stage *s = open_stage();
  for (size_t i = 0; i < TB_COUNT(patterns); i++) {
    memcpy(s->host[2], &patterns[i].bits, sizeof patterns[i].bits);
    convert_both(s, patterns[i].type, TILEBED_F64, 1);
    EXPECT_THAT(same(s->host[3][0], patterns[i].value), "%s %#x reads as %a", tb_type_name(patterns[i].type),
                patterns[i].bits, s->host[3][0]);
  }
}

TEST(Reference, rounds_ties_to_even_and_saturates) {
  static const struct {
    tilebed_type type;
    double given, stored;
  } cases[] = {
      {TILEBED_BF16, 257, 256},
      {TILEBED_BF16, 259, 260},
      {TILEBED_BF16, 257 + 0x1p-40, 258},
      {TILEBED_F16, 65519.9, 65504},
      {TILEBED_F16, 65520, INFINITY},
      {TILEBED_F16, 0x1p-25, 0},
      {TILEBED_F16, 0x3p-25, 0x1p-23},
      {TILEBED_E4M3, -1e9, -448},
      {TILEBED_E4M3, INFINITY, NAN},
      {TILEBED_E5M2, 1e300, 57344},
      {TILEBED_E5M2, -INFINITY, -INFINITY},
      {TILEBED_F32, 0x1p24 + 1, 0x1p24},
      {TILEBED_F32, 1e39, INFINITY},
      {TILEBED_F32, 0x3p-150, 0x1p-148},
      {TILEBED_S8, 2.5, 2},
      {TILEBED_S8, -3.5, -4},
      {TILEBED_S8, 127.5, 127},
      {TILEBED_S8, NAN, 0},
      {TILEBED_U8, -1, 0},
      {TILEBED_U8, INFINITY, 255},
      {TILEBED_S32, 0x1p31 + 5, 5 - 0x1p31},
  };
  stage *s = open_stage();
  for (size_t i = 0; i < TB_COUNT(cases); i++) {
    double stored;
    s->host[2][0] = cases[i].given;
    convert_both(s, TILEBED_F64, cases[i].type, 1);
    tb_read_matrix((tb_view){.data = s->host[3], .type = cases[i].type}, 1, 1, &stored);
    EXPECT_THAT(same(stored, cases[i].stored), "%a is %a as %s", cases[i].given, stored,
                tb_type_name(cases[i].type));
  }
}

/* Every value of each narrow type, and then the points at and around halfway to the next. */
TEST(Reference, conversions_agree_on_every_value_and_tie) {
  static const tilebed_type types[] = {TILEBED_F16, TILEBED_BF16, TILEBED_E4M3, TILEBED_E5M2};
  static double values[CAPACITY];
  stage *s = open_stage();
  for (size_t t = 0; t < TB_COUNT(types); t++) {
    const size_t bytes = (size_t)tb_type_bytes(types[t]);
    const int count = 1 << 8 * bytes;
    for (int i = 0; i < count; i++) memcpy((char *)s->host[2] + (size_t)i * bytes, &i, bytes);
    convert_both(s, types[t], TILEBED_F64, count);
    memcpy(values, s->host[3], sizeof values);
    const double fractions[] = {0, 0.499, 0.5, 0.501};
    for (size_t f = 0; f < TB_COUNT(fractions); f++) {
      for (int i = 0; i + 1 < count; i++)
        s->host[2][i] = values[i] + fractions[f] * (values[i + 1] - values[i]);
      convert_both(s, TILEBED_F64, types[t], count - 1);
      for (int i = 0; i + 1 < count; i++) {
        const int wanted = i + (fractions[f] > 0.5 || (fractions[f] == 0.5 && i % 2));
        if (isfinite(values[i] + values[i + 1]) && values[wanted] != 0)
          ASSERT(memcmp((char *)s->host[3] + (size_t)i * bytes, &wanted, bytes) == 0);
      }
    }
  }
}

/* With A(i, l) = i + l + batch and B(l, j) = l - j, the sum over l is a polynomial in k. */
TEST(Reference, matches_a_closed_form) {
  enum { M = 7, N = 70, K = 19, COUNT = 3 };
  stage *s = open_stage();
  for (int i = 0; i < 4 * CAPACITY; i++) s->host[i / CAPACITY][i % CAPACITY] = i / CAPACITY == 0 ? i : 5;
  for (int i = 0; i < N * K; i++) s->host[1][i] = i % K - i / K;
  const tb_view a = {.type = TILEBED_F64, 1, 1, 1}, b = {.type = TILEBED_F64, 1, K, 0};
  const tb_view d = {.type = TILEBED_F64, N + 1, 1, M * (N + 1)};
  run_both(s, (tb_reference_problem){M, N, K, a, b, d, d, .alpha = -2, .beta = 3, .initial_accumulator = 11},
           COUNT);
  const int sum = K * (K - 1) / 2, squares = (K - 1) * K * (2 * K - 1) / 6;
  for (int at = 0; at < COUNT * M * (N + 1); at++) {
    const int i = at / (N + 1) % M + at / (N + 1) / M, j = at % (N + 1);
    ASSERT_EQ(s->host[3][at], j == N ? 5 : -2 * (11 + squares + (i - j) * sum - K * i * j) + 3 * 5);
  }
}

TEST(Reference, wraps_words_and_leaves_unused_operands_unread) {
  stage *s = open_stage();
  const tb_view word = {.type = TILEBED_S32}, real = {.type = TILEBED_F64};
  memcpy(s->host[0], &(int32_t){INT32_MAX}, 4);
  memcpy(s->host[1], &(int32_t){INT32_MAX - 2}, 4);
  run_both(s, (tb_reference_problem){1, 1, 5, word, word, word, word, .alpha = 2, .initial_accumulator = 1},
           1);
  EXPECT(memcmp(s->host[3], &(int32_t){2 * (1 + 5 * 3)}, 4) == 0); /* (2^31 - 1)(2^31 - 3) = 3 modulo 2^32 */

  s->host[0][0] = s->host[1][0] = s->host[2][0] = NAN;
  run_both(s, (tb_reference_problem){1, 1, 5, real, real, real, real, .alpha = 0}, 1);
  EXPECT(s->host[3][0] == 0);
}

static tb_view random_operand(tb_random *random, double *memory, tilebed_type type, int64_t rows,
                              int64_t columns) {
  static double values[CAPACITY];
  const tb_format *format = tb_format_of(type);
  const tb_range range = {.high = format->integer ? format->highest : 0x1p53 - 1,
                          .exponent = format->integer ? 0 : -52,
                          .either_sign = true};
  const int64_t step = tb_random_between(random, 1, 2), ld = step * TB_MAX(rows, columns) + 3;
  const int64_t span = 3 * ld * TB_MAX(rows, columns);
  ASSERT_OK(tb_random_fill(random, range, values, span));
  tb_write_matrix((tb_view){memory, type, .column_stride = 1}, 1, span, values);
  const bool row_major = tb_random_chance(random, 50);
  return (tb_view){NULL, type, row_major ? ld : step, row_major ? step : ld, span / 3};
}

TEST(Reference, host_and_device_agree_on_every_pair_of_types) {
  stage *s = open_stage();
  tb_random random = tb_random_from(1, 0);
  for (tilebed_type input = TILEBED_F32; input <= TILEBED_S32; input++)
    for (tilebed_type output = TILEBED_F32; output <= TILEBED_S32; output++) {
      const int64_t m = tb_random_between(&random, 1, 9), n = tb_random_between(&random, 1, 80);
      const int64_t k = tb_random_between(&random, 0, 20);
      tb_reference_problem problem = {m, n, k, .alpha = 3, .beta = -2, .initial_accumulator = 7};
      problem.a = random_operand(&random, s->host[0], input, m, k);
      problem.b = random_operand(&random, s->host[1], input, k, n);
      problem.c = random_operand(&random, s->host[2], output, m, n);
      problem.d = random_operand(&random, s->host[3], output, m, n);
      run_both(s, problem, tb_random_between(&random, 1, 3));
    }
}
