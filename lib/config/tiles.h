/* A row of a family's or an operation's table of tiles, from which the catalogue is made. One row adds a tile
 * to the dispatcher, and its kernels to the test cases. It is left out for any type or layout that would make
 * it illegal. */
#ifndef TB_CONFIG_TILES_H
#define TB_CONFIG_TILES_H

#include "config/config.h"

/* What a tile is offered for. D is row-major, which any problem can be turned into by swapping its operands.
 */
enum {
  TB_STRIDED = 1, /* single and strided problems */
  TB_ARRAYS = 2,
  TB_GROUPS = 4,
  TB_ANY_BATCH = TB_STRIDED | TB_ARRAYS | TB_GROUPS,
  TB_COLUMN_MAJOR =
      8, /* a column-major D too: a lopsided tile's long side may have to be D's contiguous one */
  TB_INTERLEAVED = 16,       /* the interleaved layout too */
  TB_ONLY_COLUMN_MAJOR = 32, /* just a column-major A and D */
  TB_DEEP_SIMT = 64,         /* with the SIMT instruction 1x1x4 */
  TB_MIXED = 128,    /* only an A and a B of different widths; both types are among the row's inputs */
  TB_NO_HALF_D = 256 /* not for a 16-bit A and D with f32 accumulators, where a dynamic kernel does as well */
};

/* Sets of presets, as bits. */
enum {
  TB_SMALL = 1 << TILEBED_TILING_SMALL,
  TB_MEDIUM = 1 << TILEBED_TILING_MEDIUM,
  TB_LARGE = 1 << TILEBED_TILING_LARGE,
  TB_HUGE = 1 << TILEBED_TILING_HUGE,
  TB_TALL = 1 << TILEBED_TILING_TALL,
  TB_WIDE = 1 << TILEBED_TILING_WIDE
};

enum { TB_LATER = 999 }; /* than any architecture */

typedef struct tb_tile {
  const tb_operation *operation;
  int first_arch, last_arch; /* of devices; the kernel's own is the first, or at most SM90 */
  tb_class kind;
  unsigned inputs;
  int m, n, k_bytes; /* k in bytes of A */
  tb_shape second;   /* the cluster for wgmma; otherwise the warp's m and n, and the warps that divide k */
  int stages;        /* 0 for the default */
  unsigned uses, presets;
  int intermediate_n;
} tb_tile;

#endif
