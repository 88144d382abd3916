/* The pointers and sizes of one product of a batch. BATCHING says how a kernel finds them. */
#ifndef TB_KERNELS_BATCH_H
#define TB_KERNELS_BATCH_H

#include "common.h"
#include "level3_parameters.h"

/* Only for complex products and the level-3 routines. */
DEVICE level3_parameters level3_of(const gemm_parameters *p) {
  level3_parameters own;
  copy_bits(&own, p->own, sizeof own);
  return own;
}

/* That so many elements touch, which is not negative. */
DEVICE s64 bytes_for(s64 elements, int bits) {
  return bits >= 8 ? elements * (bits / 8) : (s64)(((u64)elements * (u32)bits + 7) / 8);
}

DEVICE void *matrix_of_bits(const matrix_parameters *operand, s64 index, int bits) {
  if (BATCHING == BATCH_STRIDED) return (u8 *)operand->data + bytes_for(index * operand->batch_stride, bits);
  void *matrix;
  load_global(&matrix, (void *const *)operand->data + index, sizeof matrix);
  return matrix;
}

DEVICE void *matrix_of(const matrix_parameters *operand, s64 index, int element_bytes) {
  return matrix_of_bits(operand, index, 8 * element_bytes);
}

DEVICE product group_of(const gemm_parameters *p, s64 index) {
  product group;
  UNROLL for (int at = 0; at < (int)sizeof group; at += 8) {
    load_global((u8 *)&group + at, (const u8 *)(p->groups + index) + at, 8);
  }
  const product swapped = {group.b, group.a,   group.c,   group.d,   group.n,  group.m,
                           group.k, group.ldb, group.lda, group.ldc, group.ldd};
  /* A rank-2k update's second pass exchanges A and B too. */
  return p->groups_swapped != (TRIANGULAR_D && level3_of(p).second_pass) ? swapped : group;
}

/* `ld`, or where a group leaves that at 0, the length of a packed stored row. */
DEVICE s64 ld_or_packed(s64 ld, s64 contiguous_extent) {
  return BATCHING != BATCH_GROUPED || ld ? ld : contiguous_extent;
}

DEVICE s64 own_size(const s64 *sizes, s64 index, s64 most) {
  s64 size = most;
  if (STORED_PLANES == 2 && BATCHING == BATCH_ARRAY && sizes) load_global(&size, sizes + index, sizeof size);
  return size < 0 ? 0 : MIN(size, most);
}

/* Only a group comes with its pointers. The others' are left to matrix_of, to be read only where needed. */
DEVICE product product_of(const gemm_parameters *p, s64 index) {
  if (BATCHING == BATCH_GROUPED) return group_of(p, index);
  product x = {NULL, NULL, NULL, NULL, p->m, p->n, p->k, p->a.ld, p->b.ld, p->c.ld, p->d.ld};
  if (STORED_PLANES == 2) {
    x.m = own_size(p->sizes[0], index, x.m);
    x.n = own_size(p->sizes[1], index, x.n);
    x.k = own_size(p->sizes[2], index, x.k);
  }
  return x;
}

/* The interleaved layout is K-major for A and B, and row-major for C and D, but for its addresses: it cuts
 * the stored rows into panels of 32 elements, `ld` apart. */
DEVICE s64 strided_stride(s64 ld) { return INTERLEAVED ? 32 : ld; }
DEVICE s64 contiguous_offset(s64 ld, s64 contiguous) {
  return INTERLEAVED ? (contiguous >> 5) * ld + (contiguous & 31) : contiguous;
}
DEVICE s64 offset_of(s64 ld, s64 strided, s64 contiguous) {
  return strided * strided_stride(ld) + contiguous_offset(ld, contiguous);
}

#endif
