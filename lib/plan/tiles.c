/* One line here adds a tile to the dispatcher, and its kernels to the test cases. A line that would be
 * illegal for some type or layout is left out for that one. */
#include "plan/tiles.h"

#include "base/arithmetic.h"

#define BIT(value) (1u << TILEBED_##value)

enum {
  F16 = BIT(F16),
  HALVES = BIT(F16) | BIT(BF16),
  INT8 = BIT(S8) | BIT(U8),
  FP8 = BIT(E4M3) | BIT(E5M2),
  TF32 = BIT(TF32),
  F32 = BIT(F32),
  F64 = BIT(F64),
  S32 = BIT(S32),
  AMPERE = HALVES | INT8 | TF32,
  HOPPER = AMPERE | FP8,

  SMALL = BIT(TILING_SMALL),
  MEDIUM = BIT(TILING_MEDIUM),
  LARGE = BIT(TILING_LARGE),
  HUGE = BIT(TILING_HUGE),
  TALL = BIT(TILING_TALL),
  WIDE = BIT(TILING_WIDE),

  BOTH = TB_ALSO_COLUMN_MAJOR,
  INDIRECT = TB_ALSO_INDIRECT,
  LATER = 999
};

/* clang-format off */
const tb_tile tb_tiles[] = {
  /* devices   class     inputs      m    n  k bytes  second     stages uses              presets */
  {90, 90,    TB_WGMMA, HOPPER,     128, 256, 128, {2, 1, 1},    0, 0,                HUGE},
  {90, 90,    TB_WGMMA, HOPPER,     256, 128, 128, {1, 2, 1},    0, 0,                0},
  {90, 90,    TB_WGMMA, HOPPER,     128, 192, 128, {2, 1, 1},    0, 0,                0},
  {90, 90,    TB_WGMMA, HOPPER,     128, 160, 128, {2, 1, 1},    0, 0,                0},
  {90, 90,    TB_WGMMA, HOPPER,     128, 128, 128, {2, 1, 1},    0, 0,                LARGE},
  {90, 90,    TB_WGMMA, HOPPER,     128, 128, 128, {1, 1, 1},    0, INDIRECT,         MEDIUM},
  {90, 90,    TB_WGMMA, HOPPER,     128,  64, 128, {1, 1, 1},    0, BOTH,             0},
  {90, 90,    TB_WGMMA, HOPPER,      64, 128, 128, {1, 1, 1},    4, BOTH,             0},
  {90, 90,    TB_WGMMA, HOPPER,      64,  64, 128, {1, 1, 1},    6, BOTH,             SMALL},
  {90, 90,    TB_WGMMA, HOPPER,      64,  32, 128, {1, 1, 1},    8, BOTH,             WIDE},
  {90, 90,    TB_WGMMA, HOPPER,      64,  16, 128, {1, 1, 1},    8, BOTH,             0},
  {90, 90,    TB_WGMMA, HOPPER,      64,   8, 256, {1, 1, 1},    5, BOTH,             TALL},
  {90, 90,    TB_WGMMA, HALVES,     128, 256, 128, {1, 1, 1},    0, TB_ONLY_INDIRECT, HUGE},

  {80, LATER, TB_MMA,   AMPERE,     128, 128,  64, {64, 64, 1},  4, INDIRECT,         LARGE | HUGE},
  {80, LATER, TB_MMA,   AMPERE,      64,  64, 128, {32, 32, 1},  3, INDIRECT,         MEDIUM},
  {80, LATER, TB_MMA,   AMPERE,      32,  32, 128, {16, 16, 1},  4, INDIRECT,         SMALL | WIDE},
  {80, LATER, TB_MMA,   AMPERE,     128,  16, 128, {32, 16, 1},  4, BOTH,             TALL},
  {89, LATER, TB_MMA,   FP8,        128,  64,  64, {64, 32, 1},  4, INDIRECT,         MEDIUM | LARGE | HUGE},
  {89, LATER, TB_MMA,   FP8,         32,  32, 128, {16, 16, 1},  4, INDIRECT,         SMALL | TALL | WIDE},

  {90, LATER, TB_MMA,   F64,        128, 128, 128, {32, 64, 1},  4, 0,                HUGE},
  {90, LATER, TB_MMA,   F64,        128,  64, 128, {32, 32, 1},  3, 0,                LARGE},
  {90, LATER, TB_MMA,   F64,         64,  64, 128, {32, 32, 1},  4, INDIRECT,         MEDIUM},
  {90, LATER, TB_MMA,   F64,         32,  32, 256, {16, 16, 1},  4, INDIRECT,         SMALL | WIDE},
  {90, LATER, TB_MMA,   F64,         64,   8, 256, {16, 8, 1},   4, BOTH,             TALL},
  {80, 89,    TB_MMA,   F64,         64,  64, 128, {32, 32, 1},  4, INDIRECT,         MEDIUM | LARGE | HUGE},
  {80, 89,    TB_MMA,   F64,         32,  16, 256, {8, 16, 1},   4, BOTH,             SMALL | TALL | WIDE},

  {80, LATER, TB_SIMT,  F32 | S32,  128, 256,  32, {64, 64, 1},  4, 0,                HUGE},
  {80, LATER, TB_SIMT,  F32 | S32,  128, 128,  64, {32, 64, 1},  3, INDIRECT,         LARGE},
  {80, LATER, TB_SIMT,  F32 | S32,   64, 128,  64, {32, 64, 1},  3, 0,                0},
  {80, LATER, TB_SIMT,  F32 | S32,   64,  64,  64, {32, 32, 1},  4, INDIRECT,         MEDIUM},
  {80, LATER, TB_SIMT,  F32 | S32,   32,  32, 128, {16, 32, 2},  4, INDIRECT,         SMALL | WIDE},
  {80, LATER, TB_SIMT,  F32 | S32,  128,   4, 128, {32, 4, 1},   4, BOTH,             TALL},

  {75, 75,    TB_MMA,   F16 | INT8, 128, 128,  64, {64, 32, 1},  0, 0,                LARGE | HUGE},
  {75, 75,    TB_MMA,   F16 | INT8,  64,  64,  64, {32, 32, 1},  0, INDIRECT,         SMALL | MEDIUM | TALL | WIDE},
  {70, 70,    TB_WMMA,  F16,        128, 128,  64, {64, 32, 1},  0, 0,                LARGE | HUGE},
  {70, 70,    TB_WMMA,  F16,         64,  64,  64, {32, 32, 1},  0, INDIRECT,         SMALL | MEDIUM | TALL | WIDE},

  /* Types that a device has no tensor cores for. */
  {70, 75,    TB_SIMT,  F32 | S32,  128, 128,  32, {32, 64, 1},  0, 0,                LARGE | HUGE},
  {70, 75,    TB_SIMT,  F32 | S32 | F64 | TF32 | BIT(BF16),
                                     64,  64,  32, {32, 32, 1},  0, INDIRECT,         SMALL | MEDIUM | TALL | WIDE},
  {70, 70,    TB_SIMT,  INT8,        64,  64,  32, {32, 32, 1},  0, INDIRECT,         0},
  {70, 88,    TB_SIMT,  FP8,         64,  64,   8, {32, 32, 1},  0, INDIRECT,         0},
};
/* clang-format on */

const size_t tb_tile_count = TB_COUNT(tb_tiles);
