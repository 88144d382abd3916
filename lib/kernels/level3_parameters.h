/* What the kernels of complex products and of the level-3 routines get from the host, besides
 * gemm_parameters. This file is compiled on both sides. */
#ifndef TB_KERNELS_LEVEL3_PARAMETERS_H
#define TB_KERNELS_LEVEL3_PARAMETERS_H

#include "parameters.h"

/* It lies in gemm_parameters.own. */
typedef struct {
  scalar_parameters alpha_i, beta_i; /* the imaginary parts */
  /* The triangle that exists, of D or else of A: 1 where the strided index is at least the contiguous one,
   * and -1 for the other. Unlike "lower" and "upper", that stays the same when A and B are swapped. */
  int triangle;
  int a_is_lower;    /* the same for A by its rows and columns, since a square A is never swapped */
  int pairs_rows;    /* of a triangular A: each block takes a long row of tiles and then a short one */
  int unit_diagonal; /* of a triangular A */
  int is_hermitian;  /* D is, so its diagonal is real */
  int second_pass;   /* of a rank-2k update: it adds to D, and for a Hermitian D conjugates alpha */
} level3_parameters;

/* A block of the two kernels around a split complex product takes this many neighbours in one stored row. */
enum {
  ELEMENTWISE_THREADS = 256,
  ELEMENTWISE_RUN = 4,
  ELEMENTWISE_SPAN = ELEMENTWISE_THREADS * ELEMENTWISE_RUN
};

/* One complex operand, which prepass/expand.c writes out as a real matrix. Strides count floats. */
typedef struct {
  const f32 *from;
  f32 *to;
  s64 length, from_stride, to_stride;
  int blocks;
  f32 signs[3]; /* for B: of y in the first stored row, and of y and x in the second */
} expand_job;

typedef struct {
  expand_job a, b;
} expand_parameters;

/* For epilogue/complex_scale.c. Strides count floats, and `c` is NULL where beta is 0. */
typedef struct {
  const f32 *product, *c;
  f32 *d;
  s64 length, product_stride, c_stride, d_stride;
  f32 alpha[2], beta[2];
} complex_scale_parameters;

#endif
