/* The mainloop of the tensor_op_gmma class: persistent and warp-specialised.
 *
 * A block stays on its multiprocessor and takes one piece of work after another. Its last warpgroup, the
 * producer, does nothing but fill a ring of stages with tiles of A and B; it runs ahead into the next piece
 * while the others are still in their epilogue. The other warpgroups, the consumers, each multiply
 * WARP_M rows of the tile with wgmma, straight from shared memory.
 *
 * A consumer keeps one stage's products in flight while it starts the next stage's, so the tensor cores never
 * wait for it, and gives a stage back one step late.
 *
 * Shared memory: the stages, then each consumer warp's stash or boxes from STASH_AT, any middle matrix, and
 * the barriers.
 */
#include "hopper_tma.h"
#if !LOADS_BY_TMA
#include "hopper_copies.h"
#endif

#include "epilogue.h"
#include "hopper_fragments.h"
#if STORE_BYTES
#include "hopper_terms.h"
#elif !D_ROW_MAJOR
#include "hopper_columns.h"
#endif

enum { CONSUMER_THREADS = CONSUMER_WARPS * 32, FIRST_GROUP_BARRIER = FINISHING_BARRIER + 1 };
enum { FINDS_DESTINATION_FIRST = FEW_SUMS && !MIDDLE };

typedef struct {
  const hopper_parameters *all;
  warp_role role;
  ring stages;
  scheduler pieces;
  int row;    /* the warpgroup's first in the tile */
  piece next; /* after the last, its matrix is negative */
#if STORE_BYTES
  outbox out;
#endif
} consumer;

DEVICE void look_ahead(consumer *self) {
  const bool found = next_piece(&self->pieces, self->all->gemm, &self->next);
  self->next.place.matrix = uniform(found ? self->next.place.matrix : -1);
}

DEVICE void multiply_promoted(accumulators *sums, int k_tiles, consumer *self) {
  ring *r = &self->stages;
  ROLLED for (int k_tile = 0; k_tile < k_tiles; k_tile++, ring_advance(r)) {
    const u32 a = descriptor_start(operand_a(), stage_address(r->stage), self->row);
    const u32 b = descriptor_start(operand_b(), stage_address(r->stage), 0);
    await_full(r);
    add_promoted_products(sums, a, b);
    release_stage(r->stage, self->pieces.rank);
  }
}

/* Gives back the stage `back` steps before the ring's next. */
DEVICE void release_earlier_stage(const consumer *self, int back) {
  release_stage(self->stages.stage - back + (self->stages.stage < back ? STAGES : 0), self->pieces.rank);
}

/* Leaves gaps between the parcels, so that they do not hold up TMA's loads. */
DEVICE void send_parcel_if_due(consumer *self, int k_tile, int k_tiles) {
#if STORE_BYTES
  const int gap = k_tiles >= 16 ? 3 : 1;
  if ((k_tile & gap) == gap) send_held_parcel(&self->out, &self->all->d_map, &self->role);
#endif
}

/* Where the chain `ends_piece`, its last two stages' products hide the search for the next. */
DEVICE void multiply_chained(accumulators *sums, int k_tiles, consumer *self, bool from_middle,
                             bool ends_piece) {
  ring *r = &self->stages;
  pin_sums(sums);
  ROLLED for (int k_tile = 0; k_tile < k_tiles; k_tile++, ring_advance(r)) {
    const u32 stage = stage_address(r->stage), middle = middle_tile(k_tile);
    const u32 a = descriptor_start(operand_a(), from_middle ? middle : stage, self->row);
    const u32 b = descriptor_start(operand_b(), stage, 0);
    wgmma_wait(1);
    if (k_tile > 1) release_earlier_stage(self, 2);
    await_full(r);
    start_products(sums, a, b);
    send_parcel_if_due(self, k_tile, k_tiles);
  }
  if (ends_piece) look_ahead(self);
  wgmma_wait(0);
  pin_sums(sums);
  if (k_tiles > 1) release_earlier_stage(self, 2);
  release_earlier_stage(self, 1);
}

