/* From a plan and a call's pointers to the launch. */
#include "linear/plan.h"

#include "base/arithmetic.h"
#include "base/error.h"

enum { RASTER_TOKENS = 2048, STORE_BOX_TOKENS = 16 };

static tb_block_shape program_of(tb_sources overlay, const tb_linear_traits *traits,
                                 const tb_linear_plan *plan, tb_program *program) {
  const tb_linear_geometry *g = &plan->geometry;
  tb_linear_program(traits, &plan->tile, g, program);
  program->overlay = overlay;
  return (tb_block_shape){g->threads, g->shared_bytes};
}

tilebed_status tb_linear_gather_program(tb_sources overlay, const tb_linear_traits *traits,
                                        const tb_linear_plan *plan, tb_program_set *set) {
  tb_program program;
  const tb_block_shape block = program_of(overlay, traits, plan, &program);
  return tb_program_set_add(set, &program, block, NULL);
}

tilebed_status tb_linear_load(tb_device *device, tb_sources overlay, const tb_linear_traits *traits,
                              tb_linear_plan *plan) {
  tb_program program;
  const tb_block_shape block = program_of(overlay, traits, plan, &program);
  TB_TRY(device->calls->load(device, &program, block, &plan->kernel));
  int resident;
  const tb_launch launch = {.kernel = plan->kernel, .cluster = tb_linear_cluster(plan)};
  TB_TRY(device->calls->resident_blocks(device, &launch, &resident));
  if (resident < launch.cluster)
    return TB_FAIL(TILEBED_UNSUPPORTED, "%s cannot run clusters of %d such blocks", device->info.name,
                   launch.cluster);
  if (plan->cluster_splits == 1) plan->workers = TB_MIN(plan->workers, resident / launch.cluster);
  return TILEBED_OK;
}

/* The workspace has slots for the parts of shared tiles, and for an e4m3 y one more for each block. */
static size_t shared_slots(const tb_linear_plan *plan) {
  return plan->most_shared_tiles
             ? (size_t)(plan->workers + plan->most_shared_tiles) * (size_t)plan->tile.peers
             : 0;
}

static size_t slot_values(const tb_linear_plan *plan) {
  return (size_t)plan->tile.tokens * (size_t)plan->tile.rows;
}

size_t tb_linear_workspace_bytes(const tb_linear_traits *traits, const tb_linear_plan *plan) {
  const int own =
      traits->y == TILEBED_E4M3 && plan->cluster_splits == 1 ? plan->workers * plan->tile.peers : 0;
  return (shared_slots(plan) + (size_t)own) * slot_values(plan) * sizeof(float);
}

static tb_tensor_shape rows_of(const void *base, int element_bytes, int64_t length, int64_t rows,
                               int64_t stride_bytes, int box_rows) {
  return (tb_tensor_shape){.base = base,
                           .element_bytes = element_bytes,
                           .line_length = length,
                           .lines = rows,
                           .matrices = 1,
                           .line_stride_bytes = stride_bytes,
                           .matrix_stride_bytes = stride_bytes,
                           .swizzle_bytes = 128,
                           .box_lines = box_rows};
}

/* The maps of x and W count bytes. */
static tilebed_status add_tensor_maps(tb_device *device, const tb_linear_args *args,
                                      const tb_linear_plan *plan, linear_parameters *p) {
  const tb_linear_traits *t = &args->traits;
  const tb_linear_geometry *g = &plan->geometry;
  if (!t->gathers) {
    const tb_tensor_shape x =
        rows_of(p->x, 1, tb_bytes_of(t->x, p->k), p->m, p->x_row_bytes, plan->box_tokens);
    p->x_bytes = g->x_bytes / plan->tile.tokens * plan->box_tokens;
    TB_TRY(device->calls->encode_tensor_map(device, &x, &p->x_map));
  }
  for (int half = 0; half < t->halves && !t->packed; half++) {
    tb_tensor_shape w =
        rows_of(p->w.data + half * p->w.half_rows * p->w.row_bytes, 1, tb_bytes_of(t->w, p->k), p->n,
                p->w.feature_rows * p->w.row_bytes, plan->tile.rows / t->halves);
    if (p->experts > 1) w.matrices = p->experts, w.matrix_stride_bytes = p->w.expert_bytes;
    w.swizzle_bytes = g->w_bytes / plan->tile.rows, w.fetch_bytes = 256;
    TB_TRY(device->calls->encode_tensor_map(device, &w, &p->w_maps[half]));
  }
  if (!g->store_buffers) return TILEBED_OK;
  const tb_tensor_shape y = rows_of(p->y, 2, p->n, p->m, p->y_row_stride * 2, STORE_BOX_TOKENS);
  return device->calls->encode_tensor_map(device, &y, &p->y_map);
}

