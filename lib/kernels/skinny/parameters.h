/* What the host hands to skinny/gemm.c. This file is compiled on both sides. */
#ifndef TB_KERNELS_SKINNY_PARAMETERS_H
#define TB_KERNELS_SKINNY_PARAMETERS_H

enum {
  SKINNY_WARPS = 8,
  SKINNY_LINE_BYTES = 128, /* of L2 */
  SLICE_K = 32,            /* that a warp takes of each k tile */
  SKINNY_MOST_AREA = 1024, /* of a tile */
  /* Shared memory holds tiles of f32: one from each warp, one from each other block of the cluster, and their
     sum. */
  SKINNY_TILE_BYTES = 4 * SKINNY_MOST_AREA,
  SKINNY_INBOX_AT = SKINNY_WARPS * SKINNY_TILE_BYTES,
  SKINNY_SUM_AT = SKINNY_INBOX_AT + (MOST_CLUSTER_SPLITS - 1) * SKINNY_TILE_BYTES,
  SKINNY_ADDRESSES_AT = SKINNY_SUM_AT + SKINNY_TILE_BYTES + 1024,
  SKINNY_BARRIER_AT = SKINNY_ADDRESSES_AT + 32 * SKINNY_WARPS * 16,
  SKINNY_SHARED_BYTES = SKINNY_BARRIER_AT + 8
};

/* The tiles that have a k loop: m, n, and the k tiles that a warp has in flight. */
/* clang-format off */
#define EACH_SKINNY_TILE(f) \
  f(16, 8, 4) f(16, 16, 4) f(16, 32, 3) \
  f(32, 8, 4) f(32, 16, 3) f(32, 32, 2) \
  f(48, 8, 2) f(48, 16, 2) \
  f(64, 8, 2) f(64, 16, 1)
/* clang-format on */

/* A lane loads an eighth of an MN-major tile's rows at once, in 4, 8 or 16 bytes. */
#define SKINNY_CAN_LOAD(extent, k_major) ((k_major) || (extent) == 16 || (extent) == 32 || (extent) == 64)

typedef struct {
  const u8 *data;
  s64 stride, matrix_stride; /* in bytes */
  int rows, extent;          /* along m or n: of the matrix, and of a tile */
  int read_once;
  int prefetched_lines; /* from its start, that come into L2 while the previous kernel runs */
} skinny_operand;

/* What the first loads need comes first. */
typedef struct {
  skinny_operand operands[2];
  fast_divisor splits, matrix_tiles, tiles_n;
  fast_divisor vectors; /* of four elements, in a stored row of D's tile */
  int sums_pitch;       /* bytes between stored rows of the tile of sums */
  int k, k_per_split;
  int has_device_alpha;
  int summing_threads; /* a quarter of the tile's area */
  int is_plain;        /* alpha is on the host and is all of the epilogue, and D takes whole vectors */
  gemm_parameters gemm;
} skinny_parameters;

#endif
