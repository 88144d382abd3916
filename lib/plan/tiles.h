/* The table of tiles from which the catalogue is made. */
#ifndef TB_PLAN_TILES_H
#define TB_PLAN_TILES_H

#include "config/config.h"

/* What a tile is offered for. Without these, it serves single and strided problems with D row-major, which
 * any such problem can be turned into by swapping its operands. */
enum {
  TB_ALSO_COLUMN_MAJOR = 1, /* a lopsided tile: its long side may have to be D's contiguous one */
  TB_ALSO_INDIRECT = 2,     /* pointer arrays and groups */
  TB_ONLY_INDIRECT = 4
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
} tb_tile;

extern const tb_tile tb_tiles[];
extern const size_t tb_tile_count;

#endif
