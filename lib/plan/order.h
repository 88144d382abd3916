/* An order: a public call of any form, checked and held as one or two plain requests.
 *
 *               requests[0]          requests[1]
 *   plain       the problem
 *   planar      the real parts       the imaginary parts, of alpha and beta too
 *   b2b         the first product    the second, which has the choice, the workspace and the stream
 *
 * Where a host alpha is 0, so is k. */
#ifndef TB_PLAN_ORDER_H
#define TB_PLAN_ORDER_H

#include "plan/request.h"

typedef enum { TB_FORM_PLAIN, TB_FORM_PLANAR, TB_FORM_B2B } tb_form;

typedef struct {
  tb_form form;
  bool conjugate[2]; /* A and B */
  tilebed_sizes sizes;
  tb_request requests[2];
} tb_order;

/* Each fails with the field, its value and the rule that it breaks. */
tilebed_status tb_order_plain(const tilebed_problem *problem, tb_order *order);
tilebed_status tb_order_planar(const tilebed_planar_problem *problem, tb_order *order);
tilebed_status tb_order_b2b(const tilebed_b2b_problem *problem, tb_order *order);

/* The request that has the caller's D. */
static inline const tb_request *tb_order_main(const tb_order *order) {
  return &order->requests[order->form == TB_FORM_B2B];
}

#endif
