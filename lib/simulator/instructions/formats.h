/* Floating-point formats as bits. A double holds every value of each exactly. */
#ifndef TB_SIMULATOR_FORMATS_H
#define TB_SIMULATOR_FORMATS_H

#include "simulator/machine/code.h"
#include "simulator/machine/vector.h"

#include <string.h>

/* `type` is a float, and no pair. tf32 lies in the upper bits of an f32. */
double tb_decode_float(uint64_t bits, tb_scalar type);
/* NaN becomes the one that a GPU gives, with all bits set but the sign. */
uint64_t tb_encode_float(double value, tb_scalar type, tb_rounding rounding, bool stays_finite);
/* Zero in place of a subnormal. */
double tb_flush(double value, tb_scalar type);

/* The rest are the common cases, in forms that vectorise. */

#define TB_REINTERPRET(name, to, from)      \
  TB_INLINE to name(from value) {           \
    to result;                              \
    memcpy(&result, &value, sizeof result); \
    return result;                          \
  }
TB_REINTERPRET(tb_float_bits, uint32_t, float)
TB_REINTERPRET(tb_float_from_bits, float, uint32_t)
TB_REINTERPRET(tb_double_bits, uint64_t, double)
TB_REINTERPRET(tb_double_from_bits, double, uint64_t)

TB_INLINE uint32_t tb_canonical_bits(float value) {
  return value != value ? INT32_MAX : tb_float_bits(value);
}

/* Moved into an f32's fields, the number is 2^112 too small, whether it is subnormal or not. */
TB_INLINE float tb_half_to_float(uint32_t half) {
  const uint32_t magnitude = half & 0x7fffu;
  const uint32_t finite = tb_float_bits(tb_float_from_bits(magnitude << 13) * 0x1p112f);
  return tb_float_from_bits((half & 0x8000u) << 16 | finite | (magnitude >= 0x7c00u ? 0x7f800000u : 0));
}

/* Rounds to nearest even, by adding a power of two whose last place is the result's last place. The sum's low
 * bits are then the significand, and a carry out of them runs into the exponent as it should. */
TB_INLINE uint32_t tb_half_from_double(double value) {
  const uint64_t bits = tb_double_bits(value), magnitude = bits & INT64_MAX;
  const uint64_t lowest = 1023 - 14, actual = magnitude >> 52, exponent = actual < lowest ? lowest : actual;
  const double sum = tb_double_from_bits((exponent + 42) << 52) + tb_double_from_bits(magnitude);
  const uint64_t rounded = ((exponent - lowest) << 10) + (tb_double_bits(sum) & 0xfff);
  const uint64_t half = (bits >> 48 & 0x8000u) | (rounded < 0x7c00u ? rounded : 0x7c00u);
  return (uint32_t)(half | -(uint64_t)(magnitude > UINT64_C(0x7ff) << 52)) &
         (0xffffu >> (magnitude > UINT64_C(0x7ff) << 52));
}

TB_INLINE uint32_t tb_bfloat_from_float(float value) {
  const uint32_t bits = tb_float_bits(value);
  return (bits & INT32_MAX) > 0x7f800000u ? 0x7fffu : (bits + 0x7fffu + (bits >> 16 & 1)) >> 16;
}

#endif
