/* The plain product, of any batching. Its arguments are checked in lib/args, since other operations are made
 * of it. */
#include "api/plan.h"
#include "config/operation.h"
#include "dispatch/launch_cache.h"
#include "dispatch/op_plan.h"

const tb_operation tb_gemm = {.name = "gemm",
                              .words = {[TILEBED_SINGLE] = "Gemm",
                                        [TILEBED_STRIDED] = "GemmBatched",
                                        [TILEBED_ARRAY] = "GemmArray",
                                        [TILEBED_GROUPED] = "GemmGrouped"},
                              .planes = 1,
                              .products = 1,
                              .splits_k = true,
                              .repacks = true,
                              .swaps = true,
                              .interleaves = true,
                              .is_tunable = true,
                              .plan = tb_plan_whole,
                              .lower = tb_lower_whole,
                              .explain = tb_explain_whole};

tilebed_status tilebed_gemm(tilebed_handle *handle, const tilebed_problem *problem) {
  if (handle && problem && tb_is_cacheable(problem)) return tb_run_cached(handle, problem);
  tb_op_plan plan;
  return tb_op_call(handle, tb_plain_args(problem, &plan.args), &plan);
}

tilebed_status tilebed_plan_create(tilebed_handle *handle, const tilebed_problem *problem,
                                   tilebed_plan **plan) {
  tb_op_args args;
  return tb_create_plan(handle, tb_plain_args(problem, &args), &args, problem, plan);
}
