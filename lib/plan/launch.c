#include "plan/launch.h"

#include "base/arithmetic.h"
#include "base/error.h"

static_assert(sizeof(product) == sizeof(tilebed_group), "kernels read tilebed_group as a product");
static_assert((int)ACTIVATION_SILU == (int)TILEBED_SILU, "kernels number the activations as tilebed.h does");

typedef struct {
  tb_device *device;
  const tb_loaded_route *loaded;
  const tb_route *route;
  void *stream;
  u8 *workspace;
} call;

static tilebed_status launch(const call *c, const tb_kernel *kernel, int64_t blocks, int cluster,
                             const void *parameters, size_t bytes) {
  const tb_launch l = {kernel, blocks, cluster, true, parameters, bytes, c->stream};
  return c->device->calls->launch(c->device, &l);
}

/* Lines and positions, unlike rows and columns, stay what they are when the operands are swapped. */
static vector_parameters vector_of(tilebed_vector v, tilebed_layout d_layout) {
  const tilebed_axis per_line = d_layout == TILEBED_ROW_MAJOR ? TILEBED_PER_ROW : TILEBED_PER_COLUMN;
  return (vector_parameters){v.data, v.batch_stride, v.axis == per_line,
                             v.axis != per_line && v.axis != TILEBED_PER_TENSOR};
}

static gemm_parameters parameters_of(const call *c, const tb_request *request) {
  const tilebed_problem *p = &request->problem;
  const bool swapped = c->route->decision.swapped;
  const tilebed_input *a = swapped ? &p->b : &p->a, *b = swapped ? &p->a : &p->b;
  return (gemm_parameters){.m = c->route->task.m,
                           .n = c->route->task.n,
                           .k = p->k,
                           .a = {a->data, a->ld, a->batch_stride},
                           .b = {b->data, b->ld, b->batch_stride},
                           .c = {p->c.data, p->c.ld, p->c.batch_stride},
                           .d = {p->d.data, p->d.ld, p->d.batch_stride},
                           .groups = (const product *)p->batch.groups,
                           .groups_swapped = swapped,
                           .alpha = {request->alpha_bits, p->device_alpha},
                           .beta = {request->beta_bits, p->device_beta},
                           .scale_a = vector_of(p->scale_a, p->d.layout),
                           .scale_b = vector_of(p->scale_b, p->d.layout),
                           .bias = vector_of(p->bias, p->d.layout),
                           .bias_is_scalar = p->bias.type != p->d.type,
                           .activation = (int)p->activation,
                           .schedule = c->route->schedule,
                           .partial_sums =
                               c->route->reduce_blocks ? c->workspace + c->route->partial_sums_at : NULL};
}

/* Describes the copy of `operand`, and points `operand` at that copy. */
static repack_job redirect(const call *c, tb_side side, matrix_parameters *operand) {
  const tb_task *task = &c->route->task;
  const tb_repack *repack = &c->route->repacks[side];
  const int bytes = tb_type_bytes(task->types.a);
  repack_job job = {.from = operand->data,
                    .to = c->workspace + repack->at,
                    .lines = tb_task_lines(task, side),
                    .line_bytes = tb_task_line_length(task, side) * bytes,
                    .from_stride = operand->ld * bytes,
                    .from_matrix_stride = operand->batch_stride * bytes,
                    .to_stride = repack->stride_bytes,
                    .to_matrix_stride = repack->matrix_bytes,
                    .lanes_across = repack->transposed ? 8 : 32,
                    .transpose = repack->transposed};
  while (job.lanes_across > 1 && job.lanes_across * 8 >= job.line_bytes) job.lanes_across /= 2;
  job.warps_across = tb_divide_up(job.line_bytes, 16 * job.lanes_across);
  job.warps_down = tb_divide_up(job.lines, 16 / bytes * (32 / job.lanes_across));
  job.warps = job.warps_across * job.warps_down * tb_task_matrices(task, side);
  *operand = (matrix_parameters){job.to, job.to_stride / bytes,
                                 operand->batch_stride ? job.to_matrix_stride / bytes : 0};
  return job;
}

