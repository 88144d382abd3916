/* A handle's routes: chosen and loaded on first use, and remembered by task. */
#ifndef TB_PLAN_ROUTES_H
#define TB_PLAN_ROUTES_H

#include "base/memo.h"
#include "plan/launch.h"
#include "tuning/tuning.h"

struct tilebed_handle {
  tb_device *device;
  tb_sources overlay;
  tb_tuning *tuning;
  tb_memo *routes, *repeats;
};

/* NULL if there is no memory. */
tb_memo *tb_routes_create(void);

/* The order must not be empty. */
tilebed_status tb_route_for(tilebed_handle *handle, tb_device *device, const tb_order *order,
                            tb_loaded_route *loaded);

#endif
