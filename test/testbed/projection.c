/* Every product here is one of the device's reference GEMM with a single column. All values are whole numbers
 * below 2^53, so f64 holds them exactly and the order of the sums does not matter. */
#include "testbed/projection.h"

#include "base/arithmetic.h"
#include "base/types.h"
#include "common/tensor.h"
#include "reference/numbers.h"
#include "testbed/rig/precision.h"

#include <inttypes.h>
#include <math.h>

enum {
  X_CHOICES = 1 << 12,
  BUSY_THREADS = 1 << 18, /* long sums are cut into slices until this many threads have work */
  LEAST_SLICE = 64,
  CHUNK = 1 << 17 /* residuals that are brought to the host at once */
};

/* A batch of matrices; `count` is 1 where they are all the same one. */
typedef struct {
  tb_view view;
  int64_t rows, columns, count;
} operand;

typedef struct {
  tb_device_reference *reference;
  tb_types types;
  operand a, b, c, d;
  double alpha, beta;
  uint64_t seed;
  double *x, *bx, *want, *residual, *slices, *one; /* on the device */
} projection;

static operand operand_of(const tilebed_problem *problem, tilebed_input input, int64_t rows,
                          int64_t columns) {
  const int64_t packed = input.layout == TILEBED_ROW_MAJOR ? columns : rows;
  const int64_t count = problem->batch.kind ? problem->batch.count : 1;
  tb_view view = tb_matrix_view((void *)input.data, input.type, input.layout, input.ld ? input.ld : packed);
  view.batch_stride = problem->batch.kind ? input.batch_stride : 0;
  return (operand){view, rows, columns, view.batch_stride ? count : TB_MIN(count, 1)};
}

static tilebed_status describe(tb_device_reference *reference, const tilebed_problem *problem, uint64_t seed,
                               projection *p) {
  if (problem->batch.kind > TILEBED_STRIDED)
    return TB_FAIL(TILEBED_INVALID_ARGUMENT, "only single and strided problems are filled on the device");
  const tb_types types = tb_types_with_defaults(
      (tb_types){problem->a.type, problem->b.type, problem->d.type, problem->accumulator});
  const tilebed_output d = problem->d;
  tilebed_input a = problem->a, b = problem->b;
  a.type = types.a;
  b.type = types.b;
  const tilebed_input c = {problem->c.data, types.d, d.layout, problem->c.ld, problem->c.batch_stride};
  *p = (projection){.reference = reference,
                    .types = types,
                    .a = operand_of(problem, a, problem->m, problem->k),
                    .b = operand_of(problem, b, problem->k, problem->n),
                    .c = operand_of(problem, c, problem->m, problem->n),
                    .d = operand_of(problem, (tilebed_input){d.data, types.d, d.layout, d.ld, d.batch_stride},
                                    problem->m, problem->n),
                    .alpha = problem->alpha ? *problem->alpha : 1,
                    .beta = problem->beta ? *problem->beta : 0,
                    .seed = seed};
  return TILEBED_OK;
}

static tilebed_status finish(const projection *p) {
  return p->reference->device->calls->synchronize(p->reference->device, NULL);
}

/* ---- Filling ---- */

/* `salt` keeps the operands' values apart. */
static tilebed_status fill(const projection *p, operand to, char salt, tb_device_pattern pattern) {
  pattern.seed = p->seed * 256 + (uint64_t)salt;
  return tb_device_fill(p->reference, to.view, to.rows, to.columns, to.count, pattern);
}

static tilebed_status fill_fully(const projection *p, operand to, char salt) {
  const tb_format *format = tb_format_of(to.view.type);
  const int64_t choices = format->integer ? (int64_t)(format->highest - format->lowest) + 1 : 0;
  return fill(p, to, salt, (tb_device_pattern){.lowest = format->lowest, .choices = choices});
}

tilebed_status tb_fill_for_timing(tb_device_reference *reference, const tilebed_problem *problem,
                                  uint64_t seed) {
  projection p;
  TB_TRY(describe(reference, problem, seed, &p));
  TB_TRY(fill_fully(&p, p.a, 'a'));
  TB_TRY(fill_fully(&p, p.b, 'b'));
  if (p.beta != 0) TB_TRY(fill_fully(&p, p.c, 'c'));
  return finish(&p);
}

