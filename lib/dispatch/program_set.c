#include "dispatch/program_set.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "compile/parallel.h"
#include "dispatch/choose.h"

#include <math.h>
#include <stdlib.h>

enum { LONGEST_SWEEP = 16384 };

static tilebed_status add_phase(tb_program_set *set, const tb_launch_plan *plan, tb_phase phase) {
  const tb_digest digest = tb_phase_digest(plan, phase);
  for (size_t i = 0; i < set->count; i++) {
    if (!tb_digest_equal(set->items[i].digest, digest)) continue;
    set->items[i].uses++;
    return TILEBED_OK;
  }
  tb_needed_program *items = realloc(set->items, (set->count + 1) * sizeof *items);
  if (!items) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "no host memory for a list of programs");
  set->items = items;
  items[set->count++] = (tb_needed_program){*plan, phase, digest, 1};
  return TILEBED_OK;
}

tilebed_status tb_program_set_add(tb_program_set *set, const tb_launch_plan *plan) {
  for (tb_phase phase = 0; phase < TB_PHASES; phase++)
    if (plan->blocks[phase]) TB_TRY(add_phase(set, plan, phase));
  return TILEBED_OK;
}

/* By 2 to the power `doublings`. A multiple of 128 keeps whatever alignment the key claims. */
static int64_t scaled(int64_t size, double doublings) {
  if (doublings == 0) return size;
  return tb_round_up((int64_t)ceil((double)TB_MIN(size, INT32_MAX) * exp2(doublings)), 128);
}

/* As a model's layer sees a growing number of tokens: the shorter side of D takes every size. */
static tilebed_status add_sweep(tb_program_set *set, tb_problem_key key, bool sweeps_m,
                                const tb_device_info *device) {
  int64_t *swept = sweeps_m ? &key.m : &key.n;
  for (*swept = 1; *swept <= LONGEST_SWEEP; *swept += *swept < 16 ? *swept : tb_round_up(*swept / 8, 8)) {
    tb_winner winner;
    if (tb_choose(&key, NULL, device, NULL, &winner) == TILEBED_OK)
      TB_TRY(tb_program_set_add(set, &winner.plan));
  }
  return TILEBED_OK;
}

static int by_uses(const void *x, const void *y) {
  return ((const tb_needed_program *)y)->uses - ((const tb_needed_program *)x)->uses;
}

tilebed_status tb_program_set_add_neighbours(tb_program_set *set, const tb_problem_key *key,
                                             const tb_device_info *device) {
  const size_t first = set->count;
  const bool sweeps_m = key->m <= key->n;
  /* The model's other layers are taken to be up to eight times as wide or narrow, and four times as deep. */
  for (int wider = -6; wider <= 6; wider++)
    for (int deeper = -2; deeper <= 2; deeper++) {
      tb_problem_key layer = *key;
      layer.m = scaled(key->m, wider / 2.0), layer.n = scaled(key->n, wider / 2.0),
      layer.k = scaled(key->k, deeper);
      TB_TRY(add_sweep(set, layer, sweeps_m, device));
    }
  if (set->count > first) qsort(set->items + first, set->count - first, sizeof *set->items, by_uses);
  return TILEBED_OK;
}

void tb_program_set_keep_uncompiled(tb_program_set *set, const tb_loader *loader, size_t most) {
  size_t kept = 0;
  for (size_t i = 0; i < set->count && kept < most; i++)
    if (tb_needs_compiling(loader, &set->items[i].plan, set->items[i].phase))
      set->items[kept++] = set->items[i];
  set->count = kept;
}

typedef struct {
  const tb_program_set *set;
  const tb_loader *loader;
} loading;

static tilebed_status load_one(size_t index, void *context) {
  const loading *l = context;
  const tb_needed_program *needed = &l->set->items[index];
  return tb_load_kernel(l->loader, &needed->plan, needed->phase, &(const tb_kernel *){NULL});
}

tilebed_status tb_program_set_load(const tb_program_set *set, const tb_loader *loader, int threads) {
  return tb_parallel_for(set->count, threads, load_one, &(loading){set, loader});
}
