#include "simulator/instructions/formats.h"

#include "base/arithmetic.h"

#include <math.h>

typedef struct {
  int exponent_bits, fraction_bits;
  int unused_bits;  /* below the fraction */
  uint32_t largest; /* finite magnitude; the next is infinity, if there is one */
} format;

static format format_of(tb_scalar type) {
  switch (type) {
  case TB_E4M3: return (format){4, 3, 0, 0x7e};
  case TB_E5M2: return (format){5, 2, 0, 0x7b};
  case TB_F16: return (format){5, 10, 0, 0x7bff};
  case TB_BF16: return (format){8, 7, 0, 0x7f7f};
  case TB_TF32: return (format){8, 10, 13, 0x3fbff};
  default: return (format){8, 23, 0, 0x7f7fffff};
  }
}

static int least_exponent(format f) { return 2 - (1 << (f.exponent_bits - 1)); }
static double power_of_two(int exponent) { return tb_double_from_bits((uint64_t)(exponent + 1023) << 52); }

double tb_decode_float(uint64_t bits, tb_scalar type) {
  if (type == TB_F64) return tb_double_from_bits(bits);
  if (type == TB_F32) return tb_float_from_bits((uint32_t)bits);
  const format f = format_of(type);
  const int width = f.exponent_bits + f.fraction_bits;
  const uint32_t magnitude = (uint32_t)(bits >> f.unused_bits) & ((1u << width) - 1);
  const int field = (int)(magnitude >> f.fraction_bits);
  const uint32_t significand = (magnitude & ((1u << f.fraction_bits) - 1)) | (uint32_t)(field != 0)
                                                                                 << f.fraction_bits;
  double value = significand * power_of_two(TB_MAX(field, 1) - 1 + least_exponent(f) - f.fraction_bits);
  if (magnitude > f.largest) value = magnitude == f.largest + 1 && type != TB_E4M3 ? INFINITY : NAN;
  return bits >> (f.unused_bits + width) & 1 ? -value : value;
}

uint64_t tb_encode_float(double value, tb_scalar type, tb_rounding rounding, bool stays_finite) {
  const uint64_t bits = tb_double_bits(value);
  if (type == TB_F64) return bits;
  const format f = format_of(type);
  const int width = f.exponent_bits + f.fraction_bits;
  if (isnan(value)) return (uint64_t)((1u << width) - 1) << f.unused_bits;

  const bool negative = bits >> 63;
  const int actual = (int)(bits >> 52 & 0x7ff) - 1023, exponent = TB_MAX(actual, least_exponent(f));
  const uint64_t significand = (bits & ((UINT64_C(1) << 52) - 1)) | (uint64_t)(actual > -1023) << 52;
  const int dropped = TB_MIN(52 - f.fraction_bits + exponent - actual, 60);
  const uint64_t kept = significand >> dropped, rest = significand - (kept << dropped),
                 half = UINT64_C(1) << (dropped - 1);
  const bool outwards = rounding == (negative ? TB_DOWN : TB_UP),
             nearest = rounding == TB_NEAREST || rounding == TB_NEAREST_AWAY;
  const bool rises =
      nearest ? rest > half || (rest == half && (rounding == TB_NEAREST_AWAY || kept % 2)) : outwards && rest;
  uint64_t magnitude = ((uint64_t)(exponent - least_exponent(f)) << f.fraction_bits) + kept + rises;
  if (magnitude > f.largest) magnitude = f.largest + (!stays_finite && (nearest || outwards || isinf(value)));
  return (bits >> 63 << width | magnitude) << f.unused_bits;
}

double tb_flush(double value, tb_scalar type) {
  const double least = type == TB_F64 ? 0x1p-1022 : power_of_two(least_exponent(format_of(type)));
  return fabs(value) < least ? copysign(0, value) : value;
}