/* -1, 0 and 1; or only 0 and 1 where this operand or D has no sign. */
static tilebed_status fill_with_units(const projection *p, operand to, char salt, int64_t period) {
  const bool is_unsigned = to.view.type == TILEBED_U8 || p->types.d == TILEBED_U8;
  return fill(
      p, to, salt,
      (tb_device_pattern){.lowest = is_unsigned ? 0 : -1, .choices = 3 - is_unsigned, .period = period});
}

/* A row of A has so few elements that are not zero that its sums are exact in the accumulator and in D. */
static tilebed_status fill_inputs(const projection *p) {
  const tb_subject anyone = {0};
  const double exact_sum = tb_precision_of(&anyone, p->types, p->a.columns).exact_sum;
  const double limit = fmin(exact_sum, ldexp(1, tb_format_of(p->types.d)->precision) - 1);
  const double terms = floor((limit - fabs(p->beta)) / fmax(fabs(p->alpha), 1));
  if (terms < 1 || p->alpha != rint(p->alpha) || p->beta != rint(p->beta) ||
      (p->types.d == TILEBED_U8 && (p->alpha < 0 || p->beta < 0)))
    return TB_FAIL(TILEBED_INVALID_ARGUMENT, "alpha = %g and beta = %g do not keep a D of %s exact", p->alpha,
                   p->beta, tb_type_name(p->types.d));
  TB_TRY(fill_with_units(p, p->a, 'a', tb_divide_up(p->a.columns, (int64_t)terms)));
  return fill_with_units(p, p->b, 'b', 1);
}

/* D first, since C may be D. */
static tilebed_status fill_outputs(const projection *p) {
  const double poison = tb_type_is_integer(p->types.d) ? 99 : NAN;
  TB_TRY(fill(p, p->d, 'd', (tb_device_pattern){.lowest = poison, .choices = 1}));
  return p->beta != 0 ? fill_with_units(p, p->c, 'c', 1) : TILEBED_OK;
}

/* ---- Projecting ---- */

static tb_view column_at(double *values, int64_t batch_stride) {
  return (tb_view){values, TILEBED_F64, .row_stride = 1, .column_stride = 1, .batch_stride = batch_stride};
}

/* to = weight * matrix * vector + (addend, unless NULL), for every product of the batch. */
static tilebed_status multiply(const projection *p, double weight, operand matrix, tb_view vector,
                               double *addend, double *to) {
  const int64_t rows = matrix.rows, length = matrix.columns;
  tb_reference_problem whole = {rows,
                                1,
                                length,
                                matrix.view,
                                vector,
                                column_at(addend, rows),
                                column_at(to, rows),
                                .alpha = weight,
                                .beta = addend != NULL};
  const int64_t slices = TB_MIN(length / LEAST_SLICE, BUSY_THREADS / TB_MAX(rows, 1));
  if (p->d.count != 1 || slices < 2) return tb_device_gemm_batched(p->reference, &whole, p->d.count);

  /* Equal slices as a batch, then the short one that is left, then the sum of them all. */
  const int64_t slice_length = tb_divide_up(length, slices), full = length / slice_length;
  tb_reference_problem part = {
      rows,      1, slice_length, matrix.view, vector, .c.type = TILEBED_F64, .d = column_at(p->slices, rows),
      .alpha = 1};
  part.a.batch_stride = slice_length * matrix.view.column_stride;
  part.b.batch_stride = slice_length;
  TB_TRY(tb_device_gemm_batched(p->reference, &part, full));
  part.k = length % slice_length;
  part.a = tb_view_at(part.a, full, 0, 0);
  part.b = tb_view_at(part.b, full, 0, 0);
  part.d = tb_view_at(part.d, full, 0, 0);
  TB_TRY(tb_device_gemm(p->reference, &part));
  whole.k = full + 1;
  whole.a = tb_matrix_view(p->slices, TILEBED_F64, TILEBED_COLUMN_MAJOR, rows);
  whole.b = (tb_view){.data = p->one, .type = TILEBED_F64};
  return tb_device_gemm(p->reference, &whole);
}

