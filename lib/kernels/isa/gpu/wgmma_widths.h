/* wgmma at every width up to INSTRUCTION_N, for a kernel that chooses one at run time. */
#ifndef TB_KERNELS_ISA_GPU_WGMMA_WIDTHS_H
#define TB_KERNELS_ISA_GPU_WGMMA_WIDTHS_H

#include "isa/gpu/wgmma.h"

/* clang-format off */
#define EACH_WIDTH(f) \
  f(8) f(16) f(24) f(32) f(40) f(48) f(56) f(64) f(72) f(80) f(88) f(96) f(104) f(112) f(120) f(128) f(136) \
  f(144) f(152) f(160) f(168) f(176) f(184) f(192) f(200) f(208) f(216) f(224) f(232) f(240) f(248) f(256)
/* clang-format on */

#define WGMMA_IF_WIDTH(n) \
  if (width == (n) && (n) <= INSTRUCTION_N) WGMMA(n, 1);

/* The first `width` columns of d += a b. `width` is a constant. */
DEVICE void wgmma_of_width(accumulator_register *d, u64 a, u64 b, int width) {
  u32 keep = 1, idle;
  EACH_WIDTH(WGMMA_IF_WIDTH)
}

#endif
