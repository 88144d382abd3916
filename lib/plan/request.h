/* A caller's problem, checked and with every default filled in. */
#ifndef TB_PLAN_REQUEST_H
#define TB_PLAN_REQUEST_H

#include "base/types.h"

typedef struct {
  /* Types, leading dimensions and axes are explicit, and a single problem has a count of 1. `alpha` and
   * `beta` are NULL. */
  tilebed_problem problem;
  uint64_t alpha_bits, beta_bits; /* in the scalar type */
  bool empty;                     /* D has no elements */
  bool reads_a, reads_b, reads_c, writes_d;
} tb_request;

/* Checks all but the memory, which accesses.h does. Fails with the field, its value and the rule that it
 * breaks. */
tilebed_status tb_request_make(const tilebed_problem *problem, tb_request *request);

static inline tb_types tb_types_of(const tilebed_problem *p) {
  return (tb_types){p->a.type, p->b.type, p->d.type, p->accumulator};
}

#endif
