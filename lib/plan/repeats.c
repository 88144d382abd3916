#include "plan/repeats.h"

#include "base/error.h"
#include "plan/itinerary.h"

#include <stddef.h>
#include <string.h>

/* It has the scalars' values in place of their addresses, and zeros in its padding. */
typedef struct {
  tilebed_problem problem;
  double alpha, beta;
  int64_t has_alpha, has_beta;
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

tb_memo *tb_repeats_create(void) { return tb_memo_create(sizeof(call_key), sizeof(tb_multiply_launch)); }

tilebed_status tb_repeat_gemm(tilebed_handle *handle, const tilebed_problem *problem) {
  call_key key;
  tb_multiply_launch launch;
  make_key(problem, &key);
  TB_TRY(tb_device_for_stream(handle->device, problem->stream, &key.device));
  if (!tb_memo_recall(handle->repeats, &key, &launch)) {
    tb_itinerary it;
    TB_TRY(tb_order_plain(problem, &it.order));
    TB_TRY(tb_itinerary_plan(handle, &it));
    if (!it.legs || it.workspace_bytes) return tb_itinerary_run(&it);
    TB_TRY(tb_make_only_launch(key.device, it.routes, &it.order, &launch));
    tb_memo_keep(handle->repeats, &key, &launch);
  }
  return tb_launch_multiply(key.device, &launch);
}
