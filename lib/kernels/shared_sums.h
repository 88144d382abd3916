/* Adding up sums that several warps or blocks hold parts of.
 *
 * Every warp has stashed all its patches, one after another. First the block's threads together add the parts
 * of the warps that divided k into the first warp's. Then the blocks of a cluster deal out the patches, and
 * each adds everybody's parts of its own. Parts are always added in the order of k.
 */
#ifndef TB_KERNELS_SHARED_SUMS_H
#define TB_KERNELS_SHARED_SUMS_H

#include "numbers.h"
#include "stash.h"

enum {
  WARPS_IN_TEAM = TEAM / 32,
  FINISHING_WARPS = TILE_M / WARP_M * (TILE_N / WARP_N) * WARPS_K * WARPS_IN_TEAM,
  TILE_PATCHES = TILE_M / PATCH_M * (TILE_N / PATCH_N),
  IN_PIECE = MIN(PATCH_LENGTH, 16 / sizeof(stashed)),
  PIECES = PATCH_M * PATCH_N / IN_PIECE
};

DEVICE stashed restash(sum total) {
#if FORMAT(ACCUMULATOR_TYPE) == FORMAT_f16
  return (stashed)pack_f16(total, total);
#else
  return total;
#endif
}

/* Adds one piece's parts, of the cluster or else of the block, and leaves the total in the block's first. */
DEVICE void add_piece(u32 address, bool of_cluster, int slices) {
  enum { AT_ONCE = MAX(MOST_SLICES, WARPS_K) };
  stashed parts[AT_ONCE][IN_PIECE] = {{0}};
  UNROLL for (int part = 0; part < AT_ONCE; part++) {
    if (!of_cluster && part < WARPS_K)
      load_shared(parts[part], address + (u32)part * TILE_PATCHES * PATCH_BYTES, sizeof parts[0]);
    if (of_cluster && part < MOST_SLICES && part < slices)
      load_peer(parts[part], address, part, sizeof parts[0]);
  }
  UNROLL for (int i = 0; i < IN_PIECE; i++) {
    sum total = WIDEN(ACCUMULATOR_TYPE)(parts[0][i]);
    UNROLL for (int part = 1; part < (of_cluster ? MOST_SLICES : WARPS_K); part++) {
      total = add_sums(total, WIDEN(ACCUMULATOR_TYPE)(parts[part][i]));
    }
    parts[0][i] = restash(total);
  }
  store_shared(address, parts[0], sizeof parts[0]);
}

/* For every `step`th patch from `first`. */
DEVICE void add_patches(int first, int step, bool of_cluster) {
  ROLLED for (int i = thread_index();; i += FINISHING_WARPS * 32) {
    const int patch = first + quotient(i, PIECES) * step, element = modulo(i, PIECES) * IN_PIECE;
    if (patch >= TILE_PATCHES) return;
    const u32 address = shared_base() + (u32)patch * PATCH_BYTES +
                        stash_offset(quotient(element, PATCH_LENGTH), modulo(element, PATCH_LENGTH));
    add_piece(address, of_cluster, step);
  }
}

#endif
