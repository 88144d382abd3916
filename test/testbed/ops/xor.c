/* The product of 1-bit matrices by exclusive or. */
#include "reference/xor.h"
#include "reference/numbers.h"
#include "testbed/harness/product.h"
#include "testbed/sweep/builder.h"

#include <tilebed/xor.h>

static tilebed_status check(const tb_subject *subject, const tb_problem *problem) {
  (void)subject;
  TB_REQUIRE(!problem->projected, "exclusive or is not linear, so it is neither projected nor timed");
  return TILEBED_OK;
}

static tilebed_status run(tilebed_handle *handle, const tb_call *call, tilebed_plan **plan) {
  return plan ? tilebed_xor_plan_create(handle, call->parts, plan) : tilebed_xor_gemm(handle, call->parts);
}

static tilebed_status sum(const tb_product *p, bool on_device, double *sums) {
  tb_view (*view_of)(const tb_buffers *, tb_operand, int64_t) =
      on_device ? tb_buffers_live : tb_buffers_image;
  const tb_reference_problem args = {p->m,
                                     p->n,
                                     p->k,
                                     view_of(p->buffers, TB_A, p->index),
                                     view_of(p->buffers, TB_B, p->index),
                                     .d = tb_view_of_doubles(sums, p->n)};
  return on_device ? tb_device_xor(&p->oracle->reference, &args) : tb_host_status(tb_host_xor(&args));
}

static void choose(tb_problem *problem, tb_random *random, int64_t run) {
  problem->types =
      tb_types_with_defaults((tb_types){.a = TILEBED_B1, .d = run % 2 ? TILEBED_F32 : TILEBED_S32});
  tb_set_layouts(problem, tb_layouts_parse(tb_random_chance(random, 50) ? "tnt" : "tnn"));
  problem->batching = tb_random_chance(random, 30) ? TILEBED_STRIDED : TILEBED_SINGLE;
}

static int oldest_arch(tilebed_type a) {
  (void)a;
  return 75;
}

static void add_part(tb_builder *builder, tb_builder *spare) {
  (void)spare;
  tb_problem *problem = &builder->problem;
  if (problem->projected)
    tb_set_size(builder, TB_MIN(problem->m, 300), TB_MIN(problem->n, 300), TB_MIN(problem->k, 1000));
  problem->projected = false;
}

const tb_op_module tb_xor_module = {
    .fields = (const tb_field[]){{0}},
    .features = ~(uint32_t)(TILEBED_HAS_ARRAY | TILEBED_HAS_GROUPED),
    .takes_workspace = true,
    .splits_k = true,
    .check = check,
    TB_ONE_PRODUCT,
    .run = run,
    .sum = sum,
    .choose = choose,
    .oldest_arch = oldest_arch,
    .add_part = add_part,
};
