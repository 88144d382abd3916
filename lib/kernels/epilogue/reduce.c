/* Adds the partial sums of the tiles that several workers shared, and runs the epilogue on them.
 *
 * A warp takes one epilogue tile of one tile, and adds its parts in the order of k, so the result does not
 * depend on which worker finished first. The tile's shape is a run-time value: one program serves many
 * mainloops.
 */
#include "epilogue/complex.h"
#include "epilogue/operations.h"
#include "epilogue/partial_sums.h"
#include "scheduler/regions.h"
#include "scheduler/triangle.h"

enum { IN_FLIGHT = MIN(16, MAX(256 / (FRAGMENT_SUMS * sizeof(wide_accumulator)), 1)) };

DEVICE void reduce(const reduce_parameters *p) {
  const schedule_parameters *s = &p->gemm.schedule;
  const tiling t = p->tiles;
  const int across = quotient(t.tile_n, EPI_TILE_N), epi_tiles = quotient(t.tile_m, EPI_TILE_M) * across;
  const int warp = block_index() * (REDUCE_THREADS / 32) + quotient(thread_index(), 32);
  const int block_tile = quotient(warp, epi_tiles), epi_tile = warp - block_tile * epi_tiles;
  const int cluster_blocks = t.cluster_m * t.cluster_n;
  const int shared = quotient(block_tile, cluster_blocks), rank = modulo(block_tile, cluster_blocks);
  if (shared >= s->tiles - s->data_parallel_tiles) return;
  const int first = quotient(shared * s->k_tiles_per_split, s->k_tiles_per_worker);
  const int last = quotient(shared * s->k_tiles_per_split + s->k_tiles - 1, s->k_tiles_per_worker);
  const tile_coord place =
      place_in_d(&p->gemm, coord_of_tile(s, s->data_parallel_tiles + shared, rank, t.cluster_m, t.cluster_n),
                 t.tile_m, t.tile_n);
  const coord corner =
      corner_of(quotient(epi_tile, across) * EPI_TILE_M, modulo(epi_tile, across) * EPI_TILE_N);

  if (SCALED_LIMBS || p->gemm.alpha.on_device || p->gemm.beta.on_device) grid_dependency_wait();
  const output_tile to = output_tile_of(&p->gemm, place, t.tile_m, t.tile_n);
  if (!holds(&to, corner) || (SCALED_LIMBS && is_left_to_other_launch(&p->gemm, place, t.tile_m, t.tile_n)))
    return;
  wide_accumulator totals[FRAGMENT_SUMS] = {0};
  ROLLED for (int worker = first; worker <= last; worker += IN_FLIGHT) {
    grid_dependency_wait(); /* inside the loop, so that the divisions come before the wait */
    launch_dependents();
    wide_accumulator parts[IN_FLIGHT][FRAGMENT_SUMS] = {{0}};
    UNROLL for (int j = 0; j < IN_FLIGHT; j++) {
      const int slot = partial_slot(worker + j, shared, rank, cluster_blocks);
      if (worker + j <= last)
        load_partial_sums(parts[j], partial_fragment(&p->gemm, slot, epi_tiles, epi_tile));
    }
    UNROLL for (int j = 0; j < IN_FLIGHT; j++) {
      UNROLL for (int i = 0; i < FRAGMENT_SUMS; i++) totals[i] = add_accumulators(totals[i], parts[j][i]);
    }
  }
  const output_fragment c = fragment_of(&to, corner, lane_index());
  if (PLANES == 2)
    apply_complex_epilogue(&to, c, totals);
  else
    apply_epilogue(&p->gemm, &to, c, totals);
}

KERNEL(tilebed_reduce, reduce, reduce_parameters, REDUCE_THREADS, 1)
