#include "plan/parameters.h"

#include "base/arithmetic.h"
#include "config/sparse.h"

#include <assert.h>

static_assert(sizeof(product) == sizeof(tilebed_group), "kernels read tilebed_group as a product");
static_assert((int)ACTIVATION_GELU_TANH == (int)TILEBED_GELU_TANH,
              "kernels number the activations as tilebed.h does");

/* Strided and contiguous indices, unlike rows and columns, stay what they are when the operands are swapped.
 */
static vector_parameters vector_of(tilebed_vector v, bool d_is_row_major) {
  const tilebed_axis strided = d_is_row_major ? TILEBED_PER_ROW : TILEBED_PER_COLUMN;
  return (vector_parameters){v.data, v.batch_stride, v.axis == strided,
                             v.axis != strided && v.axis != TILEBED_PER_TENSOR};
}

/* The bytes from an operand's first to its last, or 0 where gaps make up much of them. */
static int64_t dense_span(const tb_problem_key *t, tb_side side, const matrix_parameters *x) {
  const int64_t strided_extent = tb_key_strided_extent(t, side), length = tb_key_contiguous_extent(t, side),
                matrices = tb_key_matrices(t, side);
  const int64_t span = (matrices - 1) * x->batch_stride + (strided_extent - 1) * x->ld + length;
  return (double)span > 1.25 * (double)strided_extent * (double)length * (double)matrices
             ? 0
             : tb_bytes_of(tb_input_type(t->types, side), span);
}

void tb_prefetch_operands(const tb_launch_plan *plan, int64_t skipped, gemm_parameters *gemm) {
  if (!tb_config_repacks(&plan->decision.config) || gemm->alpha.on_device || !plan->key.k) return;
  for (tb_side side = TB_A; side <= TB_B; side++) {
    const matrix_parameters *x = side == TB_A ? &gemm->a : &gemm->b;
    const int64_t span = dense_span(&plan->key, side, x) >> tb_is_compressed(&plan->decision.config, side);
    if (plan->copies[side].needed || span <= skipped) continue;
    const int64_t share = tb_round_up(tb_divide_up(span, plan->blocks[TB_MAINLOOP]), PREFETCH_BYTES);
    gemm->prefetched[side] = (prefetch_parameters){(const u8 *)x->data + skipped, span - skipped, (int)share};
  }
}

gemm_parameters tb_gemm_parameters(const tb_binding *binding, int set) {
  const tb_launch_plan *plan = &binding->loaded->plan;
  const tb_op_args *op = binding->args;
  const tb_gemm_args *args = &op->products[set];
  const tilebed_problem *p = &args->problem;
  const bool swapped = plan->decision.swapped, d_is_row_major = p->d.layout != TILEBED_COLUMN_MAJOR;
  const bool writes_intermediate = !args->writes_d;
  const tilebed_input *a = swapped ? &p->b : &p->a, *b = swapped ? &p->a : &p->b;
  gemm_parameters gemm = {
      .m = swapped ? p->n : p->m,
      .n = swapped ? p->m : p->n,
      .k = p->k,
      .a = {a->data, a->ld, a->batch_stride},
      .b = {b->data, b->ld, b->batch_stride},
      .c = {args->reads_c ? p->c.data : NULL, p->c.ld, p->c.batch_stride},
      .d = {p->d.data, writes_intermediate ? 0 : p->d.ld, p->d.batch_stride},
      .alpha = {args->alpha_bits, p->device_alpha},
      .beta = {args->beta_bits, p->device_beta},
      .schedule = writes_intermediate ? plan->other_schedule : plan->schedule,
      .has_epilogue_ops = p->scale_a.data || p->scale_b.data || p->bias.data || p->activation,
      .activation = (int)p->activation,
      .partial_sums = plan->blocks[TB_REDUCE] ? binding->workspace + plan->partial_sums_at : NULL,
      .groups = (const product *)p->batch.groups,
      .scales = {vector_of(p->scale_a, d_is_row_major), vector_of(p->scale_b, d_is_row_major)},
      .bias = vector_of(p->bias, d_is_row_major),
      .epilogue_data = p->epilogue.data,
      .groups_swapped = swapped,
      .bias_is_scalar = p->bias.type != p->d.type,
      .d_is_row_major = d_is_row_major};
  if (op->operation->bind) op->operation->bind(binding, gemm.own);
  if (tb_key_is_small(&plan->key)) tb_prefetch_operands(plan, 0, &gemm);
  return gemm;
}

alpha_parameters tb_alpha_parameters(const tb_launch_plan *plan, const gemm_parameters *gemm) {
  return (alpha_parameters){gemm->alpha.on_device, (int)tb_scalar_type(plan->key.types)};
}

void tb_add_reduction(const tb_binding *binding, const gemm_parameters *gemm, tb_launch_list *list) {
  const tb_launch_plan *plan = &binding->loaded->plan;
  const tb_config *c = &plan->decision.config;
  if (!plan->blocks[TB_REDUCE]) return;
  const reduce_parameters p = {*gemm, {c->tile.m, c->tile.n, c->cluster.m, c->cluster.n}};
  tb_add_launch(list, binding, TB_REDUCE, &p, sizeof p);
}

tilebed_status tb_encode_matrix(tb_device *device, const matrix_parameters *matrix, tb_tensor_shape shape,
                                tensor_map *map) {
  shape.base = matrix->data;
  if (!matrix->batch_stride) shape.matrices = 1;
  shape.line_stride_bytes = matrix->ld * shape.element_bytes;
  shape.matrix_stride_bytes =
      matrix->batch_stride ? matrix->batch_stride * shape.element_bytes : shape.line_stride_bytes;
  return device->calls->encode_tensor_map(device, &shape, map);
}
