/* The multistage family: the classes simt, wmma_tensor_op and tensor_op.
 *
 * A block's tile of D is divided among its warps, WARP_M x WARP_N each, and where WARP_K is less than TILE_K
 * several warps take the same part and divide its k. All threads both load and multiply.
 *
 * Two pipelines keep the arithmetic fed. Tiles of A and B travel from global memory through STAGES stages of
 * shared memory, STAGES - 1 tiles ahead. Fragments travel from a stage to registers one instruction's k
 * ahead. The one barrier per k tile comes before its last step, whose fragments are already in registers:
 * past it, the next stage is complete, and nobody reads this one any more, so the next round may refill it.
 *
 * One of the warp_*.h files, which MMA_HEADER names, supplies the arithmetic: `accumulators`, `fragments`,
 * load_fragments and multiply_fragments.
 *
 * The level-3 routines are options of this kernel: scheduler/triangle.h skips the tiles that they do not
 * need, structured.h loads an A that is stored as one triangle, and epilogue/output_tile.h stores one
 * triangle of D.
 */
#include "epilogue/epilogue.h"
#include "loader/loader.h"
#include "loader/prefetch.h"
#include "multistage/structured.h"

enum { WARPS_M = TILE_M / WARP_M, WARPS_N = TILE_N / WARP_N, STEPS = WARP_K / INSTRUCTION_K };

/* Kernels on the f64 instruction have about two warps for each scheduler, and both would stall behind a whole
 * tile's copies. So those are spread over the steps, where the pipeline is long enough for the later start.
 * Complex tiles have few copies for their arithmetic, and no registers to spare. */
enum {
  USES_F64_MMA = sizeof(accumulator_register) == 8 && INSTRUCTION_M > 1,
  HAS_LONG_PIPELINE = STAGES >= (TILE_M * TILE_N * TILE_K >= 1 << 17 ? 3 : 4),
  SHARES = HAS_CP_ASYNC && USES_F64_MMA && HAS_LONG_PIPELINE && PLANES == 1 ? STEPS : 1
};

/* Here and below, fragments and accumulators come in arrays with an entry for each plane, and loaders with
 * one for each stored plane. */
DEVICE void fetch_tile(loaders *l, u32 stage, int thread, structured_loader *a, const gemm_parameters *p,
                       int share, int shares) {
  if (A_STRUCTURE) structured_fetch_share(a, l, p, stage, thread, share, shares);
  UNROLL for (int plane = 0; !A_STRUCTURE && plane < STORED_PLANES; plane++) {
    loaders_fetch_share(l + plane, stage + (u32)plane * PLANE_BYTES, thread, share, shares);
  }
  /* Even if the group is empty, so that waits can count groups. */
  if (HAS_CP_ASYNC && share == shares - 1) cp_async_commit_group();
}

/* Returns once the oldest tile in flight is in shared memory. `newest` is the stage last fetched to. */
DEVICE void await_tile(loaders *l, u32 newest, int thread) {
  if (HAS_CP_ASYNC) cp_async_wait_group(STAGES - 2);
  UNROLL for (int plane = 0; plane < STORED_PLANES; plane++) {
    if (!HAS_CP_ASYNC) loaders_deposit(l + plane, newest + (u32)plane * PLANE_BYTES, thread);
  }
  block_sync();
}

/* Where a warp's part of the tile starts. */
DEVICE int warp_row(const warp_role *role) { return modulo(role->warp, WARPS_M) * WARP_M; }
DEVICE int warp_column(const warp_role *role) {
  return modulo(quotient(role->warp, WARPS_M), WARPS_N) * WARP_N;
}
DEVICE int warp_k(const warp_role *role) {
  return WARPS_K > 1 ? quotient(role->warp, WARPS_M * WARPS_N) * WARP_K : 0;
}

DEVICE void load_step(fragments *f, u32 a_stage, u32 b_stage, const warp_role *role, int number,
                      bool is_mirrored) {
  UNROLL for (u32 plane = 0; plane < STORED_PLANES; plane++) {
    load_fragments(f + plane, a_stage + plane * PLANE_BYTES, b_stage + plane * PLANE_BYTES, warp_row(role),
                   warp_column(role), warp_k(role) + number * INSTRUCTION_K, is_mirrored);
  }
}

