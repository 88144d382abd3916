/* tilebed.fused_linear and tilebed.pack_weight. The Python side has checked the shapes of x, the weights and
 * the result, and worked out the blocks of the scales. */
#include "operation.h"

#include "base/arithmetic.h"
#include "base/types.h"

#include <inttypes.h>
#include <tilebed/linear.h>

/* What describes the weights, in the order of WeightForm in fused_linear.py. */
enum { TYPE, FORMAT, ROWS, COLUMNS, EXPERTS, BLOCK_ROWS, BLOCK_COLUMNS, ZERO_POINT };

static const char *const gatings[] = {"none", "stacked", "interleaved", NULL};

static tilebed_status require_type(const tb_py_value *array, tilebed_type type) {
  TB_REQUIRE(!array->given || array->type == type, "%s must have the type %s", array->name,
             tb_type_name(type));
  return TILEBED_OK;
}

/* An array that is None, or that has `count` contiguous elements. */
static tilebed_status take_run(tb_py_call *call, const tb_py_value *array, int64_t count) {
  if (!array->given) return TILEBED_OK;
  TB_REQUIRE(tb_py_elements(array) == count, "%s has the shape %s, but must have %" PRId64 " elements",
             array->name, tb_py_shape(array).text, count);
  return tb_py_is_contiguous(array) ? TILEBED_OK : tb_py_refuse_strides(call, array);
}

/* The last two dimensions of an array of any type, whose rows must be contiguous and aligned. */
static tilebed_status take_rows(tb_py_call *call, const tb_py_value *array, int64_t *ld_bytes) {
  const int64_t *shape = array->shape + array->rank - 2, *strides = array->strides + array->rank - 2;
  const int64_t length = shape[1] * array->bits / 8;
  *ld_bytes = shape[0] > 1 ? strides[0] * array->bits / 8 : tb_round_up(length, 16);
  const bool is_usable = (shape[1] == 1 || strides[1] == 1) && *ld_bytes >= length &&
                         (array->rank == 2 || array->strides[0] * array->bits / 8 >= shape[0] * *ld_bytes);
  const bool copy_helps = length % 16 == 0 && ((uintptr_t)array->data | (uint64_t)*ld_bytes) % 16;
  return (is_usable && !copy_helps) || tb_py_is_contiguous(array) ? TILEBED_OK
                                                                  : tb_py_refuse_strides(call, array);
}

/* A vector has one value for each row. */
static tilebed_status take_scales(tb_py_call *call, tb_py_value *array, tilebed_scales *scales) {
  scales->data = array->data;
  if (!array->given) return TILEBED_OK;
  if (array->rank < 2) return take_run(call, array, tb_py_elements(array));
  tilebed_input matrix;
  if (array->bits == 8) array->type = TILEBED_U8;
  TB_TRY(tb_py_matrix(call, array, &matrix));
  scales->layout = matrix.layout, scales->ld = matrix.ld;
  if (array->rank == 2) return TILEBED_OK;
  scales->expert_stride = array->shape[0] > 1 ? array->strides[0] : 0;
  return array->shape[0] == 1 || scales->expert_stride > 0 ? TILEBED_OK : tb_py_refuse_strides(call, array);
}

/* `v` has the weights, their scales, their zero points and their form, in that order. */
static tilebed_status take_weights(tb_py_call *call, tb_py_value *v, tilebed_linear_problem *p) {
  tb_py_value *data = &v[0], *scales = &v[1], *zeros = &v[2];
  const int64_t *form = v[3].shape;
  tilebed_weights *w = &p->w;
  *w = (tilebed_weights){.data = data->data,
                         .type = form[TYPE] ? (tilebed_type)form[TYPE] : data->type,
                         .format = (tilebed_weight_format)form[FORMAT],
                         .scales = {scales->data, (int32_t)form[BLOCK_ROWS], (int32_t)form[BLOCK_COLUMNS]},
                         .zeros = zeros->data,
                         .zero_point = (int32_t)form[ZERO_POINT]};
  p->n = form[ROWS] / (p->gating ? 2 : 1), p->k = form[COLUMNS], p->experts.count = form[EXPERTS];
  if (!w->type) return tb_py_require_type(data);
  if (w->type != TILEBED_E2M1)
    TB_TRY(require_type(scales, p->x.type == TILEBED_E4M3 ? TILEBED_F32 : p->x.type));
  TB_REQUIRE(w->type != TILEBED_E2M1 || !scales->given || scales->bits == 8, "%s must be e8m0 bytes",
             scales->name);
  if (w->format) {
    for (int i = 0; i < 3; i++) TB_TRY(take_run(call, &v[i], tb_py_elements(&v[i])));
    return TILEBED_OK;
  }
  TB_REQUIRE(!zeros->given || zeros->bits == 8, "%s must have a byte for each scale", zeros->name);
  if (zeros->given) TB_TRY(take_run(call, zeros, tb_py_elements(scales)));
  if (zeros->given) TB_TRY(take_run(call, scales, tb_py_elements(scales))); /* so that the two lie alike */
  int64_t ld_bytes;
  TB_TRY(take_rows(call, data, &ld_bytes));
  w->ld = tb_elements_in(w->type, ld_bytes);
  if (data->rank == 3) w->expert_stride = tb_elements_in(w->type, data->strides[0] * data->bits / 8);
  return zeros->given ? TILEBED_OK : take_scales(call, scales, &w->scales);
}

