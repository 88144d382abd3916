#include "plan/block.h"

#include "base/arithmetic.h"

enum {
  WARP = 32,
  WGMMA_ROWS = 64,
  NARROW_INSTRUCTIONS = 2, /* cp.async cannot copy under 4 bytes, which takes a load and a store */
  GATHER_INSTRUCTIONS = 6  /* a load from an address that must be worked out counts for this many */
};

/* That a thread loads at a time. SIMT transposes on the way to shared memory, which takes narrow copies. */
static int access_bytes(const tb_launch_plan *plan, tb_side side) {
  const tb_config *c = &plan->decision.config;
  const tb_tile_geometry *tile = &plan->decision.geometry.operands[side];
  const int element = tb_type_bytes(tile->type), widest = TB_MIN(tile->contiguous_bytes, 16);
  const int alignment = tb_plan_alignment(plan, side);
  const bool transposes =
      c->kind == TB_SIMT && (tile->k_major ? c->instruction.k * element < 16 : c->instruction.k > 1);
  if (alignment < 4) return element;
  return transposes || alignment < widest ? TB_MAX(4, element) : widest;
}

static tb_block_load load_of(const tb_launch_plan *plan, tb_side side) {
  const tb_config *c = &plan->decision.config;
  const tb_geometry *g = &plan->decision.geometry;
  const tb_tile_geometry *tile = &g->operands[side];
  const double covered_rows = side == TB_A ? (double)plan->schedule.tiles_m * c->tile.m * c->cluster.m
                                           : (double)plan->schedule.tiles_n * c->tile.n * c->cluster.n;
  const double inside = (double)tb_key_rows(&plan->key, side) * (double)TB_MIN(plan->key.k, c->tile.k) /
                        (covered_rows * c->tile.k);
  const double bytes = tile->strided_extent * tile->contiguous_bytes * g->planes;
  tb_block_load load = {.bytes = inside * bytes};
  if (g->loads_by_tma)
    load.tma_rows = load.bytes / tile->pitch;
  else
    load.instructions = bytes / (WARP * access_bytes(plan, side)) *
                        (tb_plan_alignment(plan, side) < 4 ? NARROW_INSTRUCTIONS : 1) *
                        (side == TB_A && c->operation->gathers ? GATHER_INSTRUCTIONS : 1);
  return load;
}

/* Each warp, or for wgmma each instruction, reads its own rows of A and columns of B. */
static double fragment_bytes(const tb_config *c, const tb_geometry *g) {
  const double a_readers = (double)c->tile.n / c->warp.n,
               b_readers = (double)c->tile.m / (c->kind == TB_WGMMA ? WGMMA_ROWS : c->warp.m);
  const tb_tile_geometry *a = &g->operands[TB_A], *b = &g->operands[TB_B];
  return g->planes * (a_readers * a->strided_extent * a->contiguous_bytes +
                      b_readers * b->strided_extent * b->contiguous_bytes);
}

void tb_describe_block(const tb_launch_plan *plan, tb_block *block) {
  const tb_config *c = &plan->decision.config;
  const tb_geometry *g = &plan->decision.geometry;
  const schedule_parameters *s = &plan->schedule;
  const double area = c->tile.m * c->tile.n * g->planes, fragments = fragment_bytes(c, g);
  const int element = tb_type_bytes(c->types.d), vector = g->vector * element;
  *block = (tb_block){
      .warps = g->warps,
      .work_tiles = plan->key.batching == TILEBED_GROUPED ? (double)s->tiles * s->tiles_m * s->tiles_n
                                                          : (double)s->data_parallel_tiles * plan->cluster,
      .products = area * c->tile.k * g->planes / (1 + c->operation->has_sparse_a),
      .instructions = (g->promotes * area + tb_widens_to_f64(c) * fragments / sizeof(float)) / WARP,
      .shared_bytes = fragments + g->stage_bytes,
      .loads = {load_of(plan, TB_A), load_of(plan, TB_B)},
      .tiles_in_flight = TB_MAX(c->stages - 1, 1),
      .k_tiles = s->k_tiles_per_split,
      .accumulators = area,
      .store_path = TB_STORES_STAGED,
      .store_bytes = plan->key.d.alignment < vector ? element : vector,
      .store_run_bytes = (c->d_layout == TILEBED_COLUMN_MAJOR ? g->epi_tile_m : g->epi_tile_n) * element,
      .is_prefetched = tb_key_is_small(&plan->key)};
  if (c->intermediate_n) { /* each tile of D has its share of the first product */
    const double first_tiles = (double)plan->other_schedule.tiles_n / s->tiles_n;
    block->k_tiles += first_tiles * plan->other_schedule.k_tiles;
    block->accumulators += first_tiles * area;
  }
  if (c->family->describe) c->family->describe(plan, block);
}
