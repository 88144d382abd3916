/* The SM90 mainloop: persistent and warp-specialised.
 *
 * A block stays on its multiprocessor and takes one work tile after another. Its last warpgroup, the
 * producer, does nothing but fill the pipeline's stages with tiles of A and B; it runs ahead into the next
 * work tile while the others are still in their epilogue. The other warpgroups, the consumers, each multiply
 * WARP_M rows of the tile with wgmma, straight from shared memory.
 *
 * Shared memory holds the stages, then each consumer warp's epilogue buffer, any intermediate matrix, and the
 * mbarriers.
 *
 * gemm.c, b2b.c and emulated.c are the kernels. Each defines the two functions declared first, from the k
 * loops here.
 */
#ifndef TB_KERNELS_SM90_MAINLOOP_H
#define TB_KERNELS_SM90_MAINLOOP_H

#include "sm90/epilogue.h"
#include "sm90/tma_load.h"
#if !LOADS_BY_TMA
#include "sm90/cp_async_producer.h"
#endif

typedef struct {
  const sm90_parameters *all;
  epilogue_state epilogue;
  pipeline_state pipeline;
  scheduler scheduler;
  int peer;       /* the block whose `empty` barriers this lane arrives at: see loading_peer */
  int row;        /* the warpgroup's first in the tile */
  work_tile next; /* after the last, its matrix is negative */
} consumer;

/* The producer's thread loads all that `work` needs. */
DEVICE void load_work_tile(const sm90_parameters *p, const work_tile *work, int rank, pipeline_state *r);
/* A consumer multiplies and finishes self->next, and fetches the work tile after it. */
DEVICE void compute_work_tile(consumer *self);

/* ---- Producer ---- */

/* Fills a stage for each of the work tile's k tiles. Without `loads_a`, only B is loaded. */
DEVICE void load_k_tiles(const sm90_parameters *p, const work_tile *work, const tma_operand *a, bool loads_a,
                         const tma_operand *b, bool prefetches_source, int rank, pipeline_state *r) {
  const int bytes = (loads_a ? a->bytes : 0) + b->bytes + metadata_bytes();
  ROLLED for (int k_tile = work->k_begin; k_tile < work->k_end; k_tile++, pipeline_advance(r)) {
    producer_acquire(r);
    /* Inside the loop, so that the divisions that find the work tile overlap the previous kernel. */
    if (k_tile == work->k_begin) grid_dependency_wait();
    mbarrier_arrive_expect_tx(full_barrier(r), bytes);
    if (loads_a) load_share(a, operand_a(), rank, k_tile, r);
    load_share(b, operand_b(), rank, k_tile, r);
    load_metadata_tile(p->gemm, work, k_tile, r);
    if (prefetches_source && k_tile >= STAGES) prefetch_source_rows(p->gemm, work->place, k_tile - STAGES);
  }
}

DEVICE void load_all_work_tiles(const sm90_parameters *p, pipeline_state r) {
  scheduler s = scheduler_start(p->gemm);
  work_tile work;
  UNROLL for (int side = 0; side < 2; side++) {
    if (p->gemm->schedule.k_tiles > 0) prefetch_tensormap(p->maps + side);
    if (p->spare_rows[side]) prefetch_tensormap(p->edge_maps + side);
  }
  while (next_work_tile(&s, p->gemm, &work)) load_work_tile(p, &work, s.rank, &r);
  /* The block has to outlive the other blocks' last arrivals at its barriers. */
  if (CLUSTER_BLOCKS > 1) {
    ROLLED for (int stage = 0; stage < STAGES; stage++, pipeline_advance(&r)) producer_acquire(&r);
  }
}

/* One thread of the first warp loads. The other three warps only prefetch to L2. */
DEVICE void produce_by_tma(const sm90_parameters *p, int warp) {
  const pipeline_state r = first_stage();
  if (warp > 1) {
    prefetch_operands(p->gemm, (warp - 2) * 32 + lane_index(), 64);
    /* The consumers trigger the next kernel too, but may take a while to get there. */
    grid_dependency_wait();
    launch_dependents();
  } else if (elect_one()) {
    if (warp == 0) load_all_work_tiles(p, r);
    if (warp == 1 && p->gemm[PARAMETER_SETS - 1].register_epilogue == STORE_BY_TMA)
      prefetch_tensormap(&p->d_map);
    if (warp == 1) prefetch_first_tiles(p);
  }
}

/* ---- Consumer ---- */

