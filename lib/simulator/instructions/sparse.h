/* What mma.sp and wgmma.sp have in common: the metadata that says where a sparse A's values belong. */
#ifndef TB_SIMULATOR_SPARSE_H
#define TB_SIMULATOR_SPARSE_H

#include "simulator/instructions/fragments.h"

/* Takes the metadata's register and the selector after it, which it returns. */
uint32_t tb_take_metadata(tb_decoder *decoder, const tb_mma_shape *shape);

/* Spreads a warp's 16 rows of A, from `first_row` on, over twice as many words, and fills the gaps with
 * zeros. Reports metadata that the instruction does not define. With `ordered`, each pair of indices must
 * rise. */
void tb_expand_sparse(tb_warp *warp, tb_operand metadata, uint32_t selector, bool ordered, uint32_t first_row,
                      tb_mma_operands *operands);

#endif
