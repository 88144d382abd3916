/* A handle's plans: chosen and loaded on first use, and remembered by key. */
#ifndef TB_DISPATCH_PLAN_CACHE_H
#define TB_DISPATCH_PLAN_CACHE_H

#include "dispatch/kernel_cache.h"
#include "plan/launch_list.h"
#include "tuning/tuning.h"

enum { TB_OWN_KEY_BYTES = 192, TB_OWN_PLAN_BYTES = 256 };

struct tilebed_handle {
  tb_device *device;
  tb_sources overlay;
  tb_tuning *tuning;
  tb_memo *plans, *launches;
  tb_memo *own_plans; /* of operations that choose their kernels themselves */
  tb_kernel_cache kernels;
  tb_memo *stalls;   /* the kinds of problem that have had to wait for the compiler */
  int threads_ahead; /* that compile other programs while a call compiles its own */
};

/* Of all the handle's memos but `launches`. False if there is no memory; they must be destroyed either way.
 */
bool tb_plan_cache_create(tilebed_handle *handle);
void tb_plan_cache_destroy(tilebed_handle *handle);

static inline tb_loader tb_loader_for(tilebed_handle *handle, tb_device *device, const tilebed_problem *p) {
  return (tb_loader){&handle->kernels, device, handle->overlay, p->epilogue.source};
}

/* The arguments must not be empty. */
tilebed_status tb_plan_for(tilebed_handle *handle, tb_device *device, const tb_op_args *op,
                           tb_loaded_plan *loaded);
/* The same plan without loading anything, unless its kernel turns out to fit fewer blocks than expected. */
tilebed_status tb_likely_plan(const tilebed_handle *handle, const tb_device *device, const tb_op_args *op,
                              tb_launch_plan *plan);

#endif
