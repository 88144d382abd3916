/* The epilogue through shared memory, which serves every mainloop, layout and epilogue operation.
 *
 * Each matrix instruction scatters its accumulators over the lanes in its own way. A warp therefore writes
 * them to shared memory, one EPI_TILE_M x EPI_TILE_N epilogue tile at a time and in D's layout, and reads
 * them back as fragments whose accesses to C and D are coalesced. The family supplies only store_epi_tile;
 * everything after that is compiled once, in a rolled loop.
 *
 * Where several warps or blocks divided a tile's k, on_chip_reduction.h adds their partial sums in between.
 */
#ifndef TB_KERNELS_EPILOGUE_EPILOGUE_H
#define TB_KERNELS_EPILOGUE_EPILOGUE_H

#include "epilogue/complex.h"
#include "epilogue/on_chip_reduction.h"
#include "epilogue/operations.h"
#include "epilogue/partial_sums.h"
#include "scheduler/scheduler.h"

#include STRING(MMA_HEADER)

enum {
  /* Few accumulators leave registers to find the output tile before the mainloop. */
  FEW_ACCUMULATORS = PLANES * sizeof(accumulators) <= 128,
  CAN_SPLIT_K = PARAMETER_SETS == 1,
  EPILOGUE_BARRIER = 1
};

/* A warp's part in the epilogue. */
typedef struct {
  int warp;       /* in the block */
  int split_rank; /* its block's rank in a cluster split-K */
  u32 epi_smem;   /* room for one epilogue tile of each plane; where k was divided on chip, for all of the
                     warp's */
} warp_role;

/* The corner in the tile of a warp's epilogue tile. The warps that hold different parts of D are numbered
 * down its columns. Those of a warpgroup take 16 rows each in turn. */
DEVICE coord epi_tile_corner(int warp, int epi_tile) {
  const int mma = quotient(warp, WARPS_PER_MMA), mmas_m = TILE_M / WARP_M;
  const int row =
      modulo(mma, mmas_m) * WARP_M +
      (modulo(warp, WARPS_PER_MMA) + quotient(epi_tile, EPI_TILES_N) * WARPS_PER_MMA) * EPI_TILE_M;
  return corner_of(row, modulo(quotient(mma, mmas_m), TILE_N / WARP_N) * WARP_N +
                            modulo(epi_tile, EPI_TILES_N) * EPI_TILE_N);
}

DEVICE bool is_cluster_split(const gemm_parameters *p) {
  return CAN_SPLIT_K && CLUSTER_BLOCKS == 1 && BATCHING == BATCH_STRIDED && p->schedule.cluster_splits > 1;
}

/* Whether the epilogue has partial sums to add. A warpgroup's were added before, by sm90/cluster_reduction.h.
 */
DEVICE bool reduces_on_chip(const gemm_parameters *p) {
  return WARPS_K > 1 || (WARPS_PER_MMA == 1 && is_cluster_split(p));
}

DEVICE void find_output_tiles(output_tile *to, const gemm_parameters *p, const work_tile *work) {
  UNROLL for (int plane = 0; plane < STORED_PLANES; plane++) {
    to[plane] = output_tile_of(p + plane, work->place, TILE_M, TILE_N);
  }
}

DEVICE void read_fragment(wide_accumulator *acc, u32 epi_tile, int lane, int width) {
  const int together = MIN(width, 16 / (int)sizeof(accumulator));
  const coord first = lane_offset(width > 1 ? lane : lane ^ SWAPS_PAIRS, width > 1);
  UNROLL for (int i = 0; i < PLANES * FRAGMENT_SIZE; i += together) {
    const coord s = fragment_offset(i % FRAGMENT_SIZE, width);
    accumulator values[16 / sizeof(accumulator)];
    load_shared(values,
                epi_tile + epi_smem_offset(first.strided, first.contiguous) +
                    (u32)(i / FRAGMENT_SIZE) * EPI_TILE_BYTES + epi_smem_offset(s.strided, s.contiguous),
                together * (int)sizeof(accumulator));
    UNROLL for (int j = 0; j < together; j++) acc[i + j] =
        WIDEN(ACCUMULATOR_TYPE)(values[width > 1 ? j ^ SWAPS_PAIRS : j]);
  }
}

