/* The oracle's sums of products: by the host's reference, and where it is affordable by the device's too. */
#ifndef TB_TESTBED_HARNESS_SUMS_H
#define TB_TESTBED_HARNESS_SUMS_H

#include "testbed/core/precision.h"
#include "testbed/harness/oracle.h"

/* One product while the oracle works on it. Each array has `elements` values: `planes` matrices of m x n. */
typedef struct {
  tb_oracle *oracle;
  const tb_buffers *buffers; /* followed by the imaginary one, where there are two planes */
  int planes;
  int64_t index, m, n, k, elements; /* k is 0 where alpha is */
  tb_precision precision;
  double *want, *bound, *typical, *addend;
} tb_product;

/* Leaves the sums in `want`, and may use `addend`. */
tilebed_status tb_sum_products(const tb_product *p, tb_verdict *verdict);
/* Leaves the sums of the products' magnitudes in `bound`. */
tilebed_status tb_sum_magnitudes(const tb_product *p);
/* How far the sums may move if each element of A moves by its `uncertainty`. */
tilebed_status tb_sum_uncertainties(const tb_product *p, double *uncertainty, double *sums);

/* Room for the product's `elements` on the subject's device. */
tilebed_status tb_device_values(const tb_product *p, double **values);

#endif
