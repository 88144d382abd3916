/* The tensor maps and other parameters of a dynamic launch. */
#include "base/arithmetic.h"
#include "base/error.h"
#include "families/sm90_dynamic/dynamic.h"
#include "plan/fast_divisor.h"
#include "plan/parameters.h"
#include "plan/repack.h"

#include <assert.h>
#include <math.h>
#include <string.h>

static_assert(sizeof(dynamic_parameters) <= TB_MOST_PARAMETER_BYTES, "a launch has no room for these");

/* A raster group takes in the whole side if one wave covers it, and otherwise makes
 * the tiles in flight cover a square. */
static void add_schedule(const tb_launch_plan *plan, dynamic_parameters *p) {
  const schedule_parameters *s = &plan->schedule;
  const tb_shape tile = plan->decision.config.tile, cluster = plan->decision.config.cluster;
  p->workers = (int)(plan->blocks[TB_MAINLOOP] / plan->cluster), p->tiles = s->tiles;
  p->along_n = tb_dynamic_rasters_along_n(&plan->decision.config);
  const int along = p->along_n ? s->tiles_n : s->tiles_m, across = p->along_n ? s->tiles_m : s->tiles_n;
  const double aspect = (double)(tile.m * cluster.m) / (tile.n * cluster.n);
  const int square = (int)ceil(sqrt(p->workers * (p->along_n ? aspect : 1 / aspect)));
  const int groups = along * across <= p->workers ? 1 : TB_MAX(along / square, 1),
            size = (int)tb_divide_up(along, groups);
  p->log2_cluster_m = __builtin_ctz((unsigned)cluster.m),
  p->log2_cluster_n = __builtin_ctz((unsigned)cluster.n);
  p->peers = cluster.m * cluster.n;
  p->cluster_blocks = tb_fast_divisor(plan->cluster);
  p->matrix_tiles = tb_fast_divisor(along * across);
  p->group_tiles = tb_fast_divisor(size * across);
  p->group_size = tb_fast_divisor(size);
  p->last_group = (along - 1) / size;
  p->last_group_size = tb_fast_divisor(along - p->last_group * size);
  p->tiles_across = across;
  p->k_tiles = s->k_tiles, p->k_tiles_per_split = s->k_tiles_per_split, p->splits = s->cluster_splits;
  p->data_parallel_tiles = s->data_parallel_tiles;
  p->shared_k_tiles = (s->tiles - s->data_parallel_tiles) * s->k_tiles_per_split;
  p->span = tb_fast_divisor(TB_MAX(s->k_tiles_per_split, 1));
  p->share = tb_fast_divisor(TB_MAX(s->k_tiles_per_worker, 1));
}

/* A block that waits for the previous kernel to leave its multiprocessor has time for a few. One that starts
 * beside it has time for a small problem's all, but would hold up that kernel's loads with a large one's. */
static int prefetched_k_tiles(const tb_launch_plan *plan) {
  if (plan->blocks[TB_PREPASS] || plan->uses_flags) return 0;
  return plan->decision.geometry.blocks_per_sm == 1 ? 4 : tb_key_is_small(&plan->key) ? 16 : 0;
}

static tilebed_status add_operand(const tb_binding *binding, tb_side side, bool overlaps,
                                  dynamic_parameters *p) {
  const tb_launch_plan *plan = &binding->loaded->plan;
  const tb_config *c = &plan->decision.config;
  const tb_geometry *g = &plan->decision.geometry;
  const matrix_parameters *matrix = side == TB_A ? &p->gemm.a : &p->gemm.b;
  const bool k_major = g->operands[side].k_major, one_wave = p->tiles <= p->workers;
  const int64_t rows = tb_key_rows(&plan->key, side);
  const int extent = side == TB_A ? c->tile.m : c->tile.n, last_tile = (int)((rows - 1) / extent),
            last_rows = (int)rows - last_tile * extent;
  const int readers = side == TB_A ? plan->schedule.tiles_n : plan->schedule.tiles_m;
  dynamic_operand *x = &p->operands[side];
  *x =
      (dynamic_operand){.extent = extent,
                        .last_tile = last_tile,
                        .bytes = g->operands[side].bytes,
                        .last_bytes = (int)tb_round_up(last_rows, k_major ? 1 : 64) * 128,
                        .last_map = k_major && last_rows < extent,
                        .offset = side == TB_A ? 0 : g->operands[TB_A].bytes,
                        .readers = readers * g->operands[side].multicast,
                        .prefetched_k_tiles = overlaps && !p->has_device_alpha ? prefetched_k_tiles(plan) : 0,
                        .is_batched = matrix->batch_stride != 0,
                        .read_once = readers <= (one_wave ? 2 : 1) && !tb_key_is_small(&plan->key) &&
                                     tb_key_matrices(&plan->key, side) == plan->key.count};
  for (int i = 0; i < g->operands[side].multicast; i++)
    x->multicast_ranks |= 1 << i * (side == TB_A ? c->cluster.m : 1);
  for (int last = !last_tile && x->last_map; last <= x->last_map && p->k_tiles; last++) {
    p->input_maps |= 1 << (2 * (int)side + last);
    const tb_tensor_shape shape = {.element_bytes = 2,
                                   .line_length = k_major ? plan->key.k : rows,
                                   .lines = k_major ? rows : plan->key.k,
                                   .matrices = plan->key.count,
                                   .swizzle_bytes = 128,
                                   .box_lines = !k_major ? c->tile.k
                                                : last   ? last_rows
                                                         : extent};
    TB_TRY(tb_encode_matrix(binding->device, matrix, shape, &p->maps[side][last]));
  }
  return TILEBED_OK;
}