DEVICE void multiply_step(accumulators *acc, const fragments *f) {
  UNROLL for (int a = 0; a < PLANES; a++) {
    UNROLL for (int b = 0; b < PLANES; b++) multiply_fragments(&acc[a ^ b], &f[a], &f[b], is_negated(a, b));
  }
}

DEVICE void multiply_work_tile(accumulators *acc, loaders *l, const gemm_parameters *p, const work_tile *work,
                               const warp_role *role) {
  /* Without the shuffles, the compiler reads slow special registers each time round. */
  const u32 first = (u32)uniform((int)shared_base()), last = first + (STAGES - 1) * STAGE_BYTES;
  const int thread = (role->warp * 32 + late_lane_index()) & 1023;
  structured_loader a;
  if (A_STRUCTURE) structured_start(&a, l, p, work, thread);
  ROLLED for (u32 stage = first; stage < last; stage += STAGE_BYTES) {
    grid_dependency_wait(); /* inside the loop, so that its addresses are worked out before the wait */
    fetch_tile(l, stage, thread, &a, p, 0, 1);
  }
  launch_dependents();
  await_tile(l, last - STAGE_BYTES, thread);

  u32 reading = first, filling = last, intermediate = first + INTERMEDIATE_AT;
  int k = work->k_begin * TILE_K; /* of the tile that is being read; only for a symmetric A */
  fragments next[PLANES], current[PLANES];
  load_step(next, reads_intermediate(work) ? intermediate : reading, reading, role, 0,
            is_mirrored_tile(&a, k));
  ROLLED for (int tiles = work->k_end - work->k_begin; tiles > 0; tiles--) {
    UNROLL for (int number = 1; number <= STEPS; number++) {
      if (number <= SHARES) fetch_tile(l, filling, thread, &a, p, number - 1, SHARES);
      UNROLL for (int plane = 0; plane < PLANES; plane++) current[plane] = next[plane];
#if A_STRUCTURE == A_HERMITIAN
      conjugate_mirrored(current + 1, a.triangle,
                         a.row + warp_row(role) - (k + warp_k(role) + (number - 1) * INSTRUCTION_K));
#endif
      if (number == STEPS) {
        await_tile(l, filling, thread);
        filling = reading;
        /* After the last tile the loads below are idle, but must still read something that was written. */
        if (tiles > 1) reading = reading == last ? first : reading + STAGE_BYTES, intermediate += A_BYTES;
        if (HAS_SYMMETRIC_A && tiles > 1) k += TILE_K;
      }
      load_step(next, reads_intermediate(work) ? intermediate : reading, reading, role, number % STEPS,
                is_mirrored_tile(&a, k));
      multiply_step(acc, current);
    }
  }
}

DEVICE void run_work_tile(const gemm_parameters *p, const work_tile *work, const warp_role *role) {
  loaders l[STORED_PLANES];
  output_tile to[STORED_PLANES];
  accumulators acc[PLANES] = {0};
  UNROLL for (int plane = 0; plane < STORED_PLANES; plane++) {
    loaders_start(l + plane, p + plane, work, role->warp * 32 + lane_index());
    if (work->slot == NO_SLOT) prefetch_source(p + plane, work->place, thread_index(), THREADS);
  }
  if (FEW_ACCUMULATORS) find_output_tiles(to, p, work);
  if (work->k_begin < work->k_end) multiply_work_tile(acc, l, p, work, role);
  grid_dependency_wait();
  if (!FEW_ACCUMULATORS) find_output_tiles(to, p, work);
  block_sync(); /* the epilogue's shared memory takes over the stages' memory */
  epilogue(p, work, role, to, acc);
  block_sync();
}

DEVICE void gemm(const multistage_parameters *parameters) {
  const gemm_parameters *p = parameters->gemm;
  const int warp = warp_index();
  const u32 epi_smem_bytes = (reduces_on_chip(p) ? EPI_TILES : 1) * STAGED_BYTES;
  scheduler s = scheduler_start(p);
  const warp_role role = {warp, is_cluster_split(p) ? s.rank : 0, shared_base() + (u32)warp * epi_smem_bytes};
  prefetch_operands(p, thread_index(), THREADS);
#if INTERMEDIATE_N
  clear_intermediate(thread_index(), THREADS);
#endif
  work_tile work;
  while (next_work_tile(&s, p, &work)) run_work_tile(p + work.set, &work, &role);
}

KERNEL(tilebed_multistage, gemm, multistage_parameters, THREADS, BLOCKS_PER_SM)
