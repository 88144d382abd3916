/* The product of a complex scalar and a complex number. */
#ifndef TB_KERNELS_EPILOGUE_COMPLEX_PRODUCT_H
#define TB_KERNELS_EPILOGUE_COMPLEX_PRODUCT_H

#include "numbers.h"

/* sum += (w + w_i i) (x + y i). A real scalar leaves out the terms with its 0, so that an infinity in one
 * part does not make the other NaN. */
DEVICE void add_complex_product(scalar *real, scalar *imaginary, scalar w, scalar w_i, scalar x, scalar y) {
  *real = multiply_add(w, x, *real), *imaginary = multiply_add(w, y, *imaginary);
  if (w_i != 0) *real = multiply_add(-w_i, y, *real), *imaginary = multiply_add(w_i, x, *imaginary);
}

#endif
