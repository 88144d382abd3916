/* The public plans. */
#include "api/plan.h"

#include "base/error.h"
#include "dispatch/launch_cache.h"
#include "dispatch/op_plan.h"

#include <stdlib.h>
#include <string.h>

struct tilebed_plan {
  tilebed_handle *handle;
  tb_op_plan op;
  bool has_problem;
  tilebed_problem problem; /* its host pointers lead into this plan */
  double alpha, beta;
  char kernel[TB_NAME_BYTES], reason[512];
  char epilogue[]; /* the caller's source */
};

/* The caller's strings need not outlast the plan. */
static void use_own_strings(const tilebed_plan *plan, tilebed_problem *problem) {
  if (problem->choice.kernel) problem->choice.kernel = plan->kernel;
  if (problem->epilogue.source) problem->epilogue.source = plan->epilogue;
}

static void keep_problem(tilebed_plan *plan, const tilebed_problem *problem) {
  plan->has_problem = true;
  plan->problem = *problem;
  if (problem->alpha) plan->alpha = *problem->alpha, plan->problem.alpha = &plan->alpha;
  if (problem->beta) plan->beta = *problem->beta, plan->problem.beta = &plan->beta;
  use_own_strings(plan, &plan->problem);
}

tilebed_status tb_create_plan(tilebed_handle *handle, tilebed_status status, const tb_op_args *args,
                              const tilebed_problem *problem, tilebed_plan **result) {
  TB_REQUIRE(result, "plan is NULL");
  *result = NULL;
  TB_REQUIRE(handle, "handle is NULL");
  TB_TRY(status);
  const char *source = tb_main_args(args)->problem.epilogue.source;
  const size_t source_bytes = source ? strlen(source) + 1 : 0;
  tilebed_plan *plan = calloc(1, sizeof *plan + source_bytes);
  if (!plan) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "no host memory for a plan");
  if (source) memcpy(plan->epilogue, source, source_bytes);
  plan->handle = handle;
  tb_op_plan *op = &plan->op;
  op->args = *args;
  status = tb_op_plan_make(handle, op);
  if (status != TILEBED_OK) {
    free(plan);
    return status;
  }
  if (op->plan_count) {
    tb_config_name(&op->plans[op->plan_count - 1].plan.decision.config, plan->kernel);
    args->operation->explain(op, plan->reason, sizeof plan->reason);
  }
  for (int set = 0; set < tb_parameter_sets(args->operation); set++)
    use_own_strings(plan, &op->args.products[set].problem);
  if (problem) keep_problem(plan, problem);
  *result = plan;
  return TILEBED_OK;
}

tilebed_plan_info tilebed_plan_describe(const tilebed_plan *plan) {
  if (!plan) return (tilebed_plan_info){.kernel = "", .reason = "plan is NULL"};
  const tb_op_plan *op = &plan->op;
  tilebed_plan_info info = {plan->kernel, op->plan_count ? plan->reason : "D has no elements",
                            op->workspace_bytes, 0};
  for (int i = 0; i < op->plan_count; i++)
    for (tb_phase phase = 0; phase < TB_PHASES; phase++) info.launches += op->plans[i].kernels[phase] != NULL;
  return info;
}

/* On a default stream, a plan may run in another context than it was made in, and is then made again. */
static tilebed_status run_unchanged(const tilebed_plan *plan) {
  const tb_op_plan *op = &plan->op;
  if (!op->plan_count) return TILEBED_OK;
  if (plan->has_problem && !op->workspace_bytes && tb_is_cacheable(&plan->problem))
    return tb_run_cached(plan->handle, &plan->problem);
  tb_device *device;
  TB_TRY(tb_device_for_stream(plan->handle->device, tb_main_args(&op->args)->problem.stream, &device));
  if (device == op->device) return tb_op_plan_run(op);
  return tb_op_call(plan->handle, TILEBED_OK, &(tb_op_plan){.args = op->args});
}

/* New pointers are checked like any others, and may need other kernels if they are aligned differently. */
tilebed_status tilebed_plan_run(const tilebed_plan *plan, const tilebed_operands *operands) {
  TB_REQUIRE(plan, "plan is NULL");
  TB_REQUIRE(!operands || plan->has_problem,
             "operands is set, but a %s plan has more operands than that, and takes only NULL",
             plan->op.args.operation->name);
  TB_REQUIRE(!operands || plan->problem.batch.kind != TILEBED_GROUPED ||
                 !(operands->a || operands->b || operands->c || operands->d),
             "operands has matrices, but a grouped plan takes those from batch.groups; only operands.stream "
             "may be set");
  if (!operands || !plan->op.plan_count) return run_unchanged(plan);
  tilebed_problem p = plan->problem;
  p.a.data = operands->a, p.b.data = operands->b, p.c.data = operands->c, p.d.data = operands->d;
  p.stream = operands->stream;
  return tilebed_gemm(plan->handle, &p);
}

void tilebed_plan_destroy(tilebed_plan *plan) { free(plan); }
