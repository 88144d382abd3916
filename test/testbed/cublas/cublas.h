/* cuBLAS, as the benchmark's peer and as a subject of the testbed. It is loaded only when asked for. */
#ifndef TB_TESTBED_CUBLAS_CUBLAS_H
#define TB_TESTBED_CUBLAS_CUBLAS_H

#include "testbed/cublas/peer.h"

typedef struct {
  void *workspace; /* device memory that outlasts the peer; NULL leaves it to cuBLAS */
  size_t workspace_bytes;
  bool wide_reductions; /* forbid adding split-K's partial sums in a narrow output type, as cuBLAS may */
} tb_cublas_options;

/* Fails with TILEBED_UNSUPPORTED and the reason unless cuBLAS can be loaded. Touches no GPU. */
tilebed_status tb_cublas_available(void);

/* Opens cuBLAS in the thread's current CUDA context, which must also be current for every later call.
 * Its algorithms take single, strided and array problems whose C is D, with no scale. Only those of
 * cuBLASLt take a bias or an activation. They accumulate in the problem's accumulator type: f32 never means
 * tf32, and fp8's fast mode stays off. */
tilebed_status tb_cublas_open(const tb_cublas_options *options, tb_peer **peer);

#endif
