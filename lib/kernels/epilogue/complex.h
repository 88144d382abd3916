/* Complex products on separate planes.
 *
 * With a = a' + s a" i and b = b' + t b" i, where s or t is -1 for a conjugate,
 *
 *     real(a b) = a' b' - s t a" b"        t imaginary(a b) = a' b" + s t a" b'
 *
 * So a mainloop forms four real products in two sets of accumulators and negates exactly one of them,
 * whatever is conjugated. The factor t is left to the epilogue.
 */
#ifndef TB_KERNELS_EPILOGUE_COMPLEX_H
#define TB_KERNELS_EPILOGUE_COMPLEX_H

#include "epilogue/output_tile.h"

/* One plane's part of alpha times the complex number whose accumulators are x and y. */
DEVICE scalar scale_complex(int plane, scalar alpha_real, scalar alpha_imaginary, scalar x, scalar y) {
  if (CONJUGATE_B) y = -y;
  return plane ? multiply_add(alpha_imaginary, x, multiply(alpha_real, y))
               : multiply_add(-alpha_imaginary, y, multiply(alpha_real, x));
}

/* `to` and `acc` hold the real plane's, then the imaginary plane's. */
DEVICE void apply_complex_epilogue(const output_tile *to, output_fragment c, const wide_accumulator *acc) {
  const output_tile *re = &to[0], *im = &to[PLANES - 1];
  scalar real[FRAGMENT_SIZE], imaginary[FRAGMENT_SIZE];
  UNROLL for (int i = 0; i < FRAGMENT_SIZE; i++) {
    const scalar x = (scalar)acc[i], y = (scalar)acc[(PLANES - 1) * FRAGMENT_SIZE + i];
    real[i] = scale_complex(0, re->alpha, im->alpha, x, y);
    imaginary[i] = scale_complex(1, re->alpha, im->alpha, x, y);
  }
  if (re->c) {
    scalar x[FRAGMENT_SIZE], y[FRAGMENT_SIZE];
    load_source(x, re, c);
    load_source(y, im, c);
    UNROLL for (int i = 0; i < FRAGMENT_SIZE; i++) {
      real[i] = multiply_add(-im->beta, y[i], multiply_add(re->beta, x[i], real[i]));
      imaginary[i] = multiply_add(im->beta, x[i], multiply_add(re->beta, y[i], imaginary[i]));
    }
  }
  store_fragment(re, c, real);
  store_fragment(im, c, imaginary);
}

#endif
