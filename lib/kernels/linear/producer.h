/* Fills the stages. One thread starts the TMA copies, and LOADER_THREADS others load what TMA cannot: scales
 * in any layout, a gathered x, and before SM90 everything.
 *
 * Rows past the end of x or W hold junk or repeat the last one, since their sums are never stored. Values of
 * x past the end of k are zeros.
 */
#ifndef TB_KERNELS_LINEAR_PRODUCER_H
#define TB_KERNELS_LINEAR_PRODUCER_H

#include "isa/gpu/cp_async_arrive.h"
#include "linear/pipeline.h"
#include "linear/schedule.h"

enum { ROW_BLOCKS = TILE_ROWS / PACKED_ROWS, X_BOXES = X_BYTES / X_BOX_BYTES };

/* The packed tile at k = 0 for the work tile's rows from 64 `block`. */
DEVICE const u8 *packed_rows(const linear_parameters *p, const work_tile *work, int block) {
  const int blocks = quotient(p->n + PACKED_ROWS - 1, PACKED_ROWS),
            half = block * PACKED_ROWS / TILE_FEATURES;
  const int own = MIN(quotient(work->feature + block * PACKED_ROWS % TILE_FEATURES, PACKED_ROWS), blocks - 1);
  return p->w.data + (s64)((work->expert * HALVES + half) * blocks + own) * p->k_tiles * PACKED_BYTES;
}

/* A block scale that is absent is never loaded, and stays 1. The whole block calls this. */
DEVICE void preset_block_scales(const linear_parameters *p) {
  const f32 one = 1;
  if (!IS_FP8 || (p->x_scales.data && p->w.scales.data)) return;
  ROLLED for (int at = thread_index() * 4; at < p->stages * SCALE_BYTES; at += THREADS * 4) {
    store_shared(scales_address(p, 0) + (u32)at, &one, 4);
  }
}

/* ---- TMA ---- */

#if LOADS_BY_TMA
/* Maps of W count bytes. */
DEVICE void prefetch_weights(const linear_parameters *p, const work_tile *work) {
  const int end = MIN(work->k_end, work->k_begin + p->prefetched_tiles);
  ROLLED for (int k_tile = work->k_begin; k_tile < end; k_tile++) {
    UNROLL for (int i = 0; i < (PACKED ? ROW_BLOCKS : HALVES); i++) {
      if (PACKED) bulk_prefetch(packed_rows(p, work, i) + k_tile * PACKED_BYTES, PACKED_BYTES);
      if (!PACKED) tma_prefetch(&p->w_maps[i], k_tile * W_ROW_BYTES, work->feature, work->expert);
    }
  }
}

/* The blocks that share x take turns at loading it. */
DEVICE void load_x_by_tma(const linear_parameters *p, const schedule *s, int token, int row, int k_tile,
                          int stage) {
  UNROLL for (int box = 0; box < X_BOXES; box++) {
    const u32 to = x_address(stage) + (u32)(box * X_BOX_BYTES + row * 128), full = full_barrier(p, stage);
    const int byte = (k_tile * X_BOXES + box) * 128;
    if (p->peers == 1)
      tma_load(to, &p->x_map, byte, token + row, 0, full, false);
    else if ((k_tile & (p->peers - 1)) == s->rank)
      tma_load_multicast(to, &p->x_map, byte, token + row, 0, full, (u16)((1 << p->peers) - 1));
  }
}

/* The previous kernel may still be running, and may even be writing W. A prefetch is safe, because L2 is
 * where its writes go; and it keeps memory busy between the two kernels. */
DEVICE void produce_by_tma(const linear_parameters *p, const schedule *s) {
  pipeline_state state = {0, 1, -1}; /* the phase before a barrier's first counts as complete */
  work_tile work;
  int turn = 0;
  bool found = find_work(p, s, &turn, &work);
  if (!GATHERS) prefetch_tensormap(&p->x_map);
  if (!HAS_EXPERTS && found) prefetch_weights(p, &work);
  grid_dependency_wait();
  for (; found; turn++, found = find_work(p, s, &turn, &work)) {
    const u8 *packed[ROW_BLOCKS];
    UNROLL for (int i = 0; i < ROW_BLOCKS; i++) packed[i] = packed_rows(p, &work, i);
    const bool once = work.is_alone;
    const int boxes = HAS_EXPERTS ? quotient(work.tokens - 1, p->box_tokens) + 1 : 1;
    ROLLED for (int k_tile = work.k_begin; k_tile < work.k_end; k_tile++, pipeline_advance(p, &state)) {
      const u32 full = full_barrier(p, state.stage), to = w_address(p, state.stage);
      mbarrier_wait(empty_barrier(p, state.stage), state.parity);
      mbarrier_arrive_expect_tx(full, W_BYTES + boxes * p->x_bytes);
      UNROLL for (int i = 0; i < (PACKED ? ROW_BLOCKS : HALVES); i++) {
        if (PACKED)
          bulk_load(to + (u32)i * PACKED_BYTES, packed[i] + k_tile * PACKED_BYTES, PACKED_BYTES, full, once);
        else
          tma_load(to + (u32)i * (W_BYTES / HALVES), &p->w_maps[i], k_tile * W_ROW_BYTES, work.feature,
                   work.expert, full, once);
      }
      ROLLED for (int box = 0; box < boxes && !GATHERS; box++) {
        load_x_by_tma(p, s, work.token, box * p->box_tokens, k_tile, state.stage);
      }
    }
  }
  launch_dependents(); /* now memory is about to fall idle */
  /* The block has to outlive its peers' last arrivals at its barriers. */
  ROLLED for (int i = 0; i < p->stages && p->peers > 1; i++, pipeline_advance(p, &state)) {
    mbarrier_wait(empty_barrier(p, state.stage), state.parity);
  }
}
#endif

