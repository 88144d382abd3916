/* Which tiles, and which part of their k, a block takes.
 *
 * A worker is a block, or a cluster. Workers take whole tiles in turn. If the last wave would leave many of
 * them idle, its tiles are shared instead (stream-K): their k tiles are laid end to end and dealt out evenly,
 * so that a worker has parts of at most two. It does those first, and their sums are ready by the time that
 * it has done its whole tiles. In cluster split-K each cluster has one tile, and its blocks divide k.
 *
 * The experts' sizes are in device memory, so all this is worked out here and not on the host.
 */
#ifndef TB_KERNELS_LINEAR_SCHEDULE_H
#define TB_KERNELS_LINEAR_SCHEDULE_H

#include "linear/config.h"

typedef struct {
  int worker, rank;
  int whole_tiles;
  int stream_k_workers, shared_k_tiles; /* those that share the other tiles, and all the k tiles of these */
} schedule;

enum { NOT_SHARED = -1, SHARED_TURNS = 2 };

typedef struct {
  int expert, token, feature; /* the last two are the tile's first */
  int tokens;                 /* that belong to the expert */
  int k_begin, k_end;
  int is_alone; /* no other tile needs its weights */
  int shared;   /* the tile's number among the shared ones */
} work_tile;

/* ---- Experts ---- */

/* Shared memory has one of these for each expert. */
typedef struct {
  int rows;      /* its end or its count, as the caller gave it but within range */
  int tiles_end; /* of its tiles of tokens, counted through all the experts */
} expert_entry;

DEVICE u32 entry_address(const linear_parameters *p, int expert) {
  return shared_base() + (u32)(p->experts_at + expert * (int)sizeof(expert_entry));
}

DEVICE int tiles_end_of(const linear_parameters *p, int expert) {
  int end;
  load_shared(&end, entry_address(p, expert) + 4, 4);
  return end;
}

/* Sets `first` to the expert's first row. */
DEVICE int rows_of(const linear_parameters *p, int expert, int *first) {
  int rows;
  load_shared(&rows, entry_address(p, expert), 4);
  *first = expert * p->capacity;
  if (p->capacity) return rows;
  if (expert > 0) load_shared(first, entry_address(p, expert - 1), 4);
  return MAX(rows - *first, 0);
}

DEVICE int token_tiles_of(int rows) { return quotient(rows + TILE_TOKENS - 1, TILE_TOKENS); }

/* The whole block calls this. Each lane of the first warp then numbers the tiles of a run of experts. */
DEVICE void list_experts(const linear_parameters *p) {
  ROLLED for (int expert = thread_index(); expert < p->experts; expert += THREADS) {
    int rows;
    load_global(&rows, p->expert_rows + expert, 4);
    rows = clamp(rows, p->capacity ? p->capacity : p->m);
    store_shared(entry_address(p, expert), &rows, 4);
  }
  block_sync();
  if (warp_index() == 0) {
    const int lane = lane_index(), run = quotient(p->experts + 31, 32),
              end = MIN((lane + 1) * run, p->experts);
    int own = 0, first;
    ROLLED for (int expert = lane * run; expert < end; expert++) own +=
        token_tiles_of(rows_of(p, expert, &first));
    int tiles = own;
    UNROLL for (int gap = 1; gap < 32; gap *= 2) {
      const int earlier = warp_shuffle(tiles, MAX(lane - gap, 0));
      if (lane >= gap) tiles += earlier;
    }
    tiles -= own;
    ROLLED for (int expert = lane * run; expert < end; expert++) {
      tiles += token_tiles_of(rows_of(p, expert, &first));
      /* Ends that fall can give more tiles than the host has allowed for. */
      const int bounded = MIN(tiles, p->token_tiles);
      store_shared(entry_address(p, expert) + 4, &bounded, 4);
    }
  }
  block_sync();
}

DEVICE int expert_of_tile(const linear_parameters *p, int token_tile) {
  int low = 0;
  ROLLED for (int high = p->experts - 1; low < high;) {
    const int middle = (low + high) >> 1;
    if (tiles_end_of(p, middle) > token_tile)
      high = middle;
    else
      low = middle + 1;
  }
  return low;
}

