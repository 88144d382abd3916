/* Three grids of f64 are gathered by the reference GEMM: the expected product, the bias, and what D holds
 * after the run. The host applies the activation and compares them. */
#include "bench/spot_check.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "common/space.h"
#include "reference/numbers.h"

#include <math.h>
#include <stdlib.h>

enum { TERMS = 8, MOST_ELEMENTS = 1 << 16, MOST_SIDE = 127 };
enum { PRODUCT, BIAS, RESULT, GRIDS };

static tb_view view_of(tilebed_input matrix, int64_t rows, int64_t columns) {
  tb_view view = tb_packed_view((void *)matrix.data, matrix.type, matrix.layout, rows, columns);
  view.batch_stride = matrix.batch_stride;
  return view;
}

static tb_view bias_of(const tilebed_problem *p) {
  const bool per_row = p->bias.axis == TILEBED_PER_ROW;
  return (tb_view){(void *)p->bias.data, p->d.type, .row_stride = per_row,
                   .column_stride = p->bias.axis == TILEBED_PER_COLUMN};
}

static tb_device_pattern units(tilebed_type type, uint64_t seed, int64_t period) {
  return (tb_device_pattern){seed, type == TILEBED_U8 ? 0 : -1, type == TILEBED_U8 ? 2 : 3, period};
}

static tilebed_status finish(tb_device *device) {
  return device ? device->calls->synchronize(device, NULL) : TILEBED_OK;
}

/* The integers are -1, 0 and 1, and A is sparse. So accumulators are exact, and lie near zero, where the
 * activations differ. */
static tilebed_status fill(tb_device_reference *reference, const tilebed_problem *p, const tb_view views[3],
                           uint64_t seed) {
  const int64_t rows[] = {p->m, p->k, p->m}, columns[] = {p->k, p->n, p->n};
  for (int at = 0; at < 3; at++) {
    tb_device_pattern pattern =
        units(views[at].type, 3 * seed + (uint64_t)at, at ? 1 : tb_divide_up(p->k, TERMS));
    if (seed) pattern = (tb_device_pattern){.seed = pattern.seed};
    if (at == 2 && *p->beta == 0) pattern = (tb_device_pattern){.lowest = 99, .choices = 1};
    TB_TRY(tb_device_fill(reference, views[at], rows[at], columns[at], p->batch.count, pattern));
  }
  return TILEBED_OK;
}

tilebed_status tb_fill_bias(tb_device_reference *reference, const tilebed_problem *p) {
  if (!p->bias.data) return TILEBED_OK;
  const tb_view bias = bias_of(p);
  TB_TRY(tb_device_fill(reference, bias, bias.row_stride ? p->m : 1, bias.column_stride ? p->n : 1, 1,
                        units(bias.type, 1, 1)));
  return finish(reference->device);
}

/* Evenly spaced rows or columns, of which the last is the matrix's last. */
typedef struct {
  int64_t count, first, step;
} spacing;

static spacing spacing_of(int64_t extent, int64_t most) {
  const int64_t step = tb_divide_up(extent, most) | 1; /* odd, to meet every position in a tile */
  return (spacing){tb_divide_up(extent, step), (extent - 1) % step, step};
}

static tb_view thinned(tb_view view, spacing rows, spacing columns) {
  view = tb_view_at(view, 0, rows.first, columns.first);
  view.row_stride *= rows.step;
  view.column_stride *= columns.step;
  return view;
}

static double activate(tilebed_activation activation, double x) {
  if (activation == TILEBED_IDENTITY || activation == TILEBED_RELU) return activation ? fmax(x, 0) : x;
  return tb_activate(activation, x);
}

static double unit_roundoff(tilebed_type type) {
  return tb_type_is_integer(type) ? 0 : ldexp(1, -tb_format_of(type)->precision);
}

/* Several times the error that rounding leaves on normal data. Tensor cores truncate as they accumulate,
 * fp8's after 13 bits; tf32 rounds its inputs; and split-K may add its partial sums in D's type. */
