/* The mainloop of the simt, wmma_tensor_op and tensor_op classes.
 *
 * A block's tile of D is divided among its warps, WARP_M x WARP_N each, and where WARP_K is less than TILE_K
 * several warps take the same part and divide its k. All threads both load and multiply.
 *
 * Two pipelines keep the arithmetic fed. Tiles of A and B travel from global memory through a ring of STAGES
 * stages, STAGES - 1 tiles ahead. Fragments travel from a stage to registers one step ahead. The one barrier
 * per tile comes before the tile's last step, whose fragments are already in registers: past it, the next
 * stage is complete, and nobody reads this one any more, so the next round may refill it.
 *
 * What a step is belongs to the warp_*.h file, which defines `accumulators`, `fragments`, load_fragments,
 * multiply_fragments, stash_patch, and the layout of a stage for loader.h.
 */
#if defined(MATRIX_MMA)
#include "warp_mma.h"
#elif defined(MATRIX_WMMA)
#include "warp_wmma.h"
#else
#include "warp_simt.h"
#endif

#include "epilogue.h"
#include "loader.h"

enum { WARPS_M = TILE_M / WARP_M, WARPS_N = TILE_N / WARP_N, STEPS = WARP_K / INSTRUCTION_K };

DEVICE void fetch_tile(loaders *l, u32 stage) {
  loaders_fetch(l, stage, thread_index());
  if (HAS_COPY_ASYNC) copy_async_commit(); /* even if empty, so that waits can count groups */
}

/* Returns once the oldest tile in flight is in shared memory. `newest` is the stage last fetched to. */
DEVICE void await_tile(loaders *l, u32 newest) {
  if (HAS_COPY_ASYNC) copy_async_wait(STAGES - 2);
  if (!HAS_COPY_ASYNC) loaders_deposit(l, newest, thread_index());
  block_sync();
}

DEVICE void multiply_piece(accumulators *sums, const gemm_parameters *p, const piece *work,
                           const warp_role *role) {
  const u32 first = shared_base(), last = first + (STAGES - 1) * STAGE_BYTES;
  const int k = role->k_part * WARP_K;
  loaders l;
  loaders_start(&l, p, work);
  ROLLED for (u32 stage = first; stage < last; stage += STAGE_BYTES) fetch_tile(&l, stage);
  await_tile(&l, last - STAGE_BYTES);

  u32 reading = first, filling = last;
  fragments next;
  load_fragments(&next, reading, role->row, role->column, k);
  ROLLED for (int tiles = work->k_end - work->k_begin; tiles > 0; tiles--) {
    fetch_tile(&l, filling);
    UNROLL for (int step = 1; step <= STEPS; step++) {
      const fragments current = next;
      if (step == STEPS) {
        await_tile(&l, filling);
        filling = reading;
        /* After the last tile the loads below are idle, but must still read something that was written. */
        if (tiles > 1) reading = reading == last ? first : reading + STAGE_BYTES;
      }
      load_fragments(&next, reading, role->row, role->column, k + step % STEPS * INSTRUCTION_K);
      multiply_fragments(sums, &current);
    }
  }
}

DEVICE void gemm(const gemm_parameters *p) {
  allow_later_kernels();
  const int warp = warp_index();
  const u32 stash_bytes = (sums_are_shared(p) ? PATCHES : 1) * PATCH_BYTES;
  scheduler s = scheduler_start(p);
  const warp_role role = {modulo(warp, WARPS_M) * WARP_M,
                          modulo(quotient(warp, WARPS_M), WARPS_N) * WARP_N,
                          PATCH_M,
                          WARPS_K > 1 ? quotient(warp, WARPS_M * WARPS_N) : 0,
                          s.rank,
                          shared_base() + (u32)warp * stash_bytes,
                          WARPS_M * WARPS_N * stash_bytes};
  piece work;
  while (next_piece(&s, p, &work)) {
    accumulators sums = {0};
    prefetch_addend(p, &work, thread_index(), THREADS);
    if (work.k_begin < work.k_end) multiply_piece(&sums, p, &work, &role);
    block_sync(); /* the stash takes over the stages' memory */
    epilogue(p, &work, &role, &sums);
    block_sync();
  }
}

KERNEL(tilebed_multistage, gemm, gemm_parameters, THREADS, BLOCKS_PER_SM)
