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
 * Shared memory: the stages, then each consumer warp's stash or boxes from STASH_AT, then the barriers.
 */
#include "hopper_producer.h"
#include "hopper_sums.h"

#include "epilogue.h"
#if STORE_BYTES
#include "hopper_store.h"
#endif

enum { CONSUMERS_BARRIER = 1 };

DEVICE void multiply_piece(accumulators *sums, int k_tiles, ring *r, int rank, int row) {
  int held = 0;
  r->stage = uniform(r->stage); /* so that the descriptors are worked out where wgmma reads them */
  if (PROMOTE_SUMS) clear_sums(sums);
  if (!PROMOTE_SUMS) pin_sums(sums);
  ROLLED for (int k_tile = 0; k_tile < k_tiles; k_tile++, ring_advance(r)) {
    const u32 a = descriptor_start(operand_a(), stage_address(r->stage), row);
    const u32 b = descriptor_start(operand_b(), stage_address(r->stage), 0);
    await_full(r);
    if (PROMOTE_SUMS) {
      add_promoted_products(sums, a, b);
      release_stage(r->stage, rank);
    } else {
      start_products(sums, a, b, k_tile > 0);
      wgmma_wait(1);
      if (k_tile > 0) release_stage(held, rank);
      held = r->stage;
    }
  }
  if (PROMOTE_SUMS) return;
  wgmma_wait(0);
  pin_sums(sums);
  release_stage(held, rank);
}

DEVICE void consume(const hopper_parameters *p, int warp) {
  const int row = quotient(warp, 4) * WARP_M;
  /* A block that takes a slice of k has only that one piece, so its stash can take over the stages. */
  const bool sliced = CLUSTER_BLOCKS == 1 && sums_are_shared(&p->gemm);
  const u32 stash = sliced ? (u32)warp * PATCHES * PATCH_BYTES : STASH_AT + (u32)warp * WARP_STASH_BYTES;
  scheduler s = scheduler_start(&p->gemm);
  const warp_role role = {row + modulo(warp, 4) * 16, 0, 64, 0, sliced ? s.rank : 0,
                          shared_base() + stash,      0};
  ring r = {0, 0};
  accumulators sums = {0};
  piece work;
#if STORE_BYTES
  u32 turn = 0;
#endif
  while (uniform(next_piece(&s, &p->gemm, &work))) {
    prefetch_addend(&p->gemm, &work, thread_index(), CONSUMER_WARPS * 32);
    const int k_tiles = uniform(work.k_end - work.k_begin);
    if (k_tiles > 0)
      multiply_piece(&sums, k_tiles, &r, s.rank, row);
    else
      clear_sums(&sums);
#if STORE_BYTES
    if (p->store_by_tma && work.slot == NO_SLOT) {
      store_by_tma(p, work.place, &role, &sums, &turn);
      continue;
    }
    await_boxes();
#endif
    if (sliced) group_sync(CONSUMERS_BARRIER, CONSUMER_WARPS * 32);
    epilogue(&p->gemm, &work, &role, &sums);
  }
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
