/* What the cost model must know of an SM90 block, beyond its geometry. */
#include "families/sm90/sm90.h"

/* A box that reaches past the matrix is filled, unless the tile's own tensor map stops there. */
static void describe_tma_load(const tb_launch_plan *plan, tb_side side, tb_block_load *load) {
  const tb_tile_geometry *tile = &plan->decision.geometry.operands[side];
  const double rows = (double)tile->contiguous_bytes * tile->strided_extent / tile->pitch;
  load->instructions = 0;
  load->tma_rows = load->bytes / tile->pitch;
  load->filled_rows = tb_sm90_spare_rows(plan, side) ? 0 : rows - load->tma_rows;
}

/* A column-major D is stored straight from the accumulators, in which eight lanes have neighbouring rows. */
static void describe_register_epilogue(const tb_launch_plan *plan, int store, tb_block *block) {
  const tb_config *c = &plan->decision.config;
  const int element = tb_type_bytes(c->types.d);
  const bool by_columns = c->d_layout == TILEBED_COLUMN_MAJOR,
             shifted = !by_columns && !tb_is_aligned(plan->key.d);
  block->store_path = store == STORE_BY_TMA ? TB_STORES_BY_TMA
                      : shifted             ? TB_STORES_SHIFTED
                                            : TB_STORES_BY_THREADS;
  block->store_bytes = by_columns || shifted ? element : 16;
  block->store_run_bytes = by_columns ? 8 * element : tb_sm90_store_bytes(c);
}

void tb_sm90_describe(const tb_launch_plan *plan, tb_block *block) {
  const tb_geometry *g = &plan->decision.geometry;
  for (tb_side side = TB_A; side <= TB_B && tb_sm90_maps_inputs(plan); side++)
    describe_tma_load(plan, side, &block->loads[side]);
  if (tb_sm90_a_in_registers(g)) block->instructions += g->operands[TB_A].bytes / 32.0;
  const int store = tb_sm90_register_epilogue(plan);
  if (store) describe_register_epilogue(plan, store, block);
}
