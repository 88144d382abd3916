#include "dispatch/ahead.h"

#include "base/arithmetic.h"
#include "dispatch/plan_cache.h"

#include <math.h>
#include <stdlib.h>

enum { LONGEST_SWEEP = 16384 };

/* Whether a call of this kind has waited for the compiler before. It now has. */
static bool has_stalled(tilebed_handle *handle, tb_digest kind) {
  char nothing;
  if (tb_memo_recall(handle->stalls, &kind, &nothing)) return true;
  tb_memo_keep(handle->stalls, &kind, &nothing);
  return false;
}

/* By 2 to the power `doublings`. A multiple of 128 keeps whatever alignment the call has. */
static int64_t scaled(int64_t size, double doublings) {
  if (doublings == 0) return size;
  return tb_round_up((int64_t)ceil((double)TB_MIN(size, INT32_MAX) * exp2(doublings)), 128);
}

/* As a model's layer sees a growing number of tokens. A shape that has no plan needs no program. */
static void add_sweep(tb_program_set *set, const tb_first_call *call, int64_t width, int64_t k) {
  for (int64_t tokens = 1; tokens <= LONGEST_SWEEP;
       tokens += tokens < 16 ? tokens : tb_round_up(tokens / 8, 8))
    call->gather(call->context, call->sweeps_m ? tokens : width, call->sweeps_m ? width : tokens, k, set);
}

static int by_uses(const void *x, const void *y) {
  return ((const tb_needed_program *)y)->uses - ((const tb_needed_program *)x)->uses;
}

/* The commonest come first. The model's other layers are taken to be up to eight times as wide or narrow, and
 * four times as deep. */
static void add_neighbours(tb_program_set *set, const tb_first_call *call) {
  const size_t first = set->count;
  for (int wider = -6; wider <= 6; wider++)
    for (int deeper = -2; deeper <= 2; deeper++)
      add_sweep(set, call, scaled(call->sweeps_m ? call->n : call->m, wider / 2.0), scaled(call->k, deeper));
  qsort(set->items + first, set->count - first, sizeof *set->items, by_uses);
}

void tb_compile_ahead(tilebed_handle *handle, tb_device *device, const tb_first_call *call,
                      tb_program_set *programs) {
  /* Most programs take a fraction of the slowest one's time, so each further thread can take three. */
  const size_t most = handle->threads_ahead ? 1 + 3 * (size_t)handle->threads_ahead : 0;
  tb_program_set_keep_uncompiled(programs, device, most);
  if (programs->count && has_stalled(handle, call->kind)) {
    add_neighbours(programs, call);
    tb_program_set_keep_uncompiled(programs, device, most);
    tb_program_set_load(programs, device, 1 + handle->threads_ahead);
  }
  tb_program_set_free(programs);
}
