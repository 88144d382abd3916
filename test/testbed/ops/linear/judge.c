/* What each element of a layer's outputs should be, how far from that it may be, and whether it is.
 * docs/linear.md derives the bounds. As in the harness's judge, a value must lie between the roundings of the
 * two ends of its bound. */
#include "testbed/ops/linear/layer.h"

#include "reference/numbers.h"
#include "testbed/core/precision.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

enum { LEAST_SAMPLES = 32, SCALED_FEATURES = 128 };
static const double E4M3_LARGEST = 448;

/* `want`, `bound`, `typical` and `got` are m x n. The rest is scratch for one expert. */
typedef struct {
  const tb_layer *layer;
  tb_verdict *verdict;
  tb_precision precision;
  double *want, *bound, *typical, *got;
  bool *is_owned; /* of each row, by an expert */
  double *all_x, *x, *w, *bias, *sums, *magnitudes;
} judge;

static bool is_passing(const judge *j) { return j->verdict->check == TB_PASSED; }

/* ---- The references ---- */

static tb_view view_of(const tb_layer *layer, int which, int64_t matrix, bool is_live) {
  if (!layer->used[which]) return (tb_view){0};
  return (is_live ? tb_tensor_live : tb_tensor_image)(&layer->tensors[which], matrix);
}

/* An expert's W, or `rows` of x that have one matrix of scales. */
static tb_quantized quantized(const tb_layer *layer, int which, int64_t matrix, layer_rows rows,
                              bool is_live) {
  const tilebed_linear_problem *a = &layer->args;
  const tilebed_scales *s = which == LAYER_X ? &a->x.scales : &a->w.scales;
  return (tb_quantized){.rows = rows.count,
                        .columns = a->k,
                        .codes = tb_view_at(view_of(layer, which, matrix, is_live), 0, rows.first, 0),
                        .scales = view_of(layer, LAYER_SCALES + which, matrix, is_live),
                        .zeros =
                            which == LAYER_W ? view_of(layer, LAYER_ZEROS, matrix, is_live) : (tb_view){0},
                        .block_rows = s->block_rows ? s->block_rows : rows.count,
                        .block_columns = s->block_columns ? s->block_columns : a->k,
                        .zero_point = which == LAYER_W ? a->w.zero_point : 0,
                        .rounded_to = a->x.type == TILEBED_E4M3 ? TILEBED_F64 : a->x.type};
}

static tilebed_status dequantize_on_device(tb_device *device, const tb_quantized *q, double *values) {
  const size_t bytes = (size_t)(q->rows * q->columns) * sizeof(double);
  void *memory;
  TB_TRY(device->calls->allocate(device, bytes, &memory));
  tilebed_status status = tb_device_dequantize(&(tb_device_reference){.device = device}, q, memory);
  if (status == TILEBED_OK) status = device->calls->copy(device, values, memory, bytes);
  device->calls->release(device, memory);
  return status;
}

/* Where it is affordable, the device's reference reads the subject's own memory, and must agree. */
static tilebed_status dequantize(const judge *j, int which, int64_t matrix, layer_rows rows, double *values) {
  tb_quantized q = quantized(j->layer, which, matrix, rows, false);
  tb_host_dequantize(&q, values);
  tb_device *device = j->layer->subject->device;
  if (!device || matrix > 1) return TILEBED_OK;
  q = quantized(j->layer, which, matrix, rows, true);
  q.rows = TB_MIN(q.rows, (device->info.simulated ? 1 << 10 : 1 << 18) / q.columns + 1);
  double *seen = malloc((size_t)(q.rows * q.columns) * sizeof(double));
  if (!seen) return tb_host_status(false);
  const tilebed_status status = dequantize_on_device(device, &q, seen);
  for (int64_t i = 0; status == TILEBED_OK && i < q.rows * q.columns && is_passing(j); i++)
    if (seen[i] != values[i] && !(isnan(seen[i]) && isnan(values[i])))
      tb_verdict_fail(j->verdict, TB_CHECK_REFERENCES,
                      "%s(%" PRId64 ", %" PRId64
                      ") is %.17g by the host's reference and %.17g by the device's",
                      which == LAYER_X ? "x" : "W", i / q.columns, i % q.columns, values[i], seen[i]);
  free(seen);
  return status;
}

static tilebed_status multiply(const judge *j, int64_t rows, double *sums) {
  const int64_t k = j->layer->args.k, columns = j->layer->w_rows;
  return tb_host_status(tb_host_gemm(&(tb_reference_problem){
      rows, columns, k, tb_view_of_doubles(j->x, k), tb_transposed(tb_view_of_doubles(j->w, k)),
      .d = tb_view_of_doubles(sums, columns), .alpha = 1}));
}

