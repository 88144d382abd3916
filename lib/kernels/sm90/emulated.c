/* The SM90 kernel that emulates f32 or s32 on narrower tensor cores. Each input is the weighted sum of LIMBS
 * limbs, which prepass/limbs.c has laid out as a batch of matrices.
 *
 * A pass multiplies one limb of A by one of B over the whole of k. Its level is the sum of their numbers, so
 * level l has l + 1 passes, which all have the same weight. Levels from LIMBS up are left out: in s32 they
 * are multiples of 2^32, and in f32 they are below the limbs' own precision. The others run from the highest
 * down, into one set of accumulators, by Horner's rule.
 */
#include "sm90/mainloop.h"

enum {
  /* Only level 0 weighs enough to need promoting, until the tensor cores' truncation has had this k to build
     up. */
  LONGEST_UNPROMOTED_K = 16384,
  /* For a D this small an ordinary SGEMM divides k, which makes it more exact. Promoting sooner keeps up. */
  SMALL_OUTPUTS = 1 << 20,
  SMALL_OUTPUT_STEPS = 2
};

/* The limbs of A and B that a pass multiplies. */
typedef struct {
  int a, b;
} pass;

/* After the last, `a` is negative. */
DEVICE pass next_pass(pass last) {
  const pass next = {(last.a ? last.a : last.b) - 1, last.a ? last.b + 1 : 0};
  return next;
}

DEVICE void load_work_tile(const sm90_parameters *p, const work_tile *work, int rank, pipeline_state *r) {
  tma_operand a = tma_operand_of(p, operand_a(), rank, work), b = tma_operand_of(p, operand_b(), rank, work);
  const bool prefetches_source = producer_prefetches_source(p->gemm, work);
  ROLLED for (pass limbs = {LIMBS - 1, 0}; limbs.a >= 0; limbs = next_pass(limbs)) {
    a.matrix = limbs.a, b.matrix = limbs.b;
    load_k_tiles(p, work, &a, true, &b, prefetches_source && limbs.a + limbs.b == 0, rank, r);
  }
}

/* Puts the accumulators in the units of the next level down. */
DEVICE void descend_a_level(accumulators *acc) {
  const wide_accumulator weight = SCALED_LIMBS ? (wide_accumulator)power_of_two(-LOW_LIMB_SHIFT) : 256;
  UNROLL for (int i = 0; i < INSTRUCTIONS_M; i++) {
    UNROLL for (int r = 0; r < INSTRUCTIONS_N * D_REGISTERS; r++) {
      acc->at[i][r] = (accumulator_register)add_product(weight, (wide_accumulator)acc->at[i][r], 0);
    }
  }
}

DEVICE void compute_work_tile(consumer *self) {
  const work_tile work = self->next;
  const gemm_parameters *p = self->all->gemm;
  accumulators acc = {0};
  output_tile to;
  begin_work_tile(p, &work, &to);
  start_small_source(&self->epilogue, p, &work);

  const int k_tiles = uniform(work.k_end - work.k_begin);
  join_pipeline(self);
  ROLLED for (int level = LIMBS - 1; level >= PROMOTES_ACCUMULATORS && k_tiles > 0; level--) {
    if (PROMOTES_ACCUMULATORS && k_tiles > LONGEST_UNPROMOTED_K / TILE_K)
      multiply_k_tiles_promoted(&acc, (level + 1) * k_tiles, self, PROMOTED_STEPS);
    else
      multiply_k_tiles(&acc, (level + 1) * k_tiles, self, false, level == 0);
    if (level > 0) descend_a_level(&acc);
  }
  if (PROMOTES_ACCUMULATORS && p->m * p->n < SMALL_OUTPUTS)
    multiply_k_tiles_promoted(&acc, k_tiles, self, SMALL_OUTPUT_STEPS);
  else if (PROMOTES_ACCUMULATORS)
    multiply_k_tiles_promoted(&acc, k_tiles, self, PROMOTED_STEPS);
  if (PROMOTES_ACCUMULATORS || k_tiles <= 0) fetch_next_work_tile(self);

  finish_work_tile(&self->epilogue, self->all, p, &work, &to, &acc);
}

KERNEL(tilebed_sm90_emulated, run_mainloop, sm90_parameters, THREADS, BLOCKS_PER_SM)
