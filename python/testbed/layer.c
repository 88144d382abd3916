/* A linear layer's subject and problems, between C and tilebed/testing/_linear.py. */
#include "testbed.h"

#include "base/arithmetic.h"
#include "base/types.h"

/* (address, type, shape, strides), with strides in elements and with `count` matrices first unless that is 0.
 */
static PyObject *operand(const void *data, tilebed_type type, int64_t count, int64_t rows, int64_t columns,
                         const int64_t strides[3]) {
  if (!data) Py_RETURN_NONE;
  PyObject *address = PyLong_FromVoidPtr((void *)data);
  if (!count)
    return Py_BuildValue("Ns(ll)(ll)", address, tb_type_name(type), rows, columns, strides[1], strides[2]);
  return Py_BuildValue("Ns(lll)(lll)", address, tb_type_name(type), count, rows, columns, strides[0],
                       strides[1], strides[2]);
}

static PyObject *scales(const void *data, tilebed_type type, const tilebed_scales *s, int64_t count,
                        int64_t rows, int64_t columns) {
  return operand(data, type, count, s->block_rows ? tb_divide_up(rows, s->block_rows) : 1,
                 s->block_columns ? tb_divide_up(columns, s->block_columns) : 1,
                 (int64_t[]){s->expert_stride, s->layout ? 1 : s->ld, s->layout ? s->ld : 1});
}

/* 4-bit weights come as bytes. */
PyObject *tb_py_layer_operands(const tilebed_linear_problem *p) {
  const tilebed_weights *w = &p->w;
  const int64_t experts = p->experts.count, rows = p->gating ? 2 * p->n : p->n,
                per = tb_type_bits(w->type) < 8 ? 2 : 1;
  const tilebed_type scale = p->x.type == TILEBED_E4M3 ? TILEBED_F32
                             : w->type == TILEBED_E2M1 ? TILEBED_U8
                                                       : p->x.type,
                     zero = w->type == TILEBED_S4 || w->type == TILEBED_S8 ? TILEBED_S8 : TILEBED_U8;
  return Py_BuildValue("{sNsNsNsNsNsNsNsNsN}", "a",
                       operand(p->x.data, p->x.type, 0, p->m, p->k, (int64_t[]){0, p->x.ld, 1}), "b",
                       operand(w->data, per == 2 ? TILEBED_U8 : w->type, experts, rows, p->k / per,
                               (int64_t[]){w->expert_stride / per, w->ld / per, 1}),
                       "out", operand(p->y.data, p->y.type, 0, p->m, p->n, (int64_t[]){0, p->y.ld, 1}),
                       "x_scales", scales(p->x.scales.data, TILEBED_F32, &p->x.scales, 0, p->m, p->k),
                       "weight_scales", scales(w->scales.data, scale, &w->scales, experts, rows, p->k),
                       "weight_zeros", scales(w->zeros, zero, &w->scales, experts, rows, p->k), "out_scale",
                       scales(p->y.scales.data, TILEBED_F32, &p->y.scales, 0, p->m, p->n), "bias",
                       operand(p->bias, p->bias_type, 0, TB_MAX(experts, 1), rows, (int64_t[]){0, rows, 1}),
                       "offs",
                       operand(p->experts.ends, TILEBED_S32, 0, 1, experts, (int64_t[]){0, experts, 1}));
}

bool tb_py_read_layer(PyObject *layer, tilebed_linear_subject *declared) {
  int v[10];
  if (layer == Py_None) return false;
  for (Py_ssize_t i = 0; i < (Py_ssize_t)TB_COUNT(v); i++)
    v[i] = (int)PyLong_AsLong(PyTuple_GetItem(layer, i));
  *declared = (tilebed_linear_subject){declared->run,
                                       (tilebed_scaling)v[0],
                                       (tilebed_scaling)v[1],
                                       (tilebed_scaling)v[2],
                                       (tilebed_layout)v[3],
                                       (tilebed_layout)v[4],
                                       (tilebed_layout)v[5],
                                       v[6] != 0,
                                       v[7],
                                       (tilebed_gating)v[8],
                                       (tilebed_activation)v[9]};
  return true;
}
