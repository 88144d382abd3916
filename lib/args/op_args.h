/* The arguments of a public call of any operation, checked, and held as one or two plain products: one for
 * each plane, or for each product of a chain. Where a host alpha is 0, so is k. */
#ifndef TB_ARGS_OP_ARGS_H
#define TB_ARGS_OP_ARGS_H

#include "args/accesses.h"
#include "config/operation.h"

#include <stdalign.h>

typedef struct tb_op_args {
  const tb_operation *operation;
  bool conjugate[2]; /* A and B */
  int options[TB_OPTIONS];
  alignas(8) unsigned char own[192]; /* a struct that only the operation knows; it starts undefined */
  tb_gemm_args products[2];
} tb_op_args;

/* The product that has the caller's D, and the choice, the workspace and the stream. */
static inline const tb_gemm_args *tb_main_args(const tb_op_args *op) {
  return &op->products[op->operation->products - 1];
}

/* Of the plain product. Fails with the field, its value and the rule that it breaks. */
tilebed_status tb_plain_args(const tilebed_problem *problem, tb_op_args *op);

/* Any other operation starts, makes each of its products with tb_gemm_args_make and adds it, and then checks
 * the writes. */
void tb_op_args_start(tb_op_args *op, const tb_operation *operation, tb_accesses *all);
tilebed_status tb_op_args_add(tb_accesses *all, const char *part, tb_gemm_args *args);
tilebed_status tb_op_args_check_writes(tb_accesses *all, const tb_op_args *op);

/* Messages start with a field's name. After a failure, this puts `part` before that, to say whose field it
 * is. */
tilebed_status tb_in_part(const char *part, tilebed_status status);

#endif
