/* The dispatcher's plans as choices that a caller can force, for `tilebed tune` to measure. */
#include "dispatch/catalogue.h"
#include "dispatch/choose.h"
#include "dispatch/plan_cache.h"

#include <stdlib.h>

enum { MOST_CANDIDATES = 4096 };

typedef struct {
  tb_decision decision;
  double estimated_us;
} candidate;

typedef struct {
  candidate list[MOST_CANDIDATES];
  size_t count;
} candidates;

/* A choice cannot ask for an operand to be realigned. */
static void collect(const tb_launch_plan *plan, double estimated_us, void *context) {
  candidates *all = context;
  if (all->count < MOST_CANDIDATES && !plan->decision.realign[TB_A] && !plan->decision.realign[TB_B])
    all->list[all->count++] = (candidate){plan->decision, estimated_us};
}

static int by_estimate(const void *x, const void *y) {
  const double first = ((const candidate *)x)->estimated_us, second = ((const candidate *)y)->estimated_us;
  return (first > second) - (first < second);
}

void tb_catalogue_candidates(tilebed_handle *handle, const tilebed_problem *problem,
                             void (*visit)(const tilebed_choice *choice, double estimated_us, void *context),
                             void *context) {
  tb_op_args op;
  if (tb_plain_args(problem, &op) != TILEBED_OK || op.products[0].empty) return;
  candidates *all = calloc(1, sizeof *all);
  if (!all) return;
  const tb_problem_key key = tb_key_of(&op);
  tb_visit_plans(&key, NULL, &handle->device->info, collect, all);
  qsort(all->list, all->count, sizeof *all->list, by_estimate);
  for (const candidate *c = all->list; c < all->list + all->count; c++) {
    char name[TB_NAME_BYTES];
    tb_config_name(&c->decision.config, name);
    const tb_split split = c->decision.split;
    const bool could_use_cluster =
        c->decision.geometry.can_cluster_split && c->decision.splits <= MOST_CLUSTER_SPLITS;
    const tilebed_choice choice = {.kernel = name,
                                   .split_k = split == TB_SPLIT_STREAM ? 0 : c->decision.splits,
                                   .stream_k = split == TB_SPLIT_STREAM ||
                                               (split == TB_SPLIT_IN_WORKSPACE && could_use_cluster)};
    visit(&choice, c->estimated_us, context);
  }
  free(all);
}
