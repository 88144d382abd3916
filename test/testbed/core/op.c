#include "testbed/core/op.h"

#include "config/operation.h"
#include "testbed/core/geometry.h"

#include <string.h>

int tb_op_declared_by(const tilebed_subject *declared) {
  for (int op = TB_PLAIN_GEMM + 1; tb_op_modules[op]; op++)
    if (tb_op_modules[op]->is_declared_by && tb_op_modules[op]->is_declared_by(declared)) return op;
  return TB_PLAIN_GEMM;
}

int tb_op_of_kernel(const tb_config *config) {
  for (int op = TB_PLAIN_GEMM + 1; tb_op_modules[op]; op++)
    if (strcmp(tb_op_names[op], config->operation->name) == 0) return op;
  return TB_PLAIN_GEMM;
}

tb_problem tb_problem_part(const tb_problem *problem, tb_part part) {
  return tb_op_of(problem)->part ? tb_op_of(problem)->part(problem, part) : *problem;
}

bool tb_is_given(const tb_problem *problem, tb_part part, tb_operand operand) {
  const bool is_intermediate =
      tb_op_of(problem)->has_intermediate && operand == (part == TB_MAIN ? TB_A : TB_D);
  return tb_owner_of(problem, operand) == operand && !is_intermediate;
}

tb_own_tensor tb_own_tensor_of(const tb_problem *problem, int index) {
  tb_own_tensor tensors[TB_OWN_TENSORS] = {0};
  if (tb_op_of(problem)->own_tensors) tb_op_of(problem)->own_tensors(problem, tensors);
  return tensors[index];
}

double tb_problem_flops(const tb_problem *problem) {
  const tb_op_module *op = tb_op_of(problem);
  if (!op->parts) return 2 * (double)problem->m * (double)problem->n * (double)problem->k;
  double products = 0;
  for (int part = 0; part < op->parts; part++) {
    const tb_problem own = tb_problem_part(problem, (tb_part)part);
    products += (double)own.m * (double)own.n * (double)own.k;
  }
  return 2 * products * op->steps / op->parts * (double)tb_product_count(problem);
}

double tb_problem_bytes(const tb_problem *problem) {
  double bits = 0;
  for (int part = 0; part < tb_op_of(problem)->parts; part++) {
    const tb_problem own = tb_problem_part(problem, (tb_part)part);
    const double m = (double)own.m, n = (double)own.n, k = (double)own.k;
    bits +=
        tb_is_given(&own, (tb_part)part, TB_A) * m * k * tb_type_bits(own.types.a) +
        k * n * tb_type_bits(own.types.b) +
        tb_is_given(&own, (tb_part)part, TB_D) * m * n * tb_type_bits(own.types.d) * (1 + tb_has_beta(&own));
  }
  return bits / 8 * (double)tb_product_count(problem);
}

tilebed_problem tb_bare_arguments(const tb_problem *part, const char *kernel, void *const data[TB_OPERANDS]) {
  tb_storage s[TB_OPERANDS];
  for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++) {
    s[operand] = tb_storage_of(part, operand);
    if (part->batching != TILEBED_STRIDED) s[operand].batch_stride = 0;
    if (part->interleaved) s[operand].layout = TILEBED_INTERLEAVED_32;
  }
  return (tilebed_problem){.m = part->m,
                           .n = part->n,
                           .k = part->k,
                           .a = {data[TB_A], s[TB_A].type, s[TB_A].layout, s[TB_A].ld, s[TB_A].batch_stride},
                           .b = {data[TB_B], s[TB_B].type, s[TB_B].layout, s[TB_B].ld, s[TB_B].batch_stride},
                           .c = {data[TB_C], s[TB_C].ld, s[TB_C].batch_stride},
                           .d = {data[TB_D], s[TB_D].type, s[TB_D].layout, s[TB_D].ld, s[TB_D].batch_stride},
                           .accumulator = part->types.accumulator,
                           .alpha = &part->alpha,
                           .beta = &part->beta,
                           .activation = part->activation,
                           .math = part->math,
                           .batch = {.kind = part->batching, .count = part->count},
                           .choice = {.kernel = kernel,
                                      .tiling = part->tiling,
                                      .split_k = (int32_t)part->split_k,
                                      .stream_k = part->stream_k}};
}

tb_call tb_bare_call(const tb_problem *problem) {
  tb_call call = {problem->op, .conjugate_a = problem->conjugate_a, .conjugate_b = problem->conjugate_b};
  memcpy(call.op_fields, problem->op_fields, sizeof call.op_fields);
  return call;
}