DEVICE void multiply_from_registers(accumulators *sums, int k_tiles, consumer *self) {
  ring *r = &self->stages;
  fragments f[STEP_GROUPS];
  const fragment_place place = place_of_fragment(self->role.warp * 16, late_lane_index());
  pin_sums(sums);
  ROLLED for (int k_tile = 0; k_tile < k_tiles; k_tile++, ring_advance(r)) {
    await_full(r);
    UNROLL for (int group = 0; group < STEP_GROUPS; group++) {
      start_group(sums, f + group, stage_address(r->stage), group, place);
      wgmma_wait(STEP_GROUPS - 1);
      if (group == STEP_GROUPS - 1) warp_sync(); /* every lane has read the stage */
      if (group == 0 && k_tile > 0) release_earlier_stage(self, 1);
    }
    send_parcel_if_due(self, k_tile, k_tiles);
  }
  look_ahead(self);
  wgmma_wait(0);
  pin_sums(sums);
  release_earlier_stage(self, 1);
}

DEVICE void multiply_piece(accumulators *sums, const piece *work, consumer *self) {
  /* `uniform` has the descriptors worked out where wgmma reads them. */
  const int k_tiles = uniform(work->k_end - work->k_begin);
  const bool from_middle = reads_middle(work);
  self->stages.stage = uniform(self->stages.stage);
  if (from_middle) group_sync(FIRST_GROUP_BARRIER + quotient(self->row, WARP_M), 128);
  if (A_IN_REGISTERS && k_tiles > 0) multiply_from_registers(sums, k_tiles, self);
  /* Only the lowest level weighs enough to need promoting. */
  ROLLED for (int level = PARTS - 1; !A_IN_REGISTERS && level >= PROMOTE_SUMS && k_tiles > 0; level--) {
    multiply_chained(sums, (level + 1) * k_tiles, self, from_middle, level == 0);
    if (level > 0) descend_a_level(sums);
  }
  if (PROMOTE_SUMS) multiply_promoted(sums, k_tiles, self);
  if (PROMOTE_SUMS || k_tiles <= 0) look_ahead(self);
}

/* For a warpgroup whose rows all lie past the end of a group, which leaves the tensor cores to the others. */
DEVICE void pass_stages_by(const piece *work, consumer *self) {
  ROLLED for (int k_tile = work->k_begin; k_tile < work->k_end; k_tile++, ring_advance(&self->stages)) {
    await_full(&self->stages);
    warp_sync();
    release_stage(self->stages.stage, self->pieces.rank);
  }
  look_ahead(self);
}

#if STORE_BYTES
DEVICE void finish_quickly(const gemm_parameters *p, const piece *work, destination *to, accumulators *sums,
                           consumer *self) {
  const quick_steps steps = start_quick_steps(p, work, &self->role, sums);
  if (D_MAY_HAVE_MAP && !fills_middle(work) && p->quick_store == STORE_BY_TMA) {
    store_by_tma(&self->out, &self->all->d_map, work->place, &self->role, sums, steps);
    return;
  }
#if MIDDLE
  if (fills_middle(work)) {
    store_middle(p, work->place, &self->role, sums, steps);
    return;
  }
#endif
  await_stash();
  if (!FINDS_DESTINATION_FIRST) find_destinations(to, p, work);
  store_by_threads(to, &self->role, sums, steps);
  forget_parcels(&self->out);
}
#endif

