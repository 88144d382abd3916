/* f16 conversions for the twins and lib/simulator. Not every C compiler has the type. */
#ifndef TB_ISA_CPU_HALF_H
#define TB_ISA_CPU_HALF_H

#include <stdint.h>

static inline uint32_t tb_float_bits(float value) {
  uint32_t bits;
  __builtin_memcpy(&bits, &value, sizeof bits);
  return bits;
}

static inline float tb_float_from_bits(uint32_t bits) {
  float value;
  __builtin_memcpy(&value, &bits, sizeof value);
  return value;
}

/* Moved into an f32's fields, the number is 2^112 too small, whether it is subnormal or not. */
static inline float tb_half_to_float(uint16_t half) {
  const uint32_t magnitude = half & 0x7fffu;
  const uint32_t finite = tb_float_bits(tb_float_from_bits(magnitude << 13) * 0x1p112f);
  return tb_float_from_bits((half & 0x8000u) << 16 | finite | (magnitude >= 0x7c00u ? 0x7f800000u : 0));
}

/* Rounds to nearest even, by adding a power of two whose last place is the result's last place. The sum's
 * low bits are then the significand, and a carry out of them runs into the exponent as it should. */
static inline uint16_t tb_half_from_double(double value) {
  uint64_t bits;
  __builtin_memcpy(&bits, &value, sizeof bits);
  const uint32_t sign = (uint32_t)(bits >> 48) & 0x8000u;
  const double magnitude = __builtin_fabs(value);
  if (!(magnitude < 65520)) return (uint16_t)(value != value ? 0x7fffu : sign | 0x7c00u);

  const uint64_t lowest = 1023 - 14, actual = bits >> 52 & 0x7ff,
                 exponent = actual < lowest ? lowest : actual;
  bits = (exponent + 42) << 52;
  double sum;
  __builtin_memcpy(&sum, &bits, sizeof sum);
  sum += magnitude;
  __builtin_memcpy(&bits, &sum, sizeof bits);
  return (uint16_t)(sign | (((exponent - lowest) << 10) + (bits & 0xfff)));
}

#endif
