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
#include "hopper_producer.h"

#include "epilogue.h"
#if STORE_BYTES
#include "hopper_store.h"
#endif

/* Each consumer has a barrier of its own after the common one. */
enum { CONSUMERS_BARRIER = 1, CONSUMER_THREADS = CONSUMER_WARPS * 32 };

typedef struct {
  warp_role role;
  ring stages;
  int rank; /* of its block in the cluster */
  int row;  /* the warpgroup's first in the tile */
  u32 turn; /* see store_by_tma */
} consumer;

DEVICE void multiply_promoted(accumulators *sums, int k_tiles, consumer *self) {
  ring *r = &self->stages;
  clear_sums(sums);
  ROLLED for (pass parts = first_pass(); parts.a >= 0; parts = next_pass(parts)) {
    ROLLED for (int k_tile = 0; k_tile < k_tiles; k_tile++, ring_advance(r)) {
      const u32 a = descriptor_start(operand_a(), stage_address(r->stage), self->row);
      const u32 b = descriptor_start(operand_b(), stage_address(r->stage), 0);
      await_full(r);
      add_promoted_products(sums, a, b, weight_of(parts));
      release_stage(r->stage, self->rank);
    }
  }
}

DEVICE void multiply_chained(accumulators *sums, int k_tiles, consumer *self, bool from_middle) {
  ring *r = &self->stages;
  int held = 0;
  pin_sums(sums);
  ROLLED for (int k_tile = 0; k_tile < k_tiles; k_tile++, ring_advance(r)) {
    const u32 stage = stage_address(r->stage), middle = shared_base() + MIDDLE_AT + (u32)k_tile * A_BYTES;
    const u32 a = descriptor_start(operand_a(), from_middle ? middle : stage, self->row);
    const u32 b = descriptor_start(operand_b(), stage, 0);
    await_full(r);
    start_products(sums, a, b, k_tile > 0);
    wgmma_wait(1);
    if (k_tile > 0) release_stage(held, self->rank);
    held = r->stage;
  }
  wgmma_wait(0);
  pin_sums(sums);
  release_stage(held, self->rank);
}

DEVICE void multiply_piece(accumulators *sums, const piece *work, consumer *self) {
  /* `uniform` has the descriptors worked out where wgmma reads them. */
  const int k_tiles = uniform(work->k_end - work->k_begin);
  const bool from_middle = MIDDLE && uniform(reads_middle(work));
  self->stages.stage = uniform(self->stages.stage);
  if (from_middle) group_sync(CONSUMERS_BARRIER + 1 + quotient(self->row, WARP_M), 128);
  if (PROMOTE_SUMS)
    multiply_promoted(sums, k_tiles, self);
  else if (k_tiles > 0)
    multiply_chained(sums, k_tiles, self, from_middle);
  else
    clear_sums(sums);
}

/* False where the piece needs the general epilogue, for which the stash is then free. */
DEVICE bool store_quickly(const hopper_parameters *all, const piece *work, const accumulators *sums,
                          consumer *self) {
#if STORE_BYTES
  const gemm_parameters *p = all->gemm + work->set;
  if (p->quick_store && work->slot == NO_SLOT) {
#if MIDDLE
    if (fills_middle(work)) store_middle(p, work->place, &self->role, sums);
#endif
    if (!fills_middle(work)) store_by_tma(p, &all->d_map, work->place, &self->role, sums, &self->turn);
    return true;
  }
  await_boxes();
#endif
  return false;
}

DEVICE void consume_piece(const hopper_parameters *all, const piece *work, accumulators *sums,
                          consumer *self) {
  const gemm_parameters *p = all->gemm + work->set;
  destination to[PLANES];
  UNROLL for (int plane = 0; plane < PLANES; plane++) {
    prefetch_addend(p + plane, work, thread_index(), CONSUMER_THREADS);
  }
  if (FEW_SUMS && !MIDDLE) find_destinations(to, p, work);
  wait_for_earlier_kernels();
  multiply_piece(sums, work, self);
  if (store_quickly(all, work, sums, self)) return;
  if (!FEW_SUMS || MIDDLE) find_destinations(to, p, work);
  if (is_sliced(p)) group_sync(CONSUMERS_BARRIER, CONSUMER_THREADS);
  epilogue(p, work, &self->role, to, sums);
}

DEVICE void consume(const hopper_parameters *p, int warp) {
  const int row = quotient(warp, 4) * WARP_M;
  /* A block that takes a slice of k has only that one piece, so its stash can take over the stages. */
  const bool sliced = is_sliced(p->gemm);
  const u32 stash = sliced ? (u32)warp * PATCHES * PATCH_BYTES : STASH_AT + (u32)warp * WARP_STASH_BYTES;
  scheduler s = scheduler_start(p->gemm);
  consumer self = {
      {row + modulo(warp, 4) * 16, 0, 64, warp, 0, sliced ? s.rank : 0, shared_base() + stash, 0},
      {0, 0},
      s.rank,
      row,
      0};
#if MIDDLE
  clear_middle(thread_index(), CONSUMER_THREADS);
  group_sync(CONSUMERS_BARRIER, CONSUMER_THREADS);
#endif
  accumulators sums[PLANES] = {0};
  piece work;
  while (uniform(next_piece(&s, p->gemm, &work))) consume_piece(p, &work, sums, &self);
#if STORE_BYTES
  await_boxes();
#endif
}

DEVICE void gemm(const hopper_parameters *p) {
  allow_later_kernels();
  const int warp = warp_index();
  ring_start();
  /* Where the sums need more registers than an even share, the producer gives up some of its own. */
  if (warp >= CONSUMER_WARPS) {
#if PRODUCER_REGISTERS
    release_registers(PRODUCER_REGISTERS);
#endif
    produce(p, warp - CONSUMER_WARPS);
  } else {
#if PRODUCER_REGISTERS
    acquire_registers(CONSUMER_REGISTERS);
#endif
    consume(p, warp);
  }
}

KERNEL(tilebed_hopper, gemm, hopper_parameters, THREADS, BLOCKS_PER_SM)
