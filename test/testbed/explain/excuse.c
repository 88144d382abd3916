/* The search first applies every limit at once, with multiples that grow until the witnesses pass. If none
 * do, it also gives up layouts, and last of all large sizes. It then takes each limit back unless a witness
 * needs it. */
#include "testbed/explain/excuse.h"

#include "base/arithmetic.h"
#include "testbed/core/clock.h"

#include <string.h>

/* In the order in which they are taken back: where either of two would do, the later and milder one stays.
 * TILEBED_NOT_REPEATABLE is not here, because it would excuse a race. */
static const tilebed_limit drastic[] = {TILEBED_ONLY_ALPHA_ONE, TILEBED_ONLY_BETA_ZERO, TILEBED_ONLY_PACKED};
static const tilebed_limit mild[] = {
    TILEBED_ONLY_FINITE,         TILEBED_ROUNDS_TWICE,     TILEBED_ONLY_NORMAL,
    TILEBED_ONLY_SMALL_OFFSETS,  TILEBED_READS_C,          TILEBED_ONLY_NONEMPTY,
    TILEBED_ONLY_NONZERO_ALPHA,  TILEBED_DIVIDES_BY_ALPHA, TILEBED_ONLY_POSITIVE_ZERO,
    TILEBED_ONLY_DEFAULT_STREAM, TILEBED_NOT_FORK_SAFE,    TILEBED_NEEDS_LARGE_STACK,
    TILEBED_FAST_ACCUM};
static const int32_t multiples[] = {16, 128, 256, 384};

typedef struct {
  tb_worker *worker;
  const tb_problem *witnesses;
  int count;
  double deadline;
  tilebed_subject narrowing; /* the mildest so far under which they pass */
  tilebed_subject racy; /* the first under which the simulator found a race; it has no limits until then */
} search;

/* The simulator's other rules are about synchronisation. */
static bool is_about_addresses(const char *message) {
  static const char *const rules[] = {"simulator: out-of-range", "simulator: misaligned",
                                      "simulator: read-only", "simulator: bad-operand", "simulator: limit"};
  for (size_t i = 0; i < TB_COUNT(rules); i++)
    if (strstr(message, rules[i])) return true;
  return !strstr(message, "simulator: ");
}

/* Large multiples may make a long side too costly to keep. Passing without it would prove nothing. */
static bool keeps_sizes(const tb_problem *nearest, const tb_problem *witness, int64_t max_size) {
  const int64_t sizes[][2] = {{nearest->m, witness->m}, {nearest->n, witness->n}, {nearest->k, witness->k}};
  for (size_t i = 0; i < TB_COUNT(sizes); i++)
    if (sizes[i][0] < sizes[i][1] && (!max_size || 2 * sizes[i][0] <= max_size)) return false;
  return true;
}

/* Adopts the narrowing if every witness passes under it. The newest is the likeliest to fail. */
static bool adopt(search *s, tilebed_subject narrowing) {
  s->worker->narrowing = narrowing;
  for (int i = s->count - 1; i >= 0; i--) {
    tb_problem problem = s->witnesses[i];
    tb_verdict verdict;
    if (tb_seconds() > s->deadline || tb_worker_nearest(s->worker, &problem) != TILEBED_OK ||
        !keeps_sizes(&problem, &s->witnesses[i], narrowing.max_size) ||
        tb_worker_run(s->worker, &problem, &verdict) != TILEBED_OK)
      return false;
    if (!s->racy.limits && !is_about_addresses(verdict.message)) s->racy = narrowing;
    if (verdict.check != TB_PASSED) return false;
  }
  s->narrowing = narrowing;
  return true;
}

/* ---- Narrowing ---- */

static tilebed_subject narrowest(int32_t multiple, uint32_t layouts, int64_t max_size) {
  tilebed_subject narrowing = {.layouts = layouts,
                               .m_multiple = multiple,
                               .n_multiple = multiple,
                               .k_multiple = multiple,
                               .alignment = multiple & -multiple,
                               .max_size = max_size};
  for (size_t i = 0; i < TB_COUNT(drastic); i++) narrowing.limits |= drastic[i];
  for (size_t i = 0; i < TB_COUNT(mild); i++) narrowing.limits |= mild[i];
  return narrowing;
}