static double rounding_error(const tilebed_problem *p) {
  const double root = sqrt((double)p->k), typical = fabs(*p->alpha) * root + fabs(*p->beta);
  const bool is_ieee = p->a.type == TILEBED_F32 || p->a.type == TILEBED_F64;
  const double step = fmax(unit_roundoff(p->accumulator), is_ieee                     ? 0
                                                          : tb_type_is_fp8(p->a.type) ? 0x1p-13
                                                                                      : 0x1p-19);
  const double stored = fmax(unit_roundoff(p->d.type), p->a.type == TILEBED_TF32 ? 0x1p-10 : 0);
  return tb_type_is_integer(p->d.type) + typical * (8 * stored + 12 * step * root);
}

static void compare(const tilebed_problem *p, bool exact, double *grids, int64_t size, tb_verdict *verdict) {
  /* GELU's two forms differ by 5e-4, and the hardware's tanh is approximate. */
  const double slack = (p->activation ? 3e-3 : 0) + (exact ? 0 : rounding_error(p));
  for (int64_t at = 0; at < size && verdict->check == TB_PASSED; at++) {
    double want = activate(p->activation, grids[PRODUCT * size + at] + grids[BIAS * size + at]);
    tb_round_to(p->d.type, &want, 1);
    if (!(fabs(grids[RESULT * size + at] - want) <= slack + 2 * unit_roundoff(p->d.type) * fabs(want)))
      tb_verdict_fail(verdict, TB_CHECK_PROJECTION, "D holds %g where it should hold %g",
                      grids[RESULT * size + at], want);
  }
}

tilebed_status tb_spot_check(tb_device_reference *reference, const tb_call *call, uint64_t random_seed,
                             tilebed_status (*run)(const tb_call *call, void *context), void *context,
                             tb_verdict *verdict) {
  *verdict = (tb_verdict){.check = TB_PASSED};
  const tilebed_problem *p = &call->parts[TB_MAIN];
  if (p->m == 0) return TILEBED_OK;
  const int64_t count = p->batch.count;
  const tb_view a = view_of(p->a, p->m, p->k), b = view_of(p->b, p->k, p->n),
                d = view_of((tilebed_input){p->d.data, p->d.type, p->d.layout, 0, p->d.batch_stride}, p->m,
                            p->n);
  TB_TRY(fill(reference, p, (tb_view[]){a, b, d}, random_seed));
  if (tb_op_of(call)->encode) TB_TRY(tb_op_of(call)->encode(reference, call, random_seed));

  const int64_t side = (int64_t)fmax(2, fmin(sqrt(MOST_ELEMENTS / (double)count), MOST_SIDE));
  const spacing rows = spacing_of(p->m, side), columns = spacing_of(p->n, side), whole = {.step = 1};
  const int64_t size = count * rows.count * columns.count;
  const size_t bytes = (size_t)size * GRIDS * sizeof(double);
  tb_device *device = reference->device;
  void *memory;
  TB_TRY(tb_memory_allocate(device, bytes, &memory));
  double *grids = malloc(bytes);
  tilebed_status status = grids ? TILEBED_OK : TB_FAIL(TILEBED_OUT_OF_MEMORY, "no memory to verify D");
  for (int grid = 0; grid < GRIDS && status == TILEBED_OK; grid++) {
    /* With alpha = 0, the reference GEMM copies its C. */
    tb_reference_problem gather = {rows.count,
                                   columns.count,
                                   p->k,
                                   thinned(a, rows, whole),
                                   thinned(b, whole, columns),
                                   thinned(grid == BIAS && p->bias.data ? bias_of(p) : d, rows, columns),
                                   tb_view_of_doubles((double *)memory + grid * size, columns.count),
                                   .alpha = grid == PRODUCT ? *p->alpha : 0,
                                   .beta = grid == PRODUCT ? *p->beta : grid == RESULT || p->bias.data};
    gather.d.batch_stride = rows.count * columns.count;
    if (grid == RESULT) status = finish(device);
    if (grid == RESULT && status == TILEBED_OK) status = run(NULL, context);
    if (status == TILEBED_OK) status = tb_device_gemm_batched(reference, &gather, count);
  }
  if (status == TILEBED_OK && device) status = device->calls->copy(device, grids, memory, bytes);
  if (status == TILEBED_OK) compare(p, !random_seed, device ? grids : memory, size, verdict);
  free(grids);
  tb_memory_release(device, memory);
  return status;
}
