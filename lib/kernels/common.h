/* What every kernel starts from: the instructions, the parameters and a few helpers. */
#ifndef TB_KERNELS_COMMON_H
#define TB_KERNELS_COMMON_H

#include "config.h"
#include "isa/isa.h"
#include "parameters.h"

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
/* The largest power of two that divides x. */
#define LOWEST_BIT(x) ((x) & -(x))

DEVICE int clamp(s64 value, int most) { return (int)MAX(0, MIN(value, most)); }

/* Division of values that cannot be negative, which spares the sign fix-up. */
// NOLINTNEXTLINE(clang-analyzer-core.DivideZero): it cannot see that a group which has a tile is not empty
DEVICE int quotient(int value, int divisor) { return (int)((u32)value / (u32)divisor); }
DEVICE int modulo(int value, int divisor) { return (int)((u32)value % (u32)divisor); }

DEVICE int tiles_across(s64 extent, int tile) { return (int)((MAX(extent, 0) + tile - 1) / tile); }

DEVICE f32 f32_from_bits(u32 bits) {
  f32 value;
  copy_bits(&value, &bits, 4);
  return value;
}

DEVICE u32 bits_of_f32(f32 value) {
  u32 bits;
  copy_bits(&bits, &value, 4);
  return bits;
}

/* Tensor cores ignore the low 13 bits of a tf32 input, so adding half a step first rounds it to nearest.
 * Doubling keeps an infinity, and moves a NaN's payload out of those bits. */
DEVICE tf32 round_to_tf32(tf32 bits) {
  const f32 value = f32_from_bits(bits);
  return (bits & 0x7f800000u) == 0x7f800000u ? bits_of_f32(value + value) : bits + 0x1000u;
}

/* For exponents from -126 to 127. */
DEVICE f32 power_of_two(int exponent) { return f32_from_bits((u32)(exponent + 127) << 23); }

DEVICE bool alpha_is_zero(const alpha_parameters *alpha) {
  u32 words[2] = {0, 0};
  if (!alpha->on_device) return false;
  if (alpha->format == FORMAT_f64) load_global(words, alpha->on_device, 8);
  if (alpha->format != FORMAT_f64) load_global(&words[1], alpha->on_device, 4);
  return words[0] == 0 && (alpha->format == FORMAT_s32 ? words[1] : words[1] << 1) == 0;
}

DEVICE int lane_index(void) { return modulo(thread_index(), 32); }
/* A value that the whole warp has. The shuffle tells the compiler so, and lets it use uniform registers. */
DEVICE int uniform(int value) { return warp_shuffle(value, 0); }
/* lane_index, in a form that the compiler cannot move out of a loop. Where registers are short, it would
 * otherwise work out an epilogue's addresses before the mainloop, and spill them. */
DEVICE int late_lane_index(void) { return warp_shuffle(lane_index(), lane_index()) & 31; }
DEVICE int warp_index(void) { return uniform(quotient(thread_index(), 32)); }

/* The largest power of two up to 16 that divides the address of each stored row. */
DEVICE int alignment_of(const void *first, s64 stride_bytes) {
  const int bits = (int)(((u64)first | (u64)stride_bytes) & 15) | 16;
  return LOWEST_BIT(bits);
}

/* Where TMA and wgmma keep the byte at `offset` in a tile that is swizzled `width` bytes wide. */
DEVICE int swizzle(int offset, int width) { return offset ^ (offset >> 3 & (width - 16)); }

#endif
