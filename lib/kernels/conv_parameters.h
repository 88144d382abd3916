/* A convolution as an implicit GEMM. This file is compiled on both sides.
 *
 * A is never stored: it is the im2col matrix of a batch of images, with a stored row for each position of the
 * filter. That row holds the channels of the pixel under each of the filter's taps in turn, or zeros where a
 * tap is outside the image.
 *
 *                    Images of A   A          B                           D
 *   forward          x             K-major    the filters, K-major        y
 *   data gradient    dy            K-major    the filters, tap by tap     dx
 *   weight gradient  x             MN-major   dy, MN-major                the filters' gradient, column-major
 */
#ifndef TB_KERNELS_CONV_PARAMETERS_H
#define TB_KERNELS_CONV_PARAMETERS_H

#include "parameters.h"

/* The values of the define CONVOLUTION. */
#define CONV_FORWARD 1
#define CONV_DATA_GRADIENT 2
#define CONV_WEIGHT_GRADIENT 3

/* A position and a tap meet at pixel (position * step + tap * tap_step + origin) / spacing, if that is a
 * whole number. Only a data gradient has a spacing above 1, which is the convolution's stride. */
typedef struct {
  fast_divisor positions, taps, spacing;
  int extent; /* of A's images */
  int step, tap_step, origin;
} conv_axis;

/* In gemm_parameters.own. A's `ld` is the distance between its pixels. */
typedef struct {
  conv_axis axes[3];     /* width, height and depth */
  fast_divisor channels; /* of A's images */
  int taps, images;
} conv_parameters;

/* A data gradient that loads by TMA has phase_parameters instead.
 *
 * With a stride of s, a pixel of dx meets only every s-th tap. The pixels that meet the same taps are a
 * phase, and each phase is a convolution of its own with a stride of 1. The product's rows are those of one
 * phase after another, each padded to whole tiles. Phase 0 has the most taps, and with no stride is the only
 * one. */
typedef struct {
  fast_divisor positions; /* of one phase */
  fast_divisor stride;
  int size; /* of dx */
  int taps, padding;
  int dilation; /* 1 where there is a stride */
  int corner;   /* of the tensor map's bounding box */
} phase_axis;

typedef struct {
  phase_axis axes[3];
  fast_divisor filters, phase_rows;
  int images, phases;
} phase_parameters;

#endif
