/* Convolution and its two gradients, as implicit GEMMs on images whose channels come last. As in deep
 * learning, the filter is not flipped:
 *
 *     y[n, p, q, f] = sum over r, s and c of w[f, r, s, c] * x[n, h, v, c]
 *
 * where h = p * stride + r * dilation - padding, and v follows from q and s in the same way.
 */
#ifndef TILEBED_CONV_H
#define TILEBED_CONV_H

#include <tilebed/tilebed.h>

#ifdef __cplusplus
extern "C" {
#endif

/* An axis that is left at zero is absent, so one struct serves 1, 2 and 3 dimensions. */
typedef struct tilebed_conv_axis {
  int64_t size;          /* of x; 1 */
  int64_t filter;        /* taps; 1 */
  int64_t padding;       /* zeros before and after x */
  int64_t stride;        /* 1 */
  int64_t dilation;      /* 1 */
  int64_t extra_padding; /* further zeros after x */
} tilebed_conv_axis;

/* x is images x depth x height x width x channels, and y is the same with its own sizes and `filters`
 * channels. w is filters x the three axes' taps x channels. */
typedef struct tilebed_conv_shape {
  int64_t images, channels, filters;
  tilebed_conv_axis height, width, depth;
} tilebed_conv_shape;

/*                                   a     b     d and c */
typedef enum tilebed_conv_pass {
  TILEBED_CONV_FORWARD = 0,    /* x     w     y  */
  TILEBED_CONV_DATA_GRADIENT,  /* dy    w     dx; this is also the transposed convolution */
  TILEBED_CONV_WEIGHT_GRADIENT /* x     dy    dw */
} tilebed_conv_pass;

typedef struct tilebed_conv_problem {
  tilebed_conv_pass pass;
  tilebed_conv_shape shape;
  /* The tensors, types, epilogue and stream. Leave m, n, k, the layouts and `math` at zero. An `ld` is the
   * distance between pixels, or in w and dw between filters; but in a data gradient's w, between taps. A
   * column of D is one of its channels, or for dw a filter. A strided batch is a grouped convolution, whose
   * `shape` is one group's. */
  tilebed_problem product;
} tilebed_conv_problem;

/* y's size along the axis: 0 if the filter does not fit, and -1 if a field is negative or 2^30 or more. */
TILEBED_API int64_t tilebed_conv_output_size(tilebed_conv_axis axis);

TILEBED_API tilebed_status tilebed_conv(tilebed_handle *handle, const tilebed_conv_problem *problem);
/* tilebed_plan_run takes only NULL operands for this plan. */
TILEBED_API tilebed_status tilebed_conv_plan_create(tilebed_handle *handle,
                                                    const tilebed_conv_problem *problem, tilebed_plan **plan);

#ifdef __cplusplus
}
#endif
#endif