/* ---- Packing ---- */

static tilebed_status pack_weight(tb_py_call *call) {
  enum { OUT, WEIGHT, SCALES, GATING = WEIGHT + 4, IS_F16 };
  tb_py_value *v = call->values;
  tilebed_linear_problem p = {.x.type = v[IS_F16].integer ? TILEBED_F16 : TILEBED_BF16,
                              .gating = (tilebed_gating)v[GATING].integer,
                              .stream = call->stream};
  size_t bytes;
  TB_TRY(take_weights(call, &v[WEIGHT], &p));
  TB_TRY(tilebed_linear_packed_bytes(&p, &bytes));
  TB_REQUIRE((int64_t)bytes == tb_py_elements(&v[OUT]) * v[OUT].bits / 8, "the packed weights need %zu bytes",
             bytes);
  return tilebed_linear_pack(call->handle, &p, v[OUT].data, &p.w);
}

/* clang-format off */
#define WEIGHT_PARAMETERS \
  {"weight", .kind = TB_PY_INPUT}, {"weight_scales", TB_PY_INPUT, .optional = true}, \
  {"weight_zeros", TB_PY_INPUT, .optional = true}, {"form", .kind = TB_PY_INTEGERS}, \
  {"gating", TB_PY_WORD, .optional = true, gatings}
/* clang-format on */

static const tb_py_parameter pack_parameters[] = {
    {"the result", .kind = TB_PY_OUTPUT}, WEIGHT_PARAMETERS, {"is_f16", .kind = TB_PY_INTEGER}, {0}};
TB_PY_OPERATION(pack_weight, pack_parameters)

/* ---- The layer ---- */

enum {
  X,
  WEIGHT,
  GATING = WEIGHT + 4,
  BIAS,
  ACTIVATION,
  X_SCALES,
  X_BLOCK,
  OFFS,
  COUNTS,
  INDICES,
  TYPICAL_ROWS,
  OUT_SCALE = TYPICAL_ROWS + 3
};

static tilebed_status take_tokens(tb_py_call *call, tb_py_value *v, tilebed_linear_problem *p) {
  int64_t ld_bytes;
  if (!tb_py_merge_rows(&v[X])) return tb_py_refuse_strides(call, &v[X]);
  TB_TRY(take_rows(call, &v[X], &ld_bytes));
  p->x =
      (tilebed_tokens){.data = v[X].data,
                       .type = v[X].type,
                       .ld = tb_elements_in(v[X].type, ld_bytes),
                       .scales = {.block_rows = (int32_t)v[X_BLOCK].shape[0], (int32_t)v[X_BLOCK].shape[1]},
                       .indices = v[INDICES].data,
                       .rows = v[X].shape[0]};
  TB_TRY(require_type(&v[X_SCALES], TILEBED_F32));
  const bool by_expert = v[COUNTS].given && !v[INDICES].given && v[X_SCALES].rank == 3 &&
                         v[X_SCALES].shape[0] == p->experts.count;
  if (v[X_SCALES].rank > 2 && !by_expert && !tb_py_merge_rows(&v[X_SCALES]))
    return tb_py_refuse_strides(call, &v[X_SCALES]);
  TB_TRY(take_scales(call, &v[X_SCALES], &p->x.scales));
  for (int i = OFFS; i <= INDICES; i++) {
    TB_TRY(require_type(&v[i], TILEBED_S32));
    TB_TRY(take_run(call, &v[i], i == INDICES ? p->m : p->experts.count));
  }
  p->experts.ends = v[OFFS].data, p->experts.counts = v[COUNTS].data, p->experts.clears_rest = v[OFFS].given;
  p->experts.typical_rows = v[TYPICAL_ROWS].integer;
  return TILEBED_OK;
}

