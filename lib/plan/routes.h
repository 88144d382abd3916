/* A handle's routes: chosen and loaded on first use, and remembered by task. */
#ifndef TB_PLAN_ROUTES_H
#define TB_PLAN_ROUTES_H

#include "plan/launch.h"
#include "tuning/tuning.h"

#include <pthread.h>

enum { TB_ROUTE_SETS = 256, TB_ROUTE_WAYS = 4 };

typedef struct tb_remembered_route tb_remembered_route;

struct tilebed_handle {
  tb_device *device;
  tb_sources overlay;
  tb_tuning *tuning;
  pthread_mutex_t lock; /* over `routes` */
  /* A task's hash picks the set, which keeps its latest routes first. */
  tb_remembered_route *routes[TB_ROUTE_SETS][TB_ROUTE_WAYS];
};

/* The order must not be empty. */
tilebed_status tb_route_for(tilebed_handle *handle, const tb_order *order, tb_loaded_route *loaded);
void tb_forget_routes(tilebed_handle *handle);

#endif
