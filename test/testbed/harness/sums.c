/* The oracle's sums of products: by the host's reference, and where it is affordable by the device's too. */
#include "testbed/harness/product.h"

#include "reference/numbers.h"

#include <inttypes.h>
#include <math.h>

enum {
  CROSS_CHECKED_PRODUCTS = 3, /* of a batch */
  CROSS_CHECKED_ELEMENTS = 1 << 18
};

tilebed_status tb_device_values(const tb_product *p, double **values) {
  tb_oracle *oracle = p->oracle;
  tb_device *device = oracle->reference.device;
  if (!oracle->device_values || p->elements > oracle->device_capacity) {
    if (oracle->device_values) device->calls->release(device, oracle->device_values);
    oracle->device_values = NULL;
    oracle->device_capacity = TB_MAX(p->elements, CROSS_CHECKED_ELEMENTS);
    TB_TRY(device->calls->allocate(device, (size_t)oracle->device_capacity * sizeof(double),
                                   &oracle->device_values));
  }
  *values = oracle->device_values;
  return TILEBED_OK;
}

/* ---- Products ---- */

tilebed_status tb_sum_real(const tb_product *p, bool on_device, double *sums) {
  tb_view (*view_of)(const tb_buffers *, tb_operand, int64_t) =
      on_device ? tb_buffers_live : tb_buffers_image;
  const tb_reference_problem args = {p->m,
                                     p->n,
                                     p->k,
                                     on_device ? view_of(p->buffers, TB_A, p->index) : p->a[0],
                                     view_of(p->buffers, TB_B, p->index),
                                     .d = tb_view_of_doubles(sums, p->n),
                                     .alpha = 1};
  return on_device ? tb_device_gemm(&p->oracle->reference, &args) : tb_host_status(tb_host_gemm(&args));
}

static bool affords_cross_check(const tb_product *p) {
  const tb_device *device = p->oracle->reference.device;
  if (!device || p->a_is_rebuilt || p->k == 0 || p->index >= CROSS_CHECKED_PRODUCTS) return false;
  if (device->info.simulated) return p->elements * (p->k + 4) <= 1 << 14;
  return p->elements <= CROSS_CHECKED_ELEMENTS && p->k <= 1 << 12;
}

tilebed_status tb_sum_products(const tb_product *p, tb_verdict *verdict) {
  TB_TRY(tb_op_of(&p->buffers->problem)->sum(p, false, p->want));
  if (!affords_cross_check(p)) return TILEBED_OK;
  tb_device *device = p->oracle->reference.device;
  double *on_device, *sums = p->source;
  TB_TRY(tb_device_values(p, &on_device));
  TB_TRY(tb_op_of(&p->buffers->problem)->sum(p, true, on_device));
  TB_TRY(device->calls->copy(device, sums, on_device, (size_t)p->elements * sizeof(double)));
  for (int64_t i = 0; i < p->elements; i++)
    if (sums[i] != p->want[i] && !(isnan(sums[i]) && isnan(p->want[i]))) {
      tb_verdict_fail(verdict, TB_CHECK_REFERENCES,
                      "sum (%" PRId64 ", %" PRId64
                      ") is %.17g by the host's reference and %.17g by the device's",
                      i / p->n % p->m, i % p->n, p->want[i], sums[i]);
      break;
    }
  return TILEBED_OK;
}

/* ---- Magnitudes ---- */

/* sums = |a| |b| + beta sums */
static tilebed_status add_magnitudes(const tb_product *p, tb_view a, tb_view b, double beta, double *sums) {
  const int64_t count = (p->m + p->n) * p->k;
  TB_TRY(tb_reserve(&p->oracle->spare, count, sizeof(double)));
  double *of_a = p->oracle->spare.data, *of_b = of_a + p->m * p->k;
  tb_read_matrix(a, p->m, p->k, of_a);
  tb_read_matrix(b, p->k, p->n, of_b);
  for (int64_t i = 0; i < count; i++) of_a[i] = fabs(of_a[i]);
  const tb_view d = tb_view_of_doubles(sums, p->n);
  return tb_host_status(
      tb_host_gemm(&(tb_reference_problem){p->m, p->n, p->k, tb_view_of_doubles(of_a, p->k),
                                           tb_view_of_doubles(of_b, p->n), d, d, 1, .beta = beta}));
}

tilebed_status tb_sum_magnitudes(const tb_product *p) {
  for (int plane = 0; plane < p->planes; plane++)
    for (int of_a = 0; of_a < p->planes; of_a++)
      TB_TRY(add_magnitudes(p, p->a[of_a], tb_buffers_image(&p->buffers[of_a ^ plane], TB_B, p->index), of_a,
                            p->bound + plane * p->m * p->n));
  return TILEBED_OK;
}

tilebed_status tb_sum_uncertainties(const tb_product *p, double *uncertainty, double *sums) {
  return add_magnitudes(p, tb_view_of_doubles(uncertainty, p->k),
                        tb_buffers_image(p->buffers, TB_B, p->index), 0, sums);
}
