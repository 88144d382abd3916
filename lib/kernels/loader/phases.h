/* The phases of a data gradient: see phase_parameters. */
#ifndef TB_KERNELS_LOADER_PHASES_H
#define TB_KERNELS_LOADER_PHASES_H

#include "loader/im2col.h"

DEVICE const phase_parameters *phases_of(const gemm_parameters *p) {
  return (const phase_parameters *)p->own;
}

/* Each array is by axis. */
typedef struct {
  int first_row; /* of the product */
  int first_tap[3], taps[3];
  int first_pixel[3]; /* of dx */
  int shift[3];       /* the pixel of dy where that one meets the first tap */
} phase;

DEVICE phase phase_of_row(const phase_parameters *c, int row) {
  int number = divide(row, c->phase_rows);
  phase f;
  f.first_row = number * c->phase_rows.divisor;
  UNROLL for (int i = 0; i < 3; i++) {
    const phase_axis *a = c->axes + i;
    const int stride = a->stride.divisor;
    f.first_tap[i] = take_remainder(&number, a->stride);
    f.taps[i] = divide(a->taps - f.first_tap[i] + stride - 1, a->stride);
    f.shift[i] = divide(a->padding - f.first_tap[i] + stride - 1, a->stride);
    f.first_pixel[i] = f.shift[i] * stride + f.first_tap[i] - a->padding;
  }
  return f;
}

DEVICE int k_tiles_of_phase(const phase_parameters *c, int row) {
  const phase f = phase_of_row(c, row);
  return f.taps[0] * f.taps[1] * f.taps[2] * quotient(c->filters.divisor, TILE_K);
}

/* The pixel of dx, numbered through all the images, that a row of the phase is; or -1 if it is padding. */
DEVICE int pixel_of_row(const phase_parameters *c, const phase *f, int row) {
  int rest = row - f->first_row, at[3];
  bool inside = true;
  UNROLL for (int i = 0; i < 3; i++) {
    at[i] = take_remainder(&rest, c->axes[i].positions) * c->axes[i].stride.divisor + f->first_pixel[i];
    inside &= at[i] < c->axes[i].size;
  }
  u32 pixel = (u32)rest;
  UNROLL for (int i = 2; i >= 0; i--) pixel = pixel * (u32)c->axes[i].size + (u32)at[i];
  return inside && rest < c->images ? (int)pixel : -1;
}

#endif
