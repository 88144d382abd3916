/* One kernel of tilebed_linear: which tiles are legal, and their threads, shared memory and program. */
#ifndef TB_LINEAR_KERNEL_H
#define TB_LINEAR_KERNEL_H

#include "config/family.h"
#include "linear/args.h"

enum { TB_LINEAR_MOST_STAGES = 32 };

/* What a kernel's name says besides its types. */
typedef struct {
  int arch; /* SM90's kernels load by TMA */
  tb_class kind;
  int tokens, rows; /* rows of W, of both halves where it is gated */
  int peers;        /* blocks that multicast x to each other */
  int stages;       /* 0 for as many as fit, in half a multiprocessor where the registers do too */
} tb_linear_tile;

/* kernels/linear/config.h explains these. */
typedef struct {
  int k, tokens_on_m, teams, consumers, blocks_m;
  int loader_threads, threads, blocks_per_sm, producer_registers, consumer_registers;
  int x_bytes, w_bytes, scale_bytes, store_buffers;
  int stages, w_at, scales_at, buffers_at, barriers_at, split_tiles_at, experts_at, shared_bytes;
  int leaves_room; /* on its multiprocessor, for a block of the next launch */
} tb_linear_geometry;

/* Fails with TILEBED_UNSUPPORTED and the reason where the tile cannot serve the traits, or does not fit in
 * `shared_bytes` with a table of so many experts. */
tilebed_status tb_linear_geometry_of(const tb_linear_traits *traits, const tb_linear_tile *tile, int experts,
                                     int shared_bytes, tb_linear_geometry *g);
void tb_linear_program(const tb_linear_traits *traits, const tb_linear_tile *tile,
                       const tb_linear_geometry *g, tb_program *program);
void tb_linear_pack_program(const tb_linear_traits *traits, tb_program *program);

/* Between tiles and the configurations that names parse to. */
extern const tb_family tb_linear_family;
tb_linear_tile tb_linear_tile_of(const tb_config *config);
tb_config tb_linear_config(const tb_operation *operation, const tb_linear_traits *traits,
                           const tb_linear_tile *tile);

#endif
