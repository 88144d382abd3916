#include "plan/arguments.h"

#include "base/arithmetic.h"

#include <assert.h>
#include <limits.h>
#include <math.h>

static_assert(sizeof(product) == sizeof(tilebed_group), "kernels read tilebed_group as a product");
static_assert((int)ACTIVATION_SILU == (int)TILEBED_SILU, "kernels number the activations as tilebed.h does");

enum { LEAD_BYTES = 2 << 20, SMALL_ADDEND_BYTES = 4 << 20 };

/* Lines and positions, unlike rows and columns, stay what they are when the operands are swapped. */
static vector_parameters vector_of(tilebed_vector v, bool d_is_row_major) {
  const tilebed_axis per_line = d_is_row_major ? TILEBED_PER_ROW : TILEBED_PER_COLUMN;
  return (vector_parameters){v.data, v.batch_stride, v.axis == per_line,
                             v.axis != per_line && v.axis != TILEBED_PER_TENSOR};
}

/* The bytes from an operand's first to its last, or 0 where gaps make up much of them. */
static int64_t dense_span(const tb_task *t, tb_side side, const matrix_parameters *x) {
  const int64_t lines = tb_task_lines(t, side), length = tb_task_line_length(t, side),
                matrices = tb_task_matrices(t, side);
  const int64_t span = (matrices - 1) * x->batch_stride + (lines - 1) * x->ld + length;
  return (double)span > 1.25 * (double)lines * (double)length * (double)matrices
             ? 0
             : span * tb_type_bytes(t->types.a);
}

/* Small operands are fetched whole, while the stream's earlier kernel still runs. In a long batch, a direct
 * block fetches for one that starts about a microsecond later. */
static void choose_prefetch(const tb_route *route, gemm_parameters *gemm) {
  const tb_task *t = &route->task;
  const tb_config *config = &route->decision.config;
  const int64_t skipped = tb_task_is_small(t) ? 0 : LEAD_BYTES;
  if (!tb_config_prepares(config) || config->split || gemm->alpha.on_device || !t->k) return;
  if (skipped && !config->direct) return;
  for (tb_side side = TB_A; side <= TB_B; side++) {
    const matrix_parameters *x = side == TB_A ? &gemm->a : &gemm->b;
    const int64_t span = dense_span(t, side, x);
    if (route->repacks[side].needed || span <= skipped) continue;
    const int64_t share = tb_round_up(tb_divide_up(span, route->blocks[TB_MULTIPLY]), PREFETCH_BYTES);
    gemm->prefetched[side] = (prefetch_parameters){(const u8 *)x->data + skipped, span - skipped, (int)share};
  }
}

/* A small C is prefetched at once. Another is spread over the k tiles after the ring has filled, but for the
 * last few. */
static int pace_addend(const tb_route *route) {
  const tb_config *config = &route->decision.config;
  const int steps = route->schedule.k_tiles - config->stages - 2;
  if (!route->register_epilogue || tb_task_output_bytes(&route->task) <= SMALL_ADDEND_BYTES || steps < 4)
    return 0;
  return (int)tb_divide_up(config->tile.m, steps);
}

// NOLINTNEXTLINE(readability-non-const-parameter): the kernel writes through `workspace`
gemm_parameters tb_gemm_arguments(const tb_route *route, const tb_order *order, int set, u8 *workspace) {
  const tb_request *request = &order->requests[set];
  const tilebed_problem *p = &request->problem;
  const bool swapped = route->decision.swapped, d_is_row_major = p->d.layout != TILEBED_COLUMN_MAJOR;
  const bool fills_middle = !request->writes_d;
  const tilebed_input *a = swapped ? &p->b : &p->a, *b = swapped ? &p->a : &p->b;
  gemm_parameters gemm = {
      .m = swapped ? p->n : p->m,
      .n = swapped ? p->m : p->n,
      .k = p->k,
      .a = {a->data, a->ld, a->batch_stride},
      .b = {b->data, b->ld, b->batch_stride},
      .c = {request->reads_c ? p->c.data : NULL, p->c.ld, p->c.batch_stride},
      .d = {p->d.data, fills_middle ? 0 : p->d.ld, p->d.batch_stride},
      .alpha = {request->alpha_bits, p->device_alpha},
      .beta = {request->beta_bits, p->device_beta},
      .schedule = fills_middle ? route->other_schedule : route->schedule,
      .register_epilogue = fills_middle ? route->store_middle_quickly : route->register_epilogue,
      .source_prefetch_rows = request->beta_bits ? pace_addend(route) : 0,
      .has_epilogue_ops = p->scale_a.data || p->scale_b.data || p->bias.data || p->activation,
      .activation = (int)p->activation,
      .partial_sums = route->blocks[TB_REDUCE] ? workspace + route->partial_sums_at : NULL,
      .groups = (const product *)p->batch.groups,
      .sizes = {(const s64 *)(swapped ? order->sizes.n : order->sizes.m),
                (const s64 *)(swapped ? order->sizes.m : order->sizes.n), (const s64 *)order->sizes.k},
      .scales = {vector_of(p->scale_a, d_is_row_major), vector_of(p->scale_b, d_is_row_major)},
      .bias = vector_of(p->bias, d_is_row_major),
      .epilogue_data = p->epilogue.data,
      .groups_swapped = swapped,
      .bias_is_scalar = p->bias.type != p->d.type,
      .d_is_row_major = d_is_row_major};
  choose_prefetch(route, &gemm);
  return gemm;
}

