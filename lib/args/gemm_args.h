/* A caller's problem, checked and with every default filled in. */
#ifndef TB_ARGS_GEMM_ARGS_H
#define TB_ARGS_GEMM_ARGS_H

#include "base/types.h"

typedef struct {
  /* Types, leading dimensions and axes are explicit, and a single problem has a count of 1. `alpha` and
   * `beta` are NULL. */
  tilebed_problem problem;
  uint64_t alpha_bits, beta_bits; /* in the scalar type */
  bool empty;                     /* D has no elements */
  bool reads_a, reads_b, reads_c, writes_d;
} tb_gemm_args;

/* Checks all but the memory, which accesses.h does. Fails with the field, its value and the rule that it
 * breaks. */
tilebed_status tb_gemm_args_make(const tilebed_problem *problem, tb_gemm_args *args);

static inline tb_types tb_types_of(const tilebed_problem *p) {
  return (tb_types){p->a.type, p->b.type, p->d.type, p->accumulator};
}

#endif
