/* Twins of gpu/arithmetic.h. */
#ifndef TB_ISA_CPU_ARITHMETIC_H
#define TB_ISA_CPU_ARITHMETIC_H

#include "isa/cpu/half.h"

DEVICE void copy_bits(void *to, const void *from, int bytes) { __builtin_memcpy(to, from, bytes); }

DEVICE f32 fma_f32(f32 a, f32 b, f32 c) { return __builtin_fmaf(a, b, c); }
DEVICE f64 fma_f64(f64 a, f64 b, f64 c) { return __builtin_fma(a, b, c); }

DEVICE f32 f16_to_f32(f16 value) { return tb_half_to_float(value); }

/* The f64 sum is exact whenever it is near enough to a tie between two f16 values to matter. */
DEVICE f16 fma_f16(f16 a, f16 b, f16 c) {
  return tb_half_from_double((f64)f16_to_f32(a) * f16_to_f32(b) + f16_to_f32(c));
}

DEVICE s32 tb_byte(u32 word, int index, bool is_signed) {
  return is_signed ? (s32)(word << (24 - 8 * index)) >> 24 : (s32)(word >> 8 * index & 0xff);
}

DEVICE s32 dp4a(u32 a, bool a_signed, u32 b, bool b_signed, s32 c) {
  return (s32)((u32)c + (u32)(tb_byte(a, 0, a_signed) * tb_byte(b, 0, b_signed) +
                              tb_byte(a, 1, a_signed) * tb_byte(b, 1, b_signed) +
                              tb_byte(a, 2, a_signed) * tb_byte(b, 2, b_signed) +
                              tb_byte(a, 3, a_signed) * tb_byte(b, 3, b_signed)));
}

DEVICE u32 prmt(u32 low, u32 high, u32 selector) {
  const u64 bytes = (u64)high << 32 | low;
  u32 result = 0;
  for (int i = 0; i < 4; i++) result |= (u32)(u8)(bytes >> 8 * (selector >> 4 * i & 7)) << 8 * i;
  return result;
}

DEVICE u32 pack_f16(f32 low, f32 high) {
  return tb_half_from_double(low) | (u32)tb_half_from_double(high) << 16;
}

DEVICE u32 tb_bf16_from_float(f32 value) {
  const u32 bits = tb_float_bits(value), is_odd = bits >> 16 & 1;
  return value != value ? 0x7fff : (bits + 0x7fff + is_odd) >> 16;
}

DEVICE u32 pack_bf16(f32 low, f32 high) { return tb_bf16_from_float(low) | tb_bf16_from_float(high) << 16; }

DEVICE s32 round_to_s32(f32 value) {
  if (value != value) return 0;
  if (value >= 0x1p31f) return INT32_MAX;
  return value <= -0x1p31f ? INT32_MIN : (s32)__builtin_rintf(value);
}

DEVICE u32 tb_saturated_byte(f32 value, f32 least) {
  return (u8)round_to_s32(value < least ? least : value > least + 255 ? least + 255 : value);
}

DEVICE u32 pack_bytes(f32 low, f32 high, bool is_signed) {
  return tb_saturated_byte(low, is_signed ? -128 : 0) | tb_saturated_byte(high, is_signed ? -128 : 0) << 8;
}

DEVICE f32 absolute_f32(f32 x) { return __builtin_fabsf(x); }
DEVICE f32 ex2_approx(f32 x) { return __builtin_exp2f(x); }
DEVICE f32 rcp_approx(f32 x) { return 1 / x; }
DEVICE f32 exp_f32(f32 x) { return __builtin_expf(x); }
DEVICE f64 exp_f64(f64 x) { return __builtin_exp(x); }
DEVICE f32 erf_f32(f32 x) { return __builtin_erff(x); }
DEVICE f64 erf_f64(f64 x) { return __builtin_erf(x); }
DEVICE f32 divide_f32(f32 a, f32 b) { return a / (__builtin_fabsf(b) > 0x1p126f ? b * __builtin_inff() : b); }

#endif
