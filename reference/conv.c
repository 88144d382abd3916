#include "reference/conv.h"

#include "base/error.h"
#include "reference/numbers.h"

#define REFERENCE_FUNCTION static
#include "reference/kernels/reference_im2col.h"

#include <string.h>

static int64_t or_one(int64_t value) { return value ? value : 1; }

static reference_axis axis_of(const tilebed_conv_shape *shape, int index) {
  const tilebed_conv_axis given = (tilebed_conv_axis[]){shape->width, shape->height, shape->depth}[index];
  reference_axis a = {or_one(given.size),    0, or_one(given.filter), given.padding, or_one(given.stride),
                      or_one(given.dilation)};
  const int64_t last_start = a.size + 2 * a.padding + given.extra_padding - 1 - (a.filter - 1) * a.dilation;
  a.outputs = last_start < 0 ? 0 : last_start / a.stride + 1;
  return a;
}

tb_im2col_sizes tb_im2col_sizes_of(const tilebed_conv_shape *shape, bool backward) {
  const int64_t channels = backward ? shape->filters : shape->channels;
  tb_im2col_sizes sizes = {shape->images, channels, shape->images, channels};
  for (int i = 0; i < 3; i++) {
    const reference_axis a = axis_of(shape, i);
    sizes.pixels *= backward ? a.outputs : a.size;
    sizes.rows *= backward ? a.size : a.outputs;
    sizes.columns *= a.filter;
  }
  return sizes;
}

/* Copies bits, so that tf32's low ones and NaNs' payloads reach the subject. */
static void copy_on_host(const reference_im2col_parameters *p, tb_view to, tb_view from) {
  const size_t bytes = (size_t)tb_format_of(to.type)->bits / 8;
  for (int64_t batch = 0; batch < p->written.count; batch++)
    for (int64_t row = 0; row < p->written.rows; row++)
      for (int64_t column = 0; column < p->written.columns; column++) {
        const reference_source source = source_of(p, row, column);
        void *element = tb_view_at(to, batch, row, column).data;
        if (source.row < 0)
          memset(element, 0, bytes);
        else
          memcpy(element, tb_view_at(from, batch, source.row, source.column).data, bytes);
      }
}

tilebed_status tb_make_im2col(tb_device_reference *reference, const tb_im2col *im2col) {
  const tilebed_conv_shape *shape = &im2col->shape;
  const tb_im2col_sizes sizes = tb_im2col_sizes_of(shape, im2col->backward);
  reference_im2col_parameters p = {
      .matrix = {tb_device_view(im2col->matrix), sizes.rows, sizes.columns, im2col->count},
      .images = {tb_device_view(im2col->images), sizes.pixels, sizes.channels, im2col->count},
      .axes = {axis_of(shape, 0), axis_of(shape, 1), axis_of(shape, 2)},
      .backward = im2col->backward};
  for (p.samples = 1; p.samples >= 0 && sizes.rows && sizes.columns; p.samples--) {
    p.written = p.samples ? p.images : p.matrix;
    if (reference->device)
      TB_TRY(tb_reference_launch(reference, "reference_im2col", &p, sizeof p));
    else
      copy_on_host(&p, p.samples ? im2col->images : im2col->matrix,
                   p.samples ? im2col->matrix : im2col->images);
  }
  return TILEBED_OK;
}