/* ---- Threads ---- */

#if LOADER_THREADS
DEVICE int source_row(const linear_parameters *p, const work_tile *work, int token) {
  int row = work->token + MIN(token, work->tokens - 1);
  if (!GATHERS) return row;
  load_global(&row, p->indices + row, 4);
  return MAX(0, MIN(row, p->x_rows - 1));
}

DEVICE int weight_row(const linear_parameters *p, const work_tile *work, int row) {
  return stored_row(&p->w, quotient(row, TILE_FEATURES),
                    MIN(work->feature + modulo(row, TILE_FEATURES), p->n - 1));
}

/* Copies the 16 bytes from `byte` of a row that has `bytes`. */
DEVICE void copy_chunk(u32 to, const u8 *row, int byte, int bytes) {
  cp_async(to, row + (byte < bytes ? byte : 0), 16, MAX(0, MIN(bytes - byte, 16)));
}

DEVICE void copy_x(const linear_parameters *p, const work_tile *work, int k_tile, int stage, int thread) {
  _Pragma("unroll 4") for (int token = quotient(thread, 8); token < work->tokens;
                           token += LOADER_THREADS / 8) {
    const u8 *row = p->x + source_row(p, work, token) * p->x_row_bytes;
    const int byte = modulo(thread, 8) * 16;
    UNROLL for (int box = 0; box < X_BOXES; box++) {
      copy_chunk(x_address(stage) + (u32)(box * X_BOX_BYTES + swizzle(token * 128 + byte, 128)), row,
                 (k_tile * X_BOXES + box) * 128 + byte, p->k * (IS_FP8 ? 1 : 2));
    }
  }
}

DEVICE void copy_w(const linear_parameters *p, const work_tile *work, int k_tile, int stage, int thread) {
  const u32 to = w_address(p, stage);
  if (PACKED) {
    UNROLL for (int block = 0; block < ROW_BLOCKS; block++) {
      const u8 *from = packed_rows(p, work, block) + k_tile * PACKED_BYTES;
      UNROLL for (int first = 0; first < PACKED_BYTES; first += LOADER_THREADS * 16) {
        const int at = first + thread * 16;
        if (at < PACKED_BYTES) cp_async(to + (u32)(block * PACKED_BYTES + at), from + at, 16, 16);
      }
    }
    return;
  }
  const u8 *matrix = p->w.data + work->expert * p->w.expert_bytes;
  _Pragma("unroll 4") for (int at = thread * 16; at < W_BYTES; at += LOADER_THREADS * 16) {
    copy_chunk(to + (u32)swizzle(at, W_ROW_BYTES),
               matrix + weight_row(p, work, quotient(at, W_ROW_BYTES)) * p->w.row_bytes,
               k_tile * W_ROW_BYTES + modulo(at, W_ROW_BYTES), quotient(p->k * W_BITS, 8));
  }
}

/* A thread's share of one operand's block scales. A loader has little time for a stage, so it works out their
 * places once for each tile. */
enum {
  X_SCALES = (TILE_TOKENS + LOADER_THREADS - 1) / LOADER_THREADS,
  W_SCALES = (TILE_ROWS / W_SCALE_ROWS + LOADER_THREADS - 1) / LOADER_THREADS,
  NO_SCALE = -1
};

typedef struct {
  const f32 *next; /* the scale of the first row for the next k tile */
  int offsets[MAX(X_SCALES, W_SCALES)];
} scale_iterator;

