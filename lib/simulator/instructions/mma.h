/* The warp-wide product, which mma and wmma share. */
#ifndef TB_SIMULATOR_MMA_H
#define TB_SIMULATOR_MMA_H

#include "simulator/instructions/fragments.h"

/* Takes the operands D, A, B and C for the instruction's shape. A and B may have more registers than their
 * values need, which then repeat. */
void tb_decode_product(tb_decoder *decoder, tb_instruction *op);
/* Takes "mMnNkK". */
void tb_take_mma_shape(tb_decoder *decoder, tb_instruction *op);

#endif
