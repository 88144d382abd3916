/* D = alpha P + beta C, where P is a complex product that a real kernel has left in the workspace. That
 * kernel's own epilogue has only real scalars. See prepass/expand.c. */
#include "epilogue/complex_product.h"
#include "level3_parameters.h"

DEVICE void scale(const complex_scale_parameters *p) {
  grid_dependency_wait();
  launch_dependents();
  const int across = tiles_across(p->length, ELEMENTWISE_SPAN);
  const s64 row = quotient(block_index(), across),
            first = (s64)modulo(block_index(), across) * ELEMENTWISE_SPAN + thread_index();
  f32 products[ELEMENTWISE_RUN][2] = {{0}}, sources[ELEMENTWISE_RUN][2] = {{0}};
  UNROLL for (int i = 0; i < ELEMENTWISE_RUN; i++) {
    const s64 at = first + i * ELEMENTWISE_THREADS;
    if (at < p->length) load_global(products[i], p->product + row * p->product_stride + 2 * at, 8);
    if (at < p->length && p->c) load_global(sources[i], p->c + row * p->c_stride + 2 * at, 8);
  }
  UNROLL for (int i = 0; i < ELEMENTWISE_RUN; i++) {
    const s64 at = first + i * ELEMENTWISE_THREADS;
    f32 sum[2] = {0, 0};
    add_complex_product(&sum[0], &sum[1], p->alpha[0], p->alpha[1], products[i][0], products[i][1]);
    add_complex_product(&sum[0], &sum[1], p->beta[0], p->beta[1], sources[i][0], sources[i][1]);
    if (at < p->length) store_global(p->d + row * p->d_stride + 2 * at, sum, sizeof sum);
  }
}

KERNEL(tilebed_complex_scale, scale, complex_scale_parameters, ELEMENTWISE_THREADS, 1)
