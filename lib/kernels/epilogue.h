/* The epilogue that all mainloops share.
 *
 * Each mainloop scatters its sums over the lanes in its own way. A warp therefore stashes them in shared
 * memory, a PATCH_M x PATCH_N patch at a time and in D's layout, and reads them back in runs that suit D. The
 * mainloop supplies only stash_patch, and everything after that is compiled once, in a rolled loop.
 *
 * Where several warps or blocks hold parts of the same sums, each stashes all its patches at once. They then
 * divide the runs between them, and each adds up everybody's parts of its own runs in a fixed order.
 */
#ifndef TB_KERNELS_EPILOGUE_H
#define TB_KERNELS_EPILOGUE_H

#include "finish.h"
#include "scheduler.h"
#include "stash.h"

enum {
  TILE_LENGTH = D_ROW_MAJOR ? TILE_N : TILE_M,
  PATCH_RUNS = PATCH_M * PATCH_N / VECTOR,
  STASH_ACCESS = MIN(16, VECTOR * sizeof(stashed)),
  SUM_ACCESS = MIN(16, VECTOR * sizeof(sum))
};

/* A warp's part in the epilogue. */
typedef struct {
  int row, column; /* of its first patch in the tile */
  int row_step;    /* from one row of its patches to the next */
  int k_part;      /* which of the WARPS_K warps with the same patches it is */
  int slice;       /* which of the cluster's slices of k its block took */
  u32 stash;       /* room for one patch; where sums are shared, for all of them */
  u32 k_part_step; /* from its stash to that of the warp with the next k_part */
} warp_role;

DEVICE bool sums_are_shared(const gemm_parameters *p) { return WARPS_K > 1 || p->schedule.slices > 1; }

/* `rank` is the block to read from, or -1 for the caller's own. */
DEVICE void read_stash(sum *sums, u32 patch, run r, int rank) {
  const u32 first = patch + stash_offset(r.line, r.position);
  stashed values[VECTOR];
  if (r.along) {
    UNROLL for (u32 at = 0; at < sizeof values; at += STASH_ACCESS) {
      if (rank < 0) load_shared((u8 *)values + at, first + at, STASH_ACCESS);
      if (rank >= 0) load_peer((u8 *)values + at, first + at, rank, STASH_ACCESS);
    }
  } else {
    UNROLL for (u32 i = 0; i < VECTOR; i++) {
      if (rank < 0) load_shared(&values[i], first + i * PATCH_PITCH, sizeof(stashed));
      if (rank >= 0) load_peer(&values[i], first + i * PATCH_PITCH, rank, sizeof(stashed));
    }
  }
  UNROLL for (int i = 0; i < VECTOR; i++) sums[i] = WIDEN(ACCUMULATOR_TYPE)(values[i]);
}

/* Adds the parts two at a time, so that two trips to other blocks overlap. `patch` is k_part 0's. */
DEVICE void add_parts(sum *sums, u32 patch, u32 k_part_step, run r, int parts) {
  UNROLL for (int i = 0; i < VECTOR; i++) sums[i] = 0;
  ROLLED for (int first = 0; first < parts; first += 2) {
    sum pair[2][VECTOR];
    UNROLL for (int j = 0; j < 2; j++) {
      const int part = MIN(first + j, parts - 1);
      read_stash(pair[j], patch + (u32)modulo(part, WARPS_K) * k_part_step, r, quotient(part, WARPS_K));
    }
    UNROLL for (int i = 0; i < VECTOR; i++) {
      sums[i] = add_sums(sums[i], first + 1 < parts ? add_sums(pair[0][i], pair[1][i]) : pair[0][i]);
    }
  }
}

DEVICE void store_partial_sums(const gemm_parameters *p, int slot, run r, const sum *sums) {
  u8 *to = (u8 *)((sum *)p->partial_sums + (s64)slot * (TILE_M * TILE_N) + r.line * TILE_LENGTH + r.position);
  UNROLL for (u32 at = 0; at < VECTOR * sizeof(sum); at += SUM_ACCESS) {
    store_global(to + at, (const u8 *)sums + at, SUM_ACCESS);
  }
}

/* Brings the tile of C into L2 while the mainloop runs. */
DEVICE void prefetch_addend(const gemm_parameters *p, const piece *work, int thread, int threads) {
  enum { PER_FETCH = 128 / sizeof(output), FETCHES = (TILE_LENGTH + PER_FETCH - 1) / PER_FETCH };
  if (!p->beta.bits || work->slot != NO_SLOT) return;
  const destination to = destination_of(p, work->place, TILE_M, TILE_N, D_ROW_MAJOR);
  ROLLED for (int i = thread; i < to.lines * FETCHES; i += threads) {
    const int position = modulo(i, FETCHES) * PER_FETCH;
    if (position < to.length) prefetch_global(to.c + quotient(i, FETCHES) * to.ldc + position);
  }
}

DEVICE void sync_with_sharers(bool shared) {
  if (shared) cluster_sync();
  if (!shared) warp_sync();
}

/* Finishes the warp's part of `work`. Where sums are shared, every thread of the cluster that has not exited
 * must call it. */
DEVICE void epilogue(const gemm_parameters *p, const piece *work, const warp_role *role,
                     const accumulators *sums) {
  const destination to = destination_of(p, work->place, TILE_M, TILE_N, D_ROW_MAJOR);
  const bool shared = sums_are_shared(p), partial = work->slot != NO_SLOT;
  const int parts = WARPS_K * p->schedule.slices, part = role->slice * WARPS_K + role->k_part;
  const int at_once = shared ? PATCHES : 1, lane = lane_index();

  ROLLED for (int first = 0; first < PATCHES; first += at_once) {
    UNROLL for (int patch = 0; patch < PATCHES; patch++) {
      if (shared || patch == first)
        stash_patch(role->stash + (u32)(patch - first) * PATCH_BYTES, sums, patch);
    }
    sync_with_sharers(shared);
    ROLLED for (int index = part * 32 + lane; index < at_once * PATCH_RUNS; index += parts * 32) {
      const int held = quotient(index, PATCH_RUNS), patch = first + held;
      const int row = role->row + quotient(patch, PATCHES_N) * role->row_step;
      const int column = role->column + modulo(patch, PATCHES_N) * PATCH_N;
      const int line = D_ROW_MAJOR ? row : column, position = D_ROW_MAJOR ? column : row;
      const bool along = partial || runs_along(&to, position + PATCH_LENGTH);
      const run in_patch = run_of(modulo(index, PATCH_RUNS), PATCH_LENGTH, along);
      const run in_tile = {line + in_patch.line, position + in_patch.position, along};
      if (!is_inside(&to, in_tile)) continue;

      const u32 address = role->stash + (u32)held * PATCH_BYTES;
      sum totals[VECTOR];
      if (shared)
        add_parts(totals, address - (u32)role->k_part * role->k_part_step, role->k_part_step, in_patch,
                  parts);
      if (!shared) read_stash(totals, address, in_patch, -1);
      if (partial) store_partial_sums(p, work->slot, in_tile, totals);
      if (!partial) finish_run(p, &to, in_tile, totals);
    }
    sync_with_sharers(shared);
  }
}

#endif