/* Finishes the epilogue tile that is staged at `address`. */
DEVICE void finish_epi_tile(const gemm_parameters *p, const work_tile *work, const output_tile *to,
                            coord corner, u32 address) {
  if (!holds(to, corner)) return;
  const int lane = FEW_ACCUMULATORS ? lane_index() : late_lane_index();
  const output_fragment c = fragment_of(to, corner, lane);
  wide_accumulator totals[PLANES * FRAGMENT_SIZE];
  if (c.wide)
    read_fragment(totals, address, lane, VECTOR);
  else
    read_fragment(totals, address, lane, 1);
  UNROLL for (int i = FRAGMENT_SIZE; CONJUGATE_B && i < FRAGMENT_SUMS; i++) totals[i] = -totals[i];

  if (CAN_SPLIT_K && BATCHING == BATCH_STRIDED && work->slot != NO_SLOT) {
    const int row = D_ROW_MAJOR ? corner.strided : corner.contiguous,
              column = D_ROW_MAJOR ? corner.contiguous : corner.strided;
    const int number = quotient(row, EPI_TILE_M) * (TILE_N / EPI_TILE_N) + quotient(column, EPI_TILE_N);
    store_partial_sums(partial_fragment(p, work->slot, EPI_TILES_PER_TILE, number), totals);
  } else if (PLANES == 2) {
    apply_complex_epilogue(to, c, totals);
  } else {
    apply_epilogue(p, to, c, totals);
  }
}

DEVICE void sync_epilogue_warps(void) { bar_sync(EPILOGUE_BARRIER, EPILOGUE_WARPS * 32); }

DEVICE void reduce_on_chip(const gemm_parameters *p, const warp_role *role) {
  if (WARPS_K > 1) {
    sync_epilogue_warps();
    reduce_epi_tiles(0, 1, false);
  }
  if (is_cluster_split(p)) {
    cluster_sync();
    reduce_epi_tiles(role->split_rank, p->schedule.cluster_splits, true);
  }
  sync_epilogue_warps();
}

/* Finishes the warp's part of `work`. `acc` has an entry for each plane, and `to` for each stored one. Where
 * k was divided on chip, every thread of the cluster that has not exited must call it. */
DEVICE void epilogue(const gemm_parameters *p, const work_tile *work, const warp_role *role,
                     const output_tile *to, const accumulators *acc) {
  const bool shared = reduces_on_chip(p);
  const int cluster_splits = shared && is_cluster_split(p) ? p->schedule.cluster_splits : 1;
  /* After a reduction on chip, epilogue tiles are numbered through the block's tile, and any warp may finish
   * one. */
  const int first = shared ? role->split_rank + role->warp * cluster_splits : 0,
            stride = shared ? EPILOGUE_WARPS * cluster_splits : 1;
  ROLLED for (int turn = first; turn == first || turn < (shared ? EPI_TILES_PER_TILE : EPI_TILES);
              turn += stride) {
    UNROLL for (int epi_tile = 0; epi_tile < EPI_TILES; epi_tile++) {
      if (shared ? turn != first : turn != epi_tile) continue;
      UNROLL for (int plane = 0; plane < PLANES; plane++) {
        store_epi_tile(role->epi_smem + (u32)((shared ? epi_tile * PLANES : 0) + plane) * EPI_TILE_BYTES,
                       acc + plane, epi_tile);
      }
    }
    if (shared && turn == first) reduce_on_chip(p, role);
    if (turn >= EPI_TILES_PER_TILE) break;
    warp_sync();
    finish_epi_tile(p, work, to,
                    shared ? epi_tile_corner(quotient(turn, EPI_TILES), modulo(turn, EPI_TILES))
                           : epi_tile_corner(role->warp, turn),
                    shared ? shared_base() + (u32)turn * STAGED_BYTES : role->epi_smem);
    warp_sync();
  }
  if (cluster_splits > 1)
    cluster_sync(); /* until here, other blocks may be reading this one's partial sums */
}

#endif
