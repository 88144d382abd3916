/* The host's side of kernels/scheduler/fast_divisor.h. */
#ifndef TB_PLAN_FAST_DIVISOR_H
#define TB_PLAN_FAST_DIVISOR_H

#include "kernels/parameters.h"

static inline fast_divisor tb_fast_divisor(int divisor) {
  const int shift = 31 + (divisor > 1 ? 32 - __builtin_clz((unsigned)divisor - 1) : 0);
  return (fast_divisor){(u32)((((u64)1 << shift) + (u64)divisor - 1) / (u64)divisor), shift, divisor};
}

#endif
