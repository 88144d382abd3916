/* A compressed 2:4 matrix, which every sparse kernel reads alike. This file is compiled on both sides.
 *
 * A row is a run of groups of four units, of which at most two are not zero. A unit is a byte for types of up
 * to 8 bits, and two bytes otherwise, so tf32 keeps one value of two and s4 two pairs of four.
 *
 * The kept units come first, as a row-major matrix whose rows are filled up with zeros to a multiple of
 * SPARSE_ROW_UNIT bytes. One instruction takes SPARSE_STEP_BYTES of each row: a step.
 *
 * The metadata follows, with four bits for each group. It is stored by blocks of SPARSE_BLOCK_ROWS rows, then
 * by step, then by 16 rows, and those in the order of the lanes that give it to the instruction. So a block's
 * share of a k tile is one run of memory, and a lane's share of a step is one word. */
#ifndef TB_KERNELS_SPARSE_LAYOUT_H
#define TB_KERNELS_SPARSE_LAYOUT_H

#include "parameters.h"

enum {
  SPARSE_STEP_BYTES = 32,
  SPARSE_ROW_UNIT = 128,
  SPARSE_BLOCK_ROWS = 64,
  SPARSE_ALIGNMENT = 64,
  COMPRESS_THREADS = 128
};

/* Of one row, for one step. */
#define METADATA_BYTES(bits) ((bits) > 8 ? 4 : 8)

/* In gemm_parameters.own. A's `ld` counts values of k, as if none had been dropped. */
typedef struct {
  const u8 *metadata;
  int steps, blocks;
} sparse_parameters;

/* Steps count bytes, and where elements share one, `k_step` is 1. */
typedef struct {
  const u8 *from;
  s64 m, k, row_step, k_step;
  u8 *values, *metadata;
  s64 steps;
  u64 *first_fault; /* the least row * 2^32 + k at which a group has too many units; all ones at the start */
} compress_parameters;

#endif
