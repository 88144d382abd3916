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
} piece;

typedef struct {
  double sum_of_squares;
  int64_t samples;
} statistic;

void tb_judge_close(tb_judge *judge) {
  tb_oracle_close(&judge->oracle);
  free(judge->got.data);
}

static int64_t bytes_of(const tb_buffers *buffers, piece p) {
  return p.m * p.n * tb_type_bytes(buffers->problem.types.d);
}

static piece next_piece(const tb_buffers *buffers, piece previous) {
  const tb_size size = tb_product_size(&buffers->problem, previous.index + 1);
  return (piece){previous.index + 1, size.m, size.n, previous.offset + bytes_of(buffers, previous)};
}

static piece first_piece(const tb_buffers *buffers) { return next_piece(buffers, (piece){.index = -1}); }

static tb_view view_of(const tb_buffers *buffers, char *result, piece p) {
  const tilebed_layout layout = buffers->problem.d_layout;
  return tb_matrix_view(result + p.offset, buffers->problem.types.d, layout,
                        layout == TILEBED_ROW_MAJOR ? p.n : p.m);
}

static bool same_bits(tb_view x, tb_view y, int64_t row, int64_t column) {
  return memcmp(tb_view_at(x, 0, row, column).data, tb_view_at(y, 0, row, column).data,
                (size_t)tb_type_bytes(x.type)) == 0;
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

static void find_wrong(tilebed_type type, const double *got, tb_expectation expected, piece p,
                       tb_wrong_elements *wrong) {
  for (int64_t start = 0; start < p.m * p.n; start += CHUNK) {
    const int64_t count = TB_MIN(CHUNK, p.m * p.n - start);
    double low[CHUNK], upper[CHUNK], *high = expected.bound ? upper : low;
    for (int64_t i = 0; i < count; i++) {
      const double bound = bound_at(expected, start + i);
      low[i] = expected.want[start + i] - bound;
      high[i] = expected.want[start + i] + bound;
    }
    tb_round_to(type, low, count);
    if (high != low) tb_round_to(type, high, count);
    for (int64_t i = 0; i < count; i++) {
      if (is_within(got[start + i], low[i], high[i]) || isinf(bound_at(expected, start + i))) continue;
      if (wrong->count == 0) tb_wrong_begin(wrong, p.index, p.m, p.n);
      tb_wrong_add(wrong, (start + i) / p.n, (start + i) % p.n);
    }
  }
}

static void report_value(const tb_buffers *buffers, tb_view result, const double *got,
                         tb_expectation expected, tb_verdict *verdict) {
  tb_wrong_elements *wrong = &verdict->wrong;
  const int64_t i = wrong->row * wrong->n + wrong->column;
  wrong->got = got[i];
  wrong->want = expected.want[i];
  wrong->bound = bound_at(expected, i);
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

static tb_expectation plane_of(tb_expectation all, int64_t first) {
  return (tb_expectation){all.want + first, all.bound ? all.bound + first : NULL,
                          all.typical ? all.typical + first : NULL};
}

static void judge_matrix(const tb_buffers *buffers, tb_view result, piece p, tb_expectation expected,
                         double *got, statistic *errors, tb_verdict *verdict) {
  tb_read_matrix(result, p.m, p.n, got);
  find_wrong(result.type, got, expected, p, &verdict->wrong);
  if (verdict->wrong.count)
    report_value(buffers, result, got, expected, verdict);
  else if (expected.typical)
    add_errors(tb_format_of(result.type), got, expected, p.m * p.n, errors);
}

tilebed_status tb_judge_values(tb_judge *judge, const tb_fixture *fixture, char *result,
                               tb_verdict *verdict) {
  const tb_buffers *buffers = &fixture->parts[TB_MAIN];
  const tb_types types = buffers->problem.types;
  const int64_t plane_bytes = tb_result_bytes(fixture);
  statistic errors = {0};
  for (piece p = first_piece(buffers); p.index < tb_product_count(&buffers->problem);
       p = next_piece(buffers, p)) {
    tb_expectation expected;
    TB_TRY(tb_expect(&judge->oracle, fixture, p.index, &expected, verdict));
    TB_TRY(tb_reserve(&judge->got, p.m * p.n, sizeof(double)));
    for (int plane = 0; plane < tb_op_of(&fixture->call)->outputs && verdict->check == TB_PASSED; plane++)
      judge_matrix(&fixture->parts[plane], view_of(buffers, result + plane * plane_bytes, p), p,
                   plane_of(expected, plane * p.m * p.n), judge->got.data, &errors, verdict);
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
  for (piece p = first_piece(buffers); p.index < tb_product_count(&buffers->problem);
       p = next_piece(buffers, p)) {
    if (memcmp(first + p.offset, again + p.offset, (size_t)bytes_of(buffers, p)) == 0) continue;
    tb_wrong_elements *wrong = &verdict->wrong;
    tb_wrong_begin(wrong, p.index, p.m, p.n);
    for (int64_t row = 0; row < p.m; row++)
      for (int64_t column = 0; column < p.n; column++)
        if (!same_bits(view_of(buffers, first, p), view_of(buffers, again, p), row, column))
          tb_wrong_add(wrong, row, column);
    tb_read_matrix(tb_view_at(view_of(buffers, again, p), 0, wrong->row, wrong->column), 1, 1, &wrong->got);
    tb_read_matrix(tb_view_at(view_of(buffers, first, p), 0, wrong->row, wrong->column), 1, 1, &wrong->want);
    report(buffers, TB_CHECK_REPEAT, " (as the same call first gave)", verdict);
    return;
  }
}

void tb_judge_repeat(const tb_fixture *fixture, char *first, char *again, tb_verdict *verdict) {
  const int64_t bytes = tb_result_bytes(fixture);
  for (int plane = 0; plane < tb_op_of(&fixture->call)->outputs && verdict->check == TB_PASSED; plane++)
    compare_runs(&fixture->parts[plane], first + plane * bytes, again + plane * bytes, verdict);
}
