/* A handle's plans: chosen and loaded on first use, and remembered by key. */
#ifndef TB_DISPATCH_PLAN_CACHE_H
#define TB_DISPATCH_PLAN_CACHE_H

#include "base/memo.h"
#include "plan/launch_list.h"
#include "tuning/tuning.h"

struct tilebed_handle {
  tb_device *device;
  tb_sources overlay;
  tb_tuning *tuning;
  tb_memo *plans, *launches;
};

/* NULL if there is no memory. */
tb_memo *tb_plan_cache_create(void);

/* The arguments must not be empty. */
tilebed_status tb_plan_for(tilebed_handle *handle, tb_device *device, const tb_op_args *op,
                           tb_loaded_plan *loaded);

#endif
