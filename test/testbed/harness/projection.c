/* Every product here is one of the device's reference GEMM with a single column. All values are whole numbers
 * below 2^53, so f64 holds them exactly and the order of the sums does not matter. */
#include "testbed/harness/projection.h"

#include "base/arithmetic.h"
#include "base/types.h"
#include "common/growable.h"
#include "reference/numbers.h"
#include "testbed/core/precision.h"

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
  operand a, b, c, d;
  double alpha, beta;
} product;

typedef struct {
  tb_device_reference *reference;
  const tb_call *call;
  tb_types types;
  product parts[TB_PARTS];
  int64_t count; /* of the batch */
  bool positive; /* no value may be negative */
  uint64_t seed;
  double *x, *bx, *intermediate, *want[TB_PARTS], *residual, *slices, *one; /* on the device */
} projection;

static operand operand_of(const tilebed_problem *problem, tilebed_input input, bool is_b, int64_t rows,
                          int64_t columns) {
  const int64_t count = problem->batch.kind ? problem->batch.count : 1;
  const int64_t packed = tb_round_up(input.layout == TILEBED_ROW_MAJOR ? columns : rows,
                                     tb_alignment_in_elements(input.type, 0));
  tb_view view =
      input.layout == TILEBED_INTERLEAVED_32
          ? tb_interleaved_view((void *)input.data, input.type,
                                is_b ? TILEBED_COLUMN_MAJOR : TILEBED_ROW_MAJOR,
                                input.ld ? input.ld : TB_INTERLEAVE * (is_b ? columns : rows))
          : tb_matrix_view((void *)input.data, input.type, input.layout, input.ld ? input.ld : packed);
  view.batch_stride = problem->batch.kind ? input.batch_stride : 0;
  return (operand){view, rows, columns, view.batch_stride ? count : TB_MIN(count, 1)};
}

static product product_of(const tilebed_problem *problem) {
  const int64_t m = problem->m, n = problem->n, k = problem->k;
  const tilebed_addend c = problem->c;
  const tilebed_output d = problem->d;
  return (product){
      operand_of(problem, problem->a, false, m, k),
      operand_of(problem, problem->b, true, k, n),
      operand_of(problem, (tilebed_input){c.data, d.type, d.layout, c.ld, c.batch_stride}, false, m, n),
      operand_of(problem, (tilebed_input){d.data, d.type, d.layout, d.ld, d.batch_stride}, false, m, n),
      *problem->alpha,
      *problem->beta};
}

static tilebed_status describe(tb_device_reference *reference, const tb_call *call, uint64_t seed,
                               projection *p) {
  const tilebed_problem *main_part = &call->parts[TB_MAIN];
  TB_REQUIRE(main_part->batch.kind <= TILEBED_STRIDED,
             "only single and strided problems are filled on the device");
  *p =
      (projection){.reference = reference,
                   .call = call,
                   .types = {main_part->a.type, main_part->b.type, main_part->d.type, main_part->accumulator},
                   .positive = tb_format_of(main_part->d.type)->lowest == 0,
                   .seed = seed};
  for (int part = 0; part < tb_op_of(call)->parts; part++) {
    p->parts[part] = product_of(&call->parts[part]);
    p->positive |= call->parts[part].activation == TILEBED_RELU;
  }
  p->count = p->parts[TB_MAIN].d.count;
  if (tb_op_of(call)->has_intermediate) p->parts[TB_MAIN].a.count = 0; /* the intermediate is no input */
  return TILEBED_OK;
}

static tilebed_status await(const projection *p, void *stream) {
  tb_device *device = p->reference->device;
  return device ? device->calls->synchronize(device, stream) : TILEBED_OK;
}

/* ---- Filling ---- */

/* `salt` keeps the operands' values apart. */
static tilebed_status fill(const projection *p, operand to, int salt, tb_device_pattern pattern) {
  pattern.seed = p->seed * 256 + (uint64_t)salt;
  return tb_device_fill(p->reference, to.view, to.rows, to.columns, to.count, pattern);
}

static tilebed_status encode(const projection *p) {
  const tb_op_module *op = tb_op_of(p->call);
  return op->encode ? op->encode(p->reference, p->call, p->seed) : TILEBED_OK;
}

static tilebed_status fill_fully(const projection *p, operand to, int salt) {
  const tb_format *format = tb_format_of(to.view.type);
  const int64_t choices = format->integer ? (int64_t)(format->highest - format->lowest) + 1 : 0;
  return fill(p, to, salt, (tb_device_pattern){.lowest = format->lowest, .choices = choices});
}

tilebed_status tb_fill_for_timing(tb_device_reference *reference, const tb_call *call, uint64_t seed) {
  projection p;
  TB_TRY(describe(reference, call, seed, &p));
  for (int part = 0; part < tb_op_of(call)->parts; part++) {
    TB_TRY(fill_fully(&p, p.parts[part].a, "aA"[part]));
    TB_TRY(fill_fully(&p, p.parts[part].b, "bB"[part]));
    if (p.parts[TB_MAIN].beta != 0 && part < tb_op_of(call)->outputs)
      TB_TRY(fill_fully(&p, p.parts[part].c, "cC"[part]));
  }
  TB_TRY(encode(&p));
  return await(&p, NULL);
}

