/* The dispatcher's routes as choices that a caller can force, for `tilebed tune` to measure. */
#include "plan/catalogue.h"
#include "plan/choose.h"
#include "plan/handle.h"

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
static void collect(const tb_route *route, double estimated_us, void *context) {
  candidates *all = context;
  if (all->count < MOST_CANDIDATES && !route->decision.realign[TB_A] && !route->decision.realign[TB_B])
    all->list[all->count++] = (candidate){route->decision, estimated_us};
}

static int by_estimate(const void *x, const void *y) {
  const double first = ((const candidate *)x)->estimated_us, second = ((const candidate *)y)->estimated_us;
  return (first > second) - (first < second);
}

void tb_catalogue_candidates(tilebed_handle *handle, const tilebed_problem *problem,
                             void (*visit)(const tilebed_choice *choice, double estimated_us, void *context),
                             void *context) {
  tb_order order;
  if (tb_order_plain(problem, &order) != TILEBED_OK || order.requests[0].empty) return;
  candidates *all = calloc(1, sizeof *all);
  if (!all) return;
  const tb_task task = tb_task_of(&order);
  tb_visit_routes(&task, NULL, &tb_handle_device(handle)->info, collect, all);
  qsort(all->list, all->count, sizeof *all->list, by_estimate);
  for (const candidate *c = all->list; c < all->list + all->count; c++) {
    char name[TB_NAME_BYTES];
    tb_config_name(&c->decision.config, name);
    const bool stream = c->decision.split == TB_SPLIT_STREAM;
    visit(&(tilebed_choice){.kernel = name, .split_k = stream ? 0 : c->decision.slices, .stream_k = stream},
          c->estimated_us, context);
  }
  free(all);
}
