/* The SM90 kernel for two products back to back. The first one's epilogue writes the intermediate matrix to
 * shared memory, and the second reads it from there as its A, so only its B passes through the pipeline. */
#include "sm90/mainloop.h"

DEVICE void load_work_tile(const sm90_parameters *p, const work_tile *work, int rank, pipeline_state *r) {
  const tma_operand a = tma_operand_of(p, operand_a(), rank, work);
  tma_operand b = tma_operand_of(p, operand_b(), rank, work);
  if (reads_intermediate(work)) b.map = &p->second_b_map;
  load_k_tiles(p, work, &a, !reads_intermediate(work), &b, false, rank, r);
}

/* `set` is the work tile's, as a constant, so that each product gets code of its own. */
DEVICE void compute_product(consumer *self, int set) {
  work_tile work = self->next;
  work.set = set;
  const gemm_parameters *p = self->all->gemm + set;
  accumulators acc = {0};
  output_tile to;
  begin_work_tile(p, &work, &to);

  const int k_tiles = uniform(work.k_end - work.k_begin);
  join_pipeline(self);
  /* A warpgroup reads only the rows of the intermediate matrix that its own warps wrote. */
  if (reads_intermediate(&work)) bar_sync(FIRST_WARPGROUP_BARRIER + quotient(self->row, WARP_M), 128);
  if (k_tiles > 0) multiply_k_tiles(&acc, k_tiles, self, reads_intermediate(&work), true);
  if (k_tiles <= 0) fetch_next_work_tile(self);

  finish_work_tile(&self->epilogue, self->all, p, &work, &to, &acc);
  if (writes_intermediate(&work)) fence_proxy_async();
}

DEVICE void compute_work_tile(consumer *self) {
  if (uniform(reads_intermediate(&self->next)))
    compute_product(self, 1);
  else
    compute_product(self, 0);
}

KERNEL(tilebed_sm90_b2b, run_mainloop, sm90_parameters, THREADS, BLOCKS_PER_SM)
