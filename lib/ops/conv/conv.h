/* The three passes of a convolution. kernels/conv_parameters.h says which GEMM each one is. */
#ifndef TB_OPS_CONV_CONV_H
#define TB_OPS_CONV_CONV_H

#include "config/operation.h"

#include <tilebed/conv.h>

extern const tb_operation tb_fprop, tb_dgrad, tb_wgrad;

typedef struct {
  const tb_operation *operation;
  tilebed_layout a, b, d;
} tb_conv_form;

/* By tilebed_conv_pass. */
extern const tb_conv_form tb_conv_forms[3];

tilebed_status tb_conv_check_types(tilebed_conv_pass pass, tb_types types);

#endif
