/* The instructions that the simulator has. A file holds one group of them: how each is decoded, and what it
 * does. To add one, write both there and add a row to the group's table. */
#ifndef TB_SIMULATOR_GROUPS_H
#define TB_SIMULATOR_GROUPS_H

#include "simulator/machine/registers.h"
#include "simulator/parser/decoder.h"

extern const tb_opcode tb_integer_opcodes[], tb_bit_opcodes[], tb_floating_opcodes[], tb_compare_opcodes[],
    tb_convert_opcodes[], tb_move_opcodes[], tb_memory_opcodes[], tb_atomic_opcodes[], tb_warp_opcodes[],
    tb_barrier_opcodes[], tb_mbarrier_opcodes[], tb_copy_opcodes[], tb_tensor_map_opcodes[],
    tb_ldmatrix_opcodes[], tb_mma_opcodes[], tb_wmma_opcodes[], tb_wgmma_opcodes[], tb_tcgen05_opcodes[],
    tb_launch_opcodes[], tb_system_opcodes[];

/* All of the above, and then NULL. */
extern const tb_opcode *const tb_opcode_groups[];

/* Where one opcode spans two groups. */
void tb_decode_floating(tb_decoder *decoder, tb_instruction *op);
void tb_decode_bulk_copy(tb_decoder *decoder, tb_instruction *op);
void tb_decode_copy_arrival(tb_decoder *decoder, tb_instruction *op);
void tb_decode_async_store(tb_decoder *decoder, tb_instruction *op);

#endif
