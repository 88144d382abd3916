#include "testbed/core/precision.h"

#include "reference/numbers.h"

#include <math.h>

enum {
  EXTRA_STEPS = 4,    /* a ragged instruction, or the scalars folded into the sum */
  EPILOGUE_STEPS = 6, /* two scales, alpha, beta, and two additions */
  FP8_BITS = 13,      /* that tensor cores keep of fp8 sums */
  FP8_CHAIN = 128     /* products after which the library moves such a sum to f32 */
};

static double unit_roundoff(tilebed_type type) { return ldexp(1, -tb_format_of(type)->precision); }

/* (1 + unit)^steps - 1 */
static double compounded(double unit, double steps) { return expm1(steps * log1p(unit)); }

/* A tensor core cuts `products` products and the old sum to `kept` fraction bits, adds them, and cuts the
 * result to `stored` bits. This is the error for each product; wider instructions err less. */
static double truncation_unit(int products, int kept, int stored) {
  return ((products + 1) * ldexp(1, -kept) + ldexp(1, -stored)) / products;
}

static void add_rounding(tb_precision *precision, double unit, double steps) {
  precision->worst += compounded(unit, steps);
  /* Past this length small products vanish in a large sum, and errors no longer cancel. */
  if (steps <= pow(unit, -2.0 / 3)) precision->typical = unit * sqrt(2 * steps);
}

static void add_truncation(tb_precision *precision, double unit, double steps) {
  precision->worst += compounded(unit, steps);
  precision->typical += unit * steps;
}

tb_precision tb_precision_of(const tb_subject *subject, tb_types types, int64_t k) {
  const bool foreign = !subject->handle;
  const tilebed_type scalar = tb_scalar_type(types);
  const double unit = unit_roundoff(types.accumulator), steps = (double)k + EXTRA_STEPS;
  const double scalar_unit = foreign ? fmax(unit, unit_roundoff(scalar)) : unit_roundoff(scalar);
  /* The reference is itself in f64, which matters where the subject is too. */
  const double own_unit = unit_roundoff(TILEBED_F64);
  tb_precision precision = {.exact_sum = 1 / unit,
                            .exact_epilogue = 1 / scalar_unit,
                            .epilogue = compounded(scalar_unit + own_unit, EPILOGUE_STEPS)};
  if (tb_type_is_integer(types.accumulator)) return precision;

  precision.folds = foreign;
  precision.underflow = ldexp(steps, tb_format_of(types.accumulator)->min_exponent);
  const bool truncates = !subject->is_simt && types.a != TILEBED_F32 && types.a != TILEBED_F64;
  const bool hopper = subject->device && subject->device->info.arch >= 90;
  const double tensor_unit = truncation_unit(4, hopper ? 25 : 23, 23);
  if (truncates && types.accumulator == TILEBED_F32)
    add_truncation(&precision, tensor_unit, steps);
  else
    add_rounding(&precision, unit + (truncates ? tensor_unit : own_unit), steps);
  if (truncates && tb_type_is_fp8(types.a) && tb_type_is_fp8(types.b)) {
    precision.exact_sum = ldexp(1, FP8_BITS);
    add_truncation(&precision, truncation_unit(16, FP8_BITS, FP8_BITS),
                   subject->declared.limits & TILEBED_FAST_ACCUM ? steps : fmin(steps, FP8_CHAIN));
  }
  return precision;
}
