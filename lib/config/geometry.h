/* What follows from a configuration: threads, registers and the map of shared memory. The kernels get these
 * as defines, so that the host and the kernel cannot disagree. Each family works them out, from the pieces
 * here. */
#ifndef TB_CONFIG_GEOMETRY_H
#define TB_CONFIG_GEOMETRY_H

#include "config/operation.h"

typedef enum { TB_A, TB_B } tb_side;

/* One operand's tile in a stage. kernels/config.h explains the terms for layouts. */
typedef struct {
  tilebed_type type; /* that the mainloop reads */
  bool k_major;      /* as the mainloop reads it, which may not be the layout in the name */
  int strided_extent, contiguous_bytes;
  int pitch; /* bytes between stored rows in shared memory; for wgmma, the swizzle width */
  int bytes;
  int multicast; /* blocks that each load a share of it for the others */
} tb_tile_geometry;

typedef struct {
  tb_tile_geometry operands[2];
  int planes;
  int stage_bytes;    /* of all planes */
  int warps, warps_k; /* that multiply, and of those, that divide one part of the tile along k */
  int mma_threads;    /* that share a configuration's `warp` */
  int threads, blocks_per_sm;
  int accumulator_registers; /* of a thread */
  int epi_tile_m, epi_tile_n, epi_tile_threads, epi_tile_pitch, epi_tile_bytes, epi_tiles;
  int vector; /* elements of D that a thread finishes together */
  int intermediate_at, shared_bytes;
  bool promotes;          /* tensor cores form short sums only, and ordinary arithmetic adds those */
  bool loads_by_tma;      /* so A and B must be aligned to 16 bytes, or be repacked */
  bool is_persistent;     /* the grid is one wave, whose blocks loop over the tiles */
  bool can_split_k;       /* through the workspace */
  bool can_cluster_split; /* all of a block's accumulators fit in shared memory at once */
  tilebed_math math;      /* that a caller must ask for to get this kernel's rounding */
} tb_geometry;

enum {
  TB_SM_REGISTERS = 65536,
  TB_BLOCK_RESERVE_BYTES = 1024 /* shared memory that the hardware keeps for each block */
};

tb_geometry tb_geometry_of(const tb_config *config);

static inline tilebed_type tb_input_type(tb_types types, tb_side side) {
  return side == TB_A ? types.a : types.b;
}
static inline tilebed_layout tb_input_layout(const tb_config *config, tb_side side) {
  return side == TB_A ? config->a_layout : config->b_layout;
}
/* Whether an operand in this layout has k as its contiguous index. */
static inline bool tb_is_k_major(tb_side side, tilebed_layout layout) {
  return layout == TILEBED_INTERLEAVED_32 || (layout == TILEBED_ROW_MAJOR) == (side == TB_A);
}
/* Whether it gives f32 inputs to the f64 tensor cores, and accumulates in f64. */
static inline bool tb_widens_to_f64(const tb_config *config) {
  return config->kind == TB_MMA && config->types.a == TILEBED_F32;
}
/* The type of an accumulator once it has left the mainloop, and its size until then. */
tilebed_type tb_wide_accumulator_type(tb_types types);
int tb_accumulator_bytes(const tb_config *config);
/* The least shared memory for each block that keeps so many from fitting on one multiprocessor. */
int tb_shared_bytes_for_fewer_than(int blocks, const tb_device_info *device);

/* ---- For families ---- */

/* All but `pitch` and `bytes`. */
tb_tile_geometry tb_operand_tile(const tb_config *config, tb_side side, tilebed_type type, bool k_major);
/* Fills in all up to accumulator_registers but the threads and blocks, and `promotes` and `can_split_k`. */
tb_geometry tb_start_geometry(const tb_config *config, tb_tile_geometry a, tb_tile_geometry b,
                              int mma_threads, bool promotes);
/* `threads` finish an m x n epilogue tile together. */
void tb_set_epilogue_tile(const tb_config *config, tb_geometry *g, int m, int n, int threads);
/* A warp's epilogue tile for tensor cores, which is smaller where registers are short. */
void tb_set_tensor_epilogue_tile(const tb_config *config, tb_geometry *g, bool short_of_registers);
/* The least odd multiple of `unit` that holds `bytes`: rows this far apart start in different banks. */
int tb_conflict_free_pitch(int bytes, int unit);
int tb_intermediate_bytes(const tb_config *config, const tb_geometry *g);
/* That keep the general epilogue from spilling. */
int tb_epilogue_registers(const tb_config *config, const tb_geometry *g);
/* On one multiprocessor, at `registers` a thread. */
int tb_fitting_blocks(const tb_config *config, const tb_geometry *g, int registers);

#endif
