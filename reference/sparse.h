/* A sparse product's reference is the reference GEMM on a pruned A, which this makes. */
#ifndef TB_REFERENCE_SPARSE_H
#define TB_REFERENCE_SPARSE_H

#include "reference/device.h"

typedef struct {
  int64_t m, k, count;
  tb_view dense;
  void *compressed;
  int64_t compressed_stride; /* bytes from one matrix's to the next's */
  uint64_t seed;             /* of which values are kept */
} tb_sparse_matrix;

/* Zeroes half of the dense matrix, and writes the rest compressed. It runs on the reference's device, or with
 * none on the host. */
tilebed_status tb_prune_and_compress(tb_device_reference *reference, const tb_sparse_matrix *matrix);

#endif