DEVICE void finish_piece(const gemm_parameters *p, const piece *work, destination *to, accumulators *sums,
                         consumer *self) {
#if STORE_BYTES
  send_held_parcels(&self->out, &self->all->d_map, &self->role);
  if (work->slot == NO_SLOT && p->quick_store) {
    finish_quickly(p, work, to, sums, self);
    return;
  }
  await_stash();
#endif
  if (!FINDS_DESTINATION_FIRST) find_destinations(to, p, work);
#if !D_ROW_MAJOR
  if (PLANES == 1 && work->slot == NO_SLOT && p->quick_store) {
    store_columns(to, &self->role, sums);
    return;
  }
#endif
  if (is_sliced(p)) sync_finishers();
  epilogue(p, work, &self->role, to, sums);
#if STORE_BYTES
  forget_parcels(&self->out);
#endif
}

/* `set` is the piece's, as a constant: each of two products back to back gets code of its own. */
DEVICE void consume_next_piece(consumer *self, int set) {
  piece work = self->next;
  work.set = set;
  const gemm_parameters *p = self->all->gemm + work.set;
  accumulators sums[PLANES] = {0};
  destination to[PLANES];
  UNROLL for (int plane = 0; plane < PLANES; plane++) {
    if (work.slot == NO_SLOT && !p->addend_lines)
      prefetch_addend(p + plane, work.place, thread_index(), CONSUMER_THREADS);
  }
  if (FINDS_DESTINATION_FIRST) find_destinations(to, p, &work);
  wait_for_earlier_kernels();
  allow_later_kernels(); /* no sooner: see FEW_BLOCKS */
  if (BATCHING == BATCH_GROUPED &&
      uniform((s64)work.place.row * TILE_M + self->row >= group_of(p, work.place.matrix).m)) {
    pass_stages_by(&work, self);
    return;
  }
#if STORE_BYTES
  if (fetches_addend_first(p, &work)) start_addend(p, &work, &self->role);
#endif
  multiply_piece(sums, &work, self);
  finish_piece(p, &work, to, sums, self);
  if (fills_middle(&work)) async_proxy_fence();
}

DEVICE void consume(const hopper_parameters *p, int warp) {
  consumer self = {0};
  self.all = p;
  self.pieces = scheduler_start(p->gemm);
  self.row = quotient(warp, 4) * WARP_M;
  /* A block that takes a slice of k has only that one piece, so its stash can take over the stages. */
  const bool sliced = is_sliced(p->gemm);
  const u32 stash = sliced ? (u32)warp * PATCHES * PATCH_BYTES : STASH_AT + (u32)warp * WARP_STASH_BYTES;
  const warp_role role = {warp, sliced ? self.pieces.rank : 0, shared_base() + stash};
  self.role = role;
#if MIDDLE
  clear_middle(thread_index(), CONSUMER_THREADS);
  async_proxy_fence();
  sync_finishers();
#endif
  look_ahead(&self);
  while (self.next.place.matrix >= 0) {
    if (MIDDLE && uniform(reads_middle(&self.next)))
      consume_next_piece(&self, MIDDLE != 0);
    else
      consume_next_piece(&self, 0);
  }
#if STORE_BYTES
  send_held_parcels(&self.out, &p->d_map, &self.role);
  await_stash();
#endif
}

DEVICE void gemm(const hopper_parameters *p) {
  const int warp = warp_index();
  ring_start(p);
  /* Where several consumers have the multiprocessor to themselves, the producer gives them some of its
   * registers. */
  if (warp >= CONSUMER_WARPS) {
#if PRODUCER_REGISTERS
    release_registers(PRODUCER_REGISTERS);
#endif
    if (loads_by_tma(p)) produce_by_tma(p, warp - CONSUMER_WARPS);
#if !LOADS_BY_TMA
    if (!loads_by_tma(p)) produce_by_copies(p, warp - CONSUMER_WARPS);
#endif
  } else {
#if PRODUCER_REGISTERS
    acquire_registers(CONSUMER_REGISTERS);
#endif
    consume(p, warp);
  }
}

KERNEL(tilebed_hopper, gemm, hopper_parameters, THREADS, BLOCKS_PER_SM)
