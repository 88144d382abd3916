/* The epilogue that all mainloops share.
 *
 * Each mainloop scatters its sums over the lanes in its own way. A warp therefore stashes them in shared
 * memory, a PATCH_M x PATCH_N patch at a time and in D's layout, and reads them back as combs. The mainloop
 * supplies only stash_patch, and everything after that is compiled once, in a rolled loop.
 *
 * Where several warps or blocks hold parts of the same sums, shared_sums.h adds them up in between.
 */
#ifndef TB_KERNELS_EPILOGUE_H
#define TB_KERNELS_EPILOGUE_H

#include "finish.h"
#include "partial_sums.h"
#include "planar.h"
#include "scheduler.h"
#include "shared_sums.h"

enum {
  /* Few sums leave registers to find the destination before the mainloop. */
  FEW_SUMS = PLANES * sizeof(accumulators) <= 128,
  CAN_SHARE_SUMS = PARAMETER_SETS == 1,
  FINISHING_BARRIER = 1
};

/* A warp's part in the epilogue. */
typedef struct {
  int warp;  /* in the block */
  int slice; /* which of the cluster's slices of k its block took */
  u32 stash; /* room for one patch of each plane; where sums are shared, for all of them */
} warp_role;

/* The corner in the tile of a warp's patch. The warps that hold different parts of D are numbered down its
 * columns. Those of a warpgroup take 16 rows each in turn. */
DEVICE step patch_corner(int warp, int patch) {
  const int team = quotient(warp, WARPS_IN_TEAM), teams_m = TILE_M / WARP_M;
  const int row = modulo(team, teams_m) * WARP_M +
                  (modulo(warp, WARPS_IN_TEAM) + quotient(patch, PATCHES_N) * WARPS_IN_TEAM) * PATCH_M;
  return corner_of(row, modulo(quotient(team, teams_m), TILE_N / WARP_N) * WARP_N +
                            modulo(patch, PATCHES_N) * PATCH_N);
}

DEVICE bool is_sliced(const gemm_parameters *p) {
  return CAN_SHARE_SUMS && CLUSTER_BLOCKS == 1 && BATCHING == BATCH_STRIDED && p->schedule.slices > 1;
}

/* hopper_slices.h adds a warpgroup's sums before they come here. */
DEVICE bool sums_are_shared(const gemm_parameters *p) {
  return WARPS_K > 1 || (WARPS_IN_TEAM == 1 && is_sliced(p));
}

DEVICE void find_destinations(destination *to, const gemm_parameters *p, const piece *work) {
  UNROLL for (int plane = 0; plane < PLANES; plane++) {
    to[plane] = destination_of(p + plane, work->place, TILE_M, TILE_N);
  }
}

DEVICE void read_comb(sum *sums, u32 patch, int lane, int width) {
  const int together = MIN(width, 16 / (int)sizeof(stashed));
  const step first = lane_step(width > 1 ? lane : lane ^ SWAPS_PAIRS, width > 1);
  UNROLL for (int i = 0; i < PLANES * COMB; i += together) {
    const step s = element_step(i % COMB, width);
    stashed values[16 / sizeof(stashed)];
    load_shared(values,
                patch + stash_offset(first.line, first.position) + (u32)(i / COMB) * PATCH_BYTES +
                    stash_offset(s.line, s.position),
                together * (int)sizeof(stashed));
    UNROLL for (int j = 0; j < together; j++) sums[i + j] =
        WIDEN(ACCUMULATOR_TYPE)(values[width > 1 ? j ^ SWAPS_PAIRS : j]);
  }
}

/* Finishes the patch that is stashed at `address`. */
DEVICE void finish_patch(const gemm_parameters *p, const piece *work, const destination *to, step corner,
                         u32 address) {
  if (!holds(to, corner)) return;
  const int lane = FEW_SUMS ? lane_index() : late_lane_index();
  const comb c = comb_of(to, corner, lane);
  sum totals[PLANES * COMB];
  if (c.wide)
    read_comb(totals, address, lane, VECTOR);
  else
    read_comb(totals, address, lane, 1);

  if (PLANES == 2) {
    finish_complex_comb(to, c, totals);
  } else if (CAN_SHARE_SUMS && BATCHING == BATCH_STRIDED && work->slot != NO_SLOT) {
    const int row = D_ROW_MAJOR ? corner.line : corner.position,
              column = D_ROW_MAJOR ? corner.position : corner.line;
    const int number = quotient(row, PATCH_M) * (TILE_N / PATCH_N) + quotient(column, PATCH_N);
    store_partial_sums(partial_comb(p, work->slot, TILE_PATCHES, number), totals);
  } else {
    finish_comb(p, to, c, totals);
  }
}

DEVICE void sync_finishers(void) { group_sync(FINISHING_BARRIER, FINISHING_WARPS * 32); }

DEVICE void add_shared_sums(const gemm_parameters *p, const warp_role *role) {
  if (WARPS_K > 1) {
    sync_finishers();
    add_patches(0, 1, false);
  }
  if (is_sliced(p)) {
    cluster_sync();
    add_patches(role->slice, p->schedule.slices, true);
  }
  sync_finishers();
}

/* Finishes the warp's part of `work`. `to` and `sums` have an entry for each plane. Where sums are shared,
 * every thread of the cluster that has not exited must call it. */
DEVICE void epilogue(const gemm_parameters *p, const piece *work, const warp_role *role,
                     const destination *to, const accumulators *sums) {
  const bool shared = sums_are_shared(p);
  const int slices = shared && is_sliced(p) ? p->schedule.slices : 1;
  /* Shared patches are numbered through the tile, and any warp may finish one. */
  const int first = shared ? role->slice + role->warp * slices : 0,
            stride = shared ? FINISHING_WARPS * slices : 1;
  ROLLED for (int turn = first; turn == first || turn < (shared ? TILE_PATCHES : PATCHES); turn += stride) {
    UNROLL for (int patch = 0; patch < PATCHES; patch++) {
      if (shared ? turn != first : turn != patch) continue;
      UNROLL for (int plane = 0; plane < PLANES; plane++) {
        stash_patch(role->stash + (u32)(shared ? patch : plane) * PATCH_BYTES, sums + plane, patch);
      }
    }
    if (shared && turn == first) add_shared_sums(p, role);
    if (turn >= TILE_PATCHES) break;
    warp_sync();
    finish_patch(p, work, to,
                 shared ? patch_corner(quotient(turn, PATCHES), modulo(turn, PATCHES))
                        : patch_corner(role->warp, turn),
                 shared ? shared_base() + (u32)turn * PATCH_BYTES : role->stash);
    warp_sync();
  }
  if (slices > 1) cluster_sync(); /* until here, other blocks may be reading this one's parts */
}

#endif
