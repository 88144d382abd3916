/* The epilogue that all mainloops share.
 *
 * Each mainloop scatters its sums over the lanes in its own way. A warp therefore stashes them in shared
 * memory, a PATCH_M x PATCH_N patch at a time and in D's layout, and reads them back as combs. The mainloop
 * supplies only stash_patch, and everything after that is compiled once, in a rolled loop.
 *
 * Where several warps or blocks hold parts of the same sums, each stashes all its patches at once. They then
 * deal out the patches, and each adds up everybody's parts of its own in a fixed order.
 */
#ifndef TB_KERNELS_EPILOGUE_H
#define TB_KERNELS_EPILOGUE_H

#include "finish.h"
#include "partial_sums.h"
#include "planar.h"
#include "scheduler.h"
#include "stash.h"

enum {
  /* Few sums leave registers to find the destination before the mainloop, and to read many parts at once. */
  FEW_SUMS = PLANES * sizeof(accumulators) <= 128,
  PARTS_IN_FLIGHT =
      FEW_SUMS ? MIN(4, 256 / (COMB * sizeof(sum)) / (BLOCKS_PER_SM * THREADS > 512 ? 2 : 1)) : 1,
  CAN_SHARE_SUMS = PARAMETER_SETS == 1 && PARTS == 1
};

/* A warp's part in the epilogue. */
typedef struct {
  int row, column; /* of its first patch in the tile */
  int row_step;    /* from one row of its patches to the next */
  int index;       /* among the warps with the same k_part */
  int k_part;      /* which of the WARPS_K warps with the same patches it is */
  int slice;       /* which of the cluster's slices of k its block took */
  u32 stash;       /* room for one patch of each plane; where sums are shared, for all of them */
  u32 k_part_step; /* from its stash to that of the warp with the next k_part */
} warp_role;

DEVICE bool is_sliced(const gemm_parameters *p) {
  return CAN_SHARE_SUMS && CLUSTER_BLOCKS == 1 && BATCHING == BATCH_STRIDED && p->schedule.slices > 1;
}

DEVICE bool sums_are_shared(const gemm_parameters *p) { return WARPS_K > 1 || is_sliced(p); }

DEVICE void find_destinations(destination *to, const gemm_parameters *p, const piece *work) {
  UNROLL for (int plane = 0; plane < PLANES; plane++) {
    to[plane] = destination_of(p + plane, work->place, TILE_M, TILE_N);
  }
}

/* `rank` is the block to read from, or -1 for the caller's own. */
DEVICE void read_teeth(stashed *values, u32 first, int rank, int width) {
  const int together = MIN(width, 16 / (int)sizeof(stashed)), bytes = together * (int)sizeof(stashed);
  UNROLL for (int i = 0; i < COMB; i += together) {
    const step s = element_step(i, width);
    if (rank < 0) load_shared(values + i, first + stash_offset(s.line, s.position), bytes);
    if (rank >= 0) load_peer(values + i, first + stash_offset(s.line, s.position), rank, bytes);
  }
}

DEVICE void read_comb(sum *sums, u32 first, int width) {
  stashed values[COMB];
  read_teeth(values, first, -1, width);
  UNROLL for (int i = 0; i < COMB; i++) sums[i] = WIDEN(ACCUMULATOR_TYPE)(values[i]);
}

/* `first` is in the stash of k_part 0. */
DEVICE void add_parts(sum *sums, u32 first, u32 k_part_step, int parts, int width) {
  UNROLL for (int i = 0; i < COMB; i++) sums[i] = 0;
  ROLLED for (int done = 0; done < parts; done += PARTS_IN_FLIGHT) {
    stashed values[PARTS_IN_FLIGHT][COMB] = {{0}};
    UNROLL for (int j = 0; j < PARTS_IN_FLIGHT; j++) {
      const int part = done + j;
      if (j == 0 || part < parts)
        read_teeth(values[j], first + (u32)modulo(part, WARPS_K) * k_part_step, quotient(part, WARPS_K),
                   width);
    }
    UNROLL for (int j = 0; j < PARTS_IN_FLIGHT; j++) {
      UNROLL for (int i = 0; i < COMB; i++) sums[i] =
          add_sums(sums[i], WIDEN(ACCUMULATOR_TYPE)(values[j][i]));
    }
  }
}

DEVICE void gather_sums(sum *sums, const warp_role *role, u32 patch, int parts, int width) {
  const step s = lane_step(lane_index(), width > 1);
  const u32 first = patch + stash_offset(s.line, s.position);
  if (parts > 1) {
    add_parts(sums, first - (u32)role->k_part * role->k_part_step, role->k_part_step, parts, width);
    return;
  }
  UNROLL for (int plane = 0; plane < PLANES; plane++) {
    read_comb(sums + plane * COMB, first + (u32)plane * PATCH_BYTES, width);
  }
}

/* Finishes the warp's patch number `patch`, which it has stashed at `address`. */
DEVICE void finish_patch(const gemm_parameters *p, const piece *work, const warp_role *role,
                         const destination *to, int patch, u32 address, int parts) {
  const int row = role->row + quotient(patch, PATCHES_N) * role->row_step;
  const int column = role->column + modulo(patch, PATCHES_N) * PATCH_N;
  if (!holds(to, corner_of(row, column))) return;
  const comb c = comb_of(to, corner_of(row, column), lane_index());
  sum totals[PLANES * COMB];
  if (c.wide)
    gather_sums(totals, role, address, parts, VECTOR);
  else
    gather_sums(totals, role, address, parts, 1);

  if (PLANES == 2) {
    finish_complex_comb(to, c, totals);
  } else if (CAN_SHARE_SUMS && BATCHING == BATCH_STRIDED && work->slot != NO_SLOT) {
    const int number = quotient(row, PATCH_M) * (TILE_N / PATCH_N) + quotient(column, PATCH_N);
    store_partial_sums(partial_comb(p, work->slot, TILE_M * TILE_N / (PATCH_M * PATCH_N), number), totals);
  } else {
    finish_comb(p, to, c, totals);
  }
}

DEVICE void sync_with_sharers(const gemm_parameters *p) {
  if (is_sliced(p))
    cluster_sync();
  else if (WARPS_K > 1)
    block_sync();
  else
    warp_sync();
}

/* Finishes the warp's part of `work`. `to` and `sums` have an entry for each plane. Where sums are shared,
 * every thread of the cluster that has not exited must call it. */
DEVICE void epilogue(const gemm_parameters *p, const piece *work, const warp_role *role,
                     const destination *to, const accumulators *sums) {
  const bool shared = sums_are_shared(p);
  const int parts = WARPS_K * (is_sliced(p) ? p->schedule.slices : 1), at_once = shared ? PATCHES : 1;
  /* The deal goes on from one warp's patches to the next's, so that every block of a cluster gets some. */
  const int part = role->slice * WARPS_K + role->k_part;
  const int first_dealt = shared ? modulo(part + role->index * PATCHES, parts) : 0;

  ROLLED for (int first = 0; first < PATCHES; first += at_once) {
    UNROLL for (int patch = 0; patch < PATCHES; patch++) {
      if (!shared && patch != first) continue;
      UNROLL for (int plane = 0; plane < PLANES; plane++) {
        stash_patch(role->stash + (u32)(patch - first + plane) * PATCH_BYTES, sums + plane, patch);
      }
    }
    sync_with_sharers(p);
    ROLLED for (int held = first_dealt; held < at_once; held += parts) {
      finish_patch(p, work, role, to, first + held, role->stash + (u32)held * PATCH_BYTES, parts);
    }
    sync_with_sharers(p);
  }
}

#endif
