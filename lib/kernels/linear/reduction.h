/* The epilogue of a tile whose k several blocks have shared, and of any tile of an e4m3 y.
 *
 * Each block writes its partial sums as a matrix with a row for each token: to the workspace, or in cluster
 * split-K to its own shared memory. Then the warps of all those blocks divide the tokens between them. A warp
 * takes 128 features of a token, four to a lane, so it also has the whole of one block of y's scales. It adds
 * the partial sums in the order of k, so a call always gives the same bits.
 */
#ifndef TB_KERNELS_LINEAR_REDUCTION_H
#define TB_KERNELS_LINEAR_REDUCTION_H

#include "isa/gpu/counters.h"
#include "linear/epilogue.h"

#define QUANTIZES_Y (FORMAT(D_TYPE) == FORMAT_e4m3)

enum {
  SLOT_VALUES = TILE_TOKENS * TILE_ROWS,
  SHARED_PITCH = TILE_ROWS + 4,          /* which spreads a store over the banks */
  SEGMENTS = (TILE_FEATURES + 127) / 128 /* of a token's features */
};

/* Where a tile's partial sums are: `count` slots from `first`, or where that is NULL, in the cluster's
 * blocks. */
typedef struct {
  const f32 *first;
  int count;
  int own; /* which of them is this block's */
} partial_sums;

/* To the workspace's `slot`, or with the constant `to_shared`, over the stages. */
DEVICE void write_partial_sums(const work_tile *work, const accumulators *acc, f32 *slot, bool to_shared) {
  const place own = place_of_thread(opaque(team_thread()));
  const int pitch = to_shared ? SHARED_PITCH : TILE_ROWS, first = own.token * pitch + own.row,
            together = TOKENS_ON_M ? 2 : 1;
  UNROLL for (int block = 0; block < BLOCKS_M; block++) {
    UNROLL for (int i = 0; i < BLOCK_VALUES; i += together) {
      const place step = step_to(block, i);
      const int at = step.token * pitch + step.row;
      if (step.token >= work->tokens - own.token) continue;
      if (to_shared) store_shared(shared_base() + (u32)(first + at) * 4, &acc->at[block][i], together * 4);
      if (!to_shared) store_global(slot + first + at, &acc->at[block][i], together * 4);
    }
  }
}

DEVICE u32 warp_max(u32 value) {
  UNROLL for (int gap = 16; gap > 0; gap /= 2) {
    const u32 other = (u32)warp_shuffle((int)value, lane_index() ^ gap);
    value = MAX(value, other);
  }
  return value;
}

/* Divides a warp's values by their scale. Returns the bits of their largest magnitude, where NaN is largest.
 */
DEVICE u32 scale_for_e4m3(const linear_parameters *p, const work_tile *work, int token, int feature,
                          int count, f32 *values) {
  u32 largest = 0;
  UNROLL for (int i = 0; i < 4; i++) largest = MAX(largest, i < count ? bits_of_f32(values[i]) << 1 >> 1 : 0);
  largest = warp_max(largest);
  f32 scale = 1;
  if (p->y_scales.data && p->y_scales.column_stride) {
    scale = f32_from_bits(largest) * (1.0f / 448);
    if (scale < power_of_two(-126)) scale = power_of_two(-126);
    f32 *to = (f32 *)p->y_scales.data + scale_index(&p->y_scales, work->expert, token, feature);
    if (lane_index() == 0 && count > 0) store_global(to, &scale, 4);
  } else if (p->y_scales.data) {
    load_global(&scale, p->y_scales.data, 4);
  }
  const f32 inverse = rcp_approx(scale);
  UNROLL for (int i = 0; i < 4; i++) values[i] *= inverse;
  return largest;
}

