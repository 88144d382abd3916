/* What a sparse A changes in a family's geometry. */
#ifndef TB_CONFIG_SPARSE_H
#define TB_CONFIG_SPARSE_H

#include "config/geometry.h"
#include "kernels/sparse_layout.h"

static inline bool tb_is_compressed(const tb_config *c, tb_side side) {
  return side == TB_A && c->operation->has_sparse_a;
}

/* That a stage holds at the end of the operand's `bytes`. */
static inline int tb_metadata_bytes(const tb_config *c, tb_side side) {
  return tb_is_compressed(c, side)
             ? c->tile.m * (c->tile.k / c->instruction.k) * METADATA_BYTES(tb_type_bits(c->types.a))
             : 0;
}

#endif
