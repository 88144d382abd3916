/* What the host hands to each kernel. This file is compiled on both sides.
 *
 * A matrix is stored as lines: rows if it is row-major, otherwise columns. A position counts along a line.
 */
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

/* A bias or a scale. The steps, each 0 or 1, say how its index follows D's line and position. */
typedef struct {
  const void *data;
  s64 batch_stride;
  int line_step, position_step;
} vector_parameters;

/* The low bytes of `bits` hold a value of the scalar type, unless `on_device` points to one. */
typedef struct {
  u64 bits;
  const void *on_device;
} scalar_parameters;

enum { ACTIVATION_IDENTITY, ACTIVATION_RELU, ACTIVATION_GELU, ACTIVATION_SILU };

/* See scheduler.h. Where blocks multicast, a tile here is a whole cluster's. */
typedef struct {
  int tiles_m, tiles_n; /* in one matrix */
  int band;             /* tiles are numbered down the columns of bands this many tiles high */
  int tiles;            /* in the whole batch; for a grouped batch, the number of groups */
  int whole_tiles;      /* the first of those, which are not shared among workers */
  int k_tiles;
  int span;   /* k tiles in a slice; without slices, the steps that a tile counts for: k_tiles or more */
  int share;  /* steps of the shared tiles that each worker takes */
  int slices; /* blocks of a cluster that divide each tile's k between them */
} schedule_parameters;

typedef struct {
  s64 m, n, k;
  matrix_parameters a, b, c, d;
  const product *groups;
  int groups_swapped; /* each group's A and B, and its m and n, are to change places */
  scalar_parameters alpha, beta;
  vector_parameters scale_a, scale_b, bias;
  int bias_is_scalar; /* it has the scalar type rather than D's */
  int activation;
  schedule_parameters schedule;
  void *partial_sums; /* dense tiles of sums, in D's layout, for the reduce kernel */
} gemm_parameters;

typedef struct {
  tensor_map a_map, b_map, d_map;
  gemm_parameters gemm;
  int store_by_tma;     /* d_map is valid, and the epilogue is D = alpha A B */
  int prefetched_tiles; /* k tiles to bring into L2 before earlier kernels have finished */
} hopper_parameters;

/* The shape of the kernel whose partial sums are being reduced. */
typedef struct {
  int tile_m, tile_n, cluster_m, cluster_n;
  int d_row_major;
} tiling;

enum { REDUCE_THREADS = 128 };

typedef struct {
  gemm_parameters gemm;
  tiling tiles;
} reduce_parameters;

enum { REPACK_THREADS = 128 };

/* Copies a batch of matrices to lines that start at multiples of 16 bytes. Sizes and strides count bytes. */
typedef struct {
  const u8 *from;
  u8 *to;
  s64 lines, line_bytes;
  s64 from_stride, from_matrix_stride, to_stride, to_matrix_stride;
  s64 warps_across, warps_down, warps; /* that cover one matrix, and the whole batch */
  int lanes_across;                    /* a power of two */
  int transpose;
} repack_job;

typedef struct {
  repack_job jobs[2];
  const void *device_alpha; /* where this holds 0, nothing is read */
  int scalar_format;        /* its FORMAT */
} repack_parameters;

#endif
