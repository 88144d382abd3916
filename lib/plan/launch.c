#include "plan/launch.h"

#include "base/error.h"
#include "plan/arguments.h"

typedef struct {
  tb_device *device;
  const tb_loaded_route *loaded;
  const tb_route *route;
  void *stream;
} call;

static tb_launch launch_of(const call *c, tb_phase phase) {
  return (tb_launch){.kernel = c->loaded->kernels[phase],
                     .blocks = c->route->blocks[phase],
                     .cluster = phase == TB_MULTIPLY ? c->route->cluster : 1,
                     .extra_shared_bytes = phase == TB_MULTIPLY ? c->route->extra_shared_bytes : 0,
                     .overlap = true,
                     .stream = c->stream};
}

static tilebed_status send(tb_device *device, tb_launch l, const void *parameters, size_t bytes) {
  l.parameters = parameters, l.parameter_bytes = bytes;
  return device->calls->launch(device, &l);
}

static tilebed_status launch(const call *c, tb_phase phase, const void *parameters, size_t bytes) {
  return send(c->device, launch_of(c, phase), parameters, bytes);
}

static tilebed_status prepare(const call *c, u8 *workspace, gemm_parameters *gemm) {
  if (c->route->decision.config.split) {
    const limbs_parameters p = tb_split_arguments(c->route, workspace, gemm);
    return launch(c, TB_PREPARE, &p, sizeof p);
  }
  const repack_parameters p = tb_repack_arguments(c->route, workspace, gemm);
  return launch(c, TB_PREPARE, &p, sizeof p);
}

/* `shape` comes with all but its base and strides. */
static tilebed_status encode(const call *c, const matrix_parameters *matrix, tb_tensor_shape shape,
                             tensor_map *map) {
  shape.base = matrix->data;
  if (!matrix->batch_stride) shape.matrices = 1;
  shape.line_stride_bytes = matrix->ld * shape.element_bytes;
  shape.matrix_stride_bytes =
      matrix->batch_stride ? matrix->batch_stride * shape.element_bytes : shape.line_stride_bytes;
  return c->device->calls->encode_tensor_map(c->device, &shape, map);
}

static tilebed_status encode_input(const call *c, tb_side side, const gemm_parameters *gemm, bool read_once,
                                   int spare_rows, tensor_map *map) {
  const tb_decision *d = &c->route->decision;
  const tb_tile_geometry *tile = &d->geometry.operands[side];
  /* Where lines start inside cache lines, what is fetched beyond a tile serves the same block only along k.
   */
  const bool streams_askew = read_once && tb_route_line_alignment(c->route, side) < 128;
  const tb_tensor_shape shape = {.element_bytes = tb_type_bytes(tb_fed_types(&d->config).a),
                                 .rounds_to_tf32 = d->config.types.a == TILEBED_TF32,
                                 .line_length =
                                     tile->k_major ? gemm->k : tb_route_mapped_rows(c->route, side),
                                 .lines = tile->k_major ? (side == TB_A ? gemm->m : gemm->n) : gemm->k,
                                 .matrices = c->route->task.count * d->geometry.parts,
                                 .swizzle_bytes = tile->pitch,
                                 .box_lines = tile->lines / tile->sharers - spare_rows,
                                 .fetch_bytes = streams_askew ? tile->k_major ? 256 : 64 : 0};
  return encode(c, side == TB_A ? &gemm->a : &gemm->b, shape, map);
}

static tilebed_status map_inputs(const call *c, sm90_parameters *p) {
  const tb_route *r = c->route;
  const gemm_parameters *first = p->gemm;
  const bool one_wave = (int64_t)first->schedule.tiles * r->cluster <= r->resident;
  const int readers[] = {first->schedule.tiles_n, first->schedule.tiles_m};
  for (tb_side side = TB_A; side <= TB_B; side++)
    p->read_once[side] = readers[side] <= (one_wave ? 2 : 1) && !first->prefetched[side].bytes &&
                         tb_task_matrices(&r->task, side) == r->task.count;
  if (!r->blocks[TB_PREPARE] && !first->alpha.on_device && !first->prefetched[TB_A].bytes &&
      !r->decision.config.middle)
    p->prefetched_tiles = r->decision.config.stages;
  if (r->decision.config.middle) TB_TRY(encode_input(c, TB_B, &p->gemm[1], false, 0, &p->second_b_map));
  for (tb_side side = TB_A; side <= TB_B; side++) {
    TB_TRY(encode_input(c, side, first, p->read_once[side], 0, &p->maps[side]));
    if (r->spare_rows[side])
      TB_TRY(encode_input(c, side, first, p->read_once[side], r->spare_rows[side], &p->edge_maps[side]));
  }
  return TILEBED_OK;
}

