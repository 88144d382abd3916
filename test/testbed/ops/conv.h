/* A convolution's own fields, which the testbed's problems and calls hold in `op_fields`. */
#ifndef TB_TESTBED_OPS_CONV_H
#define TB_TESTBED_OPS_CONV_H

#include "testbed/sweep/builder.h"

#include <tilebed/conv.h>

typedef struct {
  tilebed_conv_shape shape;
  int64_t pad;    /* elements after each pixel of A's images */
  int64_t offset; /* elements by which they are misaligned */
} tb_conv_fields;

/* Whether it is a data gradient with a stride, whose kernels may skip the taps that miss a pixel. */
bool tb_conv_has_phases(int op, const tilebed_conv_shape *shape);

/* tb_op_module.add_part: turns the m, n and k that a recipe chose into a convolution of about that size. */
void tb_conv_choose_shape(tb_builder *builder, tb_builder *spare);
extern const tb_recipe tb_conv_recipes[];
tilebed_conv_pass tb_conv_pass_of(int op);

#endif
