/* Complex products, whether memory has the parts in separate planes or interleaved.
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

#include "epilogue/complex_product.h"
#include "epilogue/output_tile.h"

/* One plane's part of alpha times the complex number whose accumulators are x and y. */
DEVICE scalar scale_complex(int plane, scalar alpha_real, scalar alpha_imaginary, scalar x, scalar y) {
  if (CONJUGATE_B) y = -y;
  return plane ? multiply_add(alpha_imaginary, x, multiply(alpha_real, y))
               : multiply_add(-alpha_imaginary, y, multiply(alpha_real, x));
}

/* Where part `plane` of element `i` lies among a fragment's values, in the order of memory. */
DEVICE int value_index(int i, int plane) {
  return INTERLEAVED_COMPLEX ? 2 * i + plane : (PLANES - 1) * plane * FRAGMENT_SIZE + i;
}

/* `acc` holds the real plane's sums and then the imaginary plane's, with t already applied. `to` has the two
 * planes too, where those lie apart. */
DEVICE void apply_complex_epilogue(const output_tile *to, output_fragment c, const wide_accumulator *acc) {
  const scalar alpha_i = INTERLEAVED_COMPLEX ? to->alpha_i : to[STORED_PLANES - 1].alpha,
               beta_i = INTERLEAVED_COMPLEX ? to->beta_i : to[STORED_PLANES - 1].beta;
  scalar values[PLANES * FRAGMENT_SIZE] = {0};
  UNROLL for (int i = 0; i < FRAGMENT_SIZE; i++) {
    const scalar x = (scalar)acc[i], y = (scalar)acc[(PLANES - 1) * FRAGMENT_SIZE + i];
    add_complex_product(&values[value_index(i, 0)], &values[value_index(i, 1)], to->alpha, alpha_i, x, y);
  }
  if (to->c) {
    scalar source[PLANES * FRAGMENT_SIZE];
    UNROLL for (int plane = 0; plane < STORED_PLANES; plane++) {
      load_source(source + plane * FRAGMENT_SIZE, to + plane, c);
    }
    UNROLL for (int i = 0; i < FRAGMENT_SIZE; i++) {
      add_complex_product(&values[value_index(i, 0)], &values[value_index(i, 1)], to->beta, beta_i,
                          source[value_index(i, 0)], source[value_index(i, 1)]);
    }
  }
  UNROLL for (int i = 0; TRIANGULAR_D && i < FRAGMENT_SIZE; i++) {
    if (to->has_real_diagonal && off_diagonal(c, offset_in(c, i)) == 0) values[value_index(i, 1)] = 0;
  }
  UNROLL for (int plane = 0; plane < STORED_PLANES; plane++) {
    store_fragment(to + plane, c, values + plane * FRAGMENT_SIZE);
  }
}

#endif
