/* A byte of a region lies at first + matrix * matrix_stride + line * stride + an offset below line_bytes. So
 * two regions overlap where a linear equation has a solution in bounded whole numbers. The search for one
 * takes a few steps where strides nest, as those of views into one tensor do, however large the counts are.
 */
#include "args/region.h"

#include "base/arithmetic.h"

#include <stdlib.h>

int64_t tb_region_span(const tb_region *r) {
  if (!r->lines || !r->line_bytes || !r->matrices) return 0;
  int64_t down, across, span;
  if (__builtin_mul_overflow(r->lines - 1, r->stride, &down) ||
      __builtin_mul_overflow(r->matrices - 1, r->matrix_stride, &across) ||
      __builtin_add_overflow(down, across, &span) || __builtin_add_overflow(span, r->line_bytes, &span))
    return -1;
  return span < INT64_MAX / 4 ? span : -1; /* so that sums of spans and distances are safe too */
}

/* `stride` times any whole number from 0 to `most`. */
typedef struct {
  int64_t stride, most;
} term;

enum { MOST_TERMS = 4 };

/* Asks whether the terms can sum to a value from `target` - `slack` to `target`. */
typedef struct {
  term terms[MOST_TERMS];
  int count;
  int64_t target, slack;
} equation;

static int64_t common_divisor(int64_t x, int64_t y) { return y ? common_divisor(y, x % y) : x; }

/* Terms come in order of stride. One whose steps the slack or a finer term can fill in only extends that. */
static void add_term(equation *e, term t) {
  if (!t.stride || !t.most) return;
  if (t.stride <= e->slack + 1) {
    e->slack += t.stride * t.most;
    return;
  }
  for (term *finer = e->terms; finer < e->terms + e->count; finer++) {
    if (t.stride % finer->stride || t.stride / finer->stride > finer->most + 1) continue;
    finer->most += t.stride / finer->stride * t.most;
    return;
  }
  e->terms[e->count++] = t;
}

/* Tries each value of the term that the others' bounds leave the fewest. */
static bool is_solvable(equation e) {
  int64_t divisor = 0, reach = e.slack, first = 0, last = INT64_MAX;
  for (int i = 0; i < e.count; i++) {
    divisor = common_divisor(divisor, e.terms[i].stride);
    reach += e.terms[i].stride * e.terms[i].most;
  }
  if (e.target < 0 || e.target > reach) return false;
  if (!divisor) return true;
  if (e.target % divisor > e.slack) return false;
  int chosen = 0;
  for (int i = 0; i < e.count; i++) {
    const term t = e.terms[i];
    const int64_t low = TB_MAX(0, t.most - (reach - e.target) / t.stride),
                  high = TB_MIN(t.most, e.target / t.stride);
    if (high - low < last - first) chosen = i, first = low, last = high;
  }
  const int64_t stride = e.terms[chosen].stride, target = e.target;
  e.terms[chosen] = e.terms[--e.count];
  for (int64_t value = first; value <= last; value++) {
    e.target = target - value * stride;
    if (is_solvable(e)) return true;
  }
  return false;
}

static int by_stride(const void *x, const void *y) {
  const int64_t first = ((const term *)x)->stride, second = ((const term *)y)->stride;
  return (first > second) - (first < second);
}

/* x's bytes are counted up from its first and y's down from its last, so that every term adds. */
bool tb_regions_overlap(const tb_region *x, const tb_region *y) {
  const uint64_t x_span = (uint64_t)tb_region_span(x), y_span = (uint64_t)tb_region_span(y);
  if (!x_span || !y_span || (y->first - x->first >= x_span && x->first - y->first >= y_span)) return false;
  term terms[MOST_TERMS] = {{x->stride, x->lines - 1},
                            {x->matrix_stride, x->matrices - 1},
                            {y->stride, y->lines - 1},
                            {y->matrix_stride, y->matrices - 1}};
  qsort(terms, MOST_TERMS, sizeof *terms, by_stride);
  equation e = {.target = (int64_t)(y->first + y_span - 1 - x->first),
                .slack = x->line_bytes + y->line_bytes - 2};
  for (int i = 0; i < MOST_TERMS; i++) add_term(&e, terms[i]);
  return is_solvable(e);
}

/* Any two matrices of a batch lie as the first and some other do. */
bool tb_region_overlaps_itself(const tb_region *region) {
  if (region->matrices < 2) return false;
  tb_region first = *region, others = *region;
  first.matrices = 1;
  others.matrices--;
  others.first += (uint64_t)region->matrix_stride;
  return tb_regions_overlap(&first, &others);
}
