/* The mainloop of the tensor_op_gmma class: persistent and warp-specialised.
 *
 * A block stays on its multiprocessor and takes one work tile of work after another. Its last warpgroup, the
 * producer, does nothing but fill a pipeline of stages with tiles of A and B; it runs ahead into the next
 * work tile while the others are still in their epilogue. The other warpgroups, the consumers, each multiply
 * WARP_M rows of the tile with wgmma, straight from shared memory.
 *
 * Shared memory: the stages, then each consumer warp's stash or boxes from EPI_SMEM_AT, any intermediate
 * matrix, and the barriers.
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

enum { FINDS_DESTINATION_FIRST = FEW_ACCUMULATORS && !INTERMEDIATE_N };

#if STORE_BYTES
DEVICE void finish_quickly(const gemm_parameters *p, const work_tile *work, output_tile *to,
                           accumulators *acc, consumer *self) {
  const quick_steps steps = start_quick_steps(p, work, &self->role, acc);
  if (D_MAY_HAVE_MAP && !writes_intermediate(work) && p->register_epilogue == STORE_BY_TMA) {
    store_by_tma(&self->out, &self->all->d_map, work->place, &self->role, acc, steps);
    return;
  }
#if INTERMEDIATE_N
  if (writes_intermediate(work)) {
    store_middle(p, work->place, &self->role, acc, steps);
    return;
  }
#endif
  await_stash();
  if (!FINDS_DESTINATION_FIRST) find_output_tiles(to, p, work);
  store_by_threads(to, &self->role, acc, steps);
  forget_parcels(&self->out);
}
#endif

DEVICE void finish_piece(const gemm_parameters *p, const work_tile *work, output_tile *to, accumulators *acc,
                         consumer *self) {
#if STORE_BYTES
  send_held_parcels(&self->out, &self->all->d_map, &self->role);
  if (work->slot == NO_SLOT && p->register_epilogue) {
    finish_quickly(p, work, to, acc, self);
    return;
  }
  await_stash();
#endif
  if (!FINDS_DESTINATION_FIRST) find_output_tiles(to, p, work);
#if !D_ROW_MAJOR
  if (PLANES == 1 && work->slot == NO_SLOT && p->register_epilogue) {
    store_columns(to, &self->role, acc);
    return;
  }
#endif
  epilogue(p, work, &self->role, to, acc);
#if STORE_BYTES
  forget_parcels(&self->out);
#endif
}

/* `set` is the work tile's, as a constant: each of two products back to back gets code of its own. */
DEVICE void consume_next_piece(consumer *self, int set) {
  work_tile work = self->next;
  work.set = set;
  const gemm_parameters *p = self->all->gemm + work.set;
  accumulators acc[PLANES] = {0};
  output_tile to[PLANES];
  UNROLL for (int plane = 0; plane < PLANES; plane++) {
    if (work.slot == NO_SLOT && !p->source_prefetch_rows)
      prefetch_source(p + plane, work.place, thread_index(), CONSUMER_THREADS);
  }
  if (FINDS_DESTINATION_FIRST) find_output_tiles(to, p, &work);
  grid_dependency_wait();
  launch_dependents();
  if (BATCHING == BATCH_GROUPED &&
      uniform((s64)work.place.row * TILE_M + self->row >= group_of(p, work.place.matrix).m)) {
    pass_stages_by(&work, self);
    return;
  }
#if STORE_BYTES
  if (fetches_addend_first(p, &work) && finishes_own_rows(p, &self->role))
    start_addend(p, &work, &self->role);
#endif
  multiply_work_tile(acc, &work, self);
  if (is_cluster_split(p)) gather_slices(p, &self->role, acc);
  if (finishes_own_rows(p, &self->role)) finish_piece(p, &work, to, acc, self);
  if (is_cluster_split(p))
    cluster_sync(); /* until here, other blocks may be reading this one's accumulators */
  if (writes_intermediate(&work)) fence_proxy_async();
}

DEVICE void consume(const sm90_parameters *p, int warp) {
  consumer self = {0};
  self.all = p;
  self.accesses = scheduler_start(p->gemm);
  self.row = quotient(warp, 4) * WARP_M;
  const warp_role role = {warp, self.accesses.rank,
                          shared_base() + EPI_SMEM_AT + (u32)warp * WARP_EPI_SMEM_BYTES};
  self.role = role;
#if INTERMEDIATE_N
  clear_intermediate(thread_index(), CONSUMER_THREADS);
  fence_proxy_async();
  sync_epilogue_warps();
#endif
  look_ahead(&self);
  while (self.next.place.matrix >= 0) {
    if (INTERMEDIATE_N && uniform(reads_intermediate(&self.next)))
      consume_next_piece(&self, INTERMEDIATE_N != 0);
    else
      consume_next_piece(&self, 0);
  }
#if STORE_BYTES
  send_held_parcels(&self.out, &p->d_map, &self.role);
  await_stash();
#endif
}

DEVICE void gemm(const sm90_parameters *p) {
  const int warp = warp_index();
  ring_start(p);
  if (warp >= CONSUMER_WARPS) {
#if PRODUCER_REGISTERS
    setmaxnreg_dec(PRODUCER_REGISTERS);
#endif
    if (loads_by_tma(p)) produce_by_tma(p, warp - CONSUMER_WARPS);
#if !LOADS_BY_TMA
    if (!loads_by_tma(p)) produce_by_copies(p, warp - CONSUMER_WARPS);
#endif
  } else {
#if PRODUCER_REGISTERS
    setmaxnreg_inc(CONSUMER_REGISTERS);
#endif
    consume(p, warp);
  }
}

KERNEL(tilebed_hopper, gemm, sm90_parameters, THREADS, BLOCKS_PER_SM)
