/* Where each element of a convolution's im2col matrix comes from. Both references compile this. */
#ifndef TB_REFERENCE_IM2COL_H
#define TB_REFERENCE_IM2COL_H

#include "reference_parameters.h"

typedef struct {
  long long size, outputs, filter, padding, stride, dilation;
} reference_axis;

/* `matrix` has a row for each pixel of y, and a column for each tap and then channel of x. With `backward` it
 * has a row for each pixel of x, and a column for each channel of dy and then tap. */
typedef struct {
  reference_output written; /* `matrix` or `images`, as `samples` says */
  reference_output matrix, images;
  reference_axis axes[3]; /* width first */
  int backward;
  int samples; /* fills the images with elements of the matrix instead */
} reference_im2col_parameters;

typedef struct {
  long long row, column; /* a negative row stands for a zero */
} reference_source;

REFERENCE_FUNCTION reference_source source_of(const reference_im2col_parameters *p, long long row,
                                              long long column) {
  const long long channels = p->images.columns, taps = p->matrix.columns / channels;
  reference_source source = {0, p->backward ? column / taps : column % channels};
  if (p->samples) {
    source.row = row % p->matrix.rows;
    source.column = (column + row / p->matrix.rows * channels) % p->matrix.columns;
    return source;
  }
  long long tap = p->backward ? column % taps : column / channels, pixels = 1;
  for (int i = 0; i < 3; i++) {
    const reference_axis a = p->axes[i];
    const long long positions = p->backward ? a.size : a.outputs, extent = p->backward ? a.outputs : a.size;
    const long long shift = tap % a.filter * a.dilation - a.padding, position = row % positions;
    const long long at = p->backward ? (position - shift) / a.stride : position * a.stride + shift;
    if (at < 0 || at >= extent || (p->backward && at * a.stride + shift != position)) {
      source.row = -1;
      return source;
    }
    source.row += at * pixels;
    pixels *= extent, row /= positions, tap /= a.filter;
  }
  source.row += row * pixels;
  return source;
}

#endif
