/* wgmma reads 8-bit and tf32 operands from shared memory only if they are K-major. An A that is not goes
 * through registers instead, and is transposed on its way there. Only a warpgroup that is one instruction
 * high has registers for that.
 *
 * A lane gets two neighbouring rows from each load, so a warp's 16 rows come out interleaved: see
 * fragment_row. In each quad, half the lanes load their values of k in another order, which spreads the loads
 * over all the banks.
 */
#ifndef TB_KERNELS_SM90_A_IN_REGISTERS_H
#define TB_KERNELS_SM90_A_IN_REGISTERS_H

#include "sm90/mainloop.h"

/* A stage's steps run as two groups, so that one's fragments can be loaded under the other's products. */
enum { STEP_GROUPS = 2 - STEPS % 2, GROUP_STEPS = STEPS / STEP_GROUPS };

typedef struct {
  u32 at[GROUP_STEPS][4];
} fragments;

/* Where a lane's loads start in any stage, for the warp's 16 rows from `row`. Sixteen stored rows further on,
 * the swizzle is the same. */
typedef struct {
  u32 first, second;
  bool reversed;
} fragment_place;

DEVICE fragment_place place_of_fragment(int row, int lane) {
  const operand x = operand_a();
  fragment_place place;
  if (element_bytes(x) == 1) {
    const int k = lane / 16 * 16 + lane % 8 / 2 * 4 + (lane / 8 + lane / 4) % 2 * 2 + lane % 2;
    place.first = place.second = (u32)chunk_offset(x, k, row);
    place.reversed = lane & 2;
  } else {
    const int k = lane % 4 + lane % 2 * 4, at = (row + lane / 4 * 2) * element_bytes(x);
    place.first = (u32)chunk_offset(x, k, at);
    place.second = (u32)chunk_offset(x, k ^ 4, at);
    place.reversed = lane & 1;
  }
  return place;
}

DEVICE void load_fragment(u32 *a, u32 step, fragment_place place) {
  u32 loaded[4];
  if (A_BITS == 8) {
    ldmatrix_trans(loaded, step + place.first, 4);
    const u32 even_rows = place.reversed ? 0x2064 : 0x6420;
    UNROLL for (int i = 0; i < 4; i++) {
      a[i] = prmt(loaded[i / 2 * 2], loaded[i / 2 * 2 + 1], even_rows + (u32)(i % 2) * 0x1111);
    }
  } else {
    load_shared(loaded, step + place.first, 8);
    load_shared(loaded + 2, step + place.second, 8);
    UNROLL for (int i = 0; i < 4; i++) a[i] = place.reversed ? loaded[i ^ 2] : loaded[i];
  }
}

/* Starts the products of one group of a stage's steps. `f` must be left alone until they are done. */
DEVICE void start_group(accumulators *acc, fragments *f, u32 stage, int group, fragment_place place) {
  const u32 b = descriptor_start(operand_b(), stage, 0);
  UNROLL for (int i = 0; i < GROUP_STEPS; i++) {
    load_fragment(f->at[i], stage + (u32)((group * GROUP_STEPS + i) * INSTRUCTION_K * A_PITCH), place);
    fence_a_operands(f->at[i]);
  }
  wgmma_fence();
  UNROLL for (int i = 0; i < GROUP_STEPS; i++) {
    wgmma_from_registers(acc->at[0], f->at[i],
                         descriptor(operand_b(), b, 0, (group * GROUP_STEPS + i) * INSTRUCTION_K));
  }
  wgmma_commit_group();
}

/* The k loop. */
DEVICE void multiply_from_registers(accumulators *acc, int k_tiles, consumer *self) {
  pipeline_state *r = &self->pipeline;
  fragments f[STEP_GROUPS];
  const fragment_place place = place_of_fragment(self->epilogue.role.warp * 16, late_lane_index());
  fence_accumulators(acc);
  ROLLED for (int k_tile = 0; k_tile < k_tiles; k_tile++, pipeline_advance(r)) {
    consumer_wait(r);
    UNROLL for (int group = 0; group < STEP_GROUPS; group++) {
      start_group(acc, f + group, stage_address(r), group, place);
      wgmma_wait_group(STEP_GROUPS - 1);
      if (group == STEP_GROUPS - 1) warp_sync(); /* every lane has read the stage */
      if (group == 0 && k_tile > 0) consumer_release(*r, 1, self->peer);
    }
    store_held_stage_if_due(&self->epilogue, self->all, k_tile, k_tiles);
  }
  fetch_next_work_tile(self);
  wgmma_wait_group(0);
  fence_accumulators(acc);
  consumer_release(*r, 1, self->peer);
}

#endif
