/* The defines of tilebed_linear's kernels, which lib/linear/kernel.c works out, and what follows from them.
 *
 * Problem
 *   A_TYPE, B_TYPE      both x's type, which the matrix instruction takes
 *   W_TYPE, W_BITS      the weights as they are stored
 *   D_TYPE              y's type
 *   DEQUANTIZES         the weights are narrower than x
 *   PACKED              they come from pack.c
 *   GROUPS, HAS_ZEROS   the scales that a row of them has in a k tile, and whether each has a zero point
 *   FOLDS_ZERO_POINT    x is bf16, and the unsigned codes have one zero point, which is 0 or a power of two
 *   W_SCALES_BY_ROW     for an e4m3 x: otherwise one scale serves each 64 rows of a tile of W
 *   HALVES              2 where the layer is gated, otherwise 1
 *   HAS_EXPERTS, GATHERS, HAS_BIAS, BIAS_TYPE, ACTIVATION
 *
 * Shapes
 *   TILE_TOKENS, TILE_ROWS, TILE_K    a block's rows of x and of W (of both halves), and a stage's depth
 *   TOKENS_ON_M         x is the instruction's operand A; usually W is, since N can be as small as 8
 *   CONSUMERS, BLOCKS_M warpgroups that multiply, and the blocks of 64 rows of operand A that each has
 *   TEAMS               2 for ping-pong, where two teams of one consumer each take the tiles in turn
 *   LOADS_BY_TMA        otherwise everything is loaded by cp.async
 *   LOADER_THREADS      that load what TMA does not
 *   THREADS, BLOCKS_PER_SM, PRODUCER_REGISTERS, CONSUMER_REGISTERS    as in kernels/config.h
 *
 * Shared memory, in bytes
 *   X_BYTES, W_BYTES, SCALE_BYTES    the three parts of a stage
 *   STORE_BUFFERS       that each consumer has for TMA stores; 0 where threads store y
 */
#ifndef TB_KERNELS_LINEAR_CONFIG_H
#define TB_KERNELS_LINEAR_CONFIG_H

#include "linear/weights.h"
#include "numbers.h"

#if TARGET_ARCH >= 90
#include "isa/gpu/bulk_load.h"
#else
#include "isa/gpu/mbarrier_sm80.h"
#endif

#define IS_FP8 (FORMAT(A_TYPE) == FORMAT_e4m3)

enum {
  TILE_FEATURES = TILE_ROWS / HALVES,
  WIDTH = TOKENS_ON_M ? TILE_ROWS : TILE_TOKENS, /* of operand B */
  BLOCK_VALUES = WIDTH / 2,                      /* a thread's accumulators for one block */
  CONSUMER_WARPS = 4 * CONSUMERS,                /* of a team */
  CONSUMER_THREADS = 128 * CONSUMERS,
  PRODUCER_WARP = TEAMS * CONSUMER_WARPS,
  X_BOX_BYTES = TILE_TOKENS * 128 /* x lies in boxes that are 128 bytes of k deep, and swizzled that wide */
};

enum { FIRST_TEAM_BARRIER = 1, FIRST_TURN_BARRIER = 3, FIRST_CONSUMER_BARRIER = 5 };

DEVICE int own_team(void) { return TEAMS > 1 ? quotient(thread_index(), CONSUMER_THREADS) : 0; }
DEVICE int team_thread(void) { return TEAMS > 1 ? modulo(thread_index(), CONSUMER_THREADS) : thread_index(); }
DEVICE int team_warp(void) { return TEAMS > 1 ? modulo(warp_index(), CONSUMER_WARPS) : warp_index(); }
DEVICE void sync_team(void) { bar_sync(FIRST_TEAM_BARRIER + own_team(), CONSUMER_THREADS); }

/* Value i of a block lies at row 16 warp + lane / 4 + 8 (i / 2 % 2), and at column
 * 8 (i / 4) + 2 (lane % 4) + i % 2, with wgmma and mma.sync alike. */
typedef struct {
  f32 at[BLOCKS_M][BLOCK_VALUES];
} accumulators;

/* The blocks of operand A are dealt out in turn, so a consumer that has two gets one from each half. */
DEVICE int first_row_of(int consumer, int block) { return (block * CONSUMERS + consumer) * 64; }

/* Where a thread's value 0 lies in its block, and how far its value `i` lies from that. */
DEVICE int own_row(int thread) { return quotient(thread & 127, 32) * 16 + quotient(thread & 31, 4); }
DEVICE int own_column(int thread) { return (thread & 3) * 2; }
DEVICE int row_step(int i) { return i / 2 % 2 * 8; }
DEVICE int column_step(int i) { return i / 4 * 8 + i % 2; }

#endif