static linear_parameters parameters_of(const tb_linear_args *args, const tb_linear_plan *plan) {
  const tilebed_linear_problem *a = &args->problem;
  const tb_linear_geometry *g = &plan->geometry;
  const uint64_t vector_bytes = 4 * (uint64_t)tb_type_bytes(a->y.type);
  return (linear_parameters){.m = (int)a->m,
                             .n = (int)a->n,
                             .k = (int)a->k,
                             .x = a->x.data,
                             .x_row_bytes = tb_bytes_of(a->x.type, a->x.ld),
                             .indices = a->x.indices,
                             .x_rows = (int)a->x.rows,
                             .x_scales = args->x_scales,
                             .w = args->w,
                             .y = a->y.data,
                             .y_row_stride = a->y.layout ? 1 : a->y.ld,
                             .y_column_stride = a->y.layout ? a->y.ld : 1,
                             .y_takes_vectors =
                                 !a->y.layout && a->y.ld % 4 == 0 && (uintptr_t)a->y.data % vector_bytes == 0,
                             .y_scales = args->y_scales,
                             .amax = (u32 *)a->y.amax,
                             .bias = a->bias,
                             .experts = (int)a->experts.count,
                             .expert_rows = a->experts.counts ? a->experts.counts : a->experts.ends,
                             .capacity = a->experts.counts ? (int)(a->m / a->experts.count) : 0,
                             .clears_rest = a->experts.clears_rest,
                             .token_tiles = plan->token_tiles,
                             .feature_tiles = plan->feature_tiles,
                             .k_tiles = plan->k_tiles,
                             .raster_group = RASTER_TOKENS / plan->tile.tokens,
                             .box_tokens = plan->box_tokens,
                             .workers = plan->workers,
                             .most_splits = plan->most_splits,
                             .most_shared_tiles = plan->most_shared_tiles,
                             .peers = plan->tile.peers,
                             .cluster_splits = plan->cluster_splits,
                             .stages = g->stages,
                             .w_at = g->w_at,
                             .scales_at = g->scales_at,
                             .buffers_at = g->buffers_at,
                             .barriers_at = g->barriers_at,
                             .split_tiles_at = g->split_tiles_at,
                             .experts_at = g->experts_at};
}

tilebed_status tb_linear_launch(tb_device *device, const tb_linear_args *args, const tb_linear_plan *plan) {
  linear_parameters p = parameters_of(args, plan);
  if (plan->tile.arch >= 90) TB_TRY(add_tensor_maps(device, args, plan, &p));
  void *stream = args->problem.stream;
  const bool overlaps = tb_device_overlaps(device, stream);
  if (overlaps) p.prefetched_tiles = plan->prefetched_tiles;
  const size_t bytes = tb_linear_workspace_bytes(&args->traits, plan);
  tb_workspace workspace = {0};
  if (bytes) {
    TB_TRY(device->calls->borrow_workspace(device, stream, bytes, &workspace));
    p.partial_sums = workspace.memory, p.flags = workspace.flags;
    p.own_sums = p.partial_sums + shared_slots(plan) * slot_values(plan);
  }
  const tb_launch launch = {.kernel = plan->kernel,
                            .blocks = plan->workers * tb_linear_cluster(plan),
                            .cluster = tb_linear_cluster(plan),
                            .pdl = overlaps,
                            .parameters = &p,
                            .parameter_bytes = sizeof p,
                            .stream = stream,
                            .workspace = workspace.memory,
                            .workspace_bytes = bytes};
  const tilebed_status status = device->calls->launch(device, &launch);
  if (bytes) device->calls->return_workspace(device, &workspace);
  return status;
}
