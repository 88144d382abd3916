/* What the modules of complex operations share, whether their parts are planar or interleaved. The main part
 * has the real parts of the matrices and of the scalars, and the other part the imaginary ones. */
#ifndef TB_TESTBED_OPS_COMPLEX_H
#define TB_TESTBED_OPS_COMPLEX_H

#include "testbed/harness/product.h"
#include "testbed/sweep/builder.h"

// clang-format off
#define TB_COMPLEX_FIELDS                                                \
  TB_FIELD(conjugate_a, FLAG, .condition = "when A is conjugated"),      \
  TB_FIELD(conjugate_b, FLAG, .condition = "when B is conjugated"),      \
  TB_FIELD(alpha_i, REAL, .condition = "when alpha is not real"),        \
  TB_FIELD(beta_i, REAL, .condition = "when beta is not real")
// clang-format on

tilebed_status tb_check_complex_scalars(const tb_problem *problem);
/* The problem with its scalars' real and imaginary parts exchanged. */
tb_problem tb_imaginary_part(const tb_problem *problem);
/* Takes back a part's scalars. */
void tb_set_scalar_parts(tb_problem *problem, tb_part part, const tb_problem *from);
/* Gives alpha and beta imaginary parts, at random. */
void tb_make_scalars_complex(tb_builder *builder, const tb_builder *spare);

/* As tb_op_module.sum; and the two halves of apply_linear_terms. */
tilebed_status tb_sum_complex(const tb_product *p, bool on_device, double *sums);
void tb_apply_complex_alpha(const tb_product *p);
void tb_add_complex_source(const tb_product *p);

#endif