/* -1, 0 and 1, or only 0 and 1. */
static tilebed_status fill_with_units(const projection *p, operand to, int salt, int64_t period) {
  const bool is_unsigned = tb_format_of(to.view.type)->lowest == 0 || p->positive;
  return fill(
      p, to, salt,
      (tb_device_pattern){.lowest = is_unsigned ? 0 : -1, .choices = 3 - is_unsigned, .period = period});
}

/* How many products of units a sum may have, and still be exact in the accumulator, the intermediate and D.
 */
static tilebed_status count_terms(const projection *p, double *terms) {
  const bool chained = tb_op_of(p->call)->has_intermediate;
  const double beta = p->parts[TB_MAIN].beta;
  const double alphas[] = {p->parts[TB_MAIN].alpha, chained ? p->parts[TB_OTHER].alpha : 1};
  const int bits =
      TB_MIN(tb_format_of(p->types.d)->precision, chained ? tb_format_of(p->types.a)->precision : 53);
  const double limit = fmin(tb_precision_of(&(tb_subject){0}, p->types, 1).exact_sum, ldexp(1, bits) - 1);
  *terms = (limit - fabs(beta)) / fmax(fabs(alphas[0]), 1) / fmax(fabs(alphas[1]), 1);
  *terms = floor(chained ? sqrt(*terms) : *terms / tb_op_of(p->call)->parts);
  const bool whole = alphas[0] == rint(alphas[0]) && alphas[1] == rint(alphas[1]) && beta == rint(beta);
  TB_REQUIRE(*terms >= 1 && whole && !(p->positive && fmin(fmin(alphas[0], alphas[1]), beta) < 0),
             "alpha = %g and beta = %g do not keep a D of %s exact", alphas[0], beta,
             tb_type_name(p->types.d));
  return TILEBED_OK;
}

/* Each sum has few terms because A is sparse; or in the second of two products, because B is. */
static tilebed_status fill_inputs(const projection *p) {
  const bool chained = tb_op_of(p->call)->has_intermediate;
  double terms;
  TB_TRY(count_terms(p, &terms));
  for (int part = 0; part < tb_op_of(p->call)->parts; part++) {
    const product *x = &p->parts[part];
    const int64_t period = tb_divide_up(x->a.columns, (int64_t)terms);
    TB_TRY(fill_with_units(p, x->a, "aA"[part], period));
    TB_TRY(fill_with_units(p, x->b, "bB"[part], part == TB_MAIN && chained ? period : 1));
  }
  return encode(p);
}

