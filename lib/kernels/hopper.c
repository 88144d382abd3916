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
#if STORE_BYTES
#include "hopper_store.h"
#endif

enum { CONSUMER_THREADS = CONSUMER_WARPS * 32, FIRST_GROUP_BARRIER = FINISHING_BARRIER + 1 };
enum { FINDS_DESTINATION_FIRST = FEW_SUMS && !MIDDLE };

typedef struct {
  const hopper_parameters *all;
  warp_role role;
  ring stages;
  scheduler pieces;
  int row; /* the warpgroup's first in the tile */
  piece next;
  int has_next; /* as a bool, the assembler spills it in the largest tiles */
#if STORE_BYTES
  outbox out;
#endif
} consumer;

DEVICE void look_ahead(consumer *self) {
  self->has_next = uniform(next_piece(&self->pieces, self->all->gemm, &self->next));
}

DEVICE void multiply_promoted(accumulators *sums, int k_tiles, consumer *self) {
  ring *r = &self->stages;
  ROLLED for (pass parts = first_pass(); parts.a >= 0; parts = next_pass(parts)) {
    ROLLED for (int k_tile = 0; k_tile < k_tiles; k_tile++, ring_advance(r)) {
      const u32 a = descriptor_start(operand_a(), stage_address(r->stage), self->row);
      const u32 b = descriptor_start(operand_b(), stage_address(r->stage), 0);
      await_full(r);
      add_promoted_products(sums, a, b, weight_of(parts));
      release_stage(r->stage, self->pieces.rank);
    }
  }
}

/* Gives back the stage `back` steps before the ring's next. */
DEVICE void release_earlier_stage(const consumer *self, int back) {
  release_stage(self->stages.stage - back + (self->stages.stage < back ? STAGES : 0), self->pieces.rank);
}

/* The last two stages' products hide the search for the next piece. */
DEVICE void multiply_chained(accumulators *sums, int k_tiles, consumer *self, bool from_middle) {
  ring *r = &self->stages;
#if STORE_BYTES
  const int gap = k_tiles >= 16 ? 3 : 1; /* between parcels, so that they do not hold up TMA's loads */
#endif
  pin_sums(sums);
  ROLLED for (int k_tile = 0; k_tile < k_tiles; k_tile++, ring_advance(r)) {
    const u32 stage = stage_address(r->stage), middle = shared_base() + MIDDLE_AT + (u32)k_tile * A_BYTES;
    const u32 a = descriptor_start(operand_a(), from_middle ? middle : stage, self->row);
    const u32 b = descriptor_start(operand_b(), stage, 0);
    wgmma_wait(1);
    if (k_tile > 1) release_earlier_stage(self, 2);
    await_full(r);
    start_products(sums, a, b);
#if STORE_BYTES
    if ((k_tile & gap) == gap) send_held_parcel(&self->out, &self->all->d_map, &self->role);
#endif
  }
  look_ahead(self);
  wgmma_wait(0);
  pin_sums(sums);
  if (k_tiles > 1) release_earlier_stage(self, 2);
  release_earlier_stage(self, 1);
}

DEVICE void multiply_piece(accumulators *sums, const piece *work, consumer *self) {
  /* `uniform` has the descriptors worked out where wgmma reads them. */
  const int k_tiles = uniform(work->k_end - work->k_begin);
  const bool from_middle = reads_middle(work);
  self->stages.stage = uniform(self->stages.stage);
  if (from_middle) group_sync(FIRST_GROUP_BARRIER + quotient(self->row, WARP_M), 128);
  if (PROMOTE_SUMS)
    multiply_promoted(sums, k_tiles, self);
  else if (k_tiles > 0)
    multiply_chained(sums, k_tiles, self, from_middle);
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

DEVICE void finish_piece(const gemm_parameters *p, const piece *work, destination *to, accumulators *sums,
                         consumer *self) {
  const int quick = STORE_BYTES && work->slot == NO_SLOT ? p->quick_store : 0;
#if STORE_BYTES
  send_held_parcels(&self->out, &self->all->d_map, &self->role);
  if (D_MAY_HAVE_MAP && !fills_middle(work) && quick == STORE_BY_TMA) {
    store_by_tma(&self->out, p, &self->all->d_map, work->place, &self->role, sums);
    return;
  }
#if MIDDLE
  if (quick && fills_middle(work)) {
    store_middle(p, work->place, &self->role, sums);
    return;
  }
#endif
  await_stash();
#endif
  if (!FINDS_DESTINATION_FIRST) find_destinations(to, p, work);
  if (is_sliced(p)) sync_finishers();
  if (!quick) epilogue(p, work, &self->role, to, sums);
#if STORE_BYTES
  if (quick && !fills_middle(work)) store_by_threads(p, to, &self->role, sums);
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
    if (work.slot == NO_SLOT) prefetch_addend(p + plane, work.place, thread_index(), CONSUMER_THREADS);
  }
  if (FINDS_DESTINATION_FIRST) find_destinations(to, p, &work);
  wait_for_earlier_kernels();
  allow_later_kernels(); /* no sooner: see FEW_BLOCKS */
  if (BATCHING == BATCH_GROUPED &&
      uniform((s64)work.place.row * TILE_M + self->row >= group_of(p, work.place.matrix).m)) {
    pass_stages_by(&work, self);
    return;
  }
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
  while (self.has_next) {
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
