/* The simulator's own contents of a tensor map's 128 opaque bytes. */
#ifndef TB_SIMULATOR_TENSOR_MAP_H
#define TB_SIMULATOR_TENSOR_MAP_H

#include "simulator/instructions/access.h"

enum { TB_MOST_RANK = 5 };

/* The driver's numbers for what the simulator treats specially. */
enum {
  TB_MAP_U8 = 0,
  TB_MAP_U16 = 1,
  TB_MAP_U32 = 2,
  TB_MAP_U64 = 4,
  TB_MAP_TF32 = 11,
  TB_MAP_TF32_FTZ = 12,
  TB_MAP_TYPES
};

typedef struct {
  uint64_t base;
  uint64_t spare; /* CUTLASS clears a bit of this word */
  uint64_t stride_bytes[TB_MOST_RANK - 1];
  uint64_t extents[TB_MOST_RANK];
  uint16_t box[TB_MOST_RANK];
  uint8_t element_strides[TB_MOST_RANK];
  uint8_t type, rank, interleave, swizzle, fill;
  uint16_t pixels; /* of an im2col map's box; 0 in a tiled map */
  int16_t lower_corner[TB_MOST_RANK - 2], upper_corner[TB_MOST_RANK - 2];
  uint16_t signature;
} tb_tensor_map;

tb_scalar tb_map_element(const tb_tensor_map *map);
tb_swizzling tb_map_swizzle(const tb_tensor_map *map);
/* Reads the map at a generic address, and reports the lane unless it is a valid one. */
tb_tensor_map tb_read_tensor_map(tb_warp *warp, uint32_t lane, uint64_t address);

#endif