static tilebed_status launch_repack(const call *c, gemm_parameters *gemm) {
  repack_parameters p = {.device_alpha = gemm->alpha.on_device,
                         .scalar_format = (int)tb_scalar_type(c->route->task.types)};
  if (c->route->repacks[TB_A].needed) p.jobs[TB_A] = redirect(c, TB_A, &gemm->a);
  if (c->route->repacks[TB_B].needed) p.jobs[TB_B] = redirect(c, TB_B, &gemm->b);
  const int64_t blocks = tb_divide_up(p.jobs[TB_A].warps + p.jobs[TB_B].warps, REPACK_THREADS / 32);
  return launch(c, c->loaded->repack, TB_MIN(blocks, INT32_MAX), 1, &p, sizeof p);
}

/* `shape` comes with its line length, lines, swizzle and box. */
static tilebed_status encode(const call *c, const matrix_parameters *matrix, tilebed_type type,
                             tb_tensor_shape shape, tensor_map *map) {
  shape.base = matrix->data;
  shape.element_bytes = tb_type_bytes(type);
  shape.matrices = matrix->batch_stride ? c->route->task.count : 1;
  shape.line_stride_bytes = matrix->ld * shape.element_bytes;
  shape.matrix_stride_bytes =
      matrix->batch_stride ? matrix->batch_stride * shape.element_bytes : shape.line_stride_bytes;
  return c->device->calls->encode_tensor_map(c->device, &shape, map);
}

static tilebed_status encode_input(const call *c, tb_side side, const gemm_parameters *gemm,
                                   tensor_map *map) {
  const tb_tile_geometry *tile = &c->route->decision.geometry.operands[side];
  const int64_t rows = side == TB_A ? gemm->m : gemm->n;
  const tb_tensor_shape shape = {.line_length = tile->k_major ? gemm->k : rows,
                                 .lines = tile->k_major ? rows : gemm->k,
                                 .swizzle_bytes = tile->pitch,
                                 .box_lines = tile->lines / tile->sharers};
  return encode(c, side == TB_A ? &gemm->a : &gemm->b, c->route->task.types.a, shape, map);
}

static tilebed_status launch_hopper(const call *c, const gemm_parameters *gemm) {
  const tb_route *r = c->route;
  hopper_parameters p = {.gemm = *gemm, .store_by_tma = r->store_by_tma};
  if (tb_loads_by_tma(&r->decision.config) && gemm->k > 0) {
    TB_TRY(encode_input(c, TB_A, gemm, &p.a_map));
    TB_TRY(encode_input(c, TB_B, gemm, &p.b_map));
    p.prefetched_tiles = tb_route_repacks(r) ? 0 : r->decision.config.stages;
  }
  if (r->store_by_tma) {
    const tb_tensor_shape shape = {.line_length = gemm->n,
                                   .lines = gemm->m,
                                   .swizzle_bytes = r->decision.geometry.store_bytes,
                                   .box_lines = 16};
    TB_TRY(encode(c, &gemm->d, r->task.types.d, shape, &p.d_map));
  }
  return launch(c, c->loaded->multiply, r->blocks, r->cluster, &p, sizeof p);
}

static tilebed_status launch_all(const call *c, const tb_request *request) {
  const tb_route *r = c->route;
  const tb_config *config = &r->decision.config;
  gemm_parameters gemm = parameters_of(c, request);
  if (c->loaded->repack) TB_TRY(launch_repack(c, &gemm));
  TB_TRY(config->kind == TB_WGMMA
             ? launch_hopper(c, &gemm)
             : launch(c, c->loaded->multiply, r->blocks, r->cluster, &gemm, sizeof gemm));
  if (!c->loaded->reduce) return TILEBED_OK;
  const reduce_parameters p = {gemm,
                               {config->tile.m, config->tile.n, config->cluster.m, config->cluster.n,
                                config->d_layout == TILEBED_ROW_MAJOR}};
  return launch(c, c->loaded->reduce, r->reduce_blocks, 1, &p, sizeof p);
}

tilebed_status tb_launch_route(tb_device *device, const tb_loaded_route *loaded, const tb_request *request) {
  const tilebed_problem *p = &request->problem;
  const size_t needed = loaded->route.workspace_bytes;
  call c = {device, loaded, &loaded->route, p->stream, p->workspace};
  TB_REQUIRE(!p->workspace || p->workspace_bytes >= needed,
             "workspace_bytes is %zu, but the problem needs %zu", p->workspace_bytes, needed);
  if (p->workspace || !needed) return launch_all(&c, request);

  tb_workspace borrowed;
  TB_TRY(device->calls->borrow_workspace(device, p->stream, needed, &borrowed));
  c.workspace = borrowed.memory;
  const tilebed_status status = launch_all(&c, request);
  device->calls->return_workspace(device, &borrowed);
  return status;
}