DEVICE void fetch_next_work_tile(consumer *self) {
  const bool found = next_work_tile(&self->scheduler, self->all->gemm, &self->next);
  self->next.place.matrix = uniform(found ? self->next.place.matrix : -1);
}

/* Comes before each work tile's k loop, so that these values take no registers during the epilogue. */
DEVICE void join_pipeline(consumer *self) {
  self->pipeline.stage = uniform(self->pipeline.stage);
  self->pipeline.base = first_stage().base;
  self->peer = loading_peer(self->scheduler.rank);
}

/* The k loop. One stage's wgmmas stay in flight while the next stage's are issued, so the tensor cores never
 * wait. With `fetches_next`, the last two stages' wgmmas hide the scheduler's search for the next work tile.
 */
DEVICE void multiply_k_tiles(accumulators *acc, int k_tiles, consumer *self, bool a_is_intermediate,
                             bool fetches_next) {
  pipeline_state *r = &self->pipeline;
  fence_accumulators(acc);
  ROLLED for (int k_tile = 0; k_tile < k_tiles; k_tile++, pipeline_advance(r)) {
    const u32 stage = stage_address(r), intermediate = intermediate_tile(k_tile);
    const u32 a = descriptor_start(operand_a(), a_is_intermediate ? intermediate : stage, self->row);
    const u32 b = descriptor_start(operand_b(), stage, 0);
    wgmma_wait_group(1);
    if (k_tile > 1) consumer_release(*r, 2, self->peer);
    consumer_wait(r);
    start_products(acc, a, b, NULL);
    store_held_stage_if_due(&self->epilogue, self->all, k_tile, k_tiles);
  }
  if (fetches_next) fetch_next_work_tile(self);
  wgmma_wait_group(0);
  fence_accumulators(acc);
  if (k_tiles > 1) consumer_release(*r, 2, self->peer);
  consumer_release(*r, 1, self->peer);
}

/* The k loop of a sparse A. A stage's wgmmas hold on to the registers of its metadata, so they must end
 * before the next stage's is loaded: ptxas would merge a second set of registers with the first. The other
 * warpgroup has the tensor cores meanwhile. */
DEVICE void multiply_sparse_k_tiles(accumulators *acc, int k_tiles, consumer *self) {
  pipeline_state *r = &self->pipeline;
  fence_accumulators(acc);
  ROLLED for (int k_tile = 0; k_tile < k_tiles; k_tile++, pipeline_advance(r)) {
    consumer_wait(r);
    wgmma_wait_group(0);
    const stage_metadata metadata = load_stage_metadata(stage_address(r), self->row);
    start_products(acc, descriptor_start(operand_a(), stage_address(r), self->row),
                   descriptor_start(operand_b(), stage_address(r), 0), &metadata);
    if (k_tile > 0) consumer_release(*r, 1, self->peer);
    store_held_stage_if_due(&self->epilogue, self->all, k_tile, k_tiles);
  }
  wgmma_wait_group(0);
  fence_accumulators(acc);
  consumer_release(*r, 1, self->peer);
  fetch_next_work_tile(self);
}

/* The k loop of promoted accumulators, in which the tensor cores sum at most `steps` instructions' products.
 */
DEVICE void multiply_k_tiles_promoted(accumulators *acc, int k_tiles, consumer *self, int steps) {
  pipeline_state *r = &self->pipeline;
  ROLLED for (int k_tile = 0; k_tile < k_tiles; k_tile++, pipeline_advance(r)) {
    const u32 a = descriptor_start(operand_a(), stage_address(r), self->row);
    const u32 b = descriptor_start(operand_b(), stage_address(r), 0);
    consumer_wait(r);
    const stage_metadata metadata = load_stage_metadata(stage_address(r), self->row);
    add_promoted_products(acc, a, b, &metadata, steps);
    consumer_release(*r, 0, self->peer);
  }
}

DEVICE void consume(const sm90_parameters *p, int warp) {
  consumer self = {0};
  self.all = p;
  self.scheduler = scheduler_start(p->gemm);
  self.row = quotient(warp, 4) * WARP_M;
  start_epilogue_warp(&self.epilogue, warp, self.scheduler.rank);
  fetch_next_work_tile(&self);
  while (self.next.place.matrix >= 0) compute_work_tile(&self);
  drain_stores(&self.epilogue, p);
}

/* ---- Entry ---- */

DEVICE void run_mainloop(const sm90_parameters *p) {
  const int warp = warp_index();
  pipeline_init(p);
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

#endif