/* `y` may have its scales and amax already. */
static tilebed_status run_layer(tb_py_call *call, tb_py_value *out, tb_py_value *v, tilebed_linear_output y) {
  tilebed_input matrix;
  TB_TRY(tb_py_require_type(&v[X]));
  if (!tb_py_merge_rows(out)) return tb_py_refuse_strides(call, out);
  TB_TRY(tb_py_matrix(call, out, &matrix));
  y.data = out->data, y.type = matrix.type, y.layout = matrix.layout, y.ld = matrix.ld;
  tilebed_linear_problem p = {.m = out->shape[0],
                              .x.type = v[X].type,
                              .y = y,
                              .bias = v[BIAS].data,
                              .bias_type = v[BIAS].type,
                              .activation = (tilebed_activation)v[ACTIVATION].integer,
                              .gating = (tilebed_gating)v[GATING].integer,
                              .stream = call->stream};
  TB_TRY(take_weights(call, &v[WEIGHT], &p));
  TB_TRY(take_tokens(call, v, &p));
  if (v[BIAS].given) TB_TRY(tb_py_require_type(&v[BIAS]));
  TB_TRY(take_run(call, &v[BIAS], TB_MAX(p.experts.count, 1) * p.n * (p.gating ? 2 : 1)));
  return tilebed_linear(call->handle, &p);
}

/* `v` are the values after the results. */
static tilebed_status run_scaled(tb_py_call *call, tb_py_value *v, float *amax) {
  const tb_py_value *scale = &v[OUT_SCALE];
  TB_TRY(require_type(scale, TILEBED_F32));
  TB_TRY(take_run(call, scale, 1));
  return run_layer(call, call->values, v, (tilebed_linear_output){.scales.data = scale->data, .amax = amax});
}

static tilebed_status fused_linear(tb_py_call *call) { return run_scaled(call, call->values + 1, NULL); }

static tilebed_status fused_linear_amax(tb_py_call *call) {
  return run_scaled(call, call->values + 2, call->values[1].data);
}

/* Its second result is the transpose of y's scales. */
static tilebed_status fused_linear_blockwise(tb_py_call *call) {
  const tilebed_scales scales = {call->values[1].data, 1, 128, .layout = TILEBED_COLUMN_MAJOR};
  return run_layer(call, call->values, call->values + 2, (tilebed_linear_output){.scales = scales});
}

/* clang-format off */
#define LAYER_PARAMETERS \
  {"x", .kind = TB_PY_INPUT}, WEIGHT_PARAMETERS, {"bias", TB_PY_INPUT, .optional = true}, \
  {"activation", TB_PY_WORD, .optional = true, tb_py_activations}, {"x_scales", TB_PY_INPUT, .optional = true}, \
  {"x_block", .kind = TB_PY_INTEGERS}, {"offs", TB_PY_INPUT, .optional = true}, \
  {"counts", TB_PY_INPUT, .optional = true}, {"indices", TB_PY_INPUT, .optional = true}, \
  {"typical_rows", .kind = TB_PY_INTEGER}, {"out_dtype", .kind = TB_PY_UNUSED}, \
  {"packed_for", .kind = TB_PY_UNUSED}
/* clang-format on */

static const tb_py_parameter parameters[] = {
    {"out", .kind = TB_PY_OUTPUT}, LAYER_PARAMETERS, {"out_scale", TB_PY_INPUT, .optional = true}, {0}};
TB_PY_OPERATION(fused_linear, parameters)

static const tb_py_parameter amax_parameters[] = {{"the result", .kind = TB_PY_OUTPUT},
                                                  {"its amax", .kind = TB_PY_OUTPUT},
                                                  LAYER_PARAMETERS,
                                                  {"out_scale", TB_PY_INPUT, .optional = true},
                                                  {0}};
TB_PY_OPERATION(fused_linear_amax, amax_parameters)

static const tb_py_parameter blockwise_parameters[] = {
    {"the result", .kind = TB_PY_OUTPUT}, {"its scales", .kind = TB_PY_OUTPUT}, LAYER_PARAMETERS, {0}};
TB_PY_OPERATION(fused_linear_blockwise, blockwise_parameters)
