#include "simulator/instructions/groups.h"

const tb_opcode *const tb_opcode_groups[] = {tb_integer_opcodes,    tb_bit_opcodes,      tb_floating_opcodes,
                                             tb_compare_opcodes,    tb_convert_opcodes,  tb_move_opcodes,
                                             tb_memory_opcodes,     tb_atomic_opcodes,   tb_warp_opcodes,
                                             tb_barrier_opcodes,    tb_mbarrier_opcodes, tb_copy_opcodes,
                                             tb_tensor_map_opcodes, tb_ldmatrix_opcodes, tb_mma_opcodes,
                                             tb_wmma_opcodes,       tb_wgmma_opcodes,    tb_tcgen05_opcodes,
                                             tb_launch_opcodes,     tb_system_opcodes,   NULL};