static tilebed_status sum_expert(const judge *j, int64_t expert, layer_rows rows) {
  const tb_layer *layer = j->layer;
  const int64_t k = layer->args.k;
  const int32_t *indices = view_of(layer, LAYER_INDICES, 0, false).data;
  if (layer->args.x.scales.expert_stride) {
    TB_TRY(dequantize(j, LAYER_X, expert, rows, j->x));
  } else {
    for (int64_t i = 0; i < rows.count; i++) {
      const int64_t row =
          indices ? TB_MAX(0, TB_MIN(indices[rows.first + i], layer->args.x.rows - 1)) : rows.first + i;
      memcpy(j->x + i * k, j->all_x + row * k, (size_t)k * sizeof(double));
    }
  }
  TB_TRY(dequantize(j, LAYER_W, expert, (layer_rows){0, layer->w_rows}, j->w));
  TB_TRY(multiply(j, rows.count, j->sums));
  for (int64_t i = 0; i < rows.count * k; i++) j->x[i] = fabs(j->x[i]);
  for (int64_t i = 0; i < layer->w_rows * k; i++) j->w[i] = fabs(j->w[i]);
  if (layer->used[LAYER_BIAS])
    tb_read_matrix(tb_view_at(view_of(layer, LAYER_BIAS, 0, false), 0, 0, expert * layer->w_rows), 1,
                   layer->w_rows, j->bias);
  return multiply(j, rows.count, j->magnitudes);
}

/* ---- Bounds ---- */

typedef struct {
  double value, bound, typical;
} estimate;

/* The sum of a token with a row of W, and its bias. Another's kernel may scale its sums instead of its
 * weights. */
static estimate linear_term(const judge *j, int64_t token, int64_t row) {
  const tb_layer *layer = j->layer;
  const tb_precision *precision = &j->precision;
  const tb_data data = layer->problem->data;
  const tb_types types = layer->problem->types;
  const double sum = j->sums[token * layer->w_rows + row],
               magnitude = j->magnitudes[token * layer->w_rows + row];
  const double size = magnitude + fabs(j->bias[row]);
  const bool is_exact = data == TB_DATA_WIDE_B
                            ? types.a != TILEBED_E4M3 && !layer->args.bias && layer->subject->handle
                            : data != TB_DATA_UNIFORM && size <= 0x1p24 * LAYER_UNIT;
  if (is_exact) return (estimate){sum + j->bias[row], 0, 0};
  const double unrounded =
      !layer->subject->handle && types.a != types.b ? ldexp(1, -tb_format_of(types.a)->precision) : 0;
  const double wander = fabs(sum) + magnitude / sqrt((double)layer->args.k);
  return (estimate){
      sum + j->bias[row],
      (precision->worst + unrounded) * magnitude + precision->underflow + precision->epilogue * size,
      (precision->typical + unrounded) * wander + precision->epilogue * (wander + fabs(j->bias[row]))};
}

/* No activation's slope passes 1.13, and the smooth ones are x times a factor that is good to a few
 * roundoffs. */
static estimate activated(const judge *j, estimate x) {
  const tilebed_activation activation = j->layer->args.activation;
  if (activation == TILEBED_IDENTITY) return x;
  if (activation == TILEBED_RELU) return (estimate){x.value < 0 ? 0 : x.value, x.bound, x.typical};
  const double own = j->precision.epilogue * fabs(x.value) + FLT_MIN;
  return (estimate){tb_activate(activation, x.value), 1.13 * x.bound + own, 1.13 * x.typical + own};
}

static estimate output_of(const judge *j, int64_t token, int64_t feature) {
  const tilebed_gating gating = j->layer->args.gating;
  const bool interleaved = gating == TILEBED_GATE_INTERLEAVED;
  const estimate gate = activated(j, linear_term(j, token, interleaved ? 2 * feature : feature));
  if (!gating) return gate;
  const estimate up = linear_term(j, token, interleaved ? 2 * feature + 1 : j->layer->args.n + feature);
  const double value = gate.value * up.value,
               error = fabs(gate.value) * up.bound + fabs(up.value) * gate.bound + gate.bound * up.bound,
               rounding = error || (float)value != value ? 0x1p-24 * (fabs(value) + error) + FLT_TRUE_MIN : 0;
  return (estimate){value, error + rounding,
                    fabs(gate.value) * up.typical + fabs(up.value) * gate.typical + gate.bound * up.bound +
                        rounding};
}

