/* What a data gradient's phases change outside the loader: the length of k, and where rows are stored. */
#ifndef TB_KERNELS_SM90_PHASES_H
#define TB_KERNELS_SM90_PHASES_H

#include "epilogue/output_tile.h"

#if CONVOLUTION && LOADS_BY_TMA
#include "loader/phases.h"

enum { HAS_PHASES = CONVOLUTION == CONV_DATA_GRADIENT };

DEVICE work_tile trimmed_to_phase(const gemm_parameters *p, work_tile work) {
  if (HAS_PHASES) work.k_end = MIN(work.k_end, k_tiles_of_phase(phases_of(p), work.place.row * TILE_M));
  return work;
}

DEVICE bool scatters_rows(const gemm_parameters *p) { return HAS_PHASES && phases_of(p)->phases > 1; }

/* Where row `strided` of the tile starts in D; or NULL. */
DEVICE output *scattered_row(const gemm_parameters *p, const output_tile *to, int strided) {
  const phase f = phase_of_row(phases_of(p), (int)to->strided);
  const int pixel = pixel_of_row(phases_of(p), &f, (int)to->strided + strided);
  return pixel < 0 ? NULL : to->d + pixel * to->ldd;
}
#else
enum { HAS_PHASES = 0 };

DEVICE work_tile trimmed_to_phase(const gemm_parameters *p, work_tile work) { return work; }
DEVICE bool scatters_rows(const gemm_parameters *p) { return false; }
DEVICE output *scattered_row(const gemm_parameters *p, const output_tile *to, int strided) { return NULL; }
#endif

#endif
