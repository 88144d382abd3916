/* Every pass of tilebed.conv, on contiguous arrays whose channels come last. */
#include "operation.h"

#include <tilebed/conv.h>

enum { OUT, A, B, BIAS, ACTIVATION, PASS, SHAPE, STRIDE, BEFORE, AFTER, DILATION, GROUPS, MATH };

static const char *const passes[] = {"forward", "data_gradient", "weight_gradient", NULL};
static const char *const maths[] = {"plain", "tf32", NULL};

/* The Python side has checked that the shapes agree. */
static tilebed_conv_shape shape_of(const tb_py_value *v, const tb_py_value *x, const tb_py_value *w) {
  tilebed_conv_shape shape = {
      .images = x->shape[0], .channels = w->shape[w->rank - 1], .filters = w->shape[0] / v[GROUPS].integer};
  tilebed_conv_axis *axes[] = {&shape.width, &shape.height, &shape.depth};
  for (int i = 0; i < x->rank - 2; i++)
    *axes[x->rank - 3 - i] =
        (tilebed_conv_axis){x->shape[i + 1],    w->shape[i + 1],      v[BEFORE].shape[i],
                            v[STRIDE].shape[i], v[DILATION].shape[i], v[AFTER].shape[i] - v[BEFORE].shape[i]};
  return shape;
}

/* A group has a slice of each pixel's channels, and a run of the filters. */
static tilebed_input group_of(const tb_py_value *array, bool is_filters, int64_t groups) {
  const int64_t channels = array->shape[array->rank - 1];
  if (!is_filters)
    return (tilebed_input){array->data, array->type, .ld = channels, .batch_stride = channels / groups};
  return (tilebed_input){array->data, array->type, .batch_stride = tb_py_elements(array) / groups};
}

static tilebed_status conv(tb_py_call *call) {
  tb_py_value *v = call->values;
  const tilebed_conv_pass pass = (tilebed_conv_pass)v[PASS].integer;
  const tb_py_value *x = &v[pass == TILEBED_CONV_DATA_GRADIENT ? OUT : A],
                    *w = &v[pass == TILEBED_CONV_WEIGHT_GRADIENT ? OUT : B];
  const int64_t groups = v[GROUPS].integer;
  tilebed_input arrays[B + 1];
  for (int i = OUT; i <= B; i++) {
    TB_TRY(tb_py_require_type(&v[i]));
    if (!tb_py_is_contiguous(&v[i])) return tb_py_refuse_strides(call, &v[i]);
    arrays[i] = group_of(&v[i], &v[i] == w, groups);
    if (i != OUT && v[MATH].integer && arrays[i].type == TILEBED_F32) arrays[i].type = TILEBED_TF32;
  }
  tilebed_conv_problem problem = {
      pass,
      shape_of(v, x, w),
      {.a = arrays[A],
       .b = arrays[B],
       .d = {v[OUT].data, v[OUT].type, .ld = arrays[OUT].ld, .batch_stride = arrays[OUT].batch_stride},
       .activation = (tilebed_activation)v[ACTIVATION].integer,
       .batch = {.kind = TILEBED_STRIDED, .count = groups},
       .stream = call->stream}};
  TB_TRY(tb_py_vector(call, &v[BIAS], 1, arrays[OUT].ld, &problem.product.bias));
  if (problem.product.bias.axis == TILEBED_PER_COLUMN)
    problem.product.bias.batch_stride = arrays[OUT].batch_stride;
  return tilebed_conv(call->handle, &problem);
}

static const tb_py_parameter parameters[] = {{"the result", .kind = TB_PY_OUTPUT},
                                             {"x", .kind = TB_PY_INPUT},
                                             {"weight", .kind = TB_PY_INPUT},
                                             {"bias", TB_PY_INPUT, .optional = true},
                                             {"activation", TB_PY_WORD, .optional = true, tb_py_activations},
                                             {"kind", TB_PY_WORD, .words = passes},
                                             {"shape", .kind = TB_PY_UNUSED},
                                             {"stride", .kind = TB_PY_INTEGERS},
                                             {"padding", .kind = TB_PY_INTEGERS},
                                             {"padding", .kind = TB_PY_INTEGERS},
                                             {"dilation", .kind = TB_PY_INTEGERS},
                                             {"groups", .kind = TB_PY_INTEGER},
                                             {"math", TB_PY_WORD, .words = maths},
                                             {"out_dtype", .kind = TB_PY_UNUSED},
                                             {0}};
TB_PY_OPERATION(conv, parameters)
