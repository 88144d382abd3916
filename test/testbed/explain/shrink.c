/* Greedy shrinking: drop traits and lower numbers, keeping each step that still fails, until none does. */
#include "base/arithmetic.h"
#include "testbed/explain/probe.h"
#include "testbed/explain/traits.h"

#include <string.h>

static bool same_problem(const tb_problem *x, const tb_problem *y) {
  char texts[2][TB_PROBLEM_TEXT_BYTES];
  tb_problem_format(x, texts[0]);
  tb_problem_format(y, texts[1]);
  return strcmp(texts[0], texts[1]) == 0;
}

static bool adopt(tb_prober *prober, tb_problem *candidate) {
  tb_problem_derive(candidate); /* which undoes a change to a size that follows from other fields */
  if (same_problem(candidate, &prober->failure->problem) ||
      tb_probe(prober, candidate) != TB_PROBE_FAILS_ALIKE)
    return false;
  prober->failure->problem = *candidate;
  prober->failure->verdict = prober->verdict;
  return prober->failure->shrunk = true;
}

static bool drop_traits(tb_prober *prober) {
  bool progress = false;
  for (int trait = TB_TRAITS - 1; trait >= tb_first_simplifying_trait; --trait) {
    tb_problem candidate = prober->failure->problem;
    if (tb_trait_remove(trait, &prober->worker->profile, &candidate)) progress |= adopt(prober, &candidate);
  }
  return progress;
}

static int64_t *number_at(tb_problem *problem, size_t offset) {
  return (int64_t *)((char *)problem + offset);
}

static bool adopt_number(tb_prober *prober, size_t offset, int64_t value) {
  tb_problem candidate = prober->failure->problem;
  *number_at(&candidate, offset) = value;
  return adopt(prober, &candidate);
}

/* Faults tend to need a remainder or a threshold. So this tries what is left over after each power of two,
 * and the power itself, from the smallest up; and then bisects. Zero is a trait of its own, and is never
 * tried. */
static bool lower(tb_prober *prober, size_t offset) {
  const int64_t *number = number_at(&prober->failure->problem, offset);
  const int64_t before = *number;
  int64_t too_low = 0;
  for (int64_t power = 1; power < *number; power *= 2) {
    const int64_t remainder = before % power;
    if (remainder > too_low && adopt_number(prober, offset, remainder)) break;
    if (adopt_number(prober, offset, power)) break;
    too_low = power;
  }
  while (*number - too_low > 1) {
    const int64_t middle = too_low + (*number - too_low) / 2;
    if (!adopt_number(prober, offset, middle)) too_low = middle;
  }
  return *number < before;
}

static bool lower_numbers(tb_prober *prober) {
  bool progress = lower(prober, offsetof(tb_problem, count));
  const tb_field *field;
  for (int i = 0; (field = tb_field_at(prober->failure->problem.op, i)); ++i)
    if (field->kind == TB_FIELD_WHOLE && field->offset != offsetof(tb_problem, seed) &&
        !strstr(field->name, ".align"))
      progress |= lower(prober, field->offset);
  return progress;
}

void tb_shrink(tb_prober *prober) {
  for (bool progress = true; progress;) {
    progress = lower_numbers(prober); /* first, for it makes every later probe cheaper */
    progress |= drop_traits(prober);
  }
}