static tilebed_status expect(const judge *j) {
  const tb_layer *layer = j->layer;
  const int64_t n = layer->args.n;
  if (!layer->args.x.scales.expert_stride)
    TB_TRY(dequantize(j, LAYER_X, 0, (layer_rows){0, layer->args.x.rows}, j->all_x));
  for (int64_t expert = 0; expert < layer->matrices; expert++) {
    const layer_rows rows = ((const layer_rows *)layer->rows.data)[expert];
    if (rows.count) TB_TRY(sum_expert(j, expert, rows));
    for (int64_t i = 0; i < rows.count * n; i++) {
      const estimate y = output_of(j, i / n, i % n);
      const int64_t at = rows.first * n + i;
      j->want[at] = y.value, j->bound[at] = isnan(y.value) ? 0 : y.bound, j->typical[at] = y.typical;
      j->is_owned[at / n] = true;
    }
  }
  return TILEBED_OK;
}

/* ---- An e4m3 y ---- */

/* Written so that a NaN fails unless it is wanted. */
static bool is_within(double got, double low, double high) {
  return (got >= low && got <= high) || (isnan(got) && isnan(low));
}

/* Raises the range of a largest magnitude to take in `count` more elements. NaN counts as the largest. */
static void take_in(const judge *j, int64_t first, int64_t count, double range[2]) {
  for (int64_t i = first; i < first + count; i++)
    for (int end = 0; end < 2; end++) {
      const double magnitude = fabs(j->want[i]) + (end ? j->bound[i] : -j->bound[i]);
      if (isnan(magnitude) || magnitude > range[end]) range[end] = magnitude;
    }
}

/* What a tensor of one element held before the call. */
static double scalar_of(const judge *j, int which) {
  double value;
  tb_read_matrix(view_of(j->layer, which, 0, false), 1, 1, &value);
  return value;
}

static void judge_amax(const judge *j) {
  const double before = scalar_of(j, LAYER_AMAX), got = *(const float *)j->layer->results[LAYER_AMAX].data;
  double range[] = {before, before};
  take_in(j, 0, j->layer->args.m * j->layer->args.n, range);
  if (!is_within(got, range[0], range[1]))
    tb_verdict_fail(j->verdict, TB_CHECK_BOUND, "amax is %.9g, but should be from %.9g to %.9g", got,
                    range[0], range[1]);
}

static double written_scale(const judge *j, int64_t row, int64_t block) {
  const tb_tensor *tensor = &j->layer->tensors[LAYER_SCALES + LAYER_Y];
  const tb_matrix shape = tb_tensor_matrix(tensor, 0);
  float *matrix =
      (float *)j->layer->results[LAYER_SCALES + LAYER_Y].data + row / shape.rows * shape.rows * shape.columns;
  row %= shape.rows;
  return matrix[tensor->form.layout ? block * shape.rows + row : row * shape.columns + block];
}

/* A block's scale is judged first, and its elements are then judged by the scale that was written. */
static void divide_by_scales(const judge *j) {
  const tilebed_linear_problem *a = &j->layer->args;
  for (int64_t row = 0; row < a->m && is_passing(j); row++)
    for (int64_t first = 0; first < a->n && is_passing(j); first += SCALED_FEATURES) {
      const int64_t at = row * a->n + first, count = TB_MIN(SCALED_FEATURES, a->n - first);
      double range[] = {E4M3_LARGEST * FLT_MIN, E4M3_LARGEST * FLT_MIN};
      if (!j->is_owned[row]) range[0] = range[1] = NAN; /* as it was */
      take_in(j, at, count, range);
      const double scale = a->y.scales.block_rows ? written_scale(j, row, first / SCALED_FEATURES)
                                                  : scalar_of(j, LAYER_SCALES + LAYER_Y);
      if (a->y.scales.block_rows &&
          !is_within(scale * E4M3_LARGEST, range[0] * (1 - 0x1p-22), range[1] * (1 + 0x1p-22)))
        tb_verdict_fail(j->verdict, TB_CHECK_BOUND,
                        "y's scale (%" PRId64 ", %" PRId64 ") is %.9g, but should be %.9g", row,
                        first / SCALED_FEATURES, scale, range[1] / E4M3_LARGEST);
      for (int64_t i = at; i < at + count; i++) {
        j->want[i] /= scale, j->typical[i] = j->typical[i] / scale + 0x1p-21 * fabs(j->want[i]);
        j->bound[i] =
            isnan(j->want[i]) ? 0 : j->bound[i] / scale * (1 + 0x1p-21) + 0x1p-21 * fabs(j->want[i]);
      }
    }
}

/* ---- y ---- */

