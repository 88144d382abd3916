/* A skinny launch takes a fixed time, and then as long as L2 or memory needs. */
#include "families/skinny/skinny.h"

#include <math.h>

double tb_skinny_estimate_us(const tb_launch_plan *plan, const tb_device_info *device) {
  const tb_shape tile = plan->decision.config.tile;
  const double blocks = (double)plan->blocks[TB_MAINLOOP], sms = device->multiprocessors;
  const double block_bytes = 2.0 * (tile.m + tile.n) * (double)plan->key.k / plan->schedule.cluster_splits;
  const double memory_us =
      (tb_key_bytes(&plan->key, TB_A) + tb_key_bytes(&plan->key, TB_B)) / device->memory_bytes_per_s * 1e6;
  return 3 + 5 * (plan->blocks[TB_PREPASS] > 0) +
         fmax(ceil(blocks / sms) * block_bytes / 40e3, 1.2 * memory_us);
}
