/* The two references against closed forms and against each other. */
#include "api/handle.h"
#include "base/types.h"
#include "cli/command.h"
#include "common/random.h"
#include "common/shim.h"
#include "reference/b2b.h"
#include "reference/numbers.h"
#include "reference/planar.h"

#include <complex.h>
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

static void send(stage *s) {
  for (int i = 0; i < 4; i++) ASSERT_OK(tilebed_copy(s->handle, s->device[i], s->host[i], sizeof s->host[i]));
}

/* Everywhere in D's memory, which is the fourth buffer. */
static void expect_agreement(stage *s, tilebed_type input, tilebed_type output) {
  static double values[2][CAPACITY];
  ASSERT_OK(tilebed_copy(s->handle, s->from_device, s->device[3], sizeof s->from_device));
  tb_read_matrix((tb_view){s->host[3], output, .column_stride = 1}, 1, CAPACITY, values[0]);
  tb_read_matrix((tb_view){s->from_device, output, .column_stride = 1}, 1, CAPACITY, values[1]);
  for (int i = 0; i < CAPACITY; i++)
    ASSERT_THAT(same(values[0][i], values[1][i]),
                "%s to %s: element %d is %a on the host and %a on the device", tb_type_name(input),
                tb_type_name(output), i, values[0][i], values[1][i]);
}

/* Runs both references on the stage's operands, which `problem` need not point at, and expects them to agree.
 * Leaves the host's D in host[3]. */
static void run_both(stage *s, tb_reference_problem problem, int64_t count) {
  tb_view *views[] = {&problem.a, &problem.b, &problem.c, &problem.d};
  send(s);
  for (int i = 0; i < 4; i++) views[i]->data = s->device[i];
  ASSERT_OK(count == 1 ? tb_device_gemm(&s->reference, &problem)
                       : tb_device_gemm_batched(&s->reference, &problem, count));
  for (int i = 0; i < 4; i++) views[i]->data = s->host[i];
  ASSERT(count == 1 ? tb_host_gemm(&problem) : tb_host_gemm_batched(&problem, count));
  expect_agreement(s, problem.a.type, problem.d.type);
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
      {TILEBED_F16, 0x3c00, 1},
      {TILEBED_F16, 0x0001, 0x1p-24},
      {TILEBED_F16, 0xfbff, -65504},
      {TILEBED_F16, 0x7c00, INFINITY},
      {TILEBED_F16, 0x7c01, NAN},
      {TILEBED_BF16, 0x4049, 3.140625},
      {TILEBED_BF16, 0x0001, 0x1p-133},
      {TILEBED_BF16, 0xff80, -INFINITY},
      {TILEBED_E4M3, 0x7e, 448},
      {TILEBED_E4M3, 0x78, 256},
      {TILEBED_E4M3, 0x01, 0x1p-9},
      {TILEBED_E4M3, 0xff, NAN},
      {TILEBED_E5M2, 0x7b, 57344},
      {TILEBED_E5M2, 0x7c, INFINITY},
      {TILEBED_E5M2, 0x81, -0x1p-16},
      {TILEBED_TF32, 0x3f803fff, 1 + 0x1p-9},
      {TILEBED_TF32, 0x3f802fff, 1 + 0x1p-10},
      {TILEBED_TF32, 0x7f800001, NAN},
      {TILEBED_TF32, 0x7fffffff, NAN},
      {TILEBED_S8, 0x80, -128},
      {TILEBED_U8, 0xff, 255},
      {TILEBED_S32, 0x80000000, -0x1p31},
      {TILEBED_S4, 0x78, -8},
      {TILEBED_U4, 0x1f, 15},
      {TILEBED_B1, 0xfe, 0},
      {TILEBED_E2M1, 0x21, 0.5},
      {TILEBED_E2M1, 0x0f, -6},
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
  for (int column = 0; column < N; column++)
    for (int l = 0; l < K; l++) s->host[1][column * K + l] = l - column;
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
  const int64_t span = 4 * ld * TB_MAX(rows, columns);
  ASSERT_OK(tb_random_fill(random, range, values, span));
  tb_write_matrix((tb_view){memory, type, .column_stride = 1}, 1, span, values);
  const bool row_major = tb_random_chance(random, 50);
  return (tb_view){NULL, type, row_major ? ld : step, row_major ? step : ld, .batch_stride = span / 4};
}

