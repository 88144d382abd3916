/* The parts of the cuBLAS adapter that need no GPU. */
#include "common/shim.h"
#include "testbed/core/subject.h"
#include "testbed/cublas/blas_form.h"
#include "testbed/cublas/cublas.h"
#include "testbed/cublas/subject.h"

#include <string.h>

/* Where BLAS, and where tilebed.h, finds element (row, column). */
static int64_t blas_offset(tb_blas_operand matrix, int64_t row, int64_t column) {
  return matrix.transposed ? column + row * matrix.ld : row + column * matrix.ld;
}

static int64_t our_offset(tilebed_layout layout, int64_t rows, int64_t columns, int64_t row, int64_t column) {
  return layout == TILEBED_ROW_MAJOR ? row * columns + column : row + column * rows;
}

TEST(Cublas, every_layout_names_the_same_elements_in_blas_form) {
  enum { M = 5, N = 7, K = 11, ROW = 1, COLUMN = 2, STEP = 3 };
  for (int layouts = 0; layouts < 8; layouts++) {
    const tilebed_problem problem = {M,
                                     N,
                                     K,
                                     .a = {.data = "a", .layout = (tilebed_layout)(layouts & 1)},
                                     .b = {.data = "b", .layout = (tilebed_layout)(layouts >> 1 & 1)},
                                     .d = {.layout = (tilebed_layout)(layouts >> 2)}};
    const tb_blas_form form = tb_blas_form_of(&problem);
    const bool swapped = form.a.data == problem.b.data;
    const int64_t row = swapped ? COLUMN : ROW, column = swapped ? ROW : COLUMN;
    const int64_t left = blas_offset(form.a, row, STEP), right = blas_offset(form.b, STEP, column);
    EXPECT_EQ(swapped ? right : left, our_offset(problem.a.layout, M, K, ROW, STEP));
    EXPECT_EQ(swapped ? left : right, our_offset(problem.b.layout, K, N, STEP, COLUMN));
    EXPECT_EQ(blas_offset(form.d, row, column), our_offset(problem.d.layout, M, N, ROW, COLUMN));
    EXPECT(!form.d.transposed && form.m == (swapped ? N : M) && form.n == (swapped ? M : N));
    EXPECT(form.a.rows == form.a.ld && form.a.rows * form.a.columns == form.m * K);
  }
}

TEST(Cublas, loads_and_declares_sound_subjects) {
  if (tb_cublas_available() != TILEBED_OK) {
    ASSERT_THAT(!strstr(tilebed_last_error(), "lacks"), "%s", tilebed_last_error());
    SKIP("%s", tilebed_last_error());
  }
  int count = 0;
  for (tilebed_subject declared; tb_cublas_subject(count, &declared) == TILEBED_OK; count++)
    EXPECT_OK(tb_subject_foreign(&declared, &(tb_device){.info.arch = 90}, &(tb_subject){0}));
  EXPECT_EQ(count, 32);
}
