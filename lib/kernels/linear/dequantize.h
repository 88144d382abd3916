/* Turns narrow weights in a stage into a thread's registers of operand A: (q - zero point) * scale, in x's
 * type. The difference is exact, so only the product rounds.
 *
 * For each step of 16 along k a thread has four registers, each a pair of neighbours along k. Register j is
 * of row lane / 4 + 8 (j % 2) of its warp's 16, at k = 8 (j / 2) + 2 (lane % 4). A packed tile holds each
 * thread's codes together, so that it reads 16 bytes at a time and needs at most one shift for each pair.
 * From plain rows it reads each pair by itself.
 */
#ifndef TB_KERNELS_LINEAR_DEQUANTIZE_H
#define TB_KERNELS_LINEAR_DEQUANTIZE_H

#include "linear/pipeline.h"

enum { K_STEPS = TILE_K / 16, PACKED_WORDS = K_STEPS * W_BITS / 4 };

#define BOTH(half) ((u32)(half)*0x10001u)
#define FMA_PAIR PASTE(PASTE(fma_, A_TYPE), x2)

enum { PAIR_ONE = X_IS_F16 ? 0x3c00 : 0x3f80, SIGN = 0x8000 };

/* As it lies, an integer code is the subnormal bf16 code * 2^-133, and an e2m1 one is 2^-126 times its value.
 * The scale is multiplied by 2^SCALE_EXPONENT, which leaves the weights and their sums too small by a power
 * of two that changes no rounding. So scales must be below 2^(128 - SCALE_EXPONENT). */
enum {
  USES_SUBNORMALS = FORMAT(W_TYPE) != FORMAT_e4m3 && !X_IS_F16,
  SUMS_EXPONENT = 29,
  SCALE_EXPONENT = (IS_MXFP4 ? 126 : 133) - SUMS_EXPONENT
};
/* The second row's packed 4-bit codes are used where they lie too, and so are 16 times as large. */
enum { SECOND_ROW_SHIFT = PACKED && W_BITS == 4 && !W_IS_FLOAT ? 4 : 0 };

/* What a thread holds of one block of a stage. Scales and offsets, which take off the zero points, come in
 * pairs for its two rows. */
typedef struct {
  u32 codes[PACKED_WORDS];
  u32 scales[GROUPS], offsets[GROUPS];
  u32 address; /* of the block's plain rows */
} weight_fragment;

DEVICE void load_weights(weight_fragment *f, const linear_parameters *p, int stage, int first_row) {
  const int thread = modulo(thread_index(), 128), block = quotient(first_row, PACKED_ROWS);
  f->address = w_address(p, stage) + (u32)block * (PACKED ? PACKED_BYTES : CODE_BYTES);
  const u32 groups = PACKED ? f->address + CODE_BYTES : scales_address(p, stage) + (u32)block * GROUP_BYTES;
  UNROLL for (int word = 0; word < PACKED_WORDS && PACKED; word += 4) {
    load_shared(f->codes + word, f->address + (u32)(word * 512 + thread * 16), 16);
  }
  UNROLL for (int group = 0; group < GROUPS; group++) {
    const u32 slot = (u32)(group * PACKED_ROWS + quotient(thread, 4) * 2);
    u8 zeros[2] = {(u8)(p->w.zero_point + W_BIAS), (u8)(p->w.zero_point + W_BIAS)};
    load_shared(f->scales + group, groups + slot * 2, 4);
    if (HAS_ZEROS) load_shared(zeros, groups + ZEROS_AT + slot, 2);
    /* In f16, a code is put into the fraction of 1024, or for the second row of 64. */
    const u32 bases = X_IS_F16 ? 0x6400 | (0x6400 - (SECOND_ROW_SHIFT << 10)) << 16 : 0;
    f->offsets[group] = BOTH(SIGN) | bases | zeros[0] | (u32)zeros[1] << (16 + SECOND_ROW_SHIFT);
    if (USES_SUBNORMALS) {
      const u32 factors = BOTH((127 + SCALE_EXPONENT) << 7) - (SECOND_ROW_SHIFT << 23);
      f->scales[group] = fma_bf16x2(f->scales[group], factors, BOTH(SIGN));
    }
    if (FOLDS_ZERO_POINT) f->offsets[group] = fma_bf16x2(f->offsets[group], f->scales[group], BOTH(SIGN));
  }
}

