#include "api/shapes.h"

#include "base/arithmetic.h"
#include "base/error.h"

#include <inttypes.h>

/* Fills in the range's defaults, and multiplies `shapes` by its length. */
static tilebed_status take_range(const char *name, tilebed_range *range, int64_t own, int64_t *shapes) {
  const bool is_unset = !range->first && !range->last && !range->step;
  TB_REQUIRE(is_unset || (range->first >= 0 && range->last >= range->first && range->step >= 0),
             "shapes.%s runs from %" PRId64 " to %" PRId64 " in steps of %" PRId64
             ", but none of these may be negative, nor last less than first",
             name, range->first, range->last, range->step);
  if (is_unset) range->first = range->last = own;
  range->step = TB_MAX(range->step, 1);
  *shapes *= TB_MIN((range->last - range->first) / range->step, TILEBED_MOST_SHAPES) + 1;
  TB_REQUIRE(*shapes <= TILEBED_MOST_SHAPES, "shapes has more than %d shapes; give its ranges larger steps",
             TILEBED_MOST_SHAPES);
  return TILEBED_OK;
}

/* The size that the lowest digit of `number` picks, in the radix of the range's length. It takes that digit
 * off. */
static int64_t take_digit(tilebed_range range, int64_t *number) {
  const int64_t length = (range.last - range.first) / range.step + 1, digit = *number % length;
  *number /= length;
  return range.first + digit * range.step;
}

static tilebed_status visit(const tilebed_shapes *s, int64_t count, tb_prepare_shape *prepare,
                            const void *context, tb_program_set *programs) {
  for (int64_t shape = 0; shape < count; shape++) {
    int64_t number = shape;
    const int64_t m = take_digit(s->m, &number), n = take_digit(s->n, &number), k = take_digit(s->k, &number);
    const tilebed_status status =
        prepare(context, (tb_sizes){m, n, k, take_digit(s->count, &number)}, programs);
    if (status != TILEBED_OK)
      return TB_FAIL(status, "%s, in the shape %" PRId64 "x%" PRId64 "x%" PRId64, tilebed_last_error(), m, n,
                     k);
  }
  return TILEBED_OK;
}

tilebed_status tb_prepare_shapes(tb_device *device, const tilebed_shapes *shapes, tb_sizes own,
                                 tb_prepare_shape *prepare, const void *context) {
  tilebed_shapes s = *shapes;
  int64_t count = 1;
  TB_REQUIRE(s.threads >= 0, "shapes.threads is %" PRId32 ", but must not be negative", s.threads);
  TB_TRY(take_range("m", &s.m, own.m, &count));
  TB_TRY(take_range("n", &s.n, own.n, &count));
  TB_TRY(take_range("k", &s.k, own.k, &count));
  TB_TRY(take_range("count", &s.count, own.count, &count));
  tb_program_set programs = {0};
  tilebed_status status = visit(&s, count, prepare, context, &programs);
  if (status == TILEBED_OK) status = tb_program_set_load(&programs, device, s.threads);
  tb_program_set_free(&programs);
  TB_TRY(status);
  return visit(&s, count, prepare, context, NULL);
}
