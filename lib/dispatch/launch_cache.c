#include "dispatch/launch_cache.h"

#include "base/error.h"
#include "dispatch/op_plan.h"

#include <stddef.h>
#include <string.h>

/* It has the scalars' values in place of their addresses, and zeros in its padding. */
typedef struct {
  tilebed_problem problem;
  double alpha, beta;
  int64_t has_alpha, has_beta, overlaps;
  tb_device *device; /* a default stream means another in each context */
} call_key;

#define END_OF(field) (offsetof(tilebed_problem, field) + sizeof((tilebed_problem){0}.field))
#define CLEAR_BETWEEN(p, field, next) \
  memset((char *)(p) + END_OF(field), 0, offsetof(tilebed_problem, next) - END_OF(field))

static void make_key(const tilebed_problem *problem, call_key *key) {
  tilebed_problem *p = memcpy(&key->problem, problem, sizeof *problem);
  key->has_alpha = problem->alpha != NULL, key->alpha = problem->alpha ? *problem->alpha : 0;
  key->has_beta = problem->beta != NULL, key->beta = problem->beta ? *problem->beta : 0;
  p->alpha = p->beta = NULL;
  CLEAR_BETWEEN(p, accumulator, alpha);
  CLEAR_BETWEEN(p, activation, epilogue);
  CLEAR_BETWEEN(p, math, batch);
  CLEAR_BETWEEN(p, batch.kind, batch.count);
  CLEAR_BETWEEN(p, choice.stream_k, workspace);
}

tb_memo *tb_launch_cache_create(void) { return tb_memo_create(sizeof(call_key), sizeof(tb_bound_launch)); }

tilebed_status tb_run_cached(tilebed_handle *handle, const tilebed_problem *problem) {
  call_key key;
  tb_launch_list list;
  make_key(problem, &key);
  TB_TRY(tb_device_for_stream(handle->device, problem->stream, &key.device));
  key.overlaps = tb_device_overlaps(key.device, problem->stream);
  if (!tb_memo_recall(handle->launches, &key, list.items)) {
    tb_op_plan plan;
    TB_TRY(tb_plain_args(problem, &plan.args));
    TB_TRY(tb_op_plan_make(handle, &plan));
    if (!plan.plan_count || plan.workspace_bytes) return tb_op_plan_run(&plan);
    list.count = 0, list.overlaps = key.overlaps;
    TB_TRY(tb_lower_whole(&plan, NULL, &list)); /* any second launch would need workspace */
    tb_memo_keep(handle->launches, &key, list.items);
  }
  return tb_queue_launches(key.device, list.items, 1);
}