/* `last` is the set of parameters that has D. */
static tilebed_status add_hopper_parameters(const call *c, sm90_parameters *p, const gemm_parameters *last) {
  const tb_route *r = c->route;
  p->prefetched_tiles = 0;
  p->spare_rows[TB_A] = r->spare_rows[TB_A], p->spare_rows[TB_B] = r->spare_rows[TB_B];
  p->has_maps = r->maps_inputs;
  if (r->maps_inputs) TB_TRY(map_inputs(c, p));
  if (r->register_epilogue != STORE_BY_TMA) return TILEBED_OK;
  const tb_tensor_shape shape = {.element_bytes = tb_type_bytes(r->task.types.d),
                                 .line_length = last->n,
                                 .lines = last->m,
                                 .matrices = r->task.count,
                                 .swizzle_bytes = r->decision.geometry.store_bytes,
                                 .box_lines = 16};
  return encode(c, &last->d, shape, &p->d_map);
}

/* The plain kernel reads the caller's operands, and learns from the split's flags which regions are its own.
 */
static tilebed_status fall_back(const call *c, const tb_order *order, const gemm_parameters *split) {
  multistage_parameters p;
  p.gemm[0] = tb_gemm_arguments(c->route, order, 0, NULL);
  p.gemm[0].schedule = c->route->other_schedule;
  p.gemm[0].unsafe[TB_A] = split->unsafe[TB_A], p.gemm[0].unsafe[TB_B] = split->unsafe[TB_B];
  return launch(c, TB_FALL_BACK, &p, sizeof p);
}

/* Queues the phase before it, if there is one. */
static tilebed_status make_multiply(const call *c, const tb_order *order, u8 *workspace,
                                    tb_multiply_launch *m) {
  gemm_parameters *gemm = m->parameters.gemm;
  const int sets = order->form == TB_FORM_PLAIN ? 1 : 2;
  for (int set = 0; set < sets; set++) gemm[set] = tb_gemm_arguments(c->route, order, set, workspace);
  if (c->route->blocks[TB_PREPARE]) TB_TRY(prepare(c, workspace, gemm));
  m->launch = launch_of(c, TB_MULTIPLY);
  m->is_hopper = c->route->decision.config.kind == TB_WGMMA;
  return m->is_hopper ? add_hopper_parameters(c, &m->parameters, &gemm[sets - 1]) : TILEBED_OK;
}

static call call_of(tb_device *device, const tb_loaded_route *loaded, const tb_order *order) {
  return (call){device, loaded, &loaded->route, tb_order_main(order)->problem.stream};
}

tilebed_status tb_make_only_launch(tb_device *device, const tb_loaded_route *loaded, const tb_order *order,
                                   tb_multiply_launch *launch) {
  const call c = call_of(device, loaded, order);
  return make_multiply(&c, order, NULL, launch);
}

tilebed_status tb_launch_multiply(tb_device *device, const tb_multiply_launch *launch) {
  const sm90_parameters *p = &launch->parameters;
  return launch->is_hopper ? send(device, launch->launch, p, sizeof *p)
                           : send(device, launch->launch, p->gemm, sizeof p->gemm);
}

tilebed_status tb_launch_route(tb_device *device, const tb_loaded_route *loaded, const tb_order *order,
                               void *workspace) {
  const tb_config *config = &loaded->route.decision.config;
  const call c = call_of(device, loaded, order);
  tb_multiply_launch multiply;
  const gemm_parameters *gemm = multiply.parameters.gemm;
  TB_TRY(make_multiply(&c, order, workspace, &multiply));
  TB_TRY(tb_launch_multiply(device, &multiply));
  if (c.route->blocks[TB_FALL_BACK]) TB_TRY(fall_back(&c, order, gemm));
  if (!c.route->blocks[TB_REDUCE]) return TILEBED_OK;
  const reduce_parameters reduce = {*gemm,
                                    {config->tile.m, config->tile.n, config->cluster.m, config->cluster.n}};
  return launch(&c, TB_REDUCE, &reduce, sizeof reduce);
}