TEST(Reference, host_and_device_agree_on_every_pair_of_types) {
  stage *s = open_stage();
  tb_random random = tb_random_from(1, 0);
  for (tilebed_type input = TILEBED_F32; input <= (tilebed_type)TB_LAST_TYPE; input++)
    for (tilebed_type output = TILEBED_F32; output <= TILEBED_S32; output++) {
      const int64_t m = tb_random_between(&random, 1, 9), n = tb_random_between(&random, 1, 80);
      const int64_t k = tb_random_between(&random, 0, 20);
      tb_reference_problem problem = {
          m, n, k, .alpha = 3, .beta = -2, .initial_accumulator = 7, .relu = (input + output) % 2};
      problem.a = random_operand(&random, s->host[0], input, m, k);
      problem.b = random_operand(&random, s->host[1], output == TILEBED_BF16 ? output : input, k, n);
      problem.c = random_operand(&random, s->host[2], output, m, n);
      problem.d = random_operand(&random, s->host[3], output, m, n);
      run_both(s, problem, tb_random_between(&random, 1, 3));
    }
}

/* A fill with one choice is a constant, and the device writes whole bytes. */
TEST(Reference, fills_elements_that_share_bytes) {
  static const struct {
    tilebed_type type;
    double value;
    uint8_t bytes[4]; /* of two columns of three elements, two bytes apart */
  } cases[] = {{TILEBED_S4, -3, {0xdd, 0xfd, 0xdd, 0xfd}},
               {TILEBED_E2M1, 3, {0x55, 0xf5, 0x55, 0xf5}},
               {TILEBED_B1, 0, {0xf8, 0xff, 0xf8, 0xff}}};
  stage *s = open_stage();
  for (size_t i = 0; i < TB_COUNT(cases); i++) {
    const tb_device_pattern pattern = {.lowest = cases[i].value, .choices = 1};
    memset(s->host[3], 0xff, sizeof cases[i].bytes);
    send(s);
    tb_view view =
        tb_matrix_view(s->device[3], cases[i].type, TILEBED_COLUMN_MAJOR, tb_elements_in(cases[i].type, 2));
    ASSERT_OK(tb_device_fill(&s->reference, view, 3, 2, 1, pattern));
    view.data = s->host[3];
    tb_host_fill(view, 3, 2, 1, pattern);
    EXPECT(memcmp(s->host[3], cases[i].bytes, sizeof cases[i].bytes) == 0);
    expect_agreement(s, cases[i].type, TILEBED_U8);
  }
}

TEST(Reference, interleaved_views_follow_the_headers_formula) {
  enum { M = 5, N = 70, K = 45, LDA = 32 * M + 3, LDB = 32 * N + 7, LDD = 32 * M };
  stage *s = open_stage();
  for (int l = 0; l < K; l++) {
    for (int i = 0; i < M; i++) s->host[0][l / 32 * LDA + 32 * i + l % 32] = l == 9 * i + 4 ? i + 1 : 0;
    for (int j = 0; j < N; j++) s->host[1][l / 32 * LDB + 32 * j + l % 32] = 100 * l + j;
  }
  const tb_view d = tb_interleaved_view(NULL, TILEBED_F64, TILEBED_ROW_MAJOR, LDD);
  run_both(s,
           (tb_reference_problem){M, N, K, tb_interleaved_view(NULL, TILEBED_F64, TILEBED_ROW_MAJOR, LDA),
                                  tb_interleaved_view(NULL, TILEBED_F64, TILEBED_COLUMN_MAJOR, LDB), d, d,
                                  .alpha = 1},
           1);
  for (int i = 0; i < M; i++)
    for (int j = 0; j < N; j++)
      ASSERT_EQ(s->host[3][j / 32 * LDD + 32 * i + j % 32], (i + 1) * (100 * (9 * i + 4) + j));
}

