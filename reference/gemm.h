/* The reference GEMM, which shares no code with the library that it judges:
 *
 *     D = alpha * (initial_accumulator + sum over l of A(i, l) * B(l, j)) + beta * C
 *
 * Floating-point products are summed in f64 by fused multiply-adds in the order of l, so the host and the
 * device agree bit for bit. Integer products are summed modulo 2^32. The result is rounded once, to D's type;
 * an s32 D wraps. beta = 0 does not read C, and alpha = 0 reads neither A nor B. */
#ifndef TB_REFERENCE_GEMM_H
#define TB_REFERENCE_GEMM_H

#include <tilebed/tilebed.h>

enum { TB_INTERLEAVE = 32 };

/* Element (i, j) of matrix b lies i * row_stride + j * column_stride + b * batch_stride elements in. An
 * interleaved matrix adds a jump for each whole TB_INTERLEAVE rows or columns before it. */
typedef struct {
  void *data;
  tilebed_type type;
  int64_t row_stride, column_stride, batch_stride;
  int64_t row_jump, column_jump;
  int first_bit; /* of the first element in its byte, where elements share bytes */
} tb_view;

typedef struct {
  int64_t m, n, k;
  tb_view a, b, c, d;
  double alpha, beta, initial_accumulator;
  bool relu; /* before the rounding; it keeps NaN */
} tb_reference_problem;

/* A GELU or SiLU, in f64. */
double tb_activate(tilebed_activation activation, double x);

/* On host memory; C may be D. Both return false if there is no memory for their copies of the operands. */
bool tb_host_gemm(const tb_reference_problem *problem);
bool tb_host_gemm_batched(const tb_reference_problem *problem, int64_t count);

typedef struct {
  uint64_t seed;
  double lowest;   /* values are `lowest` plus a whole number below `choices` */
  int64_t choices; /* at most 2^32; 0 gives about standard normal values instead */
  int64_t period;  /* above 1: all but every period'th diagonal is zero */
} tb_device_pattern;

void tb_host_fill(tb_view view, int64_t rows, int64_t columns, int64_t count, tb_device_pattern pattern);

#endif
