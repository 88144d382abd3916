/* The two references against closed forms and against each other. */
#include "base/types.h"
#include "common/shim.h"
#include "reference/numbers.h"
#include "unit/reference/stage.h"

#include <stdlib.h>
#include <string.h>

/* Runs both references on the stage's operands, which `problem` need not point at, and expects them to agree.
 * Leaves the host's D in host[3]. */
static void run_both(tb_stage *s, tb_reference_problem problem, int64_t count) {
  tb_view *views[] = {&problem.a, &problem.b, &problem.c, &problem.d};
  tb_send_stage(s);
  for (int i = 0; i < 4; i++) views[i]->data = s->device[i];
  ASSERT_OK(count == 1 ? tb_device_gemm(&s->reference, &problem)
                       : tb_device_gemm_batched(&s->reference, &problem, count));
  for (int i = 0; i < 4; i++) views[i]->data = s->host[i];
  ASSERT(count == 1 ? tb_host_gemm(&problem) : tb_host_gemm_batched(&problem, count));
  tb_expect_agreement(s, problem.a.type, problem.d.type);
}

/* D = C: converts `count` elements of host[2]. */
static void convert_both(tb_stage *s, tilebed_type from, tilebed_type to, int64_t count) {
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
  tb_stage *s = tb_open_stage();
  for (size_t i = 0; i < TB_COUNT(patterns); i++) {
    memcpy(s->host[2], &patterns[i].bits, sizeof patterns[i].bits);
    convert_both(s, patterns[i].type, TILEBED_F64, 1);
    EXPECT_THAT(tb_is_same(s->host[3][0], patterns[i].value), "%s %#x reads as %a",
                tb_type_name(patterns[i].type), patterns[i].bits, s->host[3][0]);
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
  tb_stage *s = tb_open_stage();
  for (size_t i = 0; i < TB_COUNT(cases); i++) {
    double stored;
    s->host[2][0] = cases[i].given;
    convert_both(s, TILEBED_F64, cases[i].type, 1);
    tb_read_matrix((tb_view){.data = s->host[3], .type = cases[i].type}, 1, 1, &stored);
    EXPECT_THAT(tb_is_same(stored, cases[i].stored), "%a is %a as %s", cases[i].given, stored,
                tb_type_name(cases[i].type));
  }
}

/* Every value of each narrow type, and then the points at and around halfway to the next. */
TEST(Reference, conversions_agree_on_every_value_and_tie) {
  static const tilebed_type types[] = {TILEBED_F16, TILEBED_BF16, TILEBED_E4M3, TILEBED_E5M2};
  static double values[TB_STAGE_ELEMENTS];
  tb_stage *s = tb_open_stage();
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
  tb_stage *s = tb_open_stage();
  for (int i = 0; i < 4 * TB_STAGE_ELEMENTS; i++)
    s->host[i / TB_STAGE_ELEMENTS][i % TB_STAGE_ELEMENTS] = i / TB_STAGE_ELEMENTS == 0 ? i : 5;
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
  tb_stage *s = tb_open_stage();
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

TEST(Reference, host_and_device_agree_on_every_pair_of_types) {
  tb_stage *s = tb_open_stage();
  tb_random random = tb_random_from(1, 0);
  for (tilebed_type input = TILEBED_F32; input <= (tilebed_type)TB_LAST_TYPE; input++)
    for (tilebed_type output = TILEBED_F32; output <= TILEBED_S32; output++) {
      const int64_t m = tb_random_between(&random, 1, 9), n = tb_random_between(&random, 1, 80);
      const int64_t k = tb_random_between(&random, 0, 20);
      tb_reference_problem problem = {
          m, n, k, .alpha = 3, .beta = -2, .initial_accumulator = 7, .relu = (input + output) % 2};
      problem.a = tb_random_operand(&random, s->host[0], input, m, k);
      problem.b = tb_random_operand(&random, s->host[1], output == TILEBED_BF16 ? output : input, k, n);
      problem.c = tb_random_operand(&random, s->host[2], output, m, n);
      problem.d = tb_random_operand(&random, s->host[3], output, m, n);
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
  tb_stage *s = tb_open_stage();
  for (size_t i = 0; i < TB_COUNT(cases); i++) {
    const tb_device_pattern pattern = {.lowest = cases[i].value, .choices = 1};
    memset(s->host[3], 0xff, sizeof cases[i].bytes);
    tb_send_stage(s);
    tb_view view =
        tb_matrix_view(s->device[3], cases[i].type, TILEBED_COLUMN_MAJOR, tb_elements_in(cases[i].type, 2));
    ASSERT_OK(tb_device_fill(&s->reference, view, 3, 2, 1, pattern));
    view.data = s->host[3];
    tb_host_fill(view, 3, 2, 1, pattern);
    EXPECT(memcmp(s->host[3], cases[i].bytes, sizeof cases[i].bytes) == 0);
    tb_expect_agreement(s, cases[i].type, TILEBED_U8);
  }
}

TEST(Reference, interleaved_views_follow_the_headers_formula) {
  enum { M = 5, N = 70, K = 45, LDA = 32 * M + 3, LDB = 32 * N + 7, LDD = 32 * M };
  tb_stage *s = tb_open_stage();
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

TEST(Reference, applies_a_users_epilogue_in_the_scalar_type) {
  const char *source = "return x / 2 + (scalar)(100 * batch + 10 * row + column) + *(const int *)data;";
  tb_stage *s = tb_open_stage();
  for (int i = 0; i < 6; i++) s->host[3][i] = 7;
  memcpy(s->host[0], &(int){1000}, sizeof(int));
  tb_send_stage(s);
  ASSERT_OK(tb_device_epilogue(&s->reference, (tilebed_epilogue){source, s->device[0]}, TILEBED_S32,
                               s->device[3], 2, 3, 4));
  ASSERT_OK(tilebed_copy(s->handle, s->from_device, s->device[3], sizeof s->from_device));
  for (int i = 0; i < 6; i++) EXPECT_EQ(s->from_device[i], 1403 + i / 3 * 10 + i % 3);
}
