/* A consumer of hopper.c, and its loops over a work tile's k tiles.
 *
 * A consumer keeps one stage's products in flight while it starts the next stage's, so the tensor cores never
 * wait for it, and gives a stage back one step late.
 */
#ifndef TB_KERNELS_HOPPER_CONSUMER_H
#define TB_KERNELS_HOPPER_CONSUMER_H

#include "hopper_fragments.h"
#include "hopper_ring.h"

#include "epilogue.h"
#if STORE_BYTES
#include "hopper_store.h"
#endif

enum { CONSUMER_THREADS = CONSUMER_WARPS * 32, FIRST_GROUP_BARRIER = EPILOGUE_BARRIER + 1 };
enum { LONGEST_CHAINED_K = 16384, SMALL_SPLIT_OUTPUTS = 1 << 20 };
enum { PROMOTED_STEPS = 4, SMALL_SPLIT_STEPS = 2 }; /* instructions in a chain that is promoted */

typedef struct {
  const sm90_parameters *all;
  warp_role role;
  ring stages;
  scheduler accesses;
  int peer;       /* see loading_peer */
  int row;        /* the warpgroup's first in the tile */
  work_tile next; /* after the last, its matrix is negative */
#if STORE_BYTES
  outbox out;
#endif
} consumer;

DEVICE void look_ahead(consumer *self) {
  const bool found = next_work_tile(&self->accesses, self->all->gemm, &self->next);
  self->next.place.matrix = uniform(found ? self->next.place.matrix : -1);
}

/* Comes before each work tile, so that these take no registers during the epilogue. */
DEVICE void join_ring(consumer *self) {
  self->stages.stage = uniform(self->stages.stage);
  self->stages.base = first_stage().base;
  self->peer = loading_peer(self->accesses.rank);
}

DEVICE void multiply_promoted(accumulators *acc, int k_tiles, consumer *self, int steps) {
  ring *r = &self->stages;
  ROLLED for (int k_tile = 0; k_tile < k_tiles; k_tile++, ring_advance(r)) {
    const u32 a = descriptor_start(operand_a(), stage_address(r), self->row);
    const u32 b = descriptor_start(operand_b(), stage_address(r), 0);
    await_full(r);
    add_promoted_products(acc, a, b, steps);
    release_stage(*r, 0, self->peer);
  }
}

/* Leaves gaps between the parcels, so that they do not hold up TMA's loads. */
DEVICE void send_parcel_if_due(consumer *self, int k_tile, int k_tiles) {
#if STORE_BYTES
  const int gap = k_tiles >= 16 ? 3 : 1;
  if ((k_tile & gap) == gap) send_held_parcel(&self->out, &self->all->d_map, &self->role);
#endif
}

/* Where the chain `ends_piece`, its last two stages' products hide the search for the next. */
DEVICE void multiply_chained(accumulators *acc, int k_tiles, consumer *self, bool from_middle,
                             bool ends_piece) {
  ring *r = &self->stages;
  pin_sums(acc);
  ROLLED for (int k_tile = 0; k_tile < k_tiles; k_tile++, ring_advance(r)) {
    const u32 stage = stage_address(r), intermediate = intermediate_tile(k_tile);
    const u32 a = descriptor_start(operand_a(), from_middle ? intermediate : stage, self->row);
    const u32 b = descriptor_start(operand_b(), stage, 0);
    wgmma_wait_group(1);
    if (k_tile > 1) release_stage(*r, 2, self->peer);
    await_full(r);
    start_products(acc, a, b);
    send_parcel_if_due(self, k_tile, k_tiles);
  }
  if (ends_piece) look_ahead(self);
  wgmma_wait_group(0);
  pin_sums(acc);
  if (k_tiles > 1) release_stage(*r, 2, self->peer);
  release_stage(*r, 1, self->peer);
}

DEVICE void multiply_from_registers(accumulators *acc, int k_tiles, consumer *self) {
  ring *r = &self->stages;
  fragments f[STEP_GROUPS];
  const fragment_place place = place_of_fragment(self->role.warp * 16, late_lane_index());
  pin_sums(acc);
  ROLLED for (int k_tile = 0; k_tile < k_tiles; k_tile++, ring_advance(r)) {
    await_full(r);
    UNROLL for (int group = 0; group < STEP_GROUPS; group++) {
      start_group(acc, f + group, stage_address(r), group, place);
      wgmma_wait_group(STEP_GROUPS - 1);
      if (group == STEP_GROUPS - 1) warp_sync(); /* every lane has read the stage */
      if (group == 0 && k_tile > 0) release_stage(*r, 1, self->peer);
    }
    send_parcel_if_due(self, k_tile, k_tiles);
  }
  look_ahead(self);
  wgmma_wait_group(0);
  pin_sums(acc);
  release_stage(*r, 1, self->peer);
}

DEVICE void multiply_work_tile(accumulators *acc, const work_tile *work, consumer *self) {
  /* `uniform` has the descriptors worked out where wgmma reads them. */
  const int k_tiles = uniform(work->k_end - work->k_begin);
  const bool from_middle = reads_intermediate(work);
  join_ring(self);
  if (from_middle) bar_sync(FIRST_GROUP_BARRIER + quotient(self->row, WARP_M), 128);
  if (A_IN_REGISTERS && k_tiles > 0) multiply_from_registers(acc, k_tiles, self);
  /* Only the lowest level weighs enough to need promoting, until truncation has had a long k to build up. */
  ROLLED for (int level = LIMBS - 1; !A_IN_REGISTERS && level >= PROMOTES_ACCUMULATORS && k_tiles > 0;
              level--) {
    if (PROMOTES_ACCUMULATORS && k_tiles > LONGEST_CHAINED_K / TILE_K)
      multiply_promoted(acc, (level + 1) * k_tiles, self, PROMOTED_STEPS);
    else
      multiply_chained(acc, (level + 1) * k_tiles, self, from_middle, level == 0);
    if (level > 0) descend_a_level(acc);
  }
  /* For a small D an ordinary SGEMM divides k, which makes it more exact. Shorter chains keep up. */
  if (PROMOTES_ACCUMULATORS && LIMBS == 2 && self->all->gemm->m * self->all->gemm->n < SMALL_SPLIT_OUTPUTS)
    multiply_promoted(acc, k_tiles, self, SMALL_SPLIT_STEPS);
  else if (PROMOTES_ACCUMULATORS)
    multiply_promoted(acc, k_tiles, self, PROMOTED_STEPS);
  if (PROMOTES_ACCUMULATORS || k_tiles <= 0) look_ahead(self);
}

/* For a warpgroup whose rows all lie past the end of a group, which leaves the tensor cores to the others. */
DEVICE void pass_stages_by(const work_tile *work, consumer *self) {
  join_ring(self);
  ROLLED for (int k_tile = work->k_begin; k_tile < work->k_end; k_tile++, ring_advance(&self->stages)) {
    await_full(&self->stages);
    warp_sync();
    release_stage(self->stages, 0, self->peer);
  }
  look_ahead(self);
}

#endif
