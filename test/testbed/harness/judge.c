/* Rounding is monotonic, so a value within `bound` of `want` rounds to somewhere from round(want - bound) to
 * round(want + bound). That one test is exact where the bound is 0, allows nothing for D's own rounding that
 * it does not need, and gets overflow, saturation and subnormals right with no case of their own. */
#include "testbed/harness/judge.h"

#include "reference/numbers.h"
#include "testbed/core/geometry.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
  CHUNK = 512,       /* elements whose limits are rounded at once */
  LEAST_SAMPLES = 32 /* for an RMS test */
};

/* One product's matrix in a result. */
typedef struct {
  int64_t index, m, n, offset; /* in bytes */
} result_matrix;

typedef struct {
  double sum_of_squares;
  int64_t samples;
} statistic;

void tb_judge_close(tb_judge *judge) {
  tb_oracle_close(&judge->oracle);
  free(judge->got.data);
}

static int64_t bytes_of(const tb_buffers *buffers, result_matrix p) {
  return tb_packed_bytes(buffers->problem.types.d, buffers->problem.d_layout, p.m, p.n);
}

static result_matrix next_matrix(const tb_buffers *buffers, result_matrix previous) {
  const tb_size size = tb_product_size(&buffers->problem, previous.index + 1);
  return (result_matrix){previous.index + 1, size.m, size.n, previous.offset + bytes_of(buffers, previous)};
}

static result_matrix first_matrix(const tb_buffers *buffers) {
  return next_matrix(buffers, (result_matrix){.index = -1});
}

static tb_view view_of(const tb_buffers *buffers, char *result, result_matrix p) {
  return tb_packed_view(result + p.offset, buffers->problem.types.d, buffers->problem.d_layout, p.m, p.n);
}

static bool same_bits(tb_view x, tb_view y, int64_t row, int64_t column) {
  x = tb_view_at(x, 0, row, column), y = tb_view_at(y, 0, row, column);
  const int bits = tb_type_bits(x.type);
  if (bits >= 8) return memcmp(x.data, y.data, (size_t)bits / 8) == 0;
  return (*(uint8_t *)x.data >> x.first_bit ^ *(uint8_t *)y.data >> y.first_bit) % (1 << bits) == 0;
}

static void report(const tb_buffers *buffers, tb_check check, const char *remark, tb_verdict *verdict) {
  const tb_wrong_elements *wrong = &verdict->wrong;
  const int digits = buffers->problem.types.d == TILEBED_F64   ? 17
                     : buffers->problem.types.d == TILEBED_S32 ? 10
                                                               : 9;
  char batch[32] = "", bound[32] = "";
  if (buffers->problem.batching) snprintf(batch, sizeof batch, " of product %" PRId64, wrong->batch);
  if (wrong->bound > 0) snprintf(bound, sizeof bound, " within %.3g", wrong->bound);
  tb_verdict_fail(verdict, check,
                  "D(%" PRId64 ", %" PRId64 ")%s%s is %.*g, but should be %.*g%s%s; %" PRId64 " of %" PRId64
                  " elements are wrong",
                  wrong->row, wrong->column, tb_op_of(&buffers->problem)->part_remarks[buffers->part], batch,
                  digits, wrong->got, digits, wrong->want, bound, remark, wrong->count, wrong->m * wrong->n);
}

/* ---- Values ---- */

static double bound_at(tb_expectation expected, int64_t i) {
  return expected.bound && isfinite(expected.want[i]) ? expected.bound[i] : 0;
}

/* Written so that a NaN fails unless it is wanted. */
static bool is_within(double got, double low, double high) {
  return (got >= low && got <= high) || (isnan(got) && isnan(low));
}

/* Part of a matrix: `columns` elements of each row from element (row, column) on, `count` in all. */
typedef struct {
  int64_t row, column, columns, count;
} region;

