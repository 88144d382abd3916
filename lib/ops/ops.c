/* The table of operations. */
#include "config/operation.h"

extern const tb_operation tb_planar, tb_b2b, tb_fprop, tb_dgrad, tb_wgrad, tb_level3, tb_level3_complex,
    tb_sparse, tb_xor, tb_linear;

const tb_operation *const tb_operations[] = {&tb_gemm,   &tb_planar, &tb_b2b,    &tb_fprop,
                                             &tb_dgrad,  &tb_wgrad,  &tb_level3, &tb_level3_complex,
                                             &tb_sparse, &tb_xor,    &tb_linear, NULL};