static alpha_parameters alpha_of(const tb_route *route, const gemm_parameters *gemm) {
  return (alpha_parameters){gemm->alpha.on_device, (int)tb_scalar_type(route->task.types)};
}

// NOLINTNEXTLINE(readability-non-const-parameter): the kernel writes through `workspace`
static repack_job repack_job_of(const tb_route *route, tb_side side, u8 *workspace,
                                matrix_parameters *operand) {
  const tb_task *task = &route->task;
  const tb_repack *repack = &route->repacks[side];
  const int bytes = tb_type_bytes(task->types.a);
  if (!repack->needed) return (repack_job){0};
  const repack_job job = {.from = operand->data,
                          .to = workspace + repack->at,
                          .rows = tb_task_lines(task, side),
                          .contiguous_bytes = tb_task_line_length(task, side) * bytes,
                          .from_stride = operand->ld * bytes,
                          .from_matrix_stride = operand->batch_stride * bytes,
                          .to_stride = repack->stride_bytes,
                          .to_matrix_stride = repack->matrix_bytes,
                          .warps_across = repack->warps_across,
                          .warps_down = repack->warps_down,
                          .warps = repack->warps_across * repack->warps_down * tb_task_matrices(task, side),
                          .lanes_across = repack->lanes_across,
                          .transpose = repack->transposed};
  *operand = (matrix_parameters){job.to, job.to_stride / bytes,
                                 operand->batch_stride ? job.to_matrix_stride / bytes : 0};
  return job;
}

repack_parameters tb_repack_arguments(const tb_route *route, u8 *workspace, gemm_parameters *gemm) {
  return (repack_parameters){
      {repack_job_of(route, TB_A, workspace, &gemm->a), repack_job_of(route, TB_B, workspace, &gemm->b)},
      alpha_of(route, gemm)};
}

/* The parts become a batch of matrices. */
// NOLINTNEXTLINE(readability-non-const-parameter): the kernel writes through `workspace`
static limbs_job split_job_of(const tb_route *route, tb_side side, u8 *workspace, gemm_parameters *gemm) {
  matrix_parameters *operand = side == TB_A ? &gemm->a : &gemm->b;
  const tb_parts *parts = &route->parts[side];
  const bool k_major = tb_is_k_major(side, route->task.inputs[side].layout);
  const int bytes = 4 / route->decision.geometry.parts;
  const limbs_job job = {.from = operand->data,
                         .rows = side == TB_A ? gemm->m : gemm->n,
                         .row_step = k_major ? operand->ld : 1,
                         .k_step = k_major ? 1 : operand->ld,
                         .to = workspace + parts->at,
                         .to_stride = parts->stride_bytes,
                         .limb_stride = parts->part_bytes,
                         .scales = (f32 *)(workspace + parts->scales_at),
                         .unsafe = workspace + parts->flags_at,
                         .strips = parts->strips};
  *operand = (matrix_parameters){job.to, job.to_stride / bytes, job.limb_stride / bytes};
  if (route->task.types.a != TILEBED_F32) return job;
  const bool per_line = (side == TB_A) == (route->task.d.layout == TILEBED_ROW_MAJOR);
  gemm->limb_scales[side] = (vector_parameters){job.scales, 0, per_line, !per_line};
  gemm->unsafe[side] = (const u64 *)job.unsafe;
  return job;
}

/* docs/numerics.md derives the limits on a row. */
limbs_parameters tb_split_arguments(const tb_route *route, u8 *workspace, gemm_parameters *gemm) {
  return (limbs_parameters){
      .jobs = {split_job_of(route, TB_A, workspace, gemm), split_job_of(route, TB_B, workspace, gemm)},
      .k = gemm->k,
      .widest_range = (53 + ilogb((double)TB_MAX(TB_MIN(gemm->k, 8192), 1))) / 2,
      .fewest_terms = gemm->k < LEAST_SAFE_K ? INT_MAX : 128,
      .alpha = alpha_of(route, gemm)};
}