static void find_wrong(tilebed_type type, const double *got, tb_expectation expected, result_matrix p,
                       region r, tb_wrong_elements *wrong) {
  for (int64_t start = 0; start < r.count; start += CHUNK) {
    const int64_t count = TB_MIN(CHUNK, r.count - start);
    double low[CHUNK], upper[CHUNK], *high = expected.bound ? upper : low;
    for (int64_t i = 0; i < count; i++) {
      const double bound = bound_at(expected, start + i);
      low[i] = expected.want[start + i] - bound;
      high[i] = expected.want[start + i] + bound;
    }
    tb_round_to(type, low, count);
    if (high != low) tb_round_to(type, high, count);
    for (int64_t i = 0, at = start; i < count; i++, at++) {
      if (is_within(got[at], low[i], high[i]) || isinf(bound_at(expected, at))) continue;
      if (wrong->count == 0) {
        tb_wrong_begin(wrong, p.index, p.m, p.n);
        wrong->got = got[at], wrong->want = expected.want[at], wrong->bound = bound_at(expected, at);
      }
      tb_wrong_add(wrong, r.row + at / r.columns, r.column + at % r.columns);
    }
  }
}

static void report_value(const tb_buffers *buffers, tb_view result, tb_verdict *verdict) {
  tb_wrong_elements *wrong = &verdict->wrong;
  if (wrong->bound == 0) tb_round_to(result.type, &wrong->want, 1);
  if (same_bits(result, tb_buffers_image(buffers, TB_D, wrong->batch), wrong->row, wrong->column))
    report(buffers, TB_CHECK_UNWRITTEN, " (it is as it was before the call)", verdict);
  else if (!isfinite(wrong->want))
    report(buffers, TB_CHECK_SPECIAL, "", verdict);
  else if (!isfinite(wrong->got))
    report(buffers, TB_CHECK_POISON, " (padding, and operands that must not be read, hold such values)",
           verdict);
  else
    report(buffers, wrong->bound == 0 ? TB_CHECK_EXACT : TB_CHECK_BOUND, "", verdict);
}

/* Counts only the error that the rounding to D's type cannot explain. */
static void add_errors(const tb_format *format, const double *got, tb_expectation expected, int64_t count,
                       statistic *errors) {
  const double unit = ldexp(1, -format->precision), least_normal = ldexp(1, format->min_exponent);
  for (int64_t i = 0; i < count; i++) {
    const double magnitude = fabs(got[i]);
    const double excess = fabs(got[i] - expected.want[i]) - unit * (magnitude + least_normal);
    const double ratio = excess > 0 && magnitude < format->highest ? excess / expected.typical[i] : 0;
    errors->sum_of_squares += ratio * ratio;
  }
  errors->samples += count;
}

static tb_expectation starting_at(tb_expectation all, int64_t first) {
  return (tb_expectation){all.want + first, all.bound ? all.bound + first : NULL,
                          all.typical ? all.typical + first : NULL};
}

/* Whether every element has the same bits as the one that corresponds to it in the corner. */
static bool repeats_corner(const tb_buffers *buffers, tb_view result, result_matrix p) {
  const bool by_rows = buffers->problem.d_layout == TILEBED_ROW_MAJOR;
  const size_t bytes = (size_t)tb_type_bytes(result.type), period = TB_PERIOD * bytes;
  const size_t lines = (size_t)(by_rows ? p.m : p.n), length = (size_t)(by_rows ? p.n : p.m) * bytes;
  const char *data = result.data;
  for (size_t i = 0; i < TB_MIN(lines, TB_PERIOD) && length > period; i++)
    if (memcmp(data + i * length, data + i * length + period, length - period) != 0) return false;
  return lines <= TB_PERIOD || memcmp(data, data + TB_PERIOD * length, (lines - TB_PERIOD) * length) == 0;
}

