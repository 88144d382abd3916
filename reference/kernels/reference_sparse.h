/* How a matrix is pruned to 2:4, and what each element of its compressed form then is. Both references
 * compile this. It restates the library's format, and so checks that the kernels keep to it. */
#ifndef TB_REFERENCE_SPARSE_KERNEL_H
#define TB_REFERENCE_SPARSE_KERNEL_H

#include "reference_parameters.h"

enum { REFERENCE_PRUNED, REFERENCE_VALUES, REFERENCE_METADATA, REFERENCE_SPARSE_PARTS };

typedef struct {
  reference_output written; /* the metadata is bytes, with a row for each block of 64 rows */
  reference_output dense;
  unsigned long long seed;
  int part, bits;
} reference_sparse_parameters;

/* The indices of the two units that a group keeps. */
REFERENCE_FUNCTION int kept_pair(const reference_sparse_parameters *p, long long batch, long long row,
                                 long long group) {
  unsigned long long x =
      ((p->seed + (unsigned long long)batch) * 0x10001 + (unsigned long long)row) * 0x9e3779b97f4a7c15u +
      (unsigned long long)group;
  x = (x ^ x >> 29) * 0xbf58476d1ce4e5b9u;
  return 0xdc98e4 >> (int)(x >> 40) % (p->bits == 32 ? 2 : 6) * 4 & 15;
}

/* The dense column that an element of the pruned matrix or of the values comes from, or -1 for a zero. */
REFERENCE_FUNCTION long long dense_column(const reference_sparse_parameters *p, long long batch,
                                          long long row, long long column) {
  const int unit_bits = p->bits > 8 ? 16 : 8;
  const long long unit = column * p->bits / unit_bits;
  if (p->part == REFERENCE_PRUNED) {
    const int pair = kept_pair(p, batch, row, unit / 4);
    return unit % 4 == (pair & 3) || unit % 4 == pair >> 2 ? column : -1;
  }
  const long long dense_unit = unit / 2 * 4 + (kept_pair(p, batch, row, unit / 2) >> unit % 2 * 2 & 3);
  const long long dense = column + (dense_unit - unit) * unit_bits / p->bits;
  return dense < p->dense.columns ? dense : -1;
}

/* A byte describes two groups. A run of them describes half a step of one row: eight groups, or with wide
 * units four. */
REFERENCE_FUNCTION int metadata_byte(const reference_sparse_parameters *p, long long batch, long long block,
                                     long long byte) {
  const int run_bytes = p->bits > 8 ? 2 : 4;
  const long long run = byte / run_bytes, row = block * 64 + run / 32 % 4 * 16 + run % 2 * 8 + run / 4 % 8;
  const long long group = ((run / 128 * 2 + run / 2 % 2) * run_bytes + byte % run_bytes) * 2;
  return kept_pair(p, batch, row, group) | kept_pair(p, batch, row, group + 1) << 4;
}

#endif
