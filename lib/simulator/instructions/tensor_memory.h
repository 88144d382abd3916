/* Blackwell's tensor memory: 128 lanes of 512 words in each block. An address has its lane in the upper 16
 * bits, and its column in the lower. */
#ifndef TB_SIMULATOR_TENSOR_MEMORY_H
#define TB_SIMULATOR_TENSOR_MEMORY_H

#include "simulator/instructions/access.h"

enum { TB_TENSOR_LANES = 128, TB_TENSOR_COLUMNS = 512 };

/* The offset in block->tensor_memory of `columns` words from `address` on. Reports the lane unless they are
 * allocated. */
uint32_t tb_tensor_offset(const tb_warp *warp, uint32_t lane, const tb_block *block, uint32_t address,
                          uint32_t columns);
/* Decodes the forms of tcgen05 that allocate, load and store, or returns false. */
bool tb_decode_tensor_memory(tb_decoder *decoder, tb_instruction *op);

#endif
