/* The public products. */
#include "base/error.h"
#include "plan/itinerary.h"
#include "plan/repeats.h"

static tilebed_status run(tilebed_handle *handle, tb_itinerary *itinerary) {
  TB_REQUIRE(handle, "handle is NULL");
  TB_TRY(tb_itinerary_plan(handle, itinerary));
  return tb_itinerary_run(itinerary);
}

tilebed_status tilebed_gemm(tilebed_handle *handle, const tilebed_problem *problem) {
  if (handle && problem && tb_can_repeat(problem)) return tb_repeat_gemm(handle, problem);
  tb_itinerary itinerary;
  TB_TRY(tb_order_plain(problem, &itinerary.order));
  return run(handle, &itinerary);
}

tilebed_status tilebed_b2b_gemm(tilebed_handle *handle, const tilebed_b2b_problem *problem) {
  tb_itinerary itinerary;
  TB_TRY(tb_order_b2b(problem, &itinerary.order));
  return run(handle, &itinerary);
}

tilebed_status tilebed_planar_gemm(tilebed_handle *handle, const tilebed_planar_problem *problem) {
  tb_itinerary itinerary;
  TB_TRY(tb_order_planar(problem, &itinerary.order));
  return run(handle, &itinerary);
}