/* ---- Back to back ---- */

/* The two Bs lie in host[1] and host[2], and the second product adds beta D. */
static void run_both_b2b(stage *s, tb_reference_b2b p) {
  send(s);
  for (int on_host = 0; on_host < 2; on_host++) {
    tb_view *views[] = {&p.first.a, &p.first.b, &p.second.b, &p.second.d};
    for (int i = 0; i < 4; i++) views[i]->data = on_host ? s->host[i] : s->device[i];
    p.first.c = p.second.c = p.second.d;
    ASSERT(on_host ? tb_host_b2b(&p) : tb_device_b2b(&s->reference, &p) == TILEBED_OK);
  }
  expect_agreement(s, p.first.a.type, p.second.d.type);
}

/* The middle is (2049, 2048, -7) before ReLU and rounding, and the second product takes differences. */
TEST(Reference, back_to_back_rounds_and_rectifies_the_middle) {
  stage *s = open_stage();
  const tb_view a = {s->host[0], TILEBED_F16, 2, .column_stride = 1},
                first = {s->host[1], TILEBED_F16, 3, .column_stride = 1};
  const tb_view second = {s->host[2], TILEBED_F16, 3, .column_stride = 1},
                d = tb_view_of_doubles(s->host[3], 3);
  tb_write_matrix(a, 1, 2, (double[]){2048, 1});
  tb_write_matrix(first, 2, 3, (double[]){1, 1, 0, 1, 0, -7});
  tb_write_matrix(second, 3, 3, (double[]){1, 0, 2, -1, -1, -1, 5, 5, 5});
  run_both_b2b(s, (tb_reference_b2b){{1, 3, 2, a, first, .alpha = 1, .relu = true},
                                     {.n = 3, .b = second, .d = d, .alpha = 0.5, .relu = true}});
  EXPECT(s->host[3][0] == 0 && s->host[3][1] == 0 && s->host[3][2] == 1024);
}

TEST(Reference, host_and_device_agree_back_to_back) {
  static const tilebed_type types[] = {TILEBED_F16, TILEBED_BF16, TILEBED_S8};
  stage *s = open_stage();
  tb_random random = tb_random_from(2, 0);
  for (int round = 0; round < 9; round++) {
    const tilebed_type type = types[round % 3];
    const int64_t m = tb_random_between(&random, 1, 9), n = tb_random_between(&random, 1, 70);
    const int64_t k = tb_random_between(&random, 0, 20), middle = tb_random_between(&random, 0, 70);
    const double alpha = type == TILEBED_S8 ? 0x1p-8 : 0.3;
    tb_reference_b2b p = {{m, middle, k, .alpha = alpha, .relu = round % 2},
                          {.n = n, .alpha = alpha, .beta = -1, .relu = true}};
    p.first.a = random_operand(&random, s->host[0], type, m, k);
    p.first.b = random_operand(&random, s->host[1], type, k, middle);
    p.second.b = random_operand(&random, s->host[2], type, middle, n);
    p.second.d = random_operand(&random, s->host[3], type, m, n);
    run_both_b2b(s, p);
  }
}

/* ---- Planar complex ---- */

/* The planes of an operand lie side by side in one buffer: the imaginary one starts `apart` elements later.
 */
