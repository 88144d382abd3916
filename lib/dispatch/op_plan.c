#include "dispatch/op_plan.h"

#include "base/arithmetic.h"
#include "base/error.h"

#include <stdio.h>

tilebed_status tb_op_plan_make(tilebed_handle *handle, tb_op_plan *plan) {
  const tb_gemm_args *main = tb_main_args(&plan->args);
  plan->plan_count = 0;
  plan->own_bytes = plan->workspace_bytes = 0;
  if (main->empty) return TILEBED_OK;
  TB_TRY(tb_device_for_stream(handle->device, main->problem.stream, &plan->device));
  return plan->args.operation->plan(handle, plan);
}

static tilebed_status run_in(const tb_op_plan *plan, void *workspace, void *flags) {
  tb_launch_list list;
  list.count = 0, list.flags = flags;
  list.overlaps = tb_device_overlaps(plan->device, tb_main_args(&plan->args)->problem.stream);
  TB_TRY(plan->args.operation->lower(plan, workspace, &list));
  return tb_queue_launches(plan->device, list.items, list.count);
}

tilebed_status tb_op_plan_run(const tb_op_plan *plan) {
  if (!plan->plan_count) return TILEBED_OK;
  tb_device *device = plan->device;
  const tilebed_problem *p = &tb_main_args(&plan->args)->problem;
  TB_REQUIRE(!p->workspace || p->workspace_bytes >= plan->workspace_bytes,
             "workspace_bytes is %zu, but the problem needs %zu", p->workspace_bytes, plan->workspace_bytes);
  bool uses_flags = false;
  for (int i = 0; i < plan->plan_count; i++) uses_flags |= plan->plans[i].plan.uses_flags;
  if (!uses_flags && (p->workspace || !plan->workspace_bytes)) return run_in(plan, p->workspace, NULL);

  /* Flags must start as zeros, so they are ours even beside the caller's workspace. */
  tb_workspace borrowed;
  TB_TRY(device->calls->borrow_workspace(device, p->stream, p->workspace ? 0 : plan->workspace_bytes,
                                         &borrowed));
  const tilebed_status status = run_in(plan, p->workspace ? p->workspace : borrowed.memory, borrowed.flags);
  device->calls->return_workspace(device, &borrowed);
  return status;
}

tilebed_status tb_op_call(tilebed_handle *handle, tilebed_status status, tb_op_plan *plan) {
  TB_TRY(status);
  TB_REQUIRE(handle, "handle is NULL");
  TB_TRY(tb_op_plan_make(handle, plan));
  return tb_op_plan_run(plan);
}

tilebed_status tb_add_plan(tilebed_handle *handle, tb_op_plan *plan, const tb_op_args *args) {
  tb_loaded_plan *added = &plan->plans[plan->plan_count];
  TB_TRY(tb_plan_for(handle, plan->device, args, added));
  plan->plan_count++;
  plan->workspace_bytes = TB_MAX(plan->workspace_bytes, plan->own_bytes + added->plan.workspace_bytes);
  return TILEBED_OK;
}

// NOLINTBEGIN(readability-non-const-parameter): kernels write through `workspace`
tilebed_status tb_lower_plan(const tb_op_plan *plan, int index, const tb_op_args *args,
                             unsigned char *workspace, tb_launch_list *list) {
  const tb_binding binding = {plan->device, &plan->plans[index], args,
                              workspace ? workspace + plan->own_bytes : NULL};
  return plan->plans[index].plan.decision.config.family->lower(&binding, list);
}
// NOLINTEND(readability-non-const-parameter)

tilebed_status tb_plan_whole(tilebed_handle *handle, tb_op_plan *plan) {
  return tb_add_plan(handle, plan, &plan->args);
}

tilebed_status tb_lower_whole(const tb_op_plan *plan, unsigned char *workspace, tb_launch_list *list) {
  return tb_lower_plan(plan, 0, &plan->args, workspace, list);
}

static const char *prepass_words(const tb_launch_plan *plan, tb_side callers_side) {
  const tb_copy *copy = &plan->copies[callers_side ^ plan->decision.swapped];
  if (plan->decision.config.family->has_own_prepass) return "cut into limbs first";
  return !copy->needed ? "read in place" : copy->transposed ? "transposed first" : "realigned first";
}

void tb_explain_whole(const tb_op_plan *op_plan, char *reason, size_t bytes) {
  const tb_loaded_plan *loaded = op_plan->plans;
  const tb_launch_plan *plan = &loaded->plan;
  const schedule_parameters *s = &plan->schedule;
  char why[96], split[64] = "k is not split", tuning[256] = "";
  if (loaded->tuned || tb_main_args(&op_plan->args)->problem.choice.kernel)
    snprintf(why, sizeof why, "named by %s", loaded->tuned ? "the tuning file" : "choice.kernel");
  else
    snprintf(why, sizeof why, "the quickest of %d plans by the cost model, at about %.1f us", loaded->weighed,
             loaded->estimated_us);
  if (s->cluster_splits > 1)
    snprintf(split, sizeof split, "k is split %d ways inside a cluster", s->cluster_splits);
  else if (s->data_parallel_tiles < s->tiles && plan->decision.split == TB_SPLIT_STREAM)
    snprintf(split, sizeof split, "the last %d tiles are shared by stream-K",
             s->tiles - s->data_parallel_tiles);
  else if (s->data_parallel_tiles < s->tiles)
    snprintf(split, sizeof split, "k is split %d ways through the workspace",
             s->k_tiles_per_split / s->k_tiles_per_worker);
  if (loaded->unused_tuned)
    snprintf(tuning, sizeof tuning, "; the tuning file names %.160s, which %s", loaded->unused_tuned,
             tb_config_parse(loaded->unused_tuned, &(tb_config){0}) ? "is not a kernel"
                                                                    : "does not suit this call");
  snprintf(reason, bytes, "%s; %lld blocks%s; A is %s and B is %s; %s%s", why,
           (long long)plan->blocks[TB_MAINLOOP], plan->decision.swapped ? " compute the transpose of D" : "",
           prepass_words(plan, TB_A), prepass_words(plan, TB_B), split, tuning);
}
