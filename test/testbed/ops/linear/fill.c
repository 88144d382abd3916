/* Gives a layer's tensors their values. The kinds of data are:
 *
 *   integers   small whole numbers, every code of integer weights, and scales that are powers of two
 *   special    the same with a few NaNs
 *   wide_b     each token picks out one weight, and the weights and scales use all their bits: y is then
 *              exactly what dequantization gave
 *   uniform    every bit of everything
 */
#include "testbed/ops/linear/layer.h"

#include "reference/numbers.h"

#include <math.h>

typedef struct {
  tb_layer *layer;
  tb_random random;
  tb_growable values;
} filler;

static tb_range whole_numbers(double most) { return (tb_range){0, most, 0, true}; }

/* From 0, or from a half, up to 2^exponent. */
static tb_range fractions(tilebed_type type, int exponent, bool is_scale) {
  const int bits = tb_format_of(type)->precision + !is_scale * 3;
  return (tb_range){is_scale ? ldexp(1, bits - 1) : 0, ldexp(1, bits) - 1, exponent - bits, !is_scale};
}

static bool is_exact(const tb_layer *layer) {
  return layer->problem->data == TB_DATA_INTEGERS || layer->problem->data == TB_DATA_SPECIAL;
}

static bool is_scales(int which) { return which >= LAYER_SCALES && which < LAYER_ZEROS; }

/* Exact scales are drawn as their exponents. */
static tb_range range_of(const tb_layer *layer, int which, tilebed_type type) {
  const tb_format *format = tb_format_of(which == LAYER_ZEROS ? layer->args.w.type : type);
  if (is_scales(which) && type == TILEBED_U8) return (tb_range){is_exact(layer) ? 126 : 120, 128, 0, false};
  if (is_scales(which)) return is_exact(layer) ? (tb_range){-1, 1, 0, false} : fractions(type, -2, true);
  if (format->integer) return (tb_range){format->lowest, format->highest, 0, false};
  if (type == TILEBED_E2M1) return (tb_range){0, 12, -1, true};
  if (is_exact(layer)) return whole_numbers(which == LAYER_BIAS ? 64 : 3);
  return fractions(type, 1, false);
}

/* Every exponent of e4m3 weights, subnormal ones included; and for x one 1 in each row. */
static void widen(filler *f, int which, tb_matrix shape, double *values) {
  for (int64_t row = 0; row < shape.rows; row++) {
    const int64_t picked = tb_random_between(&f->random, 0, shape.columns - 1);
    for (int64_t column = 0; column < shape.columns; column++, values++) {
      if (which == LAYER_X) *values = column == picked;
      if (which == LAYER_W && f->layer->args.w.type == TILEBED_E4M3)
        *values = ldexp(*values, (int)tb_random_between(&f->random, -8, 8));
    }
  }
}

static tilebed_status fill_tensor(filler *f, int which) {
  const tb_tensor *tensor = &f->layer->tensors[which];
  const tilebed_type type = tensor->form.type;
  const bool is_e8m0 = is_scales(which) && type == TILEBED_U8;
  const bool takes_nan =
      f->layer->problem->data == TB_DATA_SPECIAL &&
      (is_e8m0 || (which <= LAYER_W && !tb_format_of(type)->integer && type != TILEBED_E2M1));
  for (int64_t i = 0; i < tensor->count; i++) {
    const tb_matrix shape = tb_tensor_matrix(tensor, i);
    const int64_t count = shape.rows * shape.columns;
    TB_TRY(tb_reserve(&f->values, count, sizeof(double)));
    double *values = f->values.data;
    TB_TRY(tb_random_fill(&f->random, range_of(f->layer, which, type), values, count));
    for (int64_t at = 0; at < count && is_scales(which) && !is_e8m0 && is_exact(f->layer); at++)
      values[at] = exp2(values[at]);
    if (f->layer->problem->data == TB_DATA_WIDE_B && which <= LAYER_W) widen(f, which, shape, values);
    if (takes_nan && shape.rows > 1)
      values[tb_random_between(&f->random, 0, count - 1)] = is_e8m0 ? 255 : NAN;
    tb_write_matrix(tb_tensor_image(tensor, i), shape.rows, shape.columns, values);
  }
  return TILEBED_OK;
}

/* Some experts are empty, and one may have most of the rows. The library also gets rows that belong to no
 * expert, and counts and last ends that are out of range, which mean the nearer end of it. */
static tilebed_status choose_experts(filler *f) {
  tb_layer *layer = f->layer;
  const int64_t m = layer->args.m, count = layer->matrices, even = m / count;
  TB_TRY(tb_reserve(&layer->rows, count, sizeof(layer_rows)));
  layer_rows *rows = layer->rows.data;
  rows[0] = (layer_rows){0, m};
  if (!layer->fields.experts) return TILEBED_OK;
  int32_t *given = tb_tensor_image(&layer->tensors[LAYER_EXPERTS], 0).data;
  const bool is_ours = layer->subject->handle != NULL;
  for (int64_t e = 0, end = 0; e < count; e++) {
    const int64_t lot = tb_random_between(&f->random, 0, 9), room = layer->fields.counts ? even : m - end;
    int64_t size = lot < 2 ? 0 : tb_random_between(&f->random, 0, layer->fields.counts ? even : 2 * even + 1);
    if (lot == 2) size = layer->fields.counts ? even : room / 2;
    if (e == count - 1 && !layer->fields.counts && (lot > 5 || !is_ours)) size = room;
    rows[e] = (layer_rows){layer->fields.counts ? e * even : end, TB_MIN(size, room)};
    end += rows[e].count;
    given[e] = (int32_t)(layer->fields.counts ? rows[e].count : end);
    if (is_ours && e % 2 && given[e] == (layer->fields.counts ? even : m)) given[e] = INT32_MAX;
    if (is_ours && e % 2 && given[e] == 0) given[e] = -7;
  }
  return TILEBED_OK;
}

static void choose_indices(filler *f) {
  int32_t *indices = tb_tensor_image(&f->layer->tensors[LAYER_INDICES], 0).data;
  for (int64_t i = 0; i < f->layer->args.m; i++)
    indices[i] = (int32_t)tb_random_between(&f->random, -1, f->layer->args.x.rows);
}

tilebed_status tb_layer_fill(tb_layer *layer) {
  filler f = {layer, .random = tb_random_from((uint64_t)layer->problem->seed, 0)};
  tilebed_status status = choose_experts(&f);
  for (int which = 0; which <= LAYER_BIAS && status == TILEBED_OK; which++)
    if (layer->used[which] && layer->tensors[which].form.role == TB_INPUT) status = fill_tensor(&f, which);
  if (layer->used[LAYER_INDICES]) choose_indices(&f);
  if (layer->used[LAYER_AMAX])
    *(float *)tb_tensor_image(&layer->tensors[LAYER_AMAX], 0).data = layer->problem->seed % 4 ? 0 : 0x1p100f;
  free(f.values.data);
  return status;
}
