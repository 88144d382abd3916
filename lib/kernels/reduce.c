/* Adds the partial sums of the tiles that several workers shared, and runs the epilogue on them.
 *
 * A warp takes one patch of one tile, and adds its parts in the order of k, so the result does not depend on
 * which worker finished first. The tile's shape is a run-time value: one program serves many mainloops.
 */
#include "finish.h"
#include "partial_sums.h"
#include "regions.h"

enum { IN_FLIGHT = MIN(16, 256 / (COMB * sizeof(sum))) };

DEVICE void reduce(const reduce_parameters *p) {
  const schedule_parameters *s = &p->gemm.schedule;
  const tiling t = p->tiles;
  const int across = quotient(t.tile_n, PATCH_N), patches = quotient(t.tile_m, PATCH_M) * across;
  const int warp = block_index() * (REDUCE_THREADS / 32) + quotient(thread_index(), 32);
  const int block_tile = quotient(warp, patches), patch = warp - block_tile * patches;
  const int cluster_blocks = t.cluster_m * t.cluster_n;
  const int shared = quotient(block_tile, cluster_blocks), rank = modulo(block_tile, cluster_blocks);
  if (shared >= s->tiles - s->whole_tiles) return;
  const int first = quotient(shared * s->span, s->share);
  const int last = quotient(shared * s->span + s->k_tiles - 1, s->share);
  const tile_place place = place_of_tile(s, s->whole_tiles + shared, rank, t.cluster_m, t.cluster_n);
  const step corner = corner_of(quotient(patch, across) * PATCH_M, modulo(patch, across) * PATCH_N);

  if (PARTS == 2 || p->gemm.alpha.on_device || p->gemm.beta.on_device) wait_for_earlier_kernels();
  const destination to = destination_of(&p->gemm, place, t.tile_m, t.tile_n);
  if (!holds(&to, corner) || (PARTS == 2 && is_left_to_other_launch(&p->gemm, place, t.tile_m, t.tile_n)))
    return;
  sum totals[COMB] = {0};
  ROLLED for (int worker = first; worker <= last; worker += IN_FLIGHT) {
    wait_for_earlier_kernels(); /* inside the loop, so that the divisions come before the wait */
    allow_later_kernels();
    sum parts[IN_FLIGHT][COMB] = {{0}};
    UNROLL for (int j = 0; j < IN_FLIGHT; j++) {
      const int slot = partial_slot(worker + j, shared, rank, cluster_blocks);
      if (worker + j <= last) load_partial_sums(parts[j], partial_comb(&p->gemm, slot, patches, patch));
    }
    UNROLL for (int j = 0; j < IN_FLIGHT; j++) {
      UNROLL for (int i = 0; i < COMB; i++) totals[i] = add_sums(totals[i], parts[j][i]);
    }
  }
  finish_comb(&p->gemm, &to, comb_of(&to, corner, lane_index()), totals);
}

KERNEL(tilebed_reduce, reduce, reduce_parameters, REDUCE_THREADS, 1)
