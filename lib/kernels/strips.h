/* A thread's own rows (of m or of n) of an operand, which direct.c loads straight to registers. */
#ifndef TB_KERNELS_STRIPS_H
#define TB_KERNELS_STRIPS_H

#include "tile_order.h"

/* A staged operand is followed by PADDING elements, which strips at its edge may read. */
enum { INPUT_BYTES = sizeof(A_TYPE), PADDING = MAX(PATCH_M, PATCH_N) };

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
} strip;

/* Strip number `number` of those `extent` high, or the last if there are not so many. Vectors have at most
 * `depth` values of k. */
DEVICE strip strip_of(const gemm_parameters *p, bool of_a, source from, int extent, int depth, int number) {
  const bool k_major = of_a ? A_K_MAJOR : B_K_MAJOR;
  const s64 ld = of_a ? p->a.ld : p->b.ld, rows = of_a ? p->m : p->n;
  const s64 row = TEAM > 1 ? MIN(number, quotient((int)rows - 1, extent)) * extent : (s64)number * extent;
  const int vector = MIN(LOWEST_BIT(k_major ? depth : extent), 16 / INPUT_BYTES);
  const u64 bits = (u64)from.matrix | from.staged_at | (u64)(ld | (k_major ? 0 : rows)) * INPUT_BYTES;
  const strip s = {k_major,
                   from.staged,
                   extent,
                   vector,
                   from.matrix,
                   from.staged_at + row * (k_major ? ld : 1) * INPUT_BYTES,
                   ld,
                   TEAM > 1 ? MIN((int)rows - (int)row, extent) : clamp(rows - row, extent),
                   (bits & (u64)(vector * INPUT_BYTES - 1)) == 0};
  return s;
}

DEVICE void strip_advance(strip *s, int depth) { s->next += depth * INPUT_BYTES * (s->k_major ? 1 : s->ld); }

/* Loads `depth` values of k for each row, in the operand's own layout; those from `valid` on are left alone.
 * Past the matrix's edge it loads the last rows again, or in shared memory whatever follows the line, which
 * needs no mask and gives sums that are never stored. */
DEVICE void load_inputs(A_TYPE *inputs, const strip *s, int depth, int valid, bool in_vectors) {
  const int length = s->k_major ? depth : s->extent, width = in_vectors ? s->vector : 1;
  s64 line_at = s->next;
  UNROLL for (int line = 0; line < (s->k_major ? s->extent : depth); line++) {
    UNROLL for (int i = 0; i < length; i += width) {
      const bool exists = (s->k_major ? i : line) < valid;
      const int position = s->k_major || s->staged || i == 0 ? i : MIN(i, s->rows - width);
      A_TYPE *to = inputs + line * length + i;
      if (exists && s->staged)
        load_shared(to, (u32)line_at + (u32)position * INPUT_BYTES, width * INPUT_BYTES);
      if (exists && !s->staged)
        load_global(to, s->matrix + line_at + position * INPUT_BYTES, width * INPUT_BYTES);
    }
    line_at += !s->k_major || line + 1 < s->rows ? s->ld * INPUT_BYTES : 0;
  }
}

DEVICE A_TYPE input_at(const A_TYPE *inputs, const strip *s, int depth, int row, int k) {
  return inputs[s->k_major ? row * depth + k : k * s->extent + row];
}

/* A thread's sums are in D's layout. */
DEVICE int sum_index(int row, int column) {
  return D_ROW_MAJOR ? row * PATCH_N + column : column * PATCH_M + row;
}

#endif
