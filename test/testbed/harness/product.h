/* One product while the oracle works on it, and the steps that operations build their references from. */
#ifndef TB_TESTBED_HARNESS_PRODUCT_H
#define TB_TESTBED_HARNESS_PRODUCT_H

#include "testbed/core/precision.h"
#include "testbed/harness/oracle.h"

/* Each array has `elements` values: `planes` matrices of m x n. */
typedef struct tb_product {
  tb_oracle *oracle;
  const tb_buffers *buffers; /* followed by the imaginary one, where there are two planes */
  int planes;
  int64_t index, m, n, k, elements; /* k is 0 where alpha is */
  tb_view a[2];                     /* of each plane, on the host */
  bool a_is_rebuilt;                /* so the device has no copy of it */
  tb_precision precision;
  double *want, *bound, *typical, *source;
} tb_product;

/* A real GEMM's tb_op_module.sum and apply_linear_terms. */
tilebed_status tb_sum_real(const tb_product *p, bool on_device, double *sums);
void tb_apply_real_terms(const tb_product *p);
/* Adds `weight` times `source` to `want`, and that addition's error to the bounds. */
void tb_add_source(const tb_product *p, double weight);

/* Leaves the sums in `want`, and may use `source`. */
tilebed_status tb_sum_products(const tb_product *p, tb_verdict *verdict);
/* Leaves the sums of the products' magnitudes in `bound`. */
tilebed_status tb_sum_magnitudes(const tb_product *p);
/* How far the sums may move if each element of A moves by its `uncertainty`. */
tilebed_status tb_sum_uncertainties(const tb_product *p, double *uncertainty, double *sums);

/* Room for the product's `elements` on the subject's device. */
tilebed_status tb_device_values(const tb_product *p, double **values);

#endif
