/* The sizes of a compressed matrix: see kernels/sparse_layout.h. */
#ifndef TB_OPS_SPARSE_LAYOUT_H
#define TB_OPS_SPARSE_LAYOUT_H

#include "base/types.h"
#include "kernels/sparse_layout.h"

typedef struct {
  int64_t row_bytes, steps, blocks;
  int64_t metadata_at, bytes;
} tb_sparse_layout;

tilebed_status tb_sparse_check_type(tilebed_type type);
tilebed_status tb_sparse_layout_of(tilebed_type type, int64_t m, int64_t k, tb_sparse_layout *layout);

#endif