/* D first, since C may be D. */
static tilebed_status fill_outputs(const projection *p) {
  const tb_device_pattern poison = {.lowest = tb_type_is_integer(p->types.d) ? 99 : NAN, .choices = 1};
  for (int part = 0; part < tb_op_of(p->call)->outputs; part++) {
    TB_TRY(fill(p, p->parts[part].d, 'd', poison));
    if (p->parts[TB_MAIN].beta != 0 || p->call->needs_finite_c)
      TB_TRY(fill_with_units(p, p->parts[part].c, "cC"[part], 1));
  }
  return TILEBED_OK;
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
  if (!p->reference->device || p->count != 1 || slices < 2)
    return tb_device_gemm_batched(p->reference, &whole, p->count);

  /* Equal slices as a batch, then the short one that is left, then the sum of them all. */
  const int64_t slice_length = tb_round_up(tb_divide_up(length, slices), TB_INTERLEAVE),
                full = length / slice_length;
  tb_reference_problem part = {
      rows,      1, slice_length, matrix.view, vector, .c.type = TILEBED_F64, .d = column_at(p->slices, rows),
      .alpha = 1};
  part.a.batch_stride = tb_view_offset(matrix.view, 0, slice_length);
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

/* to = alpha A (B x) + beta C x, or with `adds` + to itself. Where there is an intermediate, x goes through
 * both Bs. */
static tilebed_status project_product(const projection *p, product x, bool adds, double *to) {
  tb_view bx = column_at(p->bx, x.b.rows);
  TB_TRY(multiply(p, 1, x.b, column_at(p->x, 0), NULL, p->bx));
  if (tb_op_of(p->call)->has_intermediate) {
    const product *first = &p->parts[TB_OTHER];
    TB_TRY(multiply(p, first->alpha, first->b, bx, NULL, p->intermediate));
    bx = column_at(p->intermediate, first->b.rows);
    x.a = first->a;
  }
  TB_TRY(multiply(p, x.alpha, x.a, bx, adds ? to : NULL, to));
  return x.beta != 0 && !adds ? multiply(p, x.beta, x.c, column_at(p->x, 0), to, to) : TILEBED_OK;
}

/* No element of x is 0, so none of D goes unseen. */
static tilebed_status project_inputs(const projection *p) {
  const operand x = {column_at(p->x, 0), p->parts[TB_MAIN].d.columns, 1, 1},
                one = {column_at(p->one, 0), 1, 1, 1};
  TB_TRY(fill(p, x, 'x', (tb_device_pattern){.lowest = 1, .choices = X_CHOICES}));
  TB_TRY(fill(p, one, '1', (tb_device_pattern){.lowest = 1, .choices = 1}));
  const tb_op_module *op = tb_op_of(p->call);
  if (op->has_intermediate) return project_product(p, p->parts[TB_MAIN], false, p->want[TB_MAIN]);
  for (int step = 0, each = op->steps / op->outputs; step < op->steps; step++) {
    double scalars[2];
    const tilebed_problem problem = op->step(p->call, step, scalars);
    TB_TRY(project_product(p, product_of(&problem), step % each, p->want[step / each]));
  }
  return TILEBED_OK;
}

static tilebed_status verify(const projection *p, int part, double *chunk, int64_t run, tb_verdict *verdict) {
  tb_device *device = p->reference->device;
  const int64_t m = p->parts[part].d.rows, rows = m * p->count;
  int64_t wrong = 0, first = 0;
  TB_TRY(multiply(p, -1, p->parts[part].d, column_at(p->x, 0), p->want[part], p->residual));
  for (int64_t start = 0; start < rows; start += CHUNK) {
    const int64_t count = TB_MIN(CHUNK, rows - start);
    if (device)
      TB_TRY(device->calls->copy(device, chunk, p->residual + start, (size_t)count * sizeof(double)));
    else
      chunk = p->residual + start;
    for (int64_t i = 0; i < count; i++)
      if (chunk[i] != 0 && wrong++ == 0) first = start + i;
  }
  if (wrong)
    tb_verdict_fail(
        verdict, TB_CHECK_PROJECTION,
        "after run %" PRId64 ", %" PRId64 " of D's %" PRId64 " rows hold a wrong %s; the first is "
        "row %" PRId64 " of product %" PRId64,
        run + 1, wrong, rows, part == TB_OTHER ? "imaginary part" : "element", first % m, first / m);
  return TILEBED_OK;
}

typedef struct {
  tilebed_status (*run)(const tb_call *call, void *context);
  void *context;
  int64_t repeats;
} runs;

static tilebed_status run_and_verify(const projection *p, runs r, double *chunk, tb_verdict *verdict) {
  TB_TRY(fill_inputs(p));
  for (int64_t run = 0; run <= r.repeats && verdict->check == TB_PASSED; run++) {
    TB_TRY(fill_outputs(p));
    if (run == 0) TB_TRY(project_inputs(p));
    TB_TRY(await(p, NULL));
    tilebed_status status = r.run(p->call, r.context);
    if (status == TILEBED_OK) status = await(p, p->call->parts[TB_MAIN].stream);
    if (status != TILEBED_OK) tb_verdict_fail_call(verdict, status);
    for (int part = 0; part < tb_op_of(p->call)->outputs && verdict->check == TB_PASSED; part++)
      TB_TRY(verify(p, part, chunk, run, verdict));
  }
  return TILEBED_OK;
}

tilebed_status tb_projection_check(tb_device_reference *reference, const tb_call *call, uint64_t seed,
                                   int64_t repeats, tilebed_status (*run)(const tb_call *call, void *context),
                                   void *context, tb_verdict *verdict) {
  *verdict = (tb_verdict){.check = TB_PASSED};
  projection p;
  TB_TRY(describe(reference, call, seed, &p));
  const tilebed_problem *main_part = &call->parts[TB_MAIN];
  const int64_t rows = main_part->m * p.count,
                depth = TB_MAX(main_part->k, p.parts[TB_OTHER].b.rows) * p.count;
  tb_device *device = reference->device;
  void *memory;
  TB_TRY(tb_memory_allocate(
      device, (size_t)(1 + main_part->n + 2 * depth + 3 * rows + 2 * BUSY_THREADS) * sizeof(double),
      &memory));
  p.one = memory;
  p.x = p.one + 1;
  p.bx = p.x + main_part->n;
  p.intermediate = p.bx + depth;
  p.want[TB_MAIN] = p.intermediate + depth;
  p.want[TB_OTHER] = p.want[TB_MAIN] + rows;
  p.residual = p.want[TB_OTHER] + rows;
  p.slices = p.residual + rows;
  tb_growable chunk = {0};
  tilebed_status status = tb_reserve(&chunk, TB_MIN(rows, CHUNK), sizeof(double));
  if (status == TILEBED_OK) status = run_and_verify(&p, (runs){run, context, repeats}, chunk.data, verdict);
  free(chunk.data);
  tb_memory_release(device, memory);
  return status;
}