static void report(const judge *j) {
  tb_wrong_elements *wrong = &j->verdict->wrong;
  const tb_view before = tb_view_at(view_of(j->layer, LAYER_Y, 0, false), 0, wrong->row, wrong->column),
                after = tb_view_at(tb_packed_view(j->layer->results[LAYER_Y].data, before.type,
                                                  j->layer->args.y.layout, wrong->m, wrong->n),
                                   0, wrong->row, wrong->column);
  const tb_check check = !j->is_owned[wrong->row] && !j->layer->fields.clears_rest ? TB_CHECK_GUARD
                         : !memcmp(before.data, after.data, (size_t)tb_type_bytes(before.type))
                             ? TB_CHECK_UNWRITTEN
                         : isnan(wrong->want)    ? TB_CHECK_SPECIAL
                         : !isfinite(wrong->got) ? TB_CHECK_POISON
                         : wrong->bound == 0     ? TB_CHECK_EXACT
                                                 : TB_CHECK_BOUND;
  if (check == TB_CHECK_GUARD)
    tb_verdict_fail(j->verdict, check,
                    "y(%" PRId64 ", %" PRId64 ") was written, but its row belongs to no expert", wrong->row,
                    wrong->column);
  else
    tb_verdict_fail(
        j->verdict, check,
        "y(%" PRId64 ", %" PRId64 ") is %.9g, but should be %.9g within %.3g before it is rounded; %" PRId64
        " of %" PRId64 " elements are wrong",
        wrong->row, wrong->column, wrong->got, wrong->want, wrong->bound, wrong->count, wrong->m * wrong->n);
}

/* The RMS test counts only the error that the rounding to y's type cannot explain. */
static void judge_y(const judge *j) {
  const tilebed_linear_problem *a = &j->layer->args;
  const tb_format *format = tb_format_of(a->y.type);
  tb_wrong_elements *wrong = &j->verdict->wrong;
  double squares = 0, samples = 0;
  tb_read_matrix(tb_packed_view(j->layer->results[LAYER_Y].data, a->y.type, a->y.layout, a->m, a->n), a->m,
                 a->n, j->got);
  for (int64_t i = 0; i < a->m * a->n; i++) {
    const double rest = a->experts.clears_rest ? 0 : NAN; /* which y held before the call */
    const double got = j->got[i], want = j->is_owned[i / a->n] ? j->want[i] : rest;
    double range[] = {want - j->bound[i], want + j->bound[i]};
    tb_round_to(a->y.type, range, 2);
    if (!is_within(got, range[0], range[1])) {
      if (!wrong->count)
        tb_wrong_begin(wrong, 0, a->m, a->n), wrong->got = got, wrong->want = want,
                                              wrong->bound = j->bound[i];
      tb_wrong_add(wrong, i / a->n, i % a->n);
    }
    const double excess =
        fabs(got - want) - ldexp(fabs(got) + ldexp(1, format->min_exponent), -format->precision);
    if (excess > 0 && fabs(got) < format->highest) squares += pow(excess / j->typical[i], 2);
    if (j->is_owned[i / a->n]) samples++;
  }
  if (wrong->count)
    report(j);
  else if (j->layer->problem->data == TB_DATA_UNIFORM && samples >= LEAST_SAMPLES && squares > samples)
    tb_verdict_fail(
        j->verdict, TB_CHECK_RMS,
        "every element is within its worst-case bound, but the RMS error is %.3g times the most that sums "
        "in f32 allow",
        sqrt(squares / samples));
}

static tilebed_status judge_all(judge *j) {
  TB_TRY(expect(j));
  if (is_passing(j) && j->layer->args.y.amax) judge_amax(j);
  if (is_passing(j) && j->layer->args.y.scales.data) divide_by_scales(j);
  if (is_passing(j)) judge_y(j);
  return TILEBED_OK;
}

tilebed_status tb_layer_judge(const tb_layer *layer, tb_verdict *verdict) {
  const tilebed_linear_problem *a = &layer->args;
  const tb_types multiplied = {a->x.type, a->x.type, TILEBED_F32, TILEBED_F32};
  judge j = {layer, verdict, .precision = tb_precision_of(layer->subject, multiplied, a->k)};
  const struct {
    double **array;
    int64_t count;
  } arrays[] = {{&j.want, a->m * a->n},          {&j.bound, a->m * a->n},
                {&j.typical, a->m * a->n},       {&j.got, a->m * a->n},
                {&j.all_x, a->x.rows * a->k},    {&j.x, a->m * a->k},
                {&j.w, layer->w_rows * a->k},    {&j.bias, layer->w_rows},
                {&j.sums, a->m * layer->w_rows}, {&j.magnitudes, a->m * layer->w_rows}};
  bool has_memory = (j.is_owned = calloc((size_t)a->m, sizeof(bool))) != NULL;
  for (size_t i = 0; i < TB_COUNT(arrays); i++)
    has_memory &= (*arrays[i].array = calloc((size_t)arrays[i].count, sizeof(double))) != NULL;
  const tilebed_status status = has_memory ? judge_all(&j) : tb_host_status(false);
  for (size_t i = 0; i < TB_COUNT(arrays); i++) free(*arrays[i].array);
  free(j.is_owned);
  return status;
}
