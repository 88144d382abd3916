/* The number formats of one kernel, and conversions between them.
 *
 * A `wide_accumulator` is an accumulator once it has left the mainloop, a `scalar` is what the epilogue
 * computes in, and an `output` is an element of C or D.
 */
#ifndef TB_KERNELS_NUMBERS_H
#define TB_KERNELS_NUMBERS_H

#include "common.h"

typedef WIDE_ACCUMULATOR_TYPE wide_accumulator;
typedef SCALAR_TYPE scalar;
typedef D_TYPE output;

/* Each format's value in the type that holds it exactly: WIDEN(bf16)(x). */
#define WIDEN(type) PASTE(widen_, type)
DEVICE f32 widen_f32(f32 x) { return x; }
DEVICE f64 widen_f64(f64 x) { return x; }
DEVICE s32 widen_s32(s32 x) { return x; }
DEVICE s32 widen_s8(s8 x) { return x; }
DEVICE s32 widen_u8(u8 x) { return x; }
DEVICE f32 widen_f16(f16 x) { return f16_to_f32(x); }
DEVICE f32 widen_bf16(bf16 x) { return f32_from_bits((u32)x << 16); }
DEVICE f32 widen_tf32(tf32 x) { return f32_from_bits(round_to_tf32(x) & 0xffffe000u); }
DEVICE f32 widen_e5m2(e5m2 x) { return f16_to_f32((f16)(x << 8)); }
DEVICE f32 widen_e4m3(e4m3 x) {
  if ((x & 0x7f) == 0x7f) return f32_from_bits(0x7fffffffu);
  return 256 * f16_to_f32((f16)((x & 0x80) << 8 | (x & 0x7f) << 7));
}

/* Finite values saturate at `largest`. `infinity` is the code that an infinity gets. */
DEVICE u8 round_to_fp8(f32 x, int fraction_bits, int bias, f32 largest, u32 infinity) {
  const u32 sign = bits_of_f32(x) >> 24 & 0x80, magnitude = bits_of_f32(x) & 0x7fffffffu;
  const u32 bits = MIN(magnitude, bits_of_f32(largest));
  const int dropped = 23 - fraction_bits;
  const u32 rounded = (bits + (1u << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
  u32 code = rounded - ((u32)(127 - bias) << fraction_bits);
  if (bits < (u32)(128 - bias) << 23) /* subnormal: a count of the smallest step */
    code = (u32)round_to_s32(f32_from_bits(bits) * (f32)(1 << (bias - 1 + fraction_bits)));
  if (magnitude >= 0x7f800000u) code = magnitude == 0x7f800000u ? infinity : 0x7f;
  return (u8)(sign | code);
}

/* An f32 from which a second rounding to 16 bits gives what one rounding of `x` would: where f32 cannot hold
 * x, the neighbour whose last bit is odd, which is never a tie for the narrower format. */
DEVICE f32 before_narrowing(scalar x) {
  const f32 nearest = (f32)x;
  if (sizeof x == 4 || (scalar)nearest == x || x != x) return nearest;
  const bool away_from_zero = ((scalar)nearest > x) == (x > 0);
  return f32_from_bits((bits_of_f32(nearest) - away_from_zero) | 1);
}

enum { NARROWS_IN_PAIRS = sizeof(output) == 2 || FORMAT(D_TYPE) == FORMAT_s8 || FORMAT(D_TYPE) == FORMAT_u8 };

/* Two such outputs in one register. */
DEVICE u32 narrow_pair(scalar low, scalar high) {
  const f32 x = before_narrowing(low), y = before_narrowing(high);
  if (sizeof(output) == 1) return pack_bytes(x, y, FORMAT(D_TYPE) == FORMAT_s8);
  return FORMAT(D_TYPE) == FORMAT_f16 ? pack_f16(x, y) : pack_bf16(x, y);
}

DEVICE output narrow(scalar x) {
  if (NARROWS_IN_PAIRS) return (output)narrow_pair(x, x);
  if (FORMAT(D_TYPE) == FORMAT_e4m3) return (output)round_to_fp8((f32)x, 3, 7, 448.0f, 0x7f);
  if (FORMAT(D_TYPE) == FORMAT_e5m2) return (output)round_to_fp8((f32)x, 2, 15, 57344.0f, 0x7c);
  return (output)x;
}

DEVICE void narrow_all(output *elements, const scalar *values, int count) {
  const int together = NARROWS_IN_PAIRS && count > 1 ? 2 : 1;
  UNROLL for (int i = 0; i < count; i += together) {
    const u32 pair = together == 2 ? narrow_pair(values[i], values[i + together - 1]) : 0;
    if (together == 2) copy_bits(&elements[i], &pair, 2 * MIN(sizeof(output), 2));
    if (together == 1) elements[i] = narrow(values[i]);
  }
}

/* Arithmetic that wraps where the type is s32. */
#if FORMAT(WIDE_ACCUMULATOR_TYPE) == FORMAT_s32
DEVICE wide_accumulator add_accumulators(wide_accumulator a, wide_accumulator b) {
  return (s32)((u32)a + (u32)b);
}
DEVICE wide_accumulator add_product(wide_accumulator a, wide_accumulator b, wide_accumulator c) {
  return (s32)((u32)a * (u32)b + (u32)c);
}
#else
DEVICE wide_accumulator add_accumulators(wide_accumulator a, wide_accumulator b) { return a + b; }
DEVICE wide_accumulator add_product(wide_accumulator a, wide_accumulator b, wide_accumulator c) {
  return PASTE(fma_, WIDE_ACCUMULATOR_TYPE)(a, b, c);
}
#endif

#if FORMAT(SCALAR_TYPE) == FORMAT_s32
DEVICE scalar multiply(scalar a, scalar b) { return (s32)((u32)a * (u32)b); }
DEVICE scalar multiply_add(scalar a, scalar b, scalar c) { return (s32)((u32)a * (u32)b + (u32)c); }
#else
DEVICE scalar multiply(scalar a, scalar b) { return a * b; }
DEVICE scalar multiply_add(scalar a, scalar b, scalar c) { return PASTE(fma_, SCALAR_TYPE)(a, b, c); }
#endif

/* This way round, NaN stays NaN. */
DEVICE scalar relu(scalar x) { return x < 0 ? 0 : x; }

DEVICE scalar scalar_value(const scalar_parameters *source) {
  scalar value;
  copy_bits(&value, &source->bits, sizeof value);
  if (source->on_device) load_global(&value, source->on_device, sizeof value);
  return value;
}

#endif