/* ---- Tiles ---- */

DEVICE schedule schedule_of_block(const linear_parameters *p) {
  const int cluster = p->peers * p->cluster_splits;
  const int tiles = (HAS_EXPERTS ? tiles_end_of(p, p->experts - 1) : p->token_tiles) * p->feature_tiles;
  const int left = modulo(tiles, p->workers), shared = left <= p->most_shared_tiles ? left : 0;
  schedule s;
  s.worker = quotient(block_index(), cluster);
  s.rank = block_index() - s.worker * cluster;
  s.whole_tiles = tiles - shared;
  s.stream_k_workers = MIN(p->workers, shared * p->most_splits);
  s.shared_k_tiles = shared * p->k_tiles;
  return s;
}

/* Within an expert, tiles are numbered down the tokens of one raster group after another. Every other group
 * runs backwards, to start with the weights that the last one left in L2. */
DEVICE void place_tile(const linear_parameters *p, const schedule *s, int tile, work_tile *work) {
  int first = 0, rows = p->m;
  work->expert = 0;
  if (HAS_EXPERTS) {
    work->expert = expert_of_tile(p, quotient(tile, p->feature_tiles));
    if (work->expert > 0) tile -= tiles_end_of(p, work->expert - 1) * p->feature_tiles;
    rows = rows_of(p, work->expert, &first);
  }
  const int group = quotient(tile, p->raster_group * p->feature_tiles),
            within = tile - group * p->raster_group * p->feature_tiles;
  const int tiles = token_tiles_of(rows), height = MIN(p->raster_group, tiles - group * p->raster_group),
            step = quotient(within, height);
  /* An expert's tiles are made alike, so that those which share weights keep in step. */
  const int size =
      HAS_EXPERTS && TILE_TOKENS % 16 == 0 ? (quotient(rows - 1, tiles) + 16) & -16 : p->box_tokens;
  const int row = (group * p->raster_group + within - step * height) * size,
            column = group & 1 ? p->feature_tiles - 1 - step : step;
  work->token = first + row;
  work->tokens = MIN(rows - row, size);
  work->is_alone = tiles == 1;
  work->feature = (column * p->peers + (p->peers > 1 ? s->rank : 0)) * TILE_FEATURES;
}

DEVICE int first_k_tile_of(const schedule *s, int worker) {
  return quotient(worker * s->shared_k_tiles, s->stream_k_workers);
}

DEVICE int worker_of_k_tile(const schedule *s, int k_tile) {
  return quotient((k_tile + 1) * s->stream_k_workers - 1, s->shared_k_tiles);
}

/* Finds the worker's tile for `*turn`, or for the next turn that has one. Turns start at 0, and the first
 * SHARED_TURNS are for the shared tiles. */
DEVICE bool find_work(const linear_parameters *p, const schedule *s, int *turn, work_tile *work) {
  int tile = -1;
  if (*turn < SHARED_TURNS && s->worker < s->stream_k_workers) {
    const int begin = first_k_tile_of(s, s->worker), end = first_k_tile_of(s, s->worker + 1);
    work->shared = quotient(begin, p->k_tiles) + *turn;
    work->k_begin = MAX(begin - work->shared * p->k_tiles, 0);
    work->k_end = MIN(end - work->shared * p->k_tiles, p->k_tiles);
    if (work->k_end > 0) tile = s->whole_tiles + work->shared;
  }
  if (tile < 0) {
    *turn = MAX(*turn, SHARED_TURNS);
    tile = s->worker + (*turn - SHARED_TURNS) * p->workers;
    if (tile >= s->whole_tiles) return false;
    work->shared = NOT_SHARED;
    work->k_begin = 0, work->k_end = p->k_tiles;
    if (p->cluster_splits > 1) {
      work->k_begin = quotient(s->rank * p->k_tiles, p->cluster_splits);
      work->k_end = quotient((s->rank + 1) * p->k_tiles, p->cluster_splits);
    }
  }
  place_tile(p, s, tile, work);
  return true;
}

#endif
