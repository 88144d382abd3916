/* A C, a D and a bias in s4 or u4, whose elements share bytes. output_tile.h includes this. */
#ifndef TB_KERNELS_EPILOGUE_NIBBLES_H
#define TB_KERNELS_EPILOGUE_NIBBLES_H

#include "epilogue/fragment.h"
#include "numbers.h"

enum { D_HAS_NIBBLES = FORMAT(D_TYPE) == FORMAT_s4 || FORMAT(D_TYPE) == FORMAT_u4 };

/* These take the low half of the byte. */
DEVICE s32 widen_s4(s4 x) { return ((x & 15) ^ 8) - 8; }
DEVICE s32 widen_u4(u4 x) { return x & 15; }

/* Element `index` of an array of D's type. */
DEVICE output load_output(const void *first, s64 index) {
  output element;
  load_global(&element, (const output *)first + (index >> D_HAS_NIBBLES), sizeof element);
  return D_HAS_NIBBLES ? (output)((u32)element >> (index & 1) * 4) : element;
}

/* Stored rows start bytes, even where a group leaves `ld` to a ragged length. */
DEVICE s64 nibble_index(s64 ld, s64 strided, s64 contiguous) {
  return strided * (ld + (ld & 1)) + contiguous;
}

/* For a fragment that is not wide, and whose first element is `first` nibbles into the matrix. */
DEVICE void load_nibbles(scalar *values, const void *matrix, s64 first, s64 ld, output_fragment c) {
  UNROLL for (int i = 0; i < FRAGMENT_SIZE; i++) {
    const coord s = fragment_offset(i, 1);
    values[i] =
        is_inside(c, s)
            ? (scalar)WIDEN(D_TYPE)(load_output(matrix, first + nibble_index(ld, s.strided, s.contiguous)))
            : 0;
  }
}

/* The whole warp calls this. Neighbouring lanes have neighbouring elements, and the even one stores both. The
 * half byte after a ragged row stays as it was. */
DEVICE void store_nibbles(void *matrix, s64 first, s64 ld, output_fragment c, const scalar *values) {
  const int lane = lane_index(), lowest = FORMAT(D_TYPE) == FORMAT_s4 ? -8 : 0;
  warp_sync(); /* C may be D, and the odd lanes have read these bytes */
  UNROLL for (int i = 0; i < FRAGMENT_SIZE; i++) {
    const coord s = fragment_offset(i, 1), next = {s.strided, s.contiguous + 1};
    const int whole = round_to_s32((f32)values[i]), low = MAX(lowest, MIN(whole, lowest + 15));
    int high = warp_shuffle(low, lane | 1);
    if (lane % 2 || !is_inside(c, s)) continue;
    const s64 index = first + nibble_index(ld, s.strided, s.contiguous);
    if (!is_inside(c, next)) high = (int)load_output(matrix, index + 1);
    const u8 both = (u8)((low & 15) | (high & 15) << 4);
    store_global((u8 *)matrix + (index >> 1), &both, 1);
  }
}

#endif
