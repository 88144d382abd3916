/* The testbed's operations: each one's name in replay lines and problem files, and its module. */
#include "testbed/core/op.h"

// clang-format off
#define OPERATIONS(X) \
  X("gemm", tb_gemm_module) \
  X("fused", tb_b2b_module) \
  X("planar", tb_planar_module) \
  X("complex", tb_complex_module) \
  X("level3", tb_level3_module) \
  X("linear", tb_linear_module) \
  X("fprop", tb_fprop_module) \
  X("dgrad", tb_dgrad_module) \
  X("wgrad", tb_wgrad_module) \
  X("sparse", tb_sparse_module) \
  X("xor", tb_xor_module)
// clang-format on

#define DECLARATION(name, module) extern const tb_op_module module;
#define MODULE(name, module) &(module),
#define NAME(name, module) name,

OPERATIONS(DECLARATION)
const tb_op_module *const tb_op_modules[] = {OPERATIONS(MODULE) NULL};
const char *const tb_op_names[] = {OPERATIONS(NAME) NULL};