static void run_both_planar(stage *s, tb_reference_planar p, int64_t count, const int64_t apart[4]) {
  send(s);
  for (int on_host = 0; on_host < 2; on_host++) {
    tb_planes *planes[] = {&p.a, &p.b, &p.c, &p.d};
    for (int i = 0; i < 4; i++) {
      planes[i]->real.data = on_host ? s->host[i] : s->device[i];
      planes[i]->imaginary = planes[i]->real;
      planes[i]->imaginary.data =
          (char *)planes[i]->real.data + apart[i] * tb_type_bytes(planes[i]->real.type);
    }
    ASSERT(on_host ? tb_host_planar(&p, count) : tb_device_planar(&s->reference, &p, count) == TILEBED_OK);
  }
  expect_agreement(s, p.a.real.type, p.d.real.type);
}

TEST(Reference, planar_products_are_those_of_complex_numbers) {
  const double _Complex a[] = {1 + 2 * I, 3 - 5 * I}, b[] = {7 + 11 * I, -13 + 17 * I}, c = 19 - 23 * I;
  const tb_planes pairs = {.real = {.type = TILEBED_F64, 2, 2}};
  stage *s = open_stage();
  for (int conjugates = 0; conjugates < 4; conjugates++) {
    memcpy(s->host[0], a, sizeof a);
    memcpy(s->host[1], b, sizeof b);
    memcpy(s->host[2], &c, sizeof c);
    run_both_planar(
        s,
        (tb_reference_planar){
            1, 1, 2, pairs, pairs, pairs, pairs, conjugates & 1, conjugates >> 1, {2, -3}, {0.5, 4}},
        1, (int64_t[]){1, 1, 1, 1});
    double _Complex sum = 0;
    for (int l = 0; l < 2; l++)
      sum += (conjugates & 1 ? conj(a[l]) : a[l]) * (conjugates >> 1 ? conj(b[l]) : b[l]);
    EXPECT(s->host[3][0] + s->host[3][1] * I == (2 - 3 * I) * sum + (0.5 + 4 * I) * c);
  }
}

TEST(Reference, host_and_device_agree_on_planar_products) {
  static const tilebed_type types[] = {TILEBED_F16, TILEBED_BF16, TILEBED_F32, TILEBED_F64};
  stage *s = open_stage();
  tb_random random = tb_random_from(3, 0);
  for (int round = 0; round < 16; round++) {
    const int64_t m = tb_random_between(&random, 1, 9), n = tb_random_between(&random, 1, 50);
    const int64_t k = tb_random_between(&random, 0, 20), shapes[4][2] = {{m, k}, {k, n}, {m, n}, {m, n}};
    tb_reference_planar p = {m,
                             n,
                             k,
                             .conjugate_a = round & 4,
                             .conjugate_b = round & 8,
                             .alpha = {0.3, round % 3},
                             .beta = {round % 2, -0.7}};
    tb_planes *planes[] = {&p.a, &p.b, &p.c, &p.d};
    int64_t apart[4];
    for (int i = 0; i < 4; i++) {
      planes[i]->real = random_operand(&random, s->host[i], types[round % 4], shapes[i][0], shapes[i][1]);
      apart[i] = planes[i]->real.batch_stride;
      planes[i]->real.batch_stride *= 2;
    }
    run_both_planar(s, p, 2, apart);
  }
}

TEST(Reference, applies_a_users_epilogue_in_the_scalar_type) {
  const char *source = "return x / 2 + (scalar)(100 * batch + 10 * row + column) + *(const int *)data;";
  stage *s = open_stage();
  for (int i = 0; i < 6; i++) s->host[3][i] = 7;
  memcpy(s->host[0], &(int){1000}, sizeof(int));
  send(s);
  ASSERT_OK(tb_device_epilogue(&s->reference, (tilebed_epilogue){source, s->device[0]}, TILEBED_S32,
                               s->device[3], 2, 3, 4));
  ASSERT_OK(tilebed_copy(s->handle, s->from_device, s->device[3], sizeof s->from_device));
  for (int i = 0; i < 6; i++) EXPECT_EQ(s->from_device[i], 1403 + i / 3 * 10 + i % 3);
}
