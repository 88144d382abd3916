/* The product of 1-bit matrices by xor.popc. The zeros that fill a ragged tile are equal, and so add nothing.
 */
#include "api/plan.h"
#include "base/arithmetic.h"
#include "base/error.h"
#include "config/tiles.h"
#include "dispatch/op_plan.h"

#include <tilebed/xor.h>

extern const tb_operation tb_xor;

/* clang-format off */
static const tb_tile tiles[] = {
  /* operation, devices, class, inputs, m, n, k bytes, second shape, stages, uses, presets, intermediate n */
  {&tb_xor, 80, TB_LATER, TB_MMA, TB_B1, 128, 64, 64, {32, 32, 1}, 4, TB_STRIDED, 0, 0},
  {&tb_xor, 75, 75,       TB_MMA, TB_B1,  64, 64, 64, {32, 32, 1}, 0, TB_STRIDED, 0, 0},
};
/* clang-format on */

static tilebed_status check_type(tilebed_type type) {
  TB_REQUIRE(type == TILEBED_B1, "a.type is %s, but exclusive or takes b1", tb_type_name(type));
  return TILEBED_OK;
}

static tilebed_status complete(tb_config *config) { return check_type(config->types.a); }

static void define(const tb_config *config, tb_program *program) {
  (void)config;
  tb_program_define_number(program, "XOR_POPCOUNT", 1);
}

const tb_operation tb_xor = {.name = "xor",
                             .words = {[TILEBED_SINGLE] = "GemmXor"},
                             .tiles = tiles,
                             .tile_count = TB_COUNT(tiles),
                             .planes = 1,
                             .products = 1,
                             .splits_k = true,
                             .repacks = true,
                             .swaps = true,
                             .complete = complete,
                             .define = define,
                             .plan = tb_plan_whole,
                             .lower = tb_lower_whole,
                             .explain = tb_explain_whole};

static tilebed_status make_args(const tilebed_problem *problem, tb_op_args *op) {
  TB_TRY(tb_plain_args(problem, op));
  TB_REQUIRE(tb_is_strided(problem->batch.kind),
             "batch.kind must be TILEBED_SINGLE or TILEBED_STRIDED for exclusive or");
  op->operation = &tb_xor;
  return check_type(op->products->problem.a.type);
}

tilebed_status tilebed_xor_gemm(tilebed_handle *handle, const tilebed_problem *problem) {
  tb_op_plan plan;
  return tb_op_call(handle, make_args(problem, &plan.args), &plan);
}

tilebed_status tilebed_xor_plan_create(tilebed_handle *handle, const tilebed_problem *problem,
                                       tilebed_plan **plan) {
  tb_op_args args;
  return tb_create_plan(handle, make_args(problem, &args), &args, NULL, plan);
}
