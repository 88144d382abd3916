/* A convolution's subject and problems, between C and tilebed/testing/_conv.py. */
#include "testbed.h"

#include "base/arithmetic.h"
#include "base/types.h"

/* (address, type, shape, strides) of a tensor in the order of its memory: `count` of depth x height x width x
 * channels. `count_ld` is the distance between those, or 0 where they follow each other. */
static PyObject *tensor(const void *data, tilebed_type type, int64_t count, const int64_t sizes[3],
                        int64_t channels, int64_t pixel_ld, int64_t count_ld) {
  const int64_t row = sizes[2] * pixel_ld, plane = sizes[1] * row;
  return Py_BuildValue("Ns(lllll)(lllll)", PyLong_FromVoidPtr((void *)data), tb_type_name(type), count,
                       sizes[0], sizes[1], sizes[2], channels, count_ld ? count_ld : sizes[0] * plane, plane,
                       row, pixel_ld, INT64_C(1));
}

PyObject *tb_py_conv_operands(const tilebed_conv_problem *problem) {
  const tilebed_conv_shape *s = &problem->shape;
  const tilebed_problem *p = &problem->product;
  const tilebed_conv_axis axes[] = {s->depth, s->height, s->width};
  int64_t x[3], w[3], y[3];
  PyObject *geometry = PyTuple_New(3);
  if (!geometry) return NULL;
  for (int i = 0; i < 3; i++) {
    const tilebed_conv_axis a = axes[i];
    x[i] = TB_MAX(a.size, 1), w[i] = TB_MAX(a.filter, 1), y[i] = tilebed_conv_output_size(a);
    PyTuple_SetItem(geometry, i, Py_BuildValue("lll", TB_MAX(a.stride, 1), a.padding, TB_MAX(a.dilation, 1)));
  }
  const tilebed_input d = {.data = p->d.data, .type = p->d.type, .ld = p->d.ld};
  const bool for_x = problem->pass == TILEBED_CONV_DATA_GRADIENT,
             for_w = problem->pass == TILEBED_CONV_WEIGHT_GRADIENT;
  const tilebed_input of_x = for_x ? d : p->a, of_w = for_w ? d : p->b,
                      of_y = for_x   ? p->a
                             : for_w ? p->b
                                     : d;
  PyObject *bias = p->bias.data ? Py_BuildValue("Ns(l)(i)", PyLong_FromVoidPtr((void *)p->bias.data),
                                                tb_type_name(p->bias.type), s->filters, 1)
                                : Py_NewRef(Py_None);
  return Py_BuildValue(
      "{sNsNsNsNsN}", for_x ? "out" : "x",
      tensor(of_x.data, of_x.type, s->images, x, s->channels, of_x.ld, 0), for_w ? "out" : "weight",
      tensor(of_w.data, of_w.type, s->filters, w, s->channels, for_x ? of_w.ld : s->channels,
             for_x ? 0 : of_w.ld),
      for_x || for_w ? "gradient" : "out", tensor(of_y.data, of_y.type, s->images, y, s->filters, of_y.ld, 0),
      "bias", bias, "geometry", geometry);
}
