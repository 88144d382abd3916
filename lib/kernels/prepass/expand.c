/* Writes the operands of a complex f32 product as those of a real one, which the split kernels can take.
 *
 * A row-major complex D is a real matrix with twice the columns, and so is a row-major A. Each element x + y
 * i of B then becomes a 2 x 2 block:
 *
 *     (a'  a")  (  x  y )  =  (a' x - a" y    a' y + a" x)
 *               ( -y  x )
 *
 * Conjugates only change the block's signs. A column-major A has to be copied too, with its real and its
 * imaginary parts in alternate columns. Either way, one stored row becomes two.
 */
#include "common.h"
#include "level3_parameters.h"

DEVICE void expand(const expand_parameters *p) {
  grid_dependency_wait();
  launch_dependents();
  const bool is_b = block_index() >= p->a.blocks;
  const expand_job *job = is_b ? &p->b : &p->a;
  const int block = block_index() - (is_b ? p->a.blocks : 0),
            across = tiles_across(job->length, ELEMENTWISE_SPAN);
  const s64 row = quotient(block, across),
            first = (s64)modulo(block, across) * ELEMENTWISE_SPAN + thread_index();
  f32 values[ELEMENTWISE_RUN][2] = {{0}};
  UNROLL for (int i = 0; i < ELEMENTWISE_RUN; i++) {
    const s64 at = first + i * ELEMENTWISE_THREADS;
    if (at < job->length)
      load_global(values[i], job->from + row * job->from_stride + 2 * at, sizeof values[i]);
  }
  UNROLL for (int i = 0; i < ELEMENTWISE_RUN; i++) {
    const s64 at = first + i * ELEMENTWISE_THREADS;
    const f32 x = values[i][0], y = values[i][1];
    const f32 block_of_b[2][2] = {{x, job->signs[0] * y}, {job->signs[1] * y, job->signs[2] * x}};
    UNROLL for (int half = 0; half < 2; half++) {
      f32 *to = job->to + (2 * row + half) * job->to_stride;
      if (at < job->length && is_b) store_global(to + 2 * at, block_of_b[half], sizeof block_of_b[half]);
      if (at < job->length && !is_b) store_global(to + at, &values[i][half], sizeof(f32));
    }
  }
}

KERNEL(tilebed_expand, expand, expand_parameters, ELEMENTWISE_THREADS, 1)
