#include "plan/itinerary.h"

#include "base/arithmetic.h"
#include "base/error.h"

static int64_t middle_ld(const tilebed_problem *first) {
  if (first->d.layout == TILEBED_INTERLEAVED_32) return 32 * first->m;
  return tb_round_up(first->n, 16 / tb_type_bytes(first->d.type));
}

static tilebed_status size_middle(const tilebed_problem *first, size_t *bytes) {
  const bool interleaved = first->d.layout == TILEBED_INTERLEAVED_32;
  const double size = (double)middle_ld(first) * tb_type_bytes(first->d.type) *
                      (double)(interleaved ? tb_divide_up(first->n, 32) : first->m);
  if (size > 0x1p40)
    return TB_FAIL(TILEBED_OUT_OF_MEMORY, "the middle matrix would need more than 1 TiB of workspace");
  *bytes = (size_t)tb_round_up((int64_t)size, 256);
  return TILEBED_OK;
}

/* One of two products back to back, as an order of its own. */
static tb_order unfused(const tb_order *order, int leg, void *middle) {
  tb_order plain = {.requests = {order->requests[leg]}};
  tilebed_problem *p = &plain.requests[0].problem;
  const int64_t ld = middle_ld(&order->requests[0].problem);
  if (leg == 0) p->d.data = middle, p->d.ld = ld;
  if (leg == 1) p->a.data = middle, p->a.ld = ld;
  plain.requests[0].writes_d = true;
  return plain;
}

static tilebed_status plan_unfused(tilebed_handle *handle, tb_itinerary *it) {
  it->legs = 2;
  TB_TRY(size_middle(&it->order.requests[0].problem, &it->middle_bytes));
  for (int leg = 0; leg < 2; leg++) {
    const tb_order plain = unfused(&it->order, leg, NULL);
    TB_TRY(tb_route_for(handle, it->device, &plain, &it->routes[leg]));
    it->workspace_bytes =
        TB_MAX(it->workspace_bytes, it->middle_bytes + it->routes[leg].route.workspace_bytes);
  }
  return TILEBED_OK;
}

tilebed_status tb_itinerary_plan(tilebed_handle *handle, tb_itinerary *it) {
  const tb_request *main = tb_order_main(&it->order);
  const tilebed_problem *p = &main->problem;
  it->legs = !main->empty;
  it->middle_bytes = it->workspace_bytes = 0;
  TB_TRY(tb_device_for_stream(handle->device, p->stream, &it->device));
  if (main->empty) return TILEBED_OK;
  const bool may_part = it->order.form == TB_FORM_B2B && !p->choice.kernel;
  if (may_part && p->k > TB_WIDEST_MIDDLE) return plan_unfused(handle, it);
  const tilebed_status status = tb_route_for(handle, it->device, &it->order, it->routes);
  /* Some devices have no fused kernel for the type, or no room for the middle matrix. */
  if (status == TILEBED_UNSUPPORTED && may_part && p->k > 0) return plan_unfused(handle, it);
  if (status == TILEBED_OK) it->workspace_bytes = it->routes[0].route.workspace_bytes;
  return status;
}

static tilebed_status launch_legs(tb_device *device, const tb_itinerary *it, u8 *workspace) {
  if (it->legs == 1) return tb_launch_route(device, it->routes, &it->order, workspace);
  for (int leg = 0; leg < it->legs; leg++) {
    const tb_order plain = unfused(&it->order, leg, workspace);
    TB_TRY(tb_launch_route(device, &it->routes[leg], &plain, workspace + it->middle_bytes));
  }
  return TILEBED_OK;
}

tilebed_status tb_itinerary_run(const tb_itinerary *it) {
  tb_device *device = it->device;
  const tilebed_problem *p = &tb_order_main(&it->order)->problem;
  TB_REQUIRE(!p->workspace || p->workspace_bytes >= it->workspace_bytes,
             "workspace_bytes is %zu, but the problem needs %zu", p->workspace_bytes, it->workspace_bytes);
  if (p->workspace || !it->workspace_bytes) return launch_legs(device, it, p->workspace);

  tb_workspace borrowed;
  TB_TRY(device->calls->borrow_workspace(device, p->stream, it->workspace_bytes, &borrowed));
  const tilebed_status status = launch_legs(device, it, borrowed.memory);
  device->calls->return_workspace(device, &borrowed);
  return status;
}