/* A TMA store writes whole 16-byte units, so it would spill over the end of any other stored row. */
bool tb_dynamic_maps_output(const tb_problem_key *key) {
  return tb_is_aligned(key->d) &&
         (key->d.layout == TILEBED_ROW_MAJOR ? key->n : key->m) * tb_type_bytes(key->types.d) % 16 == 0;
}

static tilebed_status add_output(const tb_binding *binding, dynamic_parameters *p) {
  const tb_problem_key *key = &binding->loaded->plan.key;
  const bool row_major = key->d.layout == TILEBED_ROW_MAJOR;
  const int width = p->operands[TB_B].extent;
  tb_tensor_shape shape = {.element_bytes = tb_type_bytes(key->types.d),
                           .line_length = row_major ? key->n : key->m,
                           .lines = row_major ? key->m : key->n,
                           .matrices = key->count,
                           .swizzle_bytes = 128,
                           .box_lines = 64};
  p->clipped_columns = width % 64 ? p->operands[TB_B].last_tile : 0;
  if (!tb_dynamic_maps_output(key)) return TILEBED_OK;
  TB_TRY(tb_encode_matrix(binding->device, &p->gemm.d, shape, &p->d_maps[p->output_maps++]));

  const matrix_parameters tiles = {p->gemm.d.data, p->gemm.d.ld, row_major ? width : width * p->gemm.d.ld};
  if (!p->clipped_columns || key->count > 1 || tiles.batch_stride >= (int64_t)1 << 38) return TILEBED_OK;
  *(row_major ? &shape.line_length : &shape.lines) = width;
  shape.matrices = p->operands[TB_B].last_tile;
  return tb_encode_matrix(binding->device, &tiles, shape, &p->d_maps[p->output_maps++]);
}

static void add_operations(const tb_launch_plan *plan, dynamic_parameters *p) {
  const gemm_parameters *gemm = &p->gemm;
  const bool row_major = plan->key.d.layout == TILEBED_ROW_MAJOR;
  p->m = (int)gemm->m, p->n = (int)gemm->n, p->width = plan->decision.config.tile.n;
  if (p->k_tiles) memcpy(&p->alpha, &gemm->alpha.bits, sizeof p->alpha);
  p->has_device_alpha = p->k_tiles && gemm->alpha.on_device;
  p->has_scales_or_source = plan->key.epilogue.reads_c || gemm->scales[0].data || gemm->scales[1].data;
  p->activation = gemm->activation;
  if (gemm->bias.data)
    p->bias_axis =
        (row_major ? gemm->bias.contiguous_step : gemm->bias.strided_step) ? BIAS_BY_COLUMN : BIAS_BY_ROW;
  for (int tile = 0; tile < 16; tile += p->splits) p->first_split_tiles |= 1u << tile;
}

static int epilogue_of(const tb_problem_key *key, const dynamic_parameters *p) {
  if (p->has_scales_or_source || key->has_user_epilogue || p->gemm.activation == ACTIVATION_GELU ||
      p->output_maps <= (p->clipped_columns > 0))
    return EPILOGUE_GENERAL;
  if (tb_key_has_costly_epilogue(key)) return EPILOGUE_SIGMOID;
  return p->bias_axis == BIAS_BY_COLUMN ? EPILOGUE_BY_COLUMN : EPILOGUE_BY_ROW;
}

tilebed_status tb_dynamic_lower(const tb_binding *binding, tb_launch_list *list) {
  const tb_launch_plan *plan = &binding->loaded->plan;
  const tb_problem_key *key = &plan->key;
  dynamic_parameters p = {.gemm = tb_gemm_parameters(binding, 0)};
  tb_add_repack(binding, &p.gemm, list);
  add_schedule(plan, &p);
  add_operations(plan, &p);
  tb_dynamic_lay_out(plan, &p);
  for (tb_side side = TB_A; side <= TB_B; side++) TB_TRY(add_operand(binding, side, list->overlaps, &p));
  if (plan->uses_flags)
    p.flags = list->flags, p.gemm.partial_sums = binding->workspace + plan->partial_sums_at;
  TB_TRY(add_output(binding, &p));
  p.epilogue = epilogue_of(key, &p);
  tb_add_launch(list, binding, TB_MAINLOOP, &p, sizeof p);
  return TILEBED_OK;
}
