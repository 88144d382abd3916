/* The tensor maps and other parameters of an SM90 launch. */
#include "base/arithmetic.h"
#include "base/error.h"
#include "config/sparse.h"
#include "families/sm90/im2col.h"
#include "families/sm90/sm90.h"
#include "plan/parameters.h"

#include <assert.h>

static_assert(sizeof(sm90_parameters) <= TB_MOST_PARAMETER_BYTES, "a launch has no room for these");

enum { SMALL_SOURCE_BYTES = 4 << 20 };

/* A chain of products has both producers: TMA starts sooner, but cp.async streams long rows of A faster. */
bool tb_sm90_maps_inputs(const tb_launch_plan *plan) {
  const tb_problem_key *key = &plan->key;
  const bool short_chain =
      key->first_k > 0 && key->first_k <= 192 && plan->decision.config.a_layout == TILEBED_ROW_MAJOR &&
      tb_is_aligned(key->inputs[TB_A]) && tb_is_aligned(key->inputs[TB_B]) && tb_key_fits_32_bits(key);
  return key->k > 0 && (plan->decision.geometry.loads_by_tma || short_chain);
}

int tb_sm90_spare_rows(const tb_launch_plan *plan, tb_side side) {
  const tb_geometry *g = &plan->decision.geometry;
  const tb_tile_geometry *tile = &g->operands[side];
  if (tb_is_gathered(plan, side)) return 0;
  const int64_t rows = tb_key_rows(&plan->key, side);
  const int spare = (int)(tb_round_up(rows, tile->strided_extent / tile->multicast) - rows);
  const bool worthwhile = plan->key.k > (int64_t)2 * plan->decision.config.tile.k || plan->key.count > 1;
  return g->loads_by_tma && plan->key.k && tile->k_major && worthwhile && spare >= 8 ? spare : 0;
}

/* TMA is slow where a box is cut, so the map of a repacked operand takes in its padding. */
/* The rows of an MN-major operand as its tensor map has them. */
static int64_t mapped_rows(const tb_launch_plan *plan, tb_side side) {
  const tb_copy *copy = &plan->copies[side];
  return copy->needed ? copy->stride_bytes / tb_type_bytes(tb_input_type(plan->key.types, side))
                      : tb_key_rows(&plan->key, side);
}

static tilebed_status encode_input(const tb_binding *binding, tb_side side, const gemm_parameters *gemm,
                                   bool read_once, int spare_rows, tensor_map *map) {
  const tb_launch_plan *plan = &binding->loaded->plan;
  const tb_tile_geometry *tile = &plan->decision.geometry.operands[side];
  /* Where stored rows start inside cache lines, what L2 fetches beyond a tile serves the same block only
   * along k. */
  const bool streams_askew = read_once && tb_plan_alignment(plan, side) < 128;
  tb_tensor_shape shape = {.element_bytes = tb_type_bytes(tile->type),
                           .rounds_to_tf32 = tile->type == TILEBED_TF32,
                           .line_length = tile->k_major ? gemm->k : mapped_rows(plan, side),
                           .lines = tile->k_major ? (side == TB_A ? gemm->m : gemm->n) : gemm->k,
                           .matrices = plan->key.count * tb_sm90_limbs(&plan->decision.config),
                           .swizzle_bytes = tile->pitch,
                           .box_lines = tile->strided_extent / tile->multicast - spare_rows,
                           .fetch_bytes = streams_askew ? tile->k_major ? 256 : 64 : 0};
  if (tb_is_gathered(plan, side)) return tb_encode_gathered(binding, side, gemm, shape, map);
  if (tb_is_compressed(&plan->decision.config, side)) { /* as bytes, since compressing has rounded it */
    const matrix_parameters values = {gemm->a.data, tb_bytes_of(tile->type, gemm->a.ld) / 2, 0};
    shape.element_bytes = 1, shape.rounds_to_tf32 = false, shape.line_length = values.ld;
    return tb_encode_matrix(binding->device, &values, shape, map);
  }
  return tb_encode_matrix(binding->device, side == TB_A ? &gemm->a : &gemm->b, shape, map);
}

static tilebed_status map_inputs(const tb_binding *binding, bool overlaps, sm90_parameters *p) {
  const tb_launch_plan *plan = &binding->loaded->plan;
  const tb_config *config = &plan->decision.config;
  const gemm_parameters *first = p->gemm;
  const bool one_wave = (int64_t)first->schedule.tiles * plan->cluster <= plan->resident;
  const int readers[] = {first->schedule.tiles_n, first->schedule.tiles_m};
  if (config->intermediate_n)
    TB_TRY(encode_input(binding, TB_B, &p->gemm[1], false, 0, &p->second_b_map));
  else if (overlaps && !plan->blocks[TB_PREPASS] && !first->alpha.on_device && !first->prefetched[TB_A].bytes)
    p->prefetched_tiles = config->stages;
  for (tb_side side = TB_A; side <= TB_B; side++) {
    p->read_once[side] = readers[side] <= (one_wave ? 2 : 1) && !first->prefetched[side].bytes &&
                         tb_key_matrices(&plan->key, side) == plan->key.count;
    TB_TRY(encode_input(binding, side, first, p->read_once[side], 0, &p->maps[side]));
    if (p->spare_rows[side])
      TB_TRY(
          encode_input(binding, side, first, p->read_once[side], p->spare_rows[side], &p->edge_maps[side]));
  }
  return TILEBED_OK;
}

/* A small C is prefetched at once. Another is spread over the k tiles after the pipeline has filled, but for
 * the last few. */
static int source_prefetch_rows(const tb_launch_plan *plan) {
  const tb_config *config = &plan->decision.config;
  const int k_tiles = plan->schedule.k_tiles - config->stages - 2;
  return tb_key_output_bytes(&plan->key) <= SMALL_SOURCE_BYTES || k_tiles < 4
             ? 0
             : (int)tb_divide_up(config->tile.m, k_tiles);
}

tilebed_status tb_sm90_add_mainloop(const tb_binding *binding, sm90_parameters *p, tb_launch_list *list) {
  const tb_launch_plan *plan = &binding->loaded->plan;
  const tb_config *config = &plan->decision.config;
  const int sets = tb_parameter_sets(config->operation), store = tb_sm90_register_epilogue(plan);
  for (gemm_parameters *gemm = p->gemm; gemm < p->gemm + sets; gemm++) {
    gemm->register_epilogue = store;
    if (store && gemm->beta.bits) gemm->source_prefetch_rows = source_prefetch_rows(plan);
  }
  if (config->intermediate_n) p->gemm->register_epilogue = tb_sm90_first_register_epilogue(plan);
  p->prefetched_tiles = 0;
  for (tb_side side = TB_A; side <= TB_B; side++) p->spare_rows[side] = tb_sm90_spare_rows(plan, side);
  p->has_maps = tb_sm90_maps_inputs(plan);
  if (p->has_maps) TB_TRY(map_inputs(binding, list->overlaps, p));
  if (store == STORE_BY_TMA) {
    const gemm_parameters *last = &p->gemm[sets - 1];
    const tb_tensor_shape shape = {.element_bytes = tb_type_bytes(config->types.d),
                                   .line_length = last->n,
                                   .lines = last->m,
                                   .matrices = plan->key.count,
                                   .swizzle_bytes = tb_sm90_store_bytes(config),
                                   .box_lines = 16};
    TB_TRY(tb_encode_matrix(binding->device, &last->d, shape, &p->d_map));
  }
  tb_add_launch(list, binding, TB_MAINLOOP, p, sizeof *p);
  return TILEBED_OK;
}
