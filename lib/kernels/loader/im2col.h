/* From a row and a column of a convolution's im2col matrix to a pixel and a channel: see conv_parameters.h.
 */
#ifndef TB_KERNELS_LOADER_IM2COL_H
#define TB_KERNELS_LOADER_IM2COL_H

#include "conv_parameters.h"
#include "operand.h"
#include "scheduler/fast_divisor.h"

/* Returns the remainder, and leaves the quotient in `*number`. */
DEVICE int take_remainder(int *number, fast_divisor by) {
  const int whole = *number;
  *number = divide(whole, by);
  return whole - *number * by.divisor;
}

/* A data gradient sums over taps and then filters, but the filters are stored the other way round. So its B
 * is gathered too. */
DEVICE bool is_gathered(operand x) { return x.is_a || CONVOLUTION == CONV_DATA_GRADIENT; }

DEVICE const conv_parameters *conv_of(const gemm_parameters *p) { return (const conv_parameters *)p->own; }

/* A row or a column. The pixel's coordinates are the sums of the two's. */
typedef struct {
  int at[3];
  int index; /* a row's image, or a column's channel */
} im2col_part;

DEVICE im2col_part im2col_row(const conv_parameters *c, int row) {
  im2col_part part;
  UNROLL for (int i = 0; i < 3; i++) {
    part.at[i] = take_remainder(&row, c->axes[i].positions) * c->axes[i].step + c->axes[i].origin;
  }
  part.index = row;
  return part;
}

DEVICE im2col_part im2col_column(const conv_parameters *c, int column) {
  im2col_part part;
  part.index = take_remainder(&column, c->channels);
  UNROLL for (int i = 0; i < 3; i++) {
    part.at[i] = (i < 2 ? take_remainder(&column, c->axes[i].taps) : column) * c->axes[i].tap_step;
  }
  return part;
}

/* Numbers the pixel through all the images. False if it is padding. */
DEVICE bool find_pixel(const conv_parameters *c, const im2col_part *row, const im2col_part *column,
                       u32 *pixel) {
  bool inside = true;
  *pixel = (u32)row->index;
  UNROLL for (int i = 2; i >= 0; i--) {
    int at = row->at[i] + column->at[i];
    if (CONVOLUTION == CONV_DATA_GRADIENT) {
      inside &= at >= 0;
      inside &= take_remainder(&at, c->axes[i].spacing) == 0;
    }
    inside &= (u32)at < (u32)c->axes[i].extent;
    *pixel = *pixel * (u32)c->axes[i].extent + (u32)at;
  }
  return inside;
}

#endif
