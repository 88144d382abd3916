/* The mainloops' products, by wgmma. mma.h has the same functions for mma.sync.
 *
 * Operands in shared memory are K-major and swizzled 128 bytes wide, and a step is 32 bytes of k. Products
 * are asynchronous: each function starts a group of them, which wait_for_products waits for.
 */
#ifndef TB_KERNELS_LINEAR_WGMMA_H
#define TB_KERNELS_LINEAR_WGMMA_H

#include "isa/gpu/wgmma_registers.h"
#include "isa/gpu/wgmma_widths.h"
#include "linear/config.h"

#define wait_for_products(pending) wgmma_wait_group(pending)

DEVICE void fence_sums(f32 *sums) { fence_operands(sums, BLOCK_VALUES); }

/* A descriptor has 18 bits of an address, which in a cluster has the block's rank above those. */
DEVICE u64 descriptor(u32 address, int offset) {
  return (u64)(1u << 30 | 8 * 128 / 16) << 32 | (address % 0x40000 / 16 + (1u << 16) + (u32)offset / 16);
}

/* Adds the products of a whole stage to the first `width` columns, which is a constant. `a` is the address of
 * the consumer's first block. */
DEVICE void multiply_stage(accumulators *acc, u32 a, u32 b, int width) {
  wgmma_fence();
  UNROLL for (int i = 0; i < 4 * BLOCKS_M; i++) {
    const int step = i / BLOCKS_M, block = i % BLOCKS_M;
    wgmma_of_width(acc->at[block], descriptor(a, first_row_of(0, block) * 128 + step * 32),
                   descriptor(b, step * 32), width);
  }
  wgmma_commit_group();
}

/* Sets `sums` to one block's products. */
DEVICE void multiply_block(f32 *sums, u32 a, u32 b, int block) {
  fence_sums(sums);
  wgmma_fence();
  UNROLL for (int step = 0; step < 4; step++) {
    wgmma(sums, descriptor(a, first_row_of(0, block) * 128 + step * 32), descriptor(b, step * 32), step > 0);
  }
  wgmma_commit_group();
}

#if DEQUANTIZES
/* Adds `steps` steps from `first` on, with operand A in registers. */
DEVICE void multiply_registers(accumulators *acc, u32 (*a)[BLOCKS_M][4], u32 x, int first, int steps) {
  UNROLL for (int i = 0; i < steps * BLOCKS_M; i++) fence_a_operands(a[i / BLOCKS_M][i % BLOCKS_M]);
  wgmma_fence();
  UNROLL for (int i = 0; i < steps * BLOCKS_M; i++) {
    const int step = first + i / BLOCKS_M, block = i % BLOCKS_M;
    wgmma_halves_from_registers(acc->at[block], a[i / BLOCKS_M][block],
                                descriptor(x, step / 4 * X_BOX_BYTES + step % 4 * 32));
  }
  wgmma_commit_group();
}
#endif

#endif
