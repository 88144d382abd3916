#include "testbed/explain/explain.h"

#include "base/text.h"
#include "testbed/explain/excuse.h"
#include "testbed/explain/probe.h"
#include "testbed/explain/traits.h"

#include <inttypes.h>

enum { STEP_SECONDS = 4, RERUNS = 3, ASSUMED_TILE = 64 };

#define OBSERVE(failure, ...)                                                              \
  (tb_append((failure)->pattern, TB_PATTERN_BYTES, "%s", *(failure)->pattern ? "; " : ""), \
   tb_append((failure)->pattern, TB_PATTERN_BYTES, __VA_ARGS__))

static void begin_step(tb_prober *prober) { prober->deadline = tb_seconds() + STEP_SECONDS; }

/* ---- Will it replay? ---- */

/* Runs the problem as its replay line will: first in a new process. Counts the runs that were seen to pass.
 */
static int passes_alone(tb_prober *prober) {
  int passes = 0;
  for (int run = 0; run < RERUNS; ++run) {
    tb_worker_kill(prober->worker);
    begin_step(prober);
    if (tb_probe(prober, &prober->failure->problem) != TB_PROBE_PASSES) break;
    ++passes;
  }
  return passes;
}

static bool varies(tb_prober *prober) {
  const tb_failure *failure = prober->failure;
  if (failure->verdict.check == TB_CHECK_REPEAT) return true;
  begin_step(prober);
  for (int run = 0; run < RERUNS; ++run) {
    const tb_probe_result result = tb_probe(prober, &failure->problem);
    if (result == TB_PROBE_PASSES) return true;
    if (result == TB_PROBE_FAILS_ALIKE &&
        !tb_same_wrong_elements(&prober->verdict.wrong, &failure->verdict.wrong))
      return true;
  }
  return false;
}

/* ---- What does it need? ---- */

/* A condition is named if every rejected problem met it, and the shrunk one passes without it. */
static void name_conditions(tb_prober *prober, tb_traits common_traits) {
  begin_step(prober);
  for (int trait = TB_TRAITS - 1; trait >= 0; --trait) {
    tb_problem other = prober->failure->problem;
    const char *condition =
        common_traits >> trait & 1 ? tb_trait_remove(trait, &prober->worker->profile, &other) : NULL;
    if (condition && tb_probe(prober, &other) == TB_PROBE_PASSES)
      OBSERVE(prober->failure, "only %s", condition);
  }
}

/* ---- Where does it lie? ---- */

/* Two more tiles leave the remainder as it was. */
static int64_t widened(int64_t size, int tile) {
  const int64_t unit = tile ? tile : ASSUMED_TILE;
  return size > 2 * unit ? size : size + 2 * unit;
}

/* A shrunk problem is too small to show which tiles go wrong, so the picture is of a wider one if that fails.
 */
static void take_picture(tb_prober *prober) {
  tb_failure *failure = prober->failure;
  tb_problem wider = failure->problem;
  wider.m = widened(wider.m, prober->worker->profile.declared.tile_m);
  wider.n = widened(wider.n, prober->worker->profile.declared.tile_n);
  begin_step(prober);
  if (failure->verdict.wrong.count && tb_probe(prober, &wider) == TB_PROBE_FAILS_ALIKE &&
      prober->verdict.wrong.count)
    failure->picture = prober->verdict.wrong;
}

/* `line` is "row" or "column"; the wrong ones lie from `first` to `last` of `size`. */
static void name_lines(tb_failure *failure, const char *line, int64_t first, int64_t last, int64_t size,
                       int tile) {
  const bool several_tiles = tile && size > tile;
  if (size == 1) return;
  if (first == size - 1)
    OBSERVE(failure, "only the last %s%s", line, several_tiles && first % tile == 0 ? " of tiles" : "");
  else if (last == 0)
    OBSERVE(failure, "only the first %s", line);
  else if (several_tiles && first / tile == (size - 1) / tile)
    OBSERVE(failure, "only the last %s of tiles", line);
  else if (several_tiles && last < tile)
    OBSERVE(failure, "only the first %s of tiles", line);
  else if (several_tiles && first >= tile)
    OBSERVE(failure, "never the first %s of tiles", line);
  else if (last == size - 1 && first > size / 2)
    OBSERVE(failure, "only the last %" PRId64 " %ss", size - first, line);
}

static void name_places(tb_failure *failure, const tb_profile *profile) {
  const tb_wrong_elements *wrong = &failure->picture;
  if (wrong->count == 0) return;
  if (wrong->batch > 0) OBSERVE(failure, "not before matrix %" PRId64 " of the batch", wrong->batch);
  if (wrong->count > 1 && wrong->count == wrong->m * wrong->n) OBSERVE(failure, "every element");
  name_lines(failure, "row", wrong->first_row, wrong->last_row, wrong->m, profile->declared.tile_m);
  name_lines(failure, "column", wrong->first_column, wrong->last_column, wrong->n, profile->declared.tile_n);
}

/* ---- What would excuse it? ---- */

/* The shrunk problem alone may be too small to tell one limit from another, and a large one is too slow. */
static void name_excuse(tb_worker *worker, const tb_failure *found, tb_failure *failure) {
  tb_excuse excuse = {.witnesses = {found->problem},
                      .count = tb_problem_flops(&found->problem) < 0x1p24 && !found->problem.contended};
  if (tb_excuse_failure(&excuse, worker, &failure->problem, &failure->verdict, 2 * STEP_SECONDS))
    tb_domain_as_options(&excuse.narrowing, failure->excuse);
}

void tb_explain(tb_worker *worker, tb_traits common_traits, tb_failure *failure) {
  const tb_failure found = *failure;
  tb_prober prober = {.worker = worker, .failure = failure};
  begin_step(&prober);
  tb_shrink(&prober);

  /* Shrinking ran in one process, and may have leant on what earlier problems left there, or on luck. */
  int passes = passes_alone(&prober);
  if (passes > 0 && failure->shrunk) {
    *failure = found;
    passes = passes_alone(&prober);
  }
  failure->needs_history = passes == RERUNS;
  if (failure->needs_history) {
    OBSERVE(failure, "passes alone, so it needs the calls before it, or varies between runs");
  } else if (passes > 0 || varies(&prober)) {
    OBSERVE(failure, "varies between runs");
  } else {
    name_conditions(&prober, common_traits);
    take_picture(&prober);
    name_places(failure, &worker->profile);
    if (tb_is_foreign(worker->settings) && !worker->settings->discover) name_excuse(worker, &found, failure);
  }
}
