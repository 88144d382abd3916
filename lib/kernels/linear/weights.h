/* How weights, scales and zero points are found in global memory, and how the last two lie in shared memory
 * and in packed tiles. The mainloop's loaders and pack.c share this. */
#ifndef TB_KERNELS_LINEAR_WEIGHTS_H
#define TB_KERNELS_LINEAR_WEIGHTS_H

#include "common.h"
#include "linear/parameters.h"

#define X_IS_F16 (FORMAT(A_TYPE) == FORMAT_f16)
#define IS_MXFP4 (FORMAT(W_TYPE) == FORMAT_e2m1)

enum {
  W_IS_FLOAT = FORMAT(W_TYPE) == FORMAT_e4m3 || IS_MXFP4,
  /* Adding this makes a signed weight or zero point unsigned. */
  W_BIAS = FORMAT(W_TYPE) == FORMAT_s4   ? 8
           : FORMAT(W_TYPE) == FORMAT_s8 ? 128
                                         : 0,
  CODE_BYTES = PACKED_ROWS * PACKED_K * W_BITS / 8,
  ZEROS_AT = GROUPS * PACKED_ROWS * 2,
  GROUP_BYTES = ZEROS_AT + (HAS_ZEROS ? GROUPS * PACKED_ROWS : 0), /* the scales and zero points of 64 rows */
  PACKED_BYTES = CODE_BYTES + GROUP_BYTES
};

DEVICE int stored_row(const weight_parameters *w, int half, int feature) {
  return half * w->half_rows + feature * w->feature_rows;
}

DEVICE s64 scale_index(const scale_parameters *s, int expert, int row, int column) {
  return expert * s->expert_stride + (row >> s->row_shift) * s->row_stride +
         (column >> s->column_shift) * s->column_stride;
}

/* The place of a row's scale or zero point among those of 64 rows. Rows that are 8 apart belong to one
 * thread, and lie side by side. */
DEVICE int group_slot(int group, int row) {
  return group * PACKED_ROWS + (row & 48) + (row & 7) * 2 + (row >> 3 & 1);
}

/* Where code j of the four in a packed half word has its sign, and the lowest of its other three bits. bf16
 * wants them at 15 and 6, and the first two get there by one shift. */
DEVICE int e2m1_sign_bit(int j) { return j == 0 ? 15 : 11 + j; }
DEVICE int e2m1_magnitude_bit(int j) { return j == 3 ? 9 : 6 - 3 * j; }

/* A narrow weight's scale in x's type, or for MXFP4 in bf16. */
DEVICE u16 load_weight_scale(const weight_parameters *w, s64 index) {
  if (IS_MXFP4) {
    u8 exponent;
    load_global(&exponent, (const u8 *)w->scales.data + index, 1);
    return (u16)(exponent << 7 | (exponent == 0 || exponent == 255 ? 0x40 : 0)); /* 2^-127, and NaN */
  }
  u16 scale = X_IS_F16 ? 0x3c00 : 0x3f80;
  if (w->scales.data) load_global(&scale, (const u16 *)w->scales.data + index, 2);
  return scale;
}

DEVICE u8 load_zero_point(const weight_parameters *w, s64 index) {
  u8 zero;
  load_global(&zero, w->zeros + index, 1);
  return (u8)((zero + W_BIAS) & ((1 << W_BITS) - 1));
}

#endif
