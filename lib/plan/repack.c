#include "plan/repack.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "plan/parameters.h"

/* All but the addresses and the source's strides. */
static repack_job job_of(const tb_launch_plan *plan, tb_side side) {
  const tb_problem_key *key = &plan->key;
  const tb_copy *copy = &plan->copies[side];
  const tilebed_type type = tb_input_type(key->types, side);
  const int bytes = tb_type_bytes(type);
  repack_job job = {.rows = tb_key_strided_extent(key, side),
                    .contiguous_bytes = tb_bytes_of(type, tb_key_contiguous_extent(key, side)),
                    .to_stride = copy->stride_bytes,
                    .to_matrix_stride = copy->matrix_bytes,
                    .lanes_across = copy->transposed ? 8 : 32,
                    .transpose = copy->transposed};
  while (job.lanes_across > 1 && job.lanes_across * 8 >= job.contiguous_bytes) job.lanes_across /= 2;
  const int height = copy->transposed ? 16 / bytes : TB_MIN(16 / bytes, REALIGNED_ROWS);
  job.warps_across = tb_divide_up(job.contiguous_bytes, 16 * job.lanes_across);
  job.warps_down = tb_divide_up(job.rows, height * (32 / job.lanes_across));
  job.warps = job.warps_across * job.warps_down * tb_key_matrices(key, side);
  return job;
}

static tilebed_status plan_copy(tb_launch_plan *plan, tb_side side) {
  const tb_problem_key *key = &plan->key;
  const tb_decision *d = &plan->decision;
  tb_copy *copy = &plan->copies[side];
  copy->transposed = d->geometry.operands[side].k_major != tb_is_k_major(side, key->inputs[side].layout);
  copy->needed = key->k > 0 && (copy->transposed || d->realign[side] ||
                                (d->geometry.loads_by_tma && !tb_is_aligned(key->inputs[side])));
  if (!copy->needed) return TILEBED_OK;
  if (!tb_config_repacks(&d->config))
    return TB_FAIL(
        TILEBED_UNSUPPORTED,
        "only Gemm and GemmBatched repack, so this kernel must have the layouts of the problem's A and B");
  const tilebed_type type = tb_input_type(key->types, side);
  if (copy->transposed && tb_type_bits(type) < 8)
    return TB_FAIL(TILEBED_UNSUPPORTED,
                   "%s is never transposed, so this kernel must have the layout of the problem's %c",
                   tb_type_name(type), "AB"[side ^ d->swapped]);
  const int64_t strided = tb_key_strided_extent(key, side), contiguous = tb_key_contiguous_extent(key, side);
  const int64_t row_bytes = tb_bytes_of(type, copy->transposed ? strided : contiguous);
  /* Rows start on cache lines, unless that would make a large operand much larger. */
  const bool roomy = row_bytes >= (tb_key_is_small(key) ? 96 : 768);
  copy->stride_bytes = tb_round_up(row_bytes, roomy ? 128 : row_bytes > 192 ? 32 : 16);
  if (__builtin_mul_overflow(copy->stride_bytes, copy->transposed ? contiguous : strided,
                             &copy->matrix_bytes))
    copy->matrix_bytes = INT64_MAX;
  TB_TRY(tb_plan_reserve(plan, tb_key_matrices(key, side), copy->matrix_bytes, &copy->at));
  const int64_t blocks = tb_divide_up(job_of(plan, side).warps, REPACK_THREADS / 32);
  plan->blocks[TB_PREPASS] = TB_MIN(plan->blocks[TB_PREPASS] + blocks, INT32_MAX);
  return TILEBED_OK;
}

tilebed_status tb_plan_repack(tb_launch_plan *plan) {
  TB_TRY(plan_copy(plan, TB_A));
  return plan_copy(plan, TB_B);
}

void tb_add_repack(const tb_binding *binding, gemm_parameters *gemm, tb_launch_list *list) {
  const tb_launch_plan *plan = &binding->loaded->plan;
  if (!plan->blocks[TB_PREPASS]) return;
  repack_parameters p = {.alpha = tb_alpha_parameters(plan, gemm)};
  for (tb_side side = TB_A; side <= TB_B; side++) {
    if (!plan->copies[side].needed) continue;
    matrix_parameters *operand = side == TB_A ? &gemm->a : &gemm->b;
    const tilebed_type type = tb_input_type(plan->key.types, side);
    repack_job *job = &p.jobs[side];
    *job = job_of(plan, side);
    job->from = operand->data, job->to = binding->workspace + plan->copies[side].at;
    job->from_stride = tb_bytes_of(type, operand->ld),
    job->from_matrix_stride = tb_bytes_of(type, operand->batch_stride);
    *operand = (matrix_parameters){job->to, tb_elements_in(type, job->to_stride),
                                   operand->batch_stride ? tb_elements_in(type, job->to_matrix_stride) : 0};
  }
  tb_add_launch(list, binding, TB_PREPASS, &p, sizeof p);
}

tilebed_status tb_plan_repack_and_schedule(tb_launch_plan *plan) {
  TB_TRY(tb_plan_repack(plan));
  return tb_plan_schedule(plan);
}
