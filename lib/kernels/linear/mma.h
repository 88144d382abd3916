/* The functions of wgmma.h, by mma.sync. Each warp multiplies its own 16 rows of a block by all the columns,
 * which leaves the accumulators where wgmma does. These products are finished when their function returns. */
#ifndef TB_KERNELS_LINEAR_MMA_H
#define TB_KERNELS_LINEAR_MMA_H

#include "linear/config.h"

#define wait_for_products(pending) ((void)0)

DEVICE void fence_sums(f32 *sums) { (void)sums; }

/* Two steps from `step`, which is even, of the 8 columns from `column`. */
DEVICE void load_b(u32 *r, u32 b, int column, int step) {
  const int lane = lane_index(), own = swizzle(modulo(lane, 8) * 128 + quotient(lane, 8) * 16, 128);
  ldmatrix(r, b + (u32)((own ^ step % 4 * 32) + step / 4 * X_BOX_BYTES + column * 128), 4);
}

DEVICE void load_a(u32 *r, u32 a, int block, int step) {
  const int lane = lane_index(), row = quotient(thread_index() & 127, 32) * 16 + modulo(lane, 16);
  const int own = swizzle(row * 128 + quotient(lane, 16) * 16, 128);
  ldmatrix(r, a + (u32)((own ^ step * 32) + first_row_of(0, block) * 128), 4);
}

DEVICE void multiply_registers(accumulators *acc, u32 (*a)[BLOCKS_M][4], u32 x, int first, int steps) {
  UNROLL for (int step = 0; step < steps; step += 2) {
    UNROLL for (int column = 0; column < WIDTH; column += 8) {
      u32 b[4];
      load_b(b, x, column, first + step);
      UNROLL for (int i = 0; i < 2 * BLOCKS_M; i++) {
        warp_mma(acc->at[i % BLOCKS_M] + column / 2, a[step + i / BLOCKS_M][i % BLOCKS_M],
                 b + i / BLOCKS_M * 2);
      }
    }
  }
}

DEVICE void multiply_stage(accumulators *acc, u32 a, u32 b, int width) {
  (void)width;
  UNROLL for (int step = 0; step < 4; step += 2) {
    u32 r[2][BLOCKS_M][4];
    UNROLL for (int i = 0; i < 2 * BLOCKS_M; i++) load_a(r[i % 2][i / 2], a, i / 2, step + i % 2);
    multiply_registers(acc, r, b, step, 2);
  }
}

DEVICE void multiply_block(f32 *sums, u32 a, u32 b, int block) {
  UNROLL for (int i = 0; i < BLOCK_VALUES; i++) sums[i] = 0;
  UNROLL for (int step = 0; step < 4; step += 2) {
    u32 of_a[2][4], of_b[4];
    UNROLL for (int i = 0; i < 2; i++) load_a(of_a[i], a, block, step + i);
    UNROLL for (int column = 0; column < WIDTH; column += 8) {
      load_b(of_b, b, column, step);
      UNROLL for (int i = 0; i < 2; i++) warp_mma(sums + column / 2, of_a[i], of_b + 2 * i);
    }
  }
}

#endif
