/* Arithmetic and conversions on one thread. All round to nearest even and keep subnormals. Kernels are
 * compiled without contraction, so a fused multiply-add happens only where it is written. */
#ifndef TB_ISA_GPU_ARITHMETIC_H
#define TB_ISA_GPU_ARITHMETIC_H

/* Reinterprets bits between a thread's own variables. */
DEVICE void copy_bits(void *to, const void *from, int bytes) { memcpy(to, from, bytes); }

DEVICE f32 fma_f32(f32 a, f32 b, f32 c) { return __fmaf_rn(a, b, c); }
DEVICE f64 fma_f64(f64 a, f64 b, f64 c) { return __fma_rn(a, b, c); }

DEVICE f16 fma_f16(f16 a, f16 b, f16 c) {
  asm("fma.rn.f16 %0, %1, %2, %0;" : "+h"(c) : "h"(a), "h"(b));
  return c;
}

/* Two of them, on the halves of each register. bf16 needs SM80. */
DEVICE u32 fma_f16x2(u32 a, u32 b, u32 c) {
  asm("fma.rn.f16x2 %0, %1, %2, %3;" : "=r"(c) : "r"(a), "r"(b), "r"(c));
  return c;
}

DEVICE u32 fma_bf16x2(u32 a, u32 b, u32 c) {
  asm("fma.rn.bf16x2 %0, %1, %2, %3;" : "=r"(c) : "r"(a), "r"(b), "r"(c));
  return c;
}

/* One half of a register in both, which those instructions can select for nothing. `half` is a constant. */
DEVICE u32 repeat_half(u32 pair, int half) {
  if (half == 0) asm("{ .reg .b16 l, h; mov.b32 {l, h}, %0; mov.b32 %0, {l, l}; }" : "+r"(pair));
  if (half == 1) asm("{ .reg .b16 l, h; mov.b32 {l, h}, %0; mov.b32 %0, {h, h}; }" : "+r"(pair));
  return pair;
}

/* (a & mask) ^ flipped, as one lop3. The compiler takes two where both are constants. */
DEVICE u32 and_xor(u32 a, u32 mask, u32 flipped) {
  asm("lop3.b32 %0, %1, %2, %3, 0x6a;" : "=r"(a) : "r"(a), "r"(mask), "r"(flipped));
  return a;
}

/* dp4a: c plus the four products of a's and b's bytes, wrapping. The flags are constants. */
DEVICE s32 dp4a(u32 a, bool a_signed, u32 b, bool b_signed, s32 c) {
  if (a_signed && b_signed) asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(c) : "r"(a), "r"(b));
  if (a_signed && !b_signed) asm("dp4a.s32.u32 %0, %1, %2, %0;" : "+r"(c) : "r"(a), "r"(b));
  if (!a_signed && b_signed) asm("dp4a.u32.s32 %0, %1, %2, %0;" : "+r"(c) : "r"(a), "r"(b));
  if (!a_signed && !b_signed) asm("dp4a.u32.u32 %0, %1, %2, %0;" : "+r"(c) : "r"(a), "r"(b));
  return c;
}

/* Byte i of the result is byte (selector >> 4i) & 7 of the eight bytes low, high. */
DEVICE u32 prmt(u32 low, u32 high, u32 selector) { return __byte_perm(low, high, selector); }

DEVICE f32 f16_to_f32(f16 value) {
  f32 result;
  asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(value));
  return result;
}

/* Two values narrowed into one register. */
DEVICE u32 pack_f16(f32 low, f32 high) {
  u32 result;
#if TARGET_ARCH >= 80
  asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(result) : "f"(low), "f"(high));
#else
  asm("{ .reg .b16 l, h; cvt.rn.f16.f32 l, %1; cvt.rn.f16.f32 h, %2; mov.b32 %0, {l, h}; }"
      : "=r"(result)
      : "f"(low), "f"(high));
#endif
  return result;
}

#if TARGET_ARCH >= 80
DEVICE u32 pack_bf16(f32 low, f32 high) {
  u32 result;
  asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(result) : "f"(low), "f"(high));
  return result;
}
#else
DEVICE u32 round_to_bf16(f32 value) {
  const u32 bits = __float_as_uint(value);
  return value != value ? 0x7fffu : (bits + 0x7fffu + (bits >> 16 & 1)) >> 16;
}
DEVICE u32 pack_bf16(f32 low, f32 high) { return round_to_bf16(low) | round_to_bf16(high) << 16; }
#endif

/* Saturates; NaN gives 0. */
DEVICE s32 round_to_s32(f32 value) { return __float2int_rn(value); }

DEVICE u32 saturate_byte(s32 x, s32 least) {
  return (u8)(x < least ? least : x > least + 255 ? least + 255 : x);
}

/* Two values rounded likewise and saturated to bytes, in the low half of the result. `is_signed` is a
 * constant. */
DEVICE u32 pack_bytes(f32 low, f32 high, bool is_signed) {
  const s32 x = round_to_s32(low), y = round_to_s32(high), least = is_signed ? -128 : 0;
  u32 result = saturate_byte(x, least) | saturate_byte(y, least) << 8;
#if TARGET_ARCH >= 75
  if (is_signed) asm("cvt.pack.sat.s8.s32.b32 %0, %2, %1, 0;" : "=r"(result) : "r"(x), "r"(y));
  if (!is_signed) asm("cvt.pack.sat.u8.s32.b32 %0, %2, %1, 0;" : "=r"(result) : "r"(x), "r"(y));
#endif
  return result;
}

/* The number of the lowest bit that is set. There must be one. */
DEVICE int lowest_set_bit(u32 bits) { return __ffs((int)bits) - 1; }

DEVICE f32 absolute_f32(f32 x) { return fabsf(x); }

/* Within 2 and 1 units in the last place. Subnormal inputs and results count as zero. */
DEVICE f32 ex2_approx(f32 x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

DEVICE f32 rcp_approx(f32 x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

#endif
