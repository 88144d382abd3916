/* Loads a box of a convolution's gathered operand by TMA. The host sees to it that no box straddles two taps.
 */
#ifndef TB_KERNELS_LOADER_IM2COL_TMA_H
#define TB_KERNELS_LOADER_IM2COL_TMA_H

#include "loader/im2col.h"

/* TMA's offsets cannot be negative. So where the taps run backwards, a box starts at the last tap's pixel. */
DEVICE im2col_box im2col_box_at(const conv_parameters *c, int strided, int contiguous) {
  const im2col_part row = im2col_row(c, strided), column = im2col_column(c, contiguous);
  im2col_box box;
  box.channel = column.index, box.image = row.index;
  UNROLL for (int i = 0; i < 3; i++) {
    const int lowest =
        CONVOLUTION == CONV_DATA_GRADIENT ? (c->axes[i].taps.divisor - 1) * c->axes[i].tap_step : 0;
    box.pixel[i] = row.at[i] + lowest;
    box.offsets[i] = (u16)(column.at[i] - lowest);
  }
  return box;
}

/* The map of a data gradient's B has a matrix for each tap. */
DEVICE void load_gathered_box(u32 to, const tensor_map *map, const conv_parameters *c, operand x, int strided,
                              int contiguous, u32 barrier, bool multicasts, u16 ranks) {
  if (x.is_a) {
    const im2col_box box = im2col_box_at(c, strided, contiguous);
    if (multicasts) tma_load_im2col_multicast(to, map, box, barrier, ranks);
    if (!multicasts) tma_load_im2col(to, map, box, barrier);
    return;
  }
  int tap = strided;
  const int filter = take_remainder(&tap, c->channels);
  if (multicasts) tma_load_multicast(to, map, contiguous, filter, tap, barrier, ranks);
  if (!multicasts) tma_load(to, map, contiguous, filter, tap, barrier, false);
}

#endif
