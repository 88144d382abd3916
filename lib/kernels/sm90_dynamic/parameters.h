/* What the host hands to sm90_dynamic/gemm.c. This file is compiled on both sides, after
 * kernels/parameters.h. */
#ifndef TB_KERNELS_SM90_DYNAMIC_PARAMETERS_H
#define TB_KERNELS_SM90_DYNAMIC_PARAMETERS_H

/* How the producer loads A or B. */
typedef struct __attribute__((aligned(64))) {
  int last_map;          /* 1 where the last tile has a tensor map of its own */
  int extent;            /* rows (of m or of n) in a tile */
  int last_tile;         /* that has any of the matrix */
  int bytes, last_bytes; /* of a k tile of any other tile, and of that one */
  int offset;            /* in a stage */
  int multicast_ranks;   /* the blocks that share the cluster's first tile of it, as bits */
  int readers;           /* of each tile, in one matrix */
  int is_batched, read_once, prefetched_k_tiles;
} dynamic_operand;

enum { EPI_TILE_ELEMENTS = 64 * 64, DYNAMIC_MOST_STAGES = 16 };

/* The first three are straight-line code for alpha, a bias and a store by TMA: with a bias that follows the
 * rows, or none, and with one that follows the columns, either with a ReLU or without; and with SiLU or the
 * tanh form of GELU. */
enum { EPILOGUE_BY_ROW, EPILOGUE_BY_COLUMN, EPILOGUE_SIGMOID, EPILOGUE_GENERAL };

enum { BIAS_BY_ROW = 1, BIAS_BY_COLUMN };

/* Offsets count bytes of shared memory. Each line of 64 bytes that a warp reads costs it a miss of 60 ns, so
 * each group fills one, and repeats what it needs of `gemm`. */
typedef struct {
  /* For every warp */
  int peers, log2_cluster_m, log2_cluster_n;
  int stages, stage_bytes, barriers_at;
  int input_maps;     /* those of `maps` that are used, as bits */
  int workers, tiles; /* clusters in the grid, and their tiles in the batch */
  int data_parallel_tiles;
  int k_tiles, k_tiles_per_split;
  f32 alpha; /* 0 where there is no product */
  int has_device_alpha;
  int along_n, last_group;

  /* Consecutive tiles are neighbours along m, or with `along_n` along n, within raster groups `group_size`
   * long. */
  fast_divisor cluster_blocks, matrix_tiles, group_tiles, group_size, last_group_size;
  int tiles_across;

  dynamic_operand operands[2];

  /* For the consumers */
  int m, n, width;
  int clipped_columns; /* the first columns of tiles, whose stores would reach into the next */
  int splits;
  u32 first_split_tiles; /* the block's epilogue tiles that its cluster's first split finishes, as bits */
  /* Each consumer's store buffers; and those for the block's last tile, which take over the stages' memory.
   */
  int buffers_at, buffers, last_buffers_at, last_buffers;
  int bias_at, bias_axis; /* the axis is 0 where there is no bias */
  int epilogue, activation, has_scales_or_source;
  int output_maps; /* how many of d_maps there are */

  /* Stream-K: the tiles after the data-parallel ones count for `span` k tiles each, which is k_tiles or more.
   * Laid end to end those are `shared_k_tiles`, of which each worker in turn takes a `share`. */
  int shared_k_tiles;
  fast_divisor span, share;
  u32 *flags; /* one for each consumer of the grid, which is set while its partial sums wait to be added */

  gemm_parameters gemm;
  tensor_map maps[2][2];
  tensor_map
      d_maps[2]; /* the second sees each column of tiles as a matrix, so TMA clips a store to its tile */
} dynamic_parameters;

#endif
