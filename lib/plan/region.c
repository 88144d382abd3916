#include "plan/region.h"

#include "base/arithmetic.h"

static int64_t matrix_span(const tb_region *r) { return (r->lines - 1) * r->stride + r->line_bytes; }

int64_t tb_region_span(const tb_region *r) {
  if (!r->lines || !r->line_bytes || !r->matrices) return 0;
  int64_t down, across, span;
  if (__builtin_mul_overflow(r->lines - 1, r->stride, &down) ||
      __builtin_mul_overflow(r->matrices - 1, r->matrix_stride, &across) ||
      __builtin_add_overflow(down, across, &span) || __builtin_add_overflow(span, r->line_bytes, &span))
    return -1;
  return span < INT64_MAX / 4 ? span : -1; /* so that sums of spans and distances are safe too */
}

/* Of `count` pieces, each `length` long and `stride` after the last, those from *first to *last have a byte
 * in [begin, end). */
static bool pieces_in(int64_t begin, int64_t end, int64_t length, int64_t stride, int64_t count,
                      int64_t *first, int64_t *last) {
  if (end <= 0 || begin >= (count - 1) * stride + length) return false;
  *first = begin < length ? 0 : (begin - length) / stride + 1;
  *last = stride ? TB_MIN(count - 1, (end - 1) / stride) : 0;
  return *first <= *last;
}

/* Whether the region has a byte in [begin, end), counted from its first. */
static bool touches(const tb_region *r, int64_t begin, int64_t end) {
  int64_t matrix, last_matrix, line, last_line;
  if (!pieces_in(begin, end, matrix_span(r), r->matrix_stride, r->matrices, &matrix, &last_matrix))
    return false;
  for (; matrix <= last_matrix; matrix++) {
    const int64_t origin = matrix * r->matrix_stride;
    if (pieces_in(begin - origin, end - origin, r->line_bytes, r->stride, r->lines, &line, &last_line))
      return true;
  }
  return false;
}

static int64_t common_divisor(int64_t x, int64_t y) { return y ? common_divisor(y, x % y) : x; }

/* The region's lines all start at the same place in a period of this many bytes. */
static int64_t period_of(const tb_region *r) {
  return common_divisor(r->lines > 1 ? r->stride : 0, r->matrices > 1 ? r->matrix_stride : 0);
}

bool tb_regions_overlap(const tb_region *x, const tb_region *y) {
  if (y->first < x->first) return tb_regions_overlap(y, x);
  const int64_t span = tb_region_span(x);
  if (y->first - x->first >= (uint64_t)span || !tb_region_span(y)) return false;
  const int64_t distance = (int64_t)(y->first - x->first);

  /* Blocks side by side in one matrix keep to different parts of each line: no need to walk those. */
  const int64_t period = common_divisor(period_of(x), period_of(y));
  if (period && distance % period >= x->line_bytes && distance % period + y->line_bytes <= period)
    return false;

  for (int64_t matrix = 0; matrix < (y->matrix_stride ? y->matrices : 1); matrix++) {
    for (int64_t line = 0; line < y->lines; line++) {
      const int64_t begin = distance + matrix * y->matrix_stride + line * y->stride;
      if (begin >= span) break;
      if (touches(x, begin, begin + y->line_bytes)) return true;
    }
  }
  return false;
}

/* Any two matrices lie as the first and some other do. That other's first line is enough to test, since each
 * of its later lines lies against the first matrix's later lines in the same way. */
bool tb_region_overlaps_itself(const tb_region *r) {
  if (!tb_region_span(r)) return false;
  tb_region first = *r;
  first.matrices = 1;
  for (int64_t matrix = 1; matrix < r->matrices && matrix * r->matrix_stride < matrix_span(r); matrix++)
    if (touches(&first, matrix * r->matrix_stride, matrix * r->matrix_stride + r->line_bytes)) return true;
  return false;
}
