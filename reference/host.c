/* The host's reference GEMM. Operands are widened to f64, and D is computed in panels of a few columns, each
 * in small blocks that stay in registers. Blocking never reorders one element's sum. */
#include "reference/numbers.h"

#include <math.h>
#include <stdlib.h>

enum { BLOCK_ROWS = 4, BLOCK_COLUMNS = 8, PANEL_COLUMNS = 64 };

static int64_t smaller(int64_t x, int64_t y) { return x < y ? x : y; }

/* sums (m x n) = initial + a (m x k) b (k x n), all packed and row-major. A ragged block repeats the last
 * row, and reads on into b's next row or its slack; what it computes from those is dropped. */
TB_VECTORISED static void multiply_floats(int64_t m, int64_t n, int64_t k, const double *a, const double *b,
                                          double initial, double *sums) {
  for (int64_t i = 0; i < m; i += BLOCK_ROWS)
    for (int64_t j = 0; j < n; j += BLOCK_COLUMNS) {
      const double *rows[BLOCK_ROWS];
      double block[BLOCK_ROWS][BLOCK_COLUMNS];
      for (int r = 0; r < BLOCK_ROWS; r++) {
        rows[r] = a + smaller(i + r, m - 1) * k;
        for (int c = 0; c < BLOCK_COLUMNS; c++) block[r][c] = initial;
      }
      for (int64_t l = 0; l < k; l++)
        for (int r = 0; r < BLOCK_ROWS; r++)
#pragma omp simd
          for (int c = 0; c < BLOCK_COLUMNS; c++)
            block[r][c] = fma(rows[r][l], b[l * n + j + c], block[r][c]);
      for (int r = 0; r < smaller(BLOCK_ROWS, m - i); r++)
        for (int c = 0; c < smaller(BLOCK_COLUMNS, n - j); c++) sums[(i + r) * n + j + c] = block[r][c];
    }
}

static uint32_t low_bits(double value) { return (uint32_t)llrint(value); }

/* Products of s32 values are too wide for f64, so they are summed modulo 2^32 from the start. */
TB_VECTORISED static void multiply_words(int64_t m, int64_t n, int64_t k, const double *a, const double *b,
                                         double initial, double *sums) {
  for (int64_t i = 0; i < m; i++) {
    uint32_t row[PANEL_COLUMNS];
    for (int64_t j = 0; j < n; j++) row[j] = low_bits(initial);
    for (int64_t l = 0; l < k; l++)
      for (int64_t j = 0; j < n; j++)
        row[j] += (uint32_t)(int32_t)a[i * k + l] * (uint32_t)(int32_t)b[l * n + j];
    for (int64_t j = 0; j < n; j++) sums[i * n + j] = row[j];
  }
}

static void apply_scalars(const tb_reference_problem *p, int64_t count, const double *c, double *sums) {
  if (p->alpha == 1 && p->beta == 0) return;
  for (int64_t i = 0; i < count; i++) {
    const double addend = p->beta == 0 ? 0 : c[i];
    sums[i] = p->d.type == TILEBED_S32
                  ? low_bits(p->alpha) * low_bits(sums[i]) + low_bits(p->beta) * low_bits(addend)
                  : p->alpha * sums[i] + p->beta * addend;
  }
}

static void rectify(tilebed_type type, int64_t count, double *values) {
  if (type == TILEBED_S32) tb_round_to(type, values, count); /* which gives a word its sign */
  for (int64_t i = 0; i < count; i++)
    if (values[i] < 0) values[i] = 0;
}

static void multiply_matrix(const tb_reference_problem *p, int64_t batch, double *scratch) {
  const int64_t m = p->m, k = p->alpha == 0 ? 0 : p->k, widest = smaller(p->n, PANEL_COLUMNS);
  double *const a = scratch, *const c = a + m * k, *const sums = c + m * widest, *const b = sums + m * widest;
  const bool integers = tb_format_of(p->a.type)->integer && tb_format_of(p->b.type)->integer;
  const bool words = integers && (p->a.type == TILEBED_S32 || p->b.type == TILEBED_S32);

  tb_read_matrix(tb_view_at(p->a, batch, 0, 0), m, k, a);
  for (int64_t column = 0; column < p->n; column += PANEL_COLUMNS) {
    const int64_t n = smaller(PANEL_COLUMNS, p->n - column);
    tb_read_matrix(tb_view_at(p->b, batch, 0, column), k, n, b);
    for (int i = 0; i < BLOCK_COLUMNS; i++) b[k * n + i] = 0;
    if (words)
      multiply_words(m, n, k, a, b, p->initial_accumulator, sums);
    else
      multiply_floats(m, n, k, a, b, p->initial_accumulator, sums);
    if (integers) tb_round_to(TILEBED_S32, sums, m * n);
    if (p->beta != 0) tb_read_matrix(tb_view_at(p->c, batch, 0, column), m, n, c);
    apply_scalars(p, m * n, c, sums);
    if (p->relu) rectify(p->d.type, m * n, sums);
    tb_write_matrix(tb_view_at(p->d, batch, 0, column), m, n, sums);
  }
}

bool tb_host_gemm_batched(const tb_reference_problem *problem, int64_t count) {
  const int64_t m = problem->m, k = problem->k, widest = smaller(problem->n, PANEL_COLUMNS);
  if (m == 0 || widest == 0) return true;
  double *scratch = malloc((size_t)(m * k + 2 * m * widest + k * widest + BLOCK_COLUMNS) * sizeof(double));
  if (!scratch) return false;
  for (int64_t batch = 0; batch < count; batch++) multiply_matrix(problem, batch, scratch);
  free(scratch);
  return true;
}

bool tb_host_gemm(const tb_reference_problem *problem) { return tb_host_gemm_batched(problem, 1); }

/* (1 + tanh y) / 2 is 1 / (1 + exp(-2 y)), which keeps its small values. */
double tb_activate(tilebed_activation activation, double x) {
  if (activation == TILEBED_GELU) return x * erfc(-x * M_SQRT1_2) / 2;
  return x / (1 + exp(activation == TILEBED_SILU ? -x : -2 * sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
}