/* A whole warp calls this with the sums of one segment. `row` is the lane's first in the tile. */
DEVICE u32 finish_segment(const linear_parameters *p, const work_tile *work, int token, int row,
                          f32 (*sums)[4]) {
  const int feature = work->feature + row, count = row < TILE_FEATURES ? p->n - feature : 0;
  f32 values[4];
  UNROLL for (int i = 0; i < 4; i++) {
    UNROLL for (int half = 0; half < HALVES && HAS_BIAS; half++) {
      sums[half][i] += bias_of(p, work->expert, half, feature + i);
    }
    values[i] = activate(sums[0][i], sums[HALVES - 1][i]);
  }
  const u32 largest = QUANTIZES_Y ? scale_for_e4m3(p, work, token, feature, count, values) : 0;
  output outputs[4], *y = (output *)p->y + token * p->y_row_stride + feature * p->y_column_stride;
  narrow_all(outputs, values, 4);
  if (p->y_takes_vectors && count >= 4) {
    store_global(y, outputs, sizeof outputs);
  } else {
    UNROLL for (int i = 0; i < 4; i++) {
      if (i < count) store_global(y + i * p->y_column_stride, &outputs[i], sizeof(output));
    }
  }
  return largest;
}

DEVICE void load_partial_sums(f32 *values, const linear_parameters *p, const partial_sums *from, int number,
                              int token, int row) {
  if (from->first)
    load_global(values, from->first + (number * p->peers * SLOT_VALUES + token * TILE_ROWS + row), 16);
  else
    load_shared_cluster(values, shared_base() + (u32)(token * SHARED_PITCH + row) * 4, number, 16);
}

/* The time goes into waiting for loads, so a warp starts those of several segments and slots together. `warp`
 * numbers the team's warps. */
DEVICE void reduce_and_finish(const linear_parameters *p, const work_tile *work, const partial_sums *from,
                              int warp) {
  enum {
    LOADS = (BLOCKS_M * BLOCK_VALUES >= 128 && CONSUMERS < 3 ? 32
             : BLOCKS_M * BLOCK_VALUES >= 64                 ? 16
                                                             : 8) /
            HALVES,
    TOGETHER = TILE_TOKENS >= 32 || (TILE_TOKENS == 16 && HALVES == 1) ? MAX(LOADS / 4, 1) : 1,
    SLOTS = LOADS / TOGETHER
  };
  const int segments = work->tokens * SEGMENTS, stride = from->count * CONSUMER_WARPS;
  u32 largest = 0;
  ROLLED for (int first = warp * from->count + from->own; first < segments; first += TOGETHER * stride) {
    f32 sums[TOGETHER][HALVES][4] = {0};
    ROLLED for (int slot = 0; slot < from->count; slot += SLOTS) {
      f32 parts[SLOTS][TOGETHER][HALVES][4] = {0};
      UNROLL for (int i = 0; i < SLOTS * TOGETHER * HALVES; i++) {
        const int s = i / HALVES / TOGETHER, t = i / HALVES % TOGETHER, segment = first + t * stride;
        const int row = modulo(segment, SEGMENTS) * 128 + lane_index() * 4;
        if (slot + s < from->count && segment < segments && row < TILE_FEATURES)
          load_partial_sums(parts[s][t][i % HALVES], p, from, slot + s, quotient(segment, SEGMENTS),
                            i % HALVES * TILE_FEATURES + row);
      }
      UNROLL for (int i = 0; i < SLOTS * TOGETHER * HALVES * 4; i++) {
        const int t = i / 4 / HALVES % TOGETHER, half = i / 4 % HALVES;
        sums[t][half][i % 4] += parts[i / 4 / HALVES / TOGETHER][t][half][i % 4];
      }
    }
    UNROLL for (int t = 0; t < TOGETHER; t++) {
      const int segment = first + t * stride;
      if (segment >= segments) break;
      const u32 own = finish_segment(p, work, work->token + quotient(segment, SEGMENTS),
                                     modulo(segment, SEGMENTS) * 128 + lane_index() * 4, sums[t]);
      largest = MAX(largest, own);
    }
  }
  if (QUANTIZES_Y && p->amax && largest && lane_index() == 0) red_max(p->amax, largest);
}

/* ---- Through the workspace ---- */

/* From one part of the shared tiles to the next, the worker or the tile goes up, so their sum tells the parts
 * apart. */
