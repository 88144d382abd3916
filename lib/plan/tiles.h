/* The table of tiles from which the catalogue is made. */
#ifndef TB_PLAN_TILES_H
#define TB_PLAN_TILES_H

#include "config/config.h"

/* What a tile is offered for. D is row-major, which any problem can be turned into by swapping its operands.
 */
enum {
  TB_FOR_PLAIN = 1, /* single and strided problems */
  TB_FOR_COLUMN_MAJOR =
      2, /* and D column-major: a lopsided tile's long side may have to be D's contiguous one */
  TB_FOR_ARRAYS = 4,
  TB_FOR_GROUPS = 8,
  TB_FOR_PLANAR = 16, /* of any batch */
  TB_FOR_B2B = 32,
  TB_FOR_INTERLEAVED = 64, /* with TB_FOR_PLAIN or TB_FOR_B2B */
  TB_AS_SPLIT = 128,       /* the options of those names */
  TB_AS_DIRECT = 256,
  TB_AS_DEEP = 512,             /* the simt instruction 1x1x4 */
  TB_ONLY_FROM_REGISTERS = 1024 /* just the layout nnn, in which wgmma's A goes through registers */
};

typedef struct {
  int first_arch, last_arch; /* of devices; the kernel's own is the first */
  tb_class kind;
  unsigned inputs; /* bits numbered by tilebed_type */
  int m, n, k_bytes;
  tb_shape second; /* the cluster for wgmma; otherwise the warp's m and n, and the warps that divide k */
  int stages;      /* 0 for the default */
  unsigned uses;
  unsigned tilings; /* bits numbered by tilebed_tiling */
  int middle;       /* for TB_FOR_B2B */
} tb_tile;

extern const tb_tile tb_tiles[];
extern const size_t tb_tile_count;

#endif
