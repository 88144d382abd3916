/* What the host passes to the reference's kernels. */
#ifndef TB_REFERENCE_PARAMETERS_H
#define TB_REFERENCE_PARAMETERS_H

#define REFERENCE_THREADS 128
#define REFERENCE_INTERLEAVE 32

/* Addresses and strides count bits. */
typedef struct {
  long long first, row_stride, column_stride, batch_stride, row_jump, column_jump;
  int type; /* a tilebed_type, which FORMAT_ numbers alike */
} reference_view;

/* The elements that a launch writes. */
typedef struct {
  reference_view view;
  long long rows, columns, count;
} reference_output;

typedef struct {
  reference_output d;
  reference_view a, b, c;
  long long k;
  double alpha, beta, initial_accumulator;
  int relu;
} reference_gemm_parameters;

/* Replaces each f64 of one product's matrix by what a user's epilogue makes of it. */
typedef struct {
  reference_output values;
  long long batch;
  const void *data;
} reference_epilogue_parameters;

typedef struct {
  reference_output to;
  unsigned long long seed;
  double lowest;
  unsigned long long choices, period; /* no choices: normally distributed */
} reference_fill_parameters;

#endif
