/* The public product, and plans. */
#include "base/error.h"
#include "plan/routes.h"

#include <stdio.h>
#include <stdlib.h>

tilebed_status tilebed_gemm(tilebed_handle *handle, const tilebed_problem *problem) {
  TB_REQUIRE(handle, "handle is NULL");
  tb_request request;
  tb_loaded_route loaded;
  TB_TRY(tb_request_make(problem, &request));
  if (request.empty) return TILEBED_OK;
  TB_TRY(tb_route_for(handle, &request, &loaded));
  return tb_launch_route(handle->device, &loaded, &request);
}

struct tilebed_plan {
  tilebed_handle *handle;
  tilebed_problem problem; /* its host pointers lead into this plan */
  double alpha, beta;
  tb_request request;
  tb_loaded_route loaded;
  char kernel[TB_NAME_BYTES], reason[384];
};

static const char *repack_words(const tb_route *route, tb_side callers_side) {
  const tb_repack *repack = &route->repacks[callers_side ^ route->decision.swapped];
  return !repack->needed ? "read in place" : repack->transposed ? "transposed first" : "realigned first";
}

static void explain(tilebed_plan *plan) {
  const tb_loaded_route *l = &plan->loaded;
  const tb_route *r = &l->route;
  char why[96], split[64] = "k is not split";
  if (l->tuned || plan->problem.choice.kernel)
    snprintf(why, sizeof why, "named by %s", l->tuned ? "the tuning file" : "choice.kernel");
  else
    snprintf(why, sizeof why, "the quickest of %d routes by the cost model, at about %.1f us", l->weighed,
             l->estimated_us);
  if (r->schedule.slices > 1)
    snprintf(split, sizeof split, "k is split %d ways inside a cluster", r->schedule.slices);
  else if (r->reduce_blocks && r->decision.split == TB_SPLIT_STREAM)
    snprintf(split, sizeof split, "the last %d tiles are shared by stream-K",
             r->schedule.tiles - r->schedule.whole_tiles);
  else if (r->reduce_blocks)
    snprintf(split, sizeof split, "k is split %d ways through the workspace",
             r->schedule.span / r->schedule.share);
  snprintf(plan->reason, sizeof plan->reason, "%s; %lld blocks%s; A is %s and B is %s; %s", why,
           (long long)r->blocks, r->decision.swapped ? " compute the transpose of D" : "",
           repack_words(r, TB_A), repack_words(r, TB_B), split);
}

static tilebed_status prepare(tilebed_plan *plan, const tilebed_problem *problem) {
  TB_TRY(tb_request_make(problem, &plan->request));
  plan->problem = *problem;
  if (problem->alpha) plan->alpha = *problem->alpha, plan->problem.alpha = &plan->alpha;
  if (problem->beta) plan->beta = *problem->beta, plan->problem.beta = &plan->beta;
  if (problem->choice.kernel) plan->problem.choice.kernel = plan->kernel;
  snprintf(plan->reason, sizeof plan->reason, "D has no elements");
  if (plan->request.empty) return TILEBED_OK;
  TB_TRY(tb_route_for(plan->handle, &plan->request, &plan->loaded));
  tb_config_name(&plan->loaded.route.decision.config, plan->kernel);
  explain(plan);
  return TILEBED_OK;
}

tilebed_status tilebed_plan_create(tilebed_handle *handle, const tilebed_problem *problem,
                                   tilebed_plan **plan) {
  TB_REQUIRE(handle && plan, "%s is NULL", handle ? "plan" : "handle");
  *plan = calloc(1, sizeof **plan);
  if (!*plan) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "no host memory for a plan");
  (*plan)->handle = handle;
  const tilebed_status status = prepare(*plan, problem);
  if (status == TILEBED_OK) return status;
  free(*plan);
  *plan = NULL;
  return status;
}

tilebed_plan_info tilebed_plan_describe(const tilebed_plan *plan) {
  if (!plan) return (tilebed_plan_info){.kernel = "", .reason = "plan is NULL"};
  const tb_loaded_route *l = &plan->loaded;
  return (tilebed_plan_info){plan->kernel, plan->reason, l->route.workspace_bytes,
                             (l->repack != NULL) + (l->multiply != NULL) + (l->reduce != NULL)};
}

/* New pointers are checked like any others, and may need another route if they are aligned differently. */
tilebed_status tilebed_plan_run(const tilebed_plan *plan, const tilebed_operands *operands) {
  TB_REQUIRE(plan, "plan is NULL");
  if (plan->request.empty) return TILEBED_OK;
  if (!operands) return tb_launch_route(plan->handle->device, &plan->loaded, &plan->request);
  tilebed_problem p = plan->problem;
  p.a.data = operands->a, p.b.data = operands->b, p.c.data = operands->c, p.d.data = operands->d;
  p.stream = operands->stream;
  return tilebed_gemm(plan->handle, &p);
}

void tilebed_plan_destroy(tilebed_plan *plan) { free(plan); }