/* Two codes, one at the bottom of each half, but for SECOND_ROW_SHIFT. The other bits are junk. */
DEVICE u32 code_pair(const weight_fragment *f, int step, int j) {
  if (PACKED)
    return W_BITS == 4 ? f->codes[step] >> (4 * j - j % 2 * SECOND_ROW_SHIFT)
                       : f->codes[2 * step + j / 2] >> 8 * (j % 2);
  const int thread = thread_index(), byte = (step * 16 + j / 2 * 8) * W_BITS / 8;
  const int own = swizzle(own_row(thread) * W_ROW_BYTES + own_column(thread) * W_BITS / 8, W_ROW_BYTES);
  const u32 address = f->address + (u32)((own ^ (byte & ~15)) + j % 2 * 8 * W_ROW_BYTES + byte % 16);
  u8 nibbles;
  u16 bytes;
  if (W_BITS == 4) load_shared(&nibbles, address, 1);
  if (W_BITS == 8) load_shared(&bytes, address, 2);
  return W_BITS == 4 ? nibbles * 0x1001u : prmt(bytes, 0, 0x1100);
}

/* A zero point that is a power of two times the scale is exact, so there one fused multiply-add does it all.
 */
DEVICE u32 integer_weights(u32 codes, u32 scale, u32 offset, int shift) {
  const u32 numbers =
      and_xor(codes, BOTH(((1 << W_BITS) - 1) << shift), BOTH((X_IS_F16 ? 0x6400 : 0) | W_BIAS << shift));
  if (FOLDS_ZERO_POINT) return fma_bf16x2(numbers, scale, offset);
  return FMA_PAIR(FMA_PAIR(numbers, BOTH(PAIR_ONE - (X_IS_F16 ? shift << 10 : 0)), offset), scale,
                  BOTH(SIGN));
}

/* A narrow float's exponent and fraction are moved to where the wide one has its own, which also serves
 * subnormals. A multiplication then makes up for the difference between the exponents' biases. */
DEVICE u32 e4m3_pair(u32 codes) {
  const u32 magnitudes = codes & BOTH(0x7f), nans = (magnitudes + BOTH(1)) & BOTH(0x80);
  const u32 bits = and_xor(codes << 8, BOTH(SIGN), magnitudes << (X_IS_F16 ? 7 : 4) | nans * 0xff);
  return FMA_PAIR(bits, BOTH(X_IS_F16 ? 0x5c00 : 0x7b80), BOTH(SIGN));
}

/* These are 2^-126 times their values, in bf16 whatever x's type, for the range of their scales. */
DEVICE u32 e2m1_pair(const weight_fragment *f, int step, int j) {
  if (!PACKED) return (code_pair(f, step, j) & BOTH(0xf)) * 0x1040 & BOTH(SIGN | 0x1c0);
  const u32 word = f->codes[step], signs = word << (15 - e2m1_sign_bit(j));
  const int up = 6 - e2m1_magnitude_bit(j);
  if (up == 15 - e2m1_sign_bit(j)) return signs & BOTH(SIGN | 0x1c0);
  return and_xor(signs, BOTH(SIGN), (up < 0 ? word >> -up : word << up) & BOTH(0x1c0));
}

DEVICE void dequantize(u32 *a, const weight_fragment *f, int step) {
  const int group = step * GROUPS / K_STEPS;
  UNROLL for (int j = 0; j < 4; j++) {
    const u32 codes = code_pair(f, step, j), scale = repeat_half(f->scales[group], j % 2);
    if (IS_MXFP4) {
      const u32 values = e2m1_pair(f, step, j);
      a[j] = fma_bf16x2(X_IS_F16 ? fma_bf16x2(values, BOTH(0x7e80), BOTH(SIGN)) : values, scale, BOTH(SIGN));
      if (X_IS_F16) a[j] = pack_f16(f32_from_bits(a[j] << 16), f32_from_bits(a[j] & 0xffff0000u));
    } else if (W_IS_FLOAT) {
      a[j] = FMA_PAIR(e4m3_pair(codes), scale, BOTH(SIGN));
    } else {
      a[j] = integer_weights(codes, scale, repeat_half(f->offsets[group], j % 2), j % 2 * SECOND_ROW_SHIFT);
    }
  }
}

#endif