DEVICE f32 *slot_of(const linear_parameters *p, const schedule *s, int worker, int shared) {
  return p->partial_sums + (s64)((worker + shared) * p->peers + s->rank) * SLOT_VALUES;
}

/* The tiles whose k a block has a part of: that of its cluster, or up to two shared ones. Working them out
 * takes many divisions, which are done while the block waits for its first stage, and kept in shared memory.
 */
typedef struct {
  work_tile work;
  partial_sums sums; /* with a count of 0 where there is no such tile */
} split_tile;

static_assert(SHARED_TURNS * sizeof(split_tile) <= SPLIT_TILES_BYTES && sizeof(split_tile) % 16 == 0,
              "they fit");

DEVICE u32 split_tile_address(const linear_parameters *p, int number) {
  return shared_base() + (u32)(p->split_tiles_at + number * (int)sizeof(split_tile));
}

DEVICE void note_split_tile(const linear_parameters *p, const schedule *s, int number) {
  split_tile tile = {{0}, {NULL, 0, s->rank}};
  int turn = number;
  const bool found = find_work(p, s, &turn, &tile.work);
  if (p->cluster_splits > 1 && number == 0) tile.sums.count = p->cluster_splits;
  if (found && turn == number) {
    const int shared = tile.work.shared, first = worker_of_k_tile(s, shared * p->k_tiles);
    tile.sums.first = slot_of(p, s, first, shared);
    tile.sums.count = worker_of_k_tile(s, (shared + 1) * p->k_tiles - 1) - first + 1;
    tile.sums.own = s->worker - first;
  }
  UNROLL for (int at = 0; at < (int)sizeof tile; at += 16) {
    store_shared(split_tile_address(p, number) + (u32)at, (const u8 *)&tile + at, 16);
  }
}

DEVICE split_tile noted_split_tile(const linear_parameters *p, int number) {
  split_tile tile;
  UNROLL for (int at = 0; at < (int)sizeof tile; at += 16) {
    load_shared((u8 *)&tile + at, split_tile_address(p, number) + (u32)at, 16);
  }
  return tile;
}

/* Each of a tile's blocks counts once when it has written its sums, and again when it has seen that all have.
 * The last count leaves the counter at 0 for the next launch. */
DEVICE u32 *counter_of(const linear_parameters *p, const schedule *s, int shared) {
  return p->flags + shared * p->peers + s->rank;
}

DEVICE void announce_partial_sums(const linear_parameters *p, const schedule *s, int number) {
  sync_team();
  if (team_thread() != 0) return;
  const split_tile tile = noted_split_tile(p, number);
  red_inc_release(counter_of(p, s, tile.work.shared), (u32)(2 * tile.sums.count - 1));
}

/* A block writes both of its parts before it waits for anything, and its neighbours in the grid run beside
 * it. */
DEVICE void await_partial_sums(const linear_parameters *p, const schedule *s, int number) {
  const split_tile tile = noted_split_tile(p, number);
  if (!tile.sums.count) return;
  u32 *counter = counter_of(p, s, tile.work.shared);
  while (load_acquire(counter) < (u32)tile.sums.count) {
  }
  red_inc(counter, (u32)(2 * tile.sums.count - 1));
}

/* In ping-pong each team has one of the two. */
DEVICE void finish_split_tiles(const linear_parameters *p, const schedule *s) {
  const int warp = team_warp();
  if (p->cluster_splits > 1) {
    cluster_sync();
  } else {
    if (warp < SHARED_TURNS / TEAMS && lane_index() == 0) await_partial_sums(p, s, own_team() + warp);
    sync_team();
  }
  /* With few tokens only the first warps have any, so the second tile goes to the last ones. */
  ROLLED for (int number = own_team(); number < SHARED_TURNS; number += TEAMS) {
    const split_tile tile = noted_split_tile(p, number);
    if (tile.sums.count)
      reduce_and_finish(p, &tile.work, &tile.sums, number ? CONSUMER_WARPS - 1 - warp : warp);
  }
  if (p->cluster_splits > 1)
    cluster_sync(); /* until here, other blocks may be reading this one's partial sums */
}

#endif
