/* Loads a thread's own rows (of m or of n) of an operand straight to registers, from global or shared memory.
 */
#ifndef TB_KERNELS_DIRECT_ITERATOR_H
#define TB_KERNELS_DIRECT_ITERATOR_H

#include "scheduler/work_tile.h"

static_assert(A_BITS == B_BITS, "one element size serves both operands");

/* A staged operand is followed by PADDING elements, which iterators at its edge may read. */
enum { INPUT_BYTES = A_BITS / 8, PADDING = MAX(EPI_TILE_M, EPI_TILE_N) };

/* Where a matrix of A or B lies. */
typedef struct {
  bool staged;      /* in shared memory; a constant */
  const u8 *matrix; /* NULL there */
  u32 staged_at;    /* 0 in global memory */
} source;

typedef struct {
  bool k_major, staged; /* constants */
  int extent, vector;
  const u8 *matrix;
  s64 next, ld; /* `next` counts bytes from there */
  int rows;     /* that lie inside the matrix */
  bool takes_vectors;
} operand_iterator;

/* Over the `number`th set of `extent` rows, or the last if there are not so many. Vectors have at most
 * `depth` values of k. */
DEVICE operand_iterator iterator_of(const gemm_parameters *p, bool of_a, source from, int extent, int depth,
                                    int number) {
  const bool k_major = of_a ? A_K_MAJOR : B_K_MAJOR;
  const s64 ld = of_a ? p->a.ld : p->b.ld, rows = of_a ? p->m : p->n;
  const s64 row =
      MMA_THREADS > 1 ? MIN(number, quotient((int)rows - 1, extent)) * extent : (s64)number * extent;
  const int vector = MIN(LOWEST_BIT(k_major ? depth : extent), 16 / INPUT_BYTES);
  const u64 bits = (u64)from.matrix | from.staged_at | (u64)(ld | (k_major ? 0 : rows)) * INPUT_BYTES;
  const operand_iterator s = {k_major,
                              from.staged,
                              extent,
                              vector,
                              from.matrix,
                              from.staged_at + row * (k_major ? ld : 1) * INPUT_BYTES,
                              ld,
                              MMA_THREADS > 1 ? MIN((int)rows - (int)row, extent) : clamp(rows - row, extent),
                              (bits & (u64)(vector * INPUT_BYTES - 1)) == 0};
  return s;
}

DEVICE void iterator_advance(operand_iterator *s, int depth) {
  s->next += depth * INPUT_BYTES * (s->k_major ? 1 : s->ld);
}

/* Loads `depth` values of k for each row, in the operand's own layout; those from `valid` on are left alone.
 * Past the matrix's edge it loads the last rows again, or in shared memory whatever follows the stored row,
 * which needs no mask and gives accumulators that are never stored. */
DEVICE void load_inputs(A_TYPE *inputs, const operand_iterator *s, int depth, int valid, bool in_vectors) {
  const int contiguous_extent = s->k_major ? depth : s->extent, width = in_vectors ? s->vector : 1;
  s64 strided_at = s->next;
  UNROLL for (int strided = 0; strided < (s->k_major ? s->extent : depth); strided++) {
    UNROLL for (int i = 0; i < contiguous_extent; i += width) {
      const bool exists = (s->k_major ? i : strided) < valid;
      const int contiguous = s->k_major || s->staged || i == 0 ? i : MIN(i, s->rows - width);
      A_TYPE *to = inputs + strided * contiguous_extent + i;
      if (exists && s->staged)
        load_shared(to, (u32)strided_at + (u32)contiguous * INPUT_BYTES, width * INPUT_BYTES);
      if (exists && !s->staged)
        load_global(to, s->matrix + strided_at + contiguous * INPUT_BYTES, width * INPUT_BYTES);
    }
    strided_at += !s->k_major || strided + 1 < s->rows ? s->ld * INPUT_BYTES : 0;
  }
}

DEVICE A_TYPE input_at(const A_TYPE *inputs, const operand_iterator *s, int depth, int row, int k) {
  return inputs[s->k_major ? row * depth + k : k * s->extent + row];
}

/* A thread's accumulators are in D's layout. */
DEVICE int accumulator_index(int row, int column) {
  return D_ROW_MAJOR ? row * EPI_TILE_N + column : column * EPI_TILE_M + row;
}

#endif
