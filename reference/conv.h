/* A convolution's reference is the reference GEMM on an explicit im2col matrix, which this writes. */
#ifndef TB_REFERENCE_CONV_H
#define TB_REFERENCE_CONV_H

#include "reference/device.h"

#include <tilebed/conv.h>

/* kernels/reference_im2col.h gives the order of the matrix's columns. */
typedef struct {
  tilebed_conv_shape shape;
  bool backward;          /* the images are dy, for the data gradient */
  tb_view matrix, images; /* the second has a row for each pixel */
  int64_t count;
} tb_im2col;

typedef struct {
  int64_t pixels, channels; /* of the images */
  int64_t rows, columns;    /* of the matrix */
} tb_im2col_sizes;

tb_im2col_sizes tb_im2col_sizes_of(const tilebed_conv_shape *shape, bool backward);

/* Makes images out of the values that the matrix holds, and then the matrix out of the images. It runs on the
 * reference's device, or with none on the host. */
tilebed_status tb_make_im2col(tb_device_reference *reference, const tb_im2col *im2col);

#endif
