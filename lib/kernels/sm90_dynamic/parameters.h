/* What the host hands to sm90_dynamic/gemm.c. This file is compiled on both sides, after
 * kernels/parameters.h. */
#ifndef TB_KERNELS_SM90_DYNAMIC_PARAMETERS_H
#define TB_KERNELS_SM90_DYNAMIC_PARAMETERS_H

/* How a producer warp of sm90_dynamic/gemm.c loads A or B. */
typedef struct {
  int extent;            /* rows (of m or of n) in a tile */
  int last_tile;         /* that has any of the matrix */
  int bytes, last_bytes; /* of a k tile of any other tile, and of that one */
  int last_map;          /* 1 where that tile has a tensor map of its own */
  int offset;            /* in a stage */
  int multicast_ranks;   /* the blocks that share the cluster's first tile of it, as bits */
  int is_batched, read_once;
} dynamic_operand;

enum { STORE_BUFFER_BYTES = 64 * 128, DYNAMIC_MOST_STAGES = 16 };

/* Offsets count bytes of shared memory. What the first loads need comes first. */
typedef struct {
  int workers, tiles; /* clusters in the grid, and their tiles in the batch */
  int log2_cluster_m, log2_cluster_n;
  /* Consecutive tiles are neighbours along m, or with `along_n` along n, within raster groups `group_size`
   * long. */
  fast_divisor cluster_blocks, matrix_tiles, group_tiles, group_size, last_group_size;
  int along_n, last_group, tiles_across;
  int k_tiles, k_tiles_per_split, splits;
  int stages, stage_bytes, barriers_at;
  dynamic_operand operands[2];
  int bias_at;
  /* Each consumer's store buffers; and those for the block's last tile, which take over the stages' memory.
   */
  int buffers_at, buffers, last_buffers_at, last_buffers;
  int has_d_map,
      has_tile_map; /* the second sees each column of tiles as a matrix, so TMA clips a store to its tile */
  int has_more_operations; /* than alpha and a bias */
  gemm_parameters gemm;
  tensor_map maps[2][2], d_map, tile_map;
} dynamic_parameters;

#endif
