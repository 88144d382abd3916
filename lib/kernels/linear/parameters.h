/* What the host hands to the kernels of tilebed_linear. This file is compiled on both sides. */
#ifndef TB_KERNELS_LINEAR_PARAMETERS_H
#define TB_KERNELS_LINEAR_PARAMETERS_H

#ifdef __CUDACC_RTC__
#include "isa/scalars.h"
#else
#include "kernels/isa/scalars.h"
#endif

/* The scale of element (row, column) of an expert's matrix is number
 *   expert * expert_stride + (row >> row_shift) * row_stride + (column >> column_shift) * column_stride. */
typedef struct {
  const void *data;
  s64 row_stride, column_stride, expert_stride;
  int row_shift, column_shift;
} scale_parameters;

/* W has two halves where it is gated, and otherwise one. Feature f of half h is stored as row
 * h * half_rows + f * feature_rows. */
typedef struct {
  const u8 *data;
  s64 row_bytes, expert_bytes;
  int half_rows, feature_rows;
  scale_parameters scales;
  const u8 *zeros;
  int zero_point;
} weight_parameters;

/* Packed weights are made of tiles of 64 rows by 128 values of k, in the order of expert, half, rows and k.
 * Each has its codes, then 64 scales for each of its groups along k, and then any zero points likewise. */
enum { PACKED_ROWS = 64, PACKED_K = 128 };

typedef struct {
  tensor_map x_map, w_maps[2], y_map;
  int m, n, k;

  const u8 *x;
  s64 x_row_bytes;
  const s32 *indices;
  int x_rows;
  int x_bytes; /* of box_tokens in a stage */
  scale_parameters x_scales;
  weight_parameters w;

  void *y;
  s64 y_row_stride, y_column_stride;
  int y_takes_vectors; /* four neighbours of a row can be stored at once */
  scale_parameters y_scales;
  u32 *amax;
  const void *bias;

  int experts;
  const s32 *expert_rows; /* the ends, or the counts */
  int capacity;           /* rows that each expert has room for, or 0 where `expert_rows` has ends */
  int clears_rest;

  /* See schedule.h. */
  int token_tiles, feature_tiles, k_tiles, raster_group;
  int box_tokens; /* that one TMA copy loads. Without experts they are a tile's. */
  int workers, most_splits, most_shared_tiles;
  int peers;          /* blocks of a cluster that multicast x to each other */
  int cluster_splits; /* or that divide a tile's k */
  f32 *partial_sums, *own_sums;
  u32 *flags;

  /* Shared memory: the stages' tiles of x come first. */
  int stages, w_at, scales_at, buffers_at, barriers_at, split_tiles_at, experts_at;
  int prefetched_tiles; /* k tiles of W that go to L2 while the previous kernel is still running */
} linear_parameters;

enum { SPLIT_TILES_BYTES = 128 }; /* of shared memory: see reduction.h */

enum { SOURCE_PLAIN, SOURCE_GPTQ, SOURCE_AWQ, SOURCE_COMPRESSED_TENSORS };
enum { PACK_THREADS = 128 };

typedef struct {
  weight_parameters w;
  u8 *packed;
  int n, k, halves;
  int source;
  int zero_offset; /* that a stored zero point lacks */
  s64 zeros_expert_bytes;
} pack_parameters;

#endif
