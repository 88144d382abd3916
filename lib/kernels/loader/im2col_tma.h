/* Loads a box of a convolution's gathered operand by TMA. The host sees to it that no box straddles two taps.
 */
#ifndef TB_KERNELS_LOADER_IM2COL_TMA_H
#define TB_KERNELS_LOADER_IM2COL_TMA_H

#include "loader/phases.h"

DEVICE im2col_box im2col_box_at(const conv_parameters *c, int strided, int contiguous) {
  const im2col_part row = im2col_row(c, strided), column = im2col_column(c, contiguous);
  im2col_box box;
  box.channel = column.index, box.image = row.index;
  UNROLL for (int i = 0; i < 3; i++) box.pixel[i] = row.at[i], box.offsets[i] = (u16)column.at[i];
  return box;
}

/* What a data gradient's producer works out once for each work tile. */
typedef struct {
  phase phase;
  u32 reciprocals[2]; /* of the phase's taps, times 2^31 */
} gradient_loads;

DEVICE gradient_loads gradient_loads_of(const gemm_parameters *p, int row) {
  gradient_loads g;
  g.phase = phase_of_row(phases_of(p), row);
  UNROLL for (int i = 0; i < 2; i++) g.reciprocals[i] = (1u << 31) / (u32)MAX(g.phase.taps[i], 1) + 1;
  return g;
}

/* Gives the filter at this k, and which of the phase's taps it is along each axis. */
DEVICE int split_gradient_k(const phase_parameters *c, const gradient_loads *g, int k, int *taps) {
  const int filter = take_remainder(&k, c->filters);
  UNROLL for (int i = 0; i < 2; i++) {
    const int rest = (int)((u64)(u32)(2 * k) * g->reciprocals[i] >> 32);
    taps[i] = k - rest * g->phase.taps[i];
    k = rest;
  }
  taps[2] = k;
  return filter;
}

/* The taps run backwards, and TMA's offsets cannot be negative. So a box starts where the last tap may be. */
DEVICE im2col_box gradient_box_at(const phase_parameters *c, const gradient_loads *g, int row, int k) {
  int taps[3];
  im2col_box box;
  box.channel = split_gradient_k(c, g, k, taps);
  box.image = row - g->phase.first_row;
  UNROLL for (int i = 0; i < 3; i++) {
    const phase_axis *a = c->axes + i;
    box.pixel[i] = take_remainder(&box.image, a->positions) + a->corner;
    box.offsets[i] = (u16)(g->phase.shift[i] - a->corner - taps[i] * a->dilation);
  }
  return box;
}

/* The map of a data gradient's B has a matrix for each tap. */
DEVICE void load_gathered_box(u32 to, const tensor_map *map, const gemm_parameters *p,
                              const gradient_loads *g, operand x, int strided, int contiguous, u32 barrier,
                              bool multicasts, u16 ranks) {
  const phase_parameters *c = phases_of(p);
  if (x.is_a) {
    const im2col_box box = CONVOLUTION == CONV_DATA_GRADIENT ? gradient_box_at(c, g, strided, contiguous)
                                                             : im2col_box_at(conv_of(p), strided, contiguous);
    if (multicasts) tma_load_im2col_multicast(to, map, box, barrier, ranks);
    if (!multicasts) tma_load_im2col(to, map, box, barrier);
    return;
  }
  int taps[3], tap = 0;
  const int filter = split_gradient_k(c, g, strided, taps);
  UNROLL for (int i = 2; i >= 0; i--) {
    tap = tap * c->axes[i].taps + g->phase.first_tap[i] + taps[i] * c->axes[i].stride.divisor;
  }
  if (multicasts) tma_load_multicast(to, map, contiguous, filter, tap, barrier, ranks);
  if (!multicasts) tma_load(to, map, contiguous, filter, tap, barrier, false);
}

#endif
