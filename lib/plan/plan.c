/* The public plans. */
#include "base/error.h"
#include "plan/itinerary.h"
#include "plan/repeats.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct tilebed_plan {
  tilebed_handle *handle;
  tb_itinerary itinerary;
  tilebed_problem problem; /* of a plain plan; its host pointers lead into this plan */
  double alpha, beta;
  char kernel[TB_NAME_BYTES], reason[512];
  char epilogue[]; /* the caller's source */
};

static const char *repack_words(const tb_route *route, tb_side callers_side) {
  const tb_repack *repack = &route->repacks[callers_side ^ route->decision.swapped];
  if (route->decision.config.split) return "cut into parts first";
  return !repack->needed ? "read in place" : repack->transposed ? "transposed first" : "realigned first";
}

static void explain_route(tilebed_plan *plan) {
  const tb_loaded_route *l = plan->itinerary.routes;
  const tb_route *r = &l->route;
  char why[96], split[64] = "k is not split";
  if (l->tuned || tb_order_main(&plan->itinerary.order)->problem.choice.kernel)
    snprintf(why, sizeof why, "named by %s", l->tuned ? "the tuning file" : "choice.kernel");
  else
    snprintf(why, sizeof why, "the quickest of %d routes by the cost model, at about %.1f us", l->weighed,
             l->estimated_us);
  if (r->schedule.cluster_splits > 1)
    snprintf(split, sizeof split, "k is split %d ways inside a cluster", r->schedule.cluster_splits);
  else if (r->blocks[TB_REDUCE] && r->decision.split == TB_SPLIT_STREAM)
    snprintf(split, sizeof split, "the last %d tiles are shared by stream-K",
             r->schedule.tiles - r->schedule.data_parallel_tiles);
  else if (r->blocks[TB_REDUCE])
    snprintf(split, sizeof split, "k is split %d ways through the workspace",
             r->schedule.k_tiles_per_split / r->schedule.k_tiles_per_worker);
  snprintf(plan->reason, sizeof plan->reason, "%s%s; %lld blocks%s; A is %s and B is %s; %s",
           r->decision.config.middle ? "fused in one launch; " : "", why, (long long)r->blocks[TB_MULTIPLY],
           r->decision.swapped ? " compute the transpose of D" : "", repack_words(r, TB_A),
           repack_words(r, TB_B), split);
  if (!l->unused_tuned) return;
  const size_t used = strlen(plan->reason);
  snprintf(plan->reason + used, sizeof plan->reason - used, "; the tuning file names %.160s, which %s",
           l->unused_tuned,
           tb_config_parse(l->unused_tuned, &(tb_config){0}) ? "is not a kernel" : "does not suit this call");
}

static void explain(tilebed_plan *plan) {
  const tb_itinerary *it = &plan->itinerary;
  snprintf(plan->reason, sizeof plan->reason, "D has no elements");
  if (it->legs) tb_config_name(&it->routes[it->legs - 1].route.decision.config, plan->kernel);
  if (it->legs == 1) explain_route(plan);
  if (it->legs < 2) return;
  char first[TB_NAME_BYTES];
  tb_config_name(&it->routes[0].route.decision.config, first);
  snprintf(
      plan->reason, sizeof plan->reason,
      "not fused, because no kernel here keeps %lld columns on chip: it runs as two launches through the "
      "workspace, and the first is %s",
      (long long)it->order.requests[0].problem.n, first);
}

/* `status` is that of making the order. */
static tilebed_status create(tilebed_handle *handle, tilebed_status status, const tb_order *order,
                             tilebed_plan **result) {
  TB_REQUIRE(result, "plan is NULL");
  *result = NULL;
  TB_REQUIRE(handle, "handle is NULL");
  TB_TRY(status);
  const char *source = tb_order_main(order)->problem.epilogue.source;
  const size_t source_bytes = source ? strlen(source) + 1 : 0;
  tilebed_plan *plan = calloc(1, sizeof *plan + source_bytes);
  if (!plan) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "no host memory for a plan");
  if (source) memcpy(plan->epilogue, source, source_bytes);
  plan->handle = handle;
  plan->itinerary.order = *order;
  status = tb_itinerary_plan(handle, &plan->itinerary);
  if (status != TILEBED_OK) {
    free(plan);
    return status;
  }
  explain(plan);
  *result = plan;
  return TILEBED_OK;
}

