#include "args/op_args.h"

#include "base/error.h"

tilebed_status tb_in_part(const char *part, tilebed_status status) {
  return status == TILEBED_OK || !*part ? status : TB_FAIL(status, "%s%s", part, tilebed_last_error());
}

void tb_op_args_start(tb_op_args *op, const tb_operation *operation, tb_accesses *all) {
  op->operation = operation;
  op->conjugate[0] = op->conjugate[1] = false;
  for (int i = 0; i < TB_OPTIONS; i++) op->options[i] = 0;
  all->count = 0;
  all->is_complex = false;
}

tilebed_status tb_op_args_add(tb_accesses *all, const char *part, tb_gemm_args *args) {
  all->part = part;
  TB_TRY(tb_in_part(part, tb_accesses_add_gemm(all, args)));
  if (!args->reads_b) args->problem.k = 0;
  return TILEBED_OK;
}

tilebed_status tb_op_args_check_writes(tb_accesses *all, const tb_op_args *op) {
  const tb_gemm_args *main = tb_main_args(op);
  return main->empty ? TILEBED_OK : tb_accesses_check_writes(all, &main->problem);
}

tilebed_status tb_plain_args(const tilebed_problem *problem, tb_op_args *op) {
  tb_accesses all;
  tb_op_args_start(op, tb_operations[0], &all);
  TB_TRY(tb_gemm_args_make(problem, op->products));
  TB_TRY(tb_op_args_add(&all, "", op->products));
  return tb_op_args_check_writes(&all, op);
}
