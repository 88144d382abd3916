#include "reference/b2b.h"

#include "base/error.h"
#include "reference/numbers.h"

#include <stdlib.h>

static size_t intermediate_bytes(const tb_reference_b2b *problem) {
  return (size_t)(problem->first.m * problem->first.n * tb_format_of(problem->first.a.type)->bits / 8);
}

/* The two products, joined by a packed intermediate. */
static tb_reference_b2b through(const tb_reference_b2b *problem, void *intermediate) {
  tb_reference_b2b joined = *problem;
  joined.first.d = joined.second.a =
      (tb_view){intermediate, problem->first.a.type, .row_stride = problem->first.n, .column_stride = 1};
  joined.second.m = problem->first.m;
  joined.second.k = problem->first.n;
  return joined;
}

bool tb_host_b2b(const tb_reference_b2b *problem) {
  void *intermediate = malloc(intermediate_bytes(problem) + 1);
  const tb_reference_b2b joined = through(problem, intermediate);
  const bool done = intermediate && tb_host_gemm(&joined.first) && tb_host_gemm(&joined.second);
  free(intermediate);
  return done;
}

tilebed_status tb_device_b2b(tb_device_reference *reference, const tb_reference_b2b *problem) {
  tb_device *device = reference->device;
  void *intermediate;
  TB_TRY(device->calls->allocate(device, intermediate_bytes(problem) + 1, &intermediate));
  const tb_reference_b2b joined = through(problem, intermediate);
  tilebed_status status = tb_device_gemm(reference, &joined.first);
  if (status == TILEBED_OK) status = tb_device_gemm(reference, &joined.second);
  if (status == TILEBED_OK) status = device->calls->synchronize(device, NULL);
  device->calls->release(device, intermediate);
  return status;
}