/* want = alpha A (B x) + beta C x. No element of x is 0, so none of D goes unseen. */
static tilebed_status project_inputs(const projection *p) {
  const tb_view x = column_at(p->x, 0);
  TB_TRY(
      fill(p, (operand){x, p->d.columns, 1, 1}, 'x', (tb_device_pattern){.lowest = 1, .choices = X_CHOICES}));
  TB_TRY(
      fill(p, (operand){column_at(p->one, 0), 1, 1, 1}, '1', (tb_device_pattern){.lowest = 1, .choices = 1}));
  TB_TRY(multiply(p, 1, p->b, x, NULL, p->bx));
  TB_TRY(multiply(p, p->alpha, p->a, column_at(p->bx, p->b.rows), NULL, p->want));
  return p->beta != 0 ? multiply(p, p->beta, p->c, x, p->want, p->want) : TILEBED_OK;
}

static tilebed_status verify(const projection *p, double *chunk, int64_t run, tb_verdict *verdict) {
  tb_device *device = p->reference->device;
  const int64_t m = p->d.rows, rows = m * p->d.count;
  int64_t wrong = 0, first = 0;
  TB_TRY(multiply(p, -1, p->d, column_at(p->x, 0), p->want, p->residual));
  for (int64_t start = 0; start < rows; start += CHUNK) {
    const int64_t count = TB_MIN(CHUNK, rows - start);
    TB_TRY(device->calls->copy(device, chunk, p->residual + start, (size_t)count * sizeof(double)));
    for (int64_t i = 0; i < count; i++)
      if (chunk[i] != 0 && wrong++ == 0) first = start + i;
  }
  if (wrong)
    tb_verdict_fail(verdict, TB_CHECK_PROJECTION,
                    "after run %" PRId64 ", %" PRId64 " of D's %" PRId64
                    " rows hold a wrong element; the first is "
                    "row %" PRId64 " of product %" PRId64,
                    run + 1, wrong, rows, first % m, first / m);
  return TILEBED_OK;
}

typedef struct {
  tilebed_status (*run)(const tilebed_problem *problem, void *context);
  const tilebed_problem *problem;
  void *context;
  int64_t repeats;
} runs;

static tilebed_status run_and_verify(const projection *p, runs r, double *chunk, tb_verdict *verdict) {
  tb_device *device = p->reference->device;
  TB_TRY(fill_inputs(p));
  for (int64_t run = 0; run <= r.repeats && verdict->check == TB_PASSED; run++) {
    TB_TRY(fill_outputs(p));
    if (run == 0) TB_TRY(project_inputs(p));
    TB_TRY(finish(p));
    tilebed_status status = r.run(r.problem, r.context);
    if (status == TILEBED_OK) status = device->calls->synchronize(device, r.problem->stream);
    if (status == TILEBED_OK)
      TB_TRY(verify(p, chunk, run, verdict));
    else
      tb_verdict_fail_call(verdict, status);
  }
  return TILEBED_OK;
}

tilebed_status tb_projection_check(tb_device_reference *reference, const tilebed_problem *problem,
                                   uint64_t seed, int64_t repeats,
                                   tilebed_status (*run)(const tilebed_problem *problem, void *context),
                                   void *context, tb_verdict *verdict) {
  *verdict = (tb_verdict){.check = TB_PASSED};
  projection p;
  TB_TRY(describe(reference, problem, seed, &p));
  const int64_t rows = problem->m * p.d.count, depth = problem->k * p.d.count;
  tb_device *device = reference->device;
  void *memory;
  TB_TRY(device->calls->allocate(
      device, (size_t)(1 + problem->n + depth + 2 * rows + 2 * BUSY_THREADS) * sizeof(double), &memory));
  p.one = memory;
  p.x = p.one + 1;
  p.bx = p.x + problem->n;
  p.want = p.bx + depth;
  p.residual = p.want + rows;
  p.slices = p.residual + rows;
  tb_growable chunk = {0};
  tilebed_status status = tb_reserve(&chunk, TB_MIN(rows, CHUNK), sizeof(double));
  if (status == TILEBED_OK)
    status = run_and_verify(&p, (runs){run, problem, context, repeats}, chunk.data, verdict);
  free(chunk.data);
  device->calls->release(device, memory);
  return status;
}
