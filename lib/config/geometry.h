/* What follows from a configuration: threads, registers and the map of shared memory. The kernels get these
 * as defines, so that the host and the kernel cannot disagree. */
#ifndef TB_CONFIG_GEOMETRY_H
#define TB_CONFIG_GEOMETRY_H

#include "config/config.h"

typedef enum { TB_A, TB_B } tb_side;

/* One operand's tile in a stage. */
typedef struct {
  bool k_major; /* as the kernel reads it, which for wgmma may not be the layout in the name */
  int lines, line_bytes;
  int pitch; /* bytes between lines in shared memory; for wgmma, the swizzle width */
  int bytes;
  int sharers; /* blocks that multicast it to each other */
} tb_tile_geometry;

typedef struct {
  tb_tile_geometry operands[2];
  int planes;         /* 2 for complex operands */
  int parts;          /* that each input is split into; otherwise 1 */
  int stage_bytes;    /* of all planes */
  int warps, warps_k; /* that multiply */
  int team;           /* threads that share a configuration's `warp` */
  int threads, blocks_per_sm;
  int lanes_m;                                /* SIMT: lanes along m */
  int sum_registers;                          /* a thread's, a promoted chain's included */
  int producer_registers, consumer_registers; /* wgmma; 0 where an even share is enough */
  bool promote;                               /* tb_promotes_sums */
  bool a_in_registers;                        /* see hopper_fragments.h */
  int patch_m, patch_n, patch_pitch, patch_bytes, patches;
  int vector;                        /* elements of D that a thread finishes together */
  int store_bytes;                   /* wgmma: the width of the quick epilogue's box; 0 where there is none */
  int parcel_boxes, spare_registers; /* see hopper_store.h */
  int stash_at, warp_stash_bytes, middle_at, barriers_at;
  int shared_bytes;
  bool several_tiles; /* direct: a team has the registers to go from one tile of a matrix to another */
  bool can_split_k;
  bool can_slice; /* a cluster can divide k, because all of a block's sums fit in shared memory at once */
} tb_geometry;

/* The configuration's shapes must divide each other; it need not fit the hardware. */
tb_geometry tb_geometry_of(const tb_config *config);

/* The least shared memory for each block that keeps so many from fitting on one multiprocessor. */
int tb_shared_bytes_for_fewer_than(int blocks, const tb_device_info *device);

/* The types that the mainloop multiplies, which for a split configuration are the parts'. */
tb_types tb_fed_types(const tb_config *config);
/* The type of a sum once it has left the mainloop. */
tilebed_type tb_sum_type(tb_types types);
/* The size of one until then. */
int tb_held_sum_bytes(const tb_config *config);
/* Whether an operand in this layout has k as its contiguous index. */
bool tb_is_k_major(tb_side side, tilebed_layout layout);
bool tb_loads_by_tma(const tb_config *config);
/* Whether its sums leave the tensor cores as they go, to be added by ordinary arithmetic. */
bool tb_promotes_sums(const tb_config *config);

#endif
