/* A warp's product by wmma, whose own loads and stores know how its fragments are laid out. */
#ifndef TB_KERNELS_MULTISTAGE_WARP_WMMA_H
#define TB_KERNELS_MULTISTAGE_WARP_WMMA_H

#include "multistage/warp_tensor.h"

DEVICE void load_fragments(fragments *f, u32 a_stage, u32 b_stage, int row, int column, int k,
                           bool is_mirrored) {
  const operand a = operand_a(), b = operand_b();
  UNROLL for (int i = 0; i < INSTRUCTIONS_M; i++) {
    wmma_load_a(f->a + i * A_REGISTERS, a_stage + a.offset + element_offset(a, row + i * INSTRUCTION_M, k),
                a.pitch / element_bytes(a));
  }
  UNROLL for (int j = 0; j < INSTRUCTIONS_N; j++) {
    wmma_load_b(f->b + j * B_REGISTERS, b_stage + b.offset + element_offset(b, column + j * INSTRUCTION_N, k),
                b.pitch / element_bytes(b));
  }
}

/* An epilogue tile is one instruction's accumulators. */
DEVICE void store_epi_tile(u32 address, const accumulators *acc, int epi_tile) {
  wmma_store(address, EPI_TILE_PITCH / sizeof(accumulator),
             acc->at[epi_tile / EPI_TILES_N][epi_tile % EPI_TILES_N]);
}

#endif
