/* The SM90 kernel for one product, real or on two planes, of any batching. */
#include "sm90/a_in_registers.h"
#include "sm90/mainloop.h"

DEVICE void load_work_tile(const sm90_parameters *p, const work_tile *whole, int rank, pipeline_state *r) {
  const work_tile trimmed = trimmed_to_phase(p->gemm, *whole), *work = &trimmed;
  const tma_operand a = tma_operand_of(p, operand_a(), rank, work),
                    b = tma_operand_of(p, operand_b(), rank, work);
  load_k_tiles(p, work, &a, true, &b, producer_prefetches_source(p->gemm, work), rank, r);
}

/* For a warpgroup whose rows all lie past the end of a group, which leaves the tensor cores to the others. */
DEVICE void skip_k_tiles(const work_tile *work, consumer *self) {
  join_pipeline(self);
  ROLLED for (int k_tile = work->k_begin; k_tile < work->k_end; k_tile++, pipeline_advance(&self->pipeline)) {
    consumer_wait(&self->pipeline);
    warp_sync();
    consumer_release(self->pipeline, 0, self->peer);
  }
  fetch_next_work_tile(self);
}

DEVICE void compute_work_tile(consumer *self) {
  const gemm_parameters *p = self->all->gemm;
  const work_tile work = trimmed_to_phase(p, self->next);
  accumulators acc[PLANES] = {0};
  output_tile to[PLANES];
  begin_work_tile(p, &work, to);
  if (BATCHING == BATCH_GROUPED &&
      uniform((s64)work.place.row * TILE_M + self->row >= group_of(p, work.place.matrix).m)) {
    skip_k_tiles(&work, self);
    return;
  }
  start_small_source(&self->epilogue, p, &work);

  /* `uniform` has wgmma's descriptors worked out in uniform registers, where it reads them. */
  const int k_tiles = uniform(work.k_end - work.k_begin);
  join_pipeline(self);
  if (A_IN_REGISTERS && k_tiles > 0) multiply_from_registers(acc, k_tiles, self);
  if (SPARSE_A && !PROMOTES_ACCUMULATORS && k_tiles > 0) multiply_sparse_k_tiles(acc, k_tiles, self);
  if (!SPARSE_A && !A_IN_REGISTERS && !PROMOTES_ACCUMULATORS && k_tiles > 0)
    multiply_k_tiles(acc, k_tiles, self, false, true);
  if (PROMOTES_ACCUMULATORS) multiply_k_tiles_promoted(acc, k_tiles, self, PROMOTED_STEPS);
  if (PROMOTES_ACCUMULATORS || k_tiles <= 0) fetch_next_work_tile(self);

  finish_work_tile(&self->epilogue, self->all, p, &work, to, acc);
}

KERNEL(tilebed_sm90, run_mainloop, sm90_parameters, THREADS, BLOCKS_PER_SM)