static bool keep_good_layouts(search *s, int32_t multiple, int64_t max_size) {
  uint32_t good = 0;
  for (uint32_t layout = 1; layout <= TB_ALL_LAYOUTS; layout *= 2)
    if (s->worker->profile.declared.layouts & layout && adopt(s, narrowest(multiple, layout, max_size)))
      good |= layout;
  return good && adopt(s, narrowest(multiple, good, max_size));
}

static bool narrow(search *s, uint32_t layouts) {
  const uint32_t declared = s->worker->profile.declared.layouts;
  for (int capped = 0; capped < 2; capped++) {
    for (size_t i = 0; i < TB_COUNT(multiples); i++)
      if (adopt(s, narrowest(multiples[i], layouts, capped * multiples[i]))) return true;
    for (size_t i = 0; i < TB_COUNT(multiples) && declared & (declared - 1); i++)
      if (keep_good_layouts(s, multiples[i], capped * multiples[i])) return true;
  }
  return false;
}

/* ---- Widening ---- */

static void take_back(search *s, const tilebed_limit *limits, size_t count) {
  for (size_t i = 0; i < count; i++) {
    tilebed_subject wider = s->narrowing;
    wider.limits &= ~(uint32_t)limits[i];
    adopt(s, wider);
  }
}

/* Lowers the multiple or the alignment at `offset`, to none at all if it can. */
static void lower(search *s, size_t offset) {
  static const int32_t divisors[] = {INT32_MAX, 3, 2};
  for (size_t i = 0; i < TB_COUNT(divisors);) {
    tilebed_subject wider = s->narrowing;
    int32_t *value = (int32_t *)((char *)&wider + offset);
    const bool divides = *value > 0 && (i == 0 || *value % divisors[i] == 0);
    *value /= divisors[i];
    if (!divides || !adopt(s, wider)) i++;
  }
}

/* Doubles it until a witness fails, and then bisects. */
static void raise_max_size(search *s) {
  tilebed_subject wider = s->narrowing;
  wider.max_size = 0;
  if (!s->narrowing.max_size || adopt(s, wider)) return;
  for (int64_t bad = INT64_C(1) << 34; bad - s->narrowing.max_size > 1;) {
    wider.max_size = TB_MIN(2 * s->narrowing.max_size, (s->narrowing.max_size + bad) / 2);
    if (!adopt(s, wider)) bad = wider.max_size;
  }
}

static void widen(search *s) {
  take_back(s, drastic, TB_COUNT(drastic));
  lower(s, offsetof(tilebed_subject, alignment));
  lower(s, offsetof(tilebed_subject, k_multiple));
  lower(s, offsetof(tilebed_subject, n_multiple));
  lower(s, offsetof(tilebed_subject, m_multiple));
  take_back(s, mild, TB_COUNT(mild));
  raise_max_size(s);
}

/* ---- What may be excused ---- */

static bool may_be_race(tb_worker *worker, const tb_problem *problem, const tb_verdict *verdict) {
  enum { RERUNS = 3 };
  if (verdict->check == TB_CHECK_HANG) return problem->caller != TB_CALLER_FORKED;
  if (problem->contended || verdict->check == TB_CHECK_REPEAT || verdict->check == TB_CHECK_NEIGHBOUR ||
      !is_about_addresses(verdict->message))
    return true;
  tb_verdict again;
  for (int run = 0; run < RERUNS; run++)
    if (tb_worker_run(worker, problem, &again) != TILEBED_OK || again.check != verdict->check ||
        !tb_same_wrong_elements(&again.wrong, &verdict->wrong))
      return true;
  return false;
}

bool tb_excuse_failure(tb_excuse *excuse, tb_worker *worker, const tb_problem *problem,
                       const tb_verdict *verdict, double seconds) {
  if (excuse->count == TB_MOST_WITNESSES || may_be_race(worker, problem, verdict)) return false;
  const tilebed_subject before = worker->narrowing;
  excuse->witnesses[excuse->count] = *problem;
  search s = {worker, excuse->witnesses, excuse->count + 1, .deadline = tb_seconds() + seconds};
  bool found = narrow(&s, excuse->narrowing.layouts);
  if (found) widen(&s);
  worker->narrowing = before;
  excuse->racy = s.racy;
  found &= tb_seconds() <= s.deadline;
  if (found) excuse->count++, excuse->narrowing = s.narrowing;
  return found;
}