tilebed_status tilebed_plan_create(tilebed_handle *handle, const tilebed_problem *problem,
                                   tilebed_plan **result) {
  tb_order order;
  TB_TRY(create(handle, tb_order_plain(problem, &order), &order, result));
  tilebed_plan *plan = *result;
  plan->problem = *problem;
  if (problem->alpha) plan->alpha = *problem->alpha, plan->problem.alpha = &plan->alpha;
  if (problem->beta) plan->beta = *problem->beta, plan->problem.beta = &plan->beta;
  if (problem->choice.kernel) plan->problem.choice.kernel = plan->kernel;
  if (problem->epilogue.source) plan->problem.epilogue.source = plan->epilogue;
  return TILEBED_OK;
}

tilebed_status tilebed_b2b_plan_create(tilebed_handle *handle, const tilebed_b2b_problem *problem,
                                       tilebed_plan **plan) {
  tb_order order;
  return create(handle, tb_order_b2b(problem, &order), &order, plan);
}

tilebed_status tilebed_planar_plan_create(tilebed_handle *handle, const tilebed_planar_problem *problem,
                                          tilebed_plan **plan) {
  tb_order order;
  return create(handle, tb_order_planar(problem, &order), &order, plan);
}

tilebed_plan_info tilebed_plan_describe(const tilebed_plan *plan) {
  if (!plan) return (tilebed_plan_info){.kernel = "", .reason = "plan is NULL"};
  const tb_itinerary *it = &plan->itinerary;
  tilebed_plan_info info = {plan->kernel, plan->reason, it->workspace_bytes, 0};
  for (int leg = 0; leg < it->legs; leg++)
    for (tb_phase phase = 0; phase < TB_PHASES; phase++)
      info.launches += it->routes[leg].kernels[phase] != NULL;
  return info;
}

/* On a default stream, a plan may run in another context than it was made in, and is then planned again. */
static tilebed_status run_unchanged(const tilebed_plan *plan) {
  const tb_itinerary *it = &plan->itinerary;
  tb_device *device;
  if (!it->legs) return TILEBED_OK;
  TB_TRY(tb_device_for_stream(plan->handle->device, tb_order_main(&it->order)->problem.stream, &device));
  if (device == it->device) return tb_itinerary_run(it);
  if (it->order.form == TB_FORM_PLAIN) return tilebed_gemm(plan->handle, &plan->problem);
  tb_itinerary again = {.order = it->order};
  for (int i = 0; i < 2; i++) {
    tilebed_choice *choice = &again.order.requests[i].problem.choice;
    if (choice->kernel) choice->kernel = plan->kernel; /* the caller's string may be gone */
  }
  TB_TRY(tb_itinerary_plan(plan->handle, &again));
  return tb_itinerary_run(&again);
}

/* New pointers are checked like any others, and may need another route if they are aligned differently. */
tilebed_status tilebed_plan_run(const tilebed_plan *plan, const tilebed_operands *operands) {
  TB_REQUIRE(plan, "plan is NULL");
  TB_REQUIRE(!operands || plan->itinerary.order.form == TB_FORM_PLAIN,
             "operands is set, but back-to-back and planar plans take only NULL");
  TB_REQUIRE(!operands || plan->problem.batch.kind != TILEBED_GROUPED ||
                 !(operands->a || operands->b || operands->c || operands->d),
             "operands has matrices, but a grouped plan takes those from batch.groups; only operands.stream "
             "may be set");
  const tb_itinerary *it = &plan->itinerary;
  if (!operands && it->order.form == TB_FORM_PLAIN && !it->workspace_bytes && tb_can_repeat(&plan->problem))
    return tb_repeat_gemm(plan->handle, &plan->problem);
  if (!operands || !it->legs) return run_unchanged(plan);
  tilebed_problem p = plan->problem;
  p.a.data = operands->a, p.b.data = operands->b, p.c.data = operands->c, p.d.data = operands->d;
  p.stream = operands->stream;
  return tilebed_gemm(plan->handle, &p);
}

void tilebed_plan_destroy(tilebed_plan *plan) { free(plan); }
