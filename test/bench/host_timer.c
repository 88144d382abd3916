#include "bench/timer.h"

#include "base/error.h"
#include "testbed/core/clock.h"

static tilebed_status time_samples(tb_timer *timer, const tb_sample *const *samples, int count,
                                   double *microseconds) {
  (void)timer;
  for (int at = 0; at < count; at++) {
    const double start = tb_seconds();
    TB_TRY(tb_sample_call(samples[at]));
    microseconds[at] = 1e6 * (tb_seconds() - start);
  }
  return TILEBED_OK;
}

tb_timer tb_host_timer = {.time = time_samples};
