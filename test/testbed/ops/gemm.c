/* The plain GEMM: D = activation(alpha scale_a scale_b A B + beta C + bias). */
#include "testbed/harness/product.h"
#include "testbed/sweep/builder.h"

static tilebed_status run(tilebed_handle *handle, const tb_call *call, tilebed_plan **plan) {
  return plan ? tilebed_plan_create(handle, call->parts, plan) : tilebed_gemm(handle, call->parts);
}

// NOLINTNEXTLINE(readability-non-const-parameter): the descriptor fixes its type
tilebed_problem tb_only_step(const tb_call *call, int step, double scalars[2]) {
  (void)step, (void)scalars;
  return call->parts[TB_MAIN];
}

static tb_types any_types(tb_random *random, int64_t run) {
  static const tilebed_type inputs[] = {TILEBED_BF16, TILEBED_F32, TILEBED_S8, TILEBED_F16, TILEBED_E4M3,
                                        TILEBED_TF32, TILEBED_F64, TILEBED_U8, TILEBED_F16, TILEBED_E5M2,
                                        TILEBED_S32,  TILEBED_S4,  TILEBED_B1, TILEBED_U4};
  const tilebed_type a = inputs[run % (int64_t)TB_COUNT(inputs)];
  tb_types types;
  do {
    types = (tb_types){.a = a, .b = (tilebed_type)tb_random_between(random, 0, TB_LAST_TYPE)};
    types.d = (tilebed_type)tb_random_between(random, 0, TB_LAST_TYPE);
    if (a == TILEBED_F16 && tb_random_chance(random, 40)) types.accumulator = TILEBED_F16;
    types = tb_types_with_defaults(types);
  } while (tb_types_check(types) != TILEBED_OK);
  return types;
}

static void choose(tb_problem *problem, tb_random *random, int64_t run) {
  static const tilebed_batching kinds[] = {TILEBED_SINGLE, TILEBED_GROUPED, TILEBED_STRIDED,
                                           TILEBED_SINGLE, TILEBED_ARRAY,   TILEBED_SINGLE};
  if (run % 13 == 12) {
    problem->types = tb_types_with_defaults((tb_types){.a = TILEBED_S8});
    problem->interleaved = true;
    problem->b_layout = TILEBED_COLUMN_MAJOR;
    return;
  }
  problem->types = any_types(random, run);
  tb_set_layouts(problem, tb_random_between(random, 0, 7));
  if (tb_type_bits(problem->types.a) < 8)
    problem->a_layout = TILEBED_ROW_MAJOR, problem->b_layout = TILEBED_COLUMN_MAJOR;
  problem->batching = kinds[run % (int64_t)TB_COUNT(kinds)];
  if (tb_random_chance(random, 30))
    problem->tiling = (tilebed_tiling)tb_random_between(random, TILEBED_TILING_SMALL, TILEBED_TILING_WIDE);
  if (problem->types.a == TILEBED_F32 && tb_random_chance(random, 50)) problem->math = TILEBED_MATH_SPLIT;
}

static int oldest_arch(tilebed_type a) { return a == TILEBED_B1 ? 80 : tb_type_bits(a) == 4 ? 75 : 70; }

const tb_op_module tb_gemm_module = {
    .fields = (const tb_field[]){{0}},
    .features = ~0u,
    .takes_workspace = true,
    .splits_k = true,
    TB_ONE_PRODUCT,
    .run = run,
    .sum = tb_sum_real,
    .choose = choose,
    .oldest_arch = oldest_arch,
};
