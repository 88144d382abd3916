/* The mainloop of the tensor_op_gmma class: persistent and warp-specialised.
 *
 * A block stays on its multiprocessor and takes one piece of work after another. Its last warpgroup, the
 * producer, does nothing but fill a ring of stages with tiles of A and B; it runs ahead into the next piece
 * while the others are still in their epilogue. The other warpgroups, the consumers, each multiply
 * WARP_M rows of the tile with wgmma, straight from shared memory.
 *
 * Shared memory: the stages, then each consumer warp's stash or boxes from STASH_AT, any middle matrix, and
 * the barriers.
 */
#include "hopper_tma.h"
#if !LOADS_BY_TMA
#include "hopper_copies.h"
#endif

#include "epilogue.h"
#include "hopper_consumer.h"
#include "hopper_slices.h"
#if STORE_BYTES
#include "hopper_terms.h"
#elif !D_ROW_MAJOR
#include "hopper_columns.h"
#endif

enum { FINDS_DESTINATION_FIRST = FEW_SUMS && !MIDDLE };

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
  allow_later_kernels();
  if (BATCHING == BATCH_GROUPED &&
      uniform((s64)work.place.row * TILE_M + self->row >= group_of(p, work.place.matrix).m)) {
    pass_stages_by(&work, self);
    return;
  }
#if STORE_BYTES
  if (fetches_addend_first(p, &work) && finishes_own_rows(p, &self->role))
    start_addend(p, &work, &self->role);
#endif
  multiply_piece(sums, &work, self);
  if (is_sliced(p)) gather_slices(p, &self->role, sums);
  if (finishes_own_rows(p, &self->role)) finish_piece(p, &work, to, sums, self);
  if (is_sliced(p)) cluster_sync(); /* until here, other blocks may be reading this one's sums */
  if (fills_middle(&work)) async_proxy_fence();
}

DEVICE void consume(const hopper_parameters *p, int warp) {
  consumer self = {0};
  self.all = p;
  self.pieces = scheduler_start(p->gemm);
  self.row = quotient(warp, 4) * WARP_M;
  const warp_role role = {warp, self.pieces.rank, shared_base() + STASH_AT + (u32)warp * WARP_STASH_BYTES};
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