DEVICE scale_iterator x_scales_of(const linear_parameters *p, const work_tile *work, int thread) {
  const scale_parameters *s = &p->x_scales;
  const int first = GATHERS ? 0 : work->token;
  scale_iterator x = {(const f32 *)s->data + scale_index(s, work->expert, first, work->k_begin * TILE_K),
                      {0}};
  UNROLL for (int i = 0; i < X_SCALES; i++) {
    const int token = thread + i * LOADER_THREADS;
    x.offsets[i] = s->data && token < work->tokens ? (source_row(p, work, token) - first) * (int)s->row_stride
                                                   : NO_SCALE;
  }
  return x;
}

DEVICE scale_iterator w_scales_of(const linear_parameters *p, const work_tile *work, int thread) {
  const scale_parameters *s = &p->w.scales;
  scale_iterator w = {(const f32 *)s->data + scale_index(s, work->expert, 0, work->k_begin * TILE_K), {0}};
  UNROLL for (int i = 0; i < W_SCALES; i++) {
    const int row = (thread + i * LOADER_THREADS) * W_SCALE_ROWS;
    w.offsets[i] =
        s->data && row < TILE_ROWS ? (int)scale_index(s, 0, weight_row(p, work, row), 0) : NO_SCALE;
  }
  return w;
}

DEVICE void copy_block_scales(u32 to, scale_iterator *from, const scale_parameters *s, int count) {
  UNROLL for (int i = 0; i < count; i++) {
    cp_async_if(from->offsets[i] != NO_SCALE, to + (u32)i * LOADER_THREADS * 4, from->next + from->offsets[i],
                4, true);
  }
  from->next += s->column_stride;
}

/* These are too narrow for cp.async, so they pass through registers. */
DEVICE void copy_group_scales(const linear_parameters *p, const work_tile *work, int k_tile, int stage,
                              int thread) {
  enum { ROWS = (TILE_ROWS + LOADER_THREADS - 1) / LOADER_THREADS };
  ROLLED for (int group = 0; group < GROUPS; group++) {
    const int k = k_tile * TILE_K + group * (TILE_K / GROUPS);
    u16 scales[ROWS];
    u8 zeros[ROWS];
    UNROLL for (int i = 0; i < ROWS; i++) {
      const int row = weight_row(p, work, MIN(thread + i * LOADER_THREADS, TILE_ROWS - 1));
      const s64 index = scale_index(&p->w.scales, work->expert, row, k);
      scales[i] = k < p->k ? load_weight_scale(&p->w, index) : 0;
      zeros[i] = HAS_ZEROS && k < p->k ? load_zero_point(&p->w, index) : 0;
    }
    UNROLL for (int i = 0; i < ROWS; i++) {
      const int row = thread + i * LOADER_THREADS, slot = group_slot(group, modulo(row, PACKED_ROWS));
      const u32 to = scales_address(p, stage) + (u32)quotient(row, PACKED_ROWS) * GROUP_BYTES;
      if (row < TILE_ROWS) store_shared(to + (u32)slot * 2, &scales[i], 2);
      if (row < TILE_ROWS && HAS_ZEROS) store_shared(to + ZEROS_AT + (u32)slot, &zeros[i], 1);
    }
  }
}

DEVICE void produce_by_threads(const linear_parameters *p, const schedule *s, int thread) {
  pipeline_state state = {0, 1, -1};
  work_tile work;
  for (int turn = 0; find_work(p, s, &turn, &work); turn++) {
    if (GATHERS) grid_dependency_wait();
    scale_iterator x_scales = x_scales_of(p, &work, thread), w_scales = w_scales_of(p, &work, thread);
    grid_dependency_wait();
    ROLLED for (int k_tile = work.k_begin; k_tile < work.k_end; k_tile++, pipeline_advance(p, &state)) {
      const u32 scales = scales_address(p, state.stage) + (u32)thread * 4;
      mbarrier_wait(empty_barrier(p, state.stage), state.parity);
      if (IS_FP8) copy_block_scales(scales, &x_scales, &p->x_scales, X_SCALES);
      if (IS_FP8) copy_block_scales(scales + W_SCALES_AT, &w_scales, &p->w.scales, W_SCALES);
      if (!LOADS_BY_TMA) copy_w(p, &work, k_tile, state.stage, thread);
      if (!LOADS_BY_TMA || GATHERS) copy_x(p, &work, k_tile, state.stage, thread);
      if (DEQUANTIZES && !PACKED) copy_group_scales(p, &work, k_tile, state.stage, thread);
      if (DEQUANTIZES && !PACKED)
        cp_async_mbarrier_arrive(full_barrier(p, state.stage));
      else
        cp_async_mbarrier_arrive_noinc(full_barrier(p, state.stage));
    }
  }
  cp_async_commit_group();
  cp_async_wait_group(0);
}
#endif

#endif