/* `expected` covers the matrix's corner, which is all of it unless the problem is periodic. */
static void judge_matrix(const tb_buffers *buffers, tb_view result, result_matrix p, tb_expectation expected,
                         double *got, statistic *errors, tb_verdict *verdict) {
  const int64_t m = tb_corner(&buffers->problem, p.m), n = tb_corner(&buffers->problem, p.n);
  if (m == 0 || n == 0) return;
  tb_read_matrix(result, m, n, got);
  find_wrong(result.type, got, expected, p, (region){0, 0, n, m * n}, &verdict->wrong);
  if (expected.typical) add_errors(tb_format_of(result.type), got, expected, m * n, errors);

  const bool judge_rest =
      buffers->problem.periodic && (verdict->wrong.count || !repeats_corner(buffers, result, p));
  for (int64_t row = 0; judge_rest && row < p.m; row += m)
    for (int64_t column = row ? 0 : n; column < p.n; column += n) {
      const int64_t rows = TB_MIN(m, p.m - row), columns = TB_MIN(n, p.n - column);
      tb_read_matrix(tb_view_at(result, 0, row, column), rows, columns, got);
      for (int64_t i = 0; i < rows; i++)
        find_wrong(result.type, got + i * columns, starting_at(expected, i * n), p,
                   (region){row + i, column, columns, columns}, &verdict->wrong);
    }
  if (verdict->wrong.count) report_value(buffers, result, verdict);
}

tilebed_status tb_judge_values(tb_judge *judge, const tb_fixture *fixture, char *result,
                               tb_verdict *verdict) {
  const tb_buffers *buffers = &fixture->parts[TB_MAIN];
  const tb_types types = buffers->problem.types;
  const int64_t plane_bytes = tb_result_bytes(fixture);
  statistic errors = {0};
  for (result_matrix p = first_matrix(buffers); p.index < tb_product_count(&buffers->problem);
       p = next_matrix(buffers, p)) {
    tb_expectation expected;
    TB_TRY(tb_expect(&judge->oracle, fixture, p.index, &expected, verdict));
    TB_TRY(tb_reserve(&judge->got, tb_corner(&buffers->problem, p.m) * tb_corner(&buffers->problem, p.n),
                      sizeof(double)));
    for (int plane = 0; plane < tb_op_of(&fixture->call)->outputs && verdict->check == TB_PASSED; plane++)
      judge_matrix(&fixture->parts[plane], view_of(buffers, result + plane * plane_bytes, p), p,
                   starting_at(expected, plane * p.m * p.n), judge->got.data, &errors, verdict);
    if (verdict->check != TB_PASSED) return TILEBED_OK;
  }
  if (errors.samples >= LEAST_SAMPLES && errors.sum_of_squares > (double)errors.samples)
    tb_verdict_fail(verdict, TB_CHECK_RMS,
                    "every element is within its worst-case bound, but the RMS error is %.3g times the most "
                    "that sums in %s allow",
                    sqrt(errors.sum_of_squares / (double)errors.samples), tb_type_name(types.accumulator));
  return TILEBED_OK;
}

/* ---- Repeats ---- */

static void compare_runs(const tb_buffers *buffers, char *first, char *again, tb_verdict *verdict) {
  for (result_matrix p = first_matrix(buffers); p.index < tb_product_count(&buffers->problem);
       p = next_matrix(buffers, p)) {
    if (memcmp(first + p.offset, again + p.offset, (size_t)bytes_of(buffers, p)) == 0) continue;
    tb_wrong_elements *wrong = &verdict->wrong;
    tb_wrong_begin(wrong, p.index, p.m, p.n);
    for (int64_t row = 0; row < p.m; row++)
      for (int64_t column = 0; column < p.n; column++)
        if (!same_bits(view_of(buffers, first, p), view_of(buffers, again, p), row, column))
          tb_wrong_add(wrong, row, column);
    tb_read_matrix(tb_view_at(view_of(buffers, again, p), 0, wrong->row, wrong->column), 1, 1, &wrong->got);
    tb_read_matrix(tb_view_at(view_of(buffers, first, p), 0, wrong->row, wrong->column), 1, 1, &wrong->want);
    report(buffers, TB_CHECK_REPEAT,
           " (as the same call first gave; sums by atomics need the limit not_repeatable)", verdict);
    return;
  }
}

void tb_judge_repeat(const tb_fixture *fixture, char *first, char *again, tb_verdict *verdict) {
  const int64_t bytes = tb_result_bytes(fixture);
  for (int plane = 0; plane < tb_op_of(&fixture->call)->outputs && verdict->check == TB_PASSED; plane++)
    compare_runs(&fixture->parts[plane], first + plane * bytes, again + plane * bytes, verdict);
}
