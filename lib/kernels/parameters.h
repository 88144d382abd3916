/* What the host hands to each kernel. This file is compiled on both sides. config.h explains the terms for
 * layouts. */
#ifndef TB_KERNELS_PARAMETERS_H
#define TB_KERNELS_PARAMETERS_H

#include "isa/scalars.h"

/* Strides count elements. In a pointer-array batch, `data` holds one pointer for each matrix. */
typedef struct {
  const void *data;
  s64 ld, batch_stride;
} matrix_parameters;

/* One product of a batch, laid out as tilebed_group is. */
typedef struct {
  const void *a, *b, *c;
  void *d;
  s64 m, n, k;
  s64 lda, ldb, ldc, ldd;
} product;

/* A bias or a scale. The steps, each 0 or 1, say how its index follows D's strided and contiguous ones. */
typedef struct {
  const void *data;
  s64 batch_stride;
  int strided_step, contiguous_step;
} vector_parameters;

/* The low bytes of `bits` hold a value of the scalar type, unless `on_device` points to one. */
typedef struct {
  u64 bits;
  const void *on_device;
} scalar_parameters;

enum { ACTIVATION_IDENTITY, ACTIVATION_RELU, ACTIVATION_GELU, ACTIVATION_SILU, ACTIVATION_GELU_TANH };
enum { STORE_BY_THREADS = 1, STORE_BY_TMA };

enum { MOST_CLUSTER_SPLITS = 8 };

/* See scheduler/scheduler.h. Where blocks multicast, a tile here is a whole cluster's. */
typedef struct {
  int tiles_m, tiles_n;    /* in one matrix */
  int raster_group;        /* tiles are numbered down the columns of groups this many tiles high */
  int tiles;               /* in the whole batch; for a grouped batch, the number of groups */
  int data_parallel_tiles; /* the first of those, which are not shared among workers */
  int k_tiles;
  int k_tiles_per_split;  /* in a cluster split-K; otherwise those that a shared tile counts for: k_tiles or
                             more */
  int k_tiles_per_worker; /* of the shared tiles */
  int cluster_splits;     /* blocks of a cluster that divide each tile's k between them */
  /* For direct/gemm.c: matrices in the batch, those that a block copies to shared memory, those that it
   * multiplies at a time, and whether D leaves through shared memory too. */
  int matrices, staged_matrices, round_matrices, stages_output;
} schedule_parameters;

enum { PREFETCH_BYTES = 64 };

/* Memory to bring into L2 ahead of its use. Each block in turn takes a share, until no bytes are left. */
typedef struct {
  const u8 *first;
  s64 bytes;
  int share;
} prefetch_parameters;

/* What every launch reads comes first, so that it takes few lines of the constant cache. */
typedef struct {
  s64 m, n, k;
  matrix_parameters a, b, c, d;
  scalar_parameters alpha, beta;
  schedule_parameters schedule;
  int register_epilogue; /* SM90: 0 for the general epilogue, or how the register epilogue stores D */
  int has_epilogue_ops;  /* any scale, bias or activation */
  int activation;
  int source_prefetch_rows; /* SM90: of C, that the producer prefetches with each k tile; with 0, consumers do
                             */
  prefetch_parameters prefetched[2];
  const u64 *unsafe[2]; /* flags of A's and B's rows, in either launch of an emulated f32 product */
  void *partial_sums;   /* see epilogue/partial_sums.h */

  const product *groups;
  vector_parameters scales[2], bias;
  vector_parameters limb_scales[2]; /* the powers of two that prepass/limbs.c took out of A and B */
  const void *epilogue_data;
  int groups_swapped; /* each group's A and B, and its m and n, are to change places */
  int bias_is_scalar; /* it has the scalar type rather than D's */
  int d_is_row_major; /* the caller's D; the kernel may be computing its transpose */
  union {
    u64 own[22];         /* a struct that only the operation and its kernels know */
    const s64 *sizes[3]; /* each product's own m, n and k, in a pointer-array batch with two planes */
  };
} gemm_parameters;

/* A kernel takes a set of parameters for each plane, or for each of two products. The host has room for two.
 */
#ifndef PARAMETER_SETS
#define PARAMETER_SETS 2
#endif

typedef struct {
  gemm_parameters gemm[PARAMETER_SETS];
} multistage_parameters;

typedef struct {
  tensor_map maps[2], edge_maps[2], d_map; /* the pairs are of A and B: see sm90/tma_load.h */
  int prefetched_tiles; /* k tiles to bring into L2 before the previous kernel has finished */
  int read_once[2];     /* A or B is so large, and so little reused, that L2 should not keep it */
  int spare_rows[2];    /* that the box of an edge map leaves out; 0 where there is no such map */
  int has_maps;         /* of A and B, for a kernel that can load by either TMA or cp.async */
  gemm_parameters gemm[PARAMETER_SETS];
#if PARAMETER_SETS == 2
  tensor_map second_b_map;
#endif
} sm90_parameters;

/* Divides a number below 2^31 by `divisor`, as (number * multiplier) >> shift. */
typedef struct {
  u32 multiplier;
  int shift, divisor;
} fast_divisor;

/* The shape of the kernel whose partial sums are being reduced. */
typedef struct {
  int tile_m, tile_n, cluster_m, cluster_n;
} tiling;

enum { REDUCE_THREADS = 64, DIRECT_THREADS = 256 };

typedef struct {
  gemm_parameters gemm;
  tiling tiles;
} reduce_parameters;

/* Where this holds 0, a kernel that prepares A and B must not read them. */
typedef struct {
  const void *on_device;
  int format;
} alpha_parameters;

/* A thread that only realigns takes at most this many stored rows. */
enum { REPACK_THREADS = 128, REALIGNED_ROWS = 4 };

/* Copies a batch of matrices to stored rows that start at multiples of 16 bytes. Sizes and strides count
 * bytes. */
typedef struct {
  const u8 *from;
  u8 *to;
  s64 rows, contiguous_bytes;
  s64 from_stride, from_matrix_stride, to_stride, to_matrix_stride;
  s64 warps_across, warps_down, warps; /* that cover one matrix, and the whole batch */
  int lanes_across;                    /* a power of two */
  int transpose;
} repack_job;

typedef struct {
  repack_job jobs[2];
  alpha_parameters alpha;
} repack_parameters;

/* A block of prepass/limbs.c takes a strip of rows. A region's flags, one byte for each strip, fill a u64. */
enum {
  LIMBS_THREADS = 1024,
  LIMBS_SHARED_BYTES = 16 * LIMBS_THREADS + 32,
  STRIP_ROWS = 32,
  REGION_ROWS = 8 * STRIP_ROWS
};
/* Below this k, the limbs' own errors would break the bound of plain f32, so every row counts as unsafe. */
enum { LEAST_SAFE_K = 256 };
/* The low limb of an f32 is stored this many powers of two too large. */
enum { LOW_LIMB_SHIFT = 11 };

/* One operand, as `rows` rows (of m or of n) by k. Steps count elements, and strides bytes. */
typedef struct {
  const u32 *from;
  s64 rows, row_step, k_step;
  u8 *to;
  s64 to_stride, limb_stride;
  f32 *scales;
  u8 *unsafe;
  int strips;
} limbs_job;

typedef struct {
  limbs_job jobs[2];
  s64 k;
  int widest_range, fewest_terms; /* of a safe row; the range is in powers of two */
  alpha_parameters alpha;
} limbs_parameters;

#endif
