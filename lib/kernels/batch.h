/* The pointers and sizes of one product of a batch. BATCHING says how a kernel finds them. */
#ifndef TB_KERNELS_BATCH_H
#define TB_KERNELS_BATCH_H

#include "common.h"

#define BATCH_STRIDED 0
#define BATCH_ARRAY 1
#define BATCH_GROUPED 2

DEVICE void *matrix_of(const matrix_parameters *operand, s64 index, int element_bytes) {
  if (BATCHING == BATCH_STRIDED) return (u8 *)operand->data + index * operand->batch_stride * element_bytes;
  void *matrix;
  load_global(&matrix, (void *const *)operand->data + index, sizeof matrix);
  return matrix;
}

DEVICE product group_of(const gemm_parameters *p, s64 index) {
  product group;
  UNROLL for (int at = 0; at < (int)sizeof group; at += 8) {
    load_global((u8 *)&group + at, (const u8 *)(p->groups + index) + at, 8);
  }
  const product swapped = {group.b, group.a,   group.c,   group.d,   group.n,  group.m,
                           group.k, group.ldb, group.lda, group.ldc, group.ldd};
  return p->groups_swapped ? swapped : group;
}

/* `ld`, or where that is 0 the length of a packed line. */
DEVICE s64 ld_or_packed(s64 ld, s64 line_length) { return ld ? ld : line_length; }

#endif
