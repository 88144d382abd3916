/* A product whose A is 2:4 sparse. The references and a GEMM peer see A whole, and the subject gets it
 * compressed. */
#include "reference/sparse.h"
#include "reference/numbers.h"
#include "testbed/harness/product.h"
#include "testbed/sweep/builder.h"

#include <tilebed/sparse.h>

static tilebed_status check(const tb_subject *subject, const tb_problem *problem) {
  (void)subject;
  TB_REQUIRE(problem->a_layout == TILEBED_ROW_MAJOR && !problem->interleaved && !problem->b_is_a,
             "a sparse problem has a row-major A, and no b_is_a");
  TB_REQUIRE(!problem->primed, "a sparse problem is not primed, since junk is no metadata");
  /* A dropped zero meets nothing of B, where the reference's would make a NaN of an infinity. */
  TB_REQUIRE(problem->data != TB_DATA_SPECIAL, "a sparse problem has no special data");
  return TILEBED_OK;
}

static void own_tensors(const tb_problem *problem, tb_own_tensor tensors[TB_OWN_TENSORS]) {
  const int64_t bytes = tilebed_sparse_bytes(problem->types.a, problem->m, problem->k);
  tensors[0] = (tb_own_tensor){"the compressed A", TILEBED_U8, TB_MAX(bytes, 0), .alignment = 64};
}

static tilebed_status encode(tb_device_reference *reference, const tb_call *call, uint64_t seed) {
  const tilebed_problem *p = call->parts;
  TB_REQUIRE(tilebed_sparse_bytes(p->a.type, p->m, p->k) >= 0, "%s", tilebed_last_error());
  tb_sparse_matrix matrix = {p->m,
                             p->k,
                             p->batch.kind ? p->batch.count : 1,
                             tb_matrix_view((void *)p->a.data, p->a.type, p->a.layout, p->a.ld),
                             call->own->data,
                             call->own->batch_stride,
                             seed};
  matrix.dense.batch_stride = p->a.batch_stride;
  return tb_prune_and_compress(reference, &matrix);
}

static tilebed_status run(tilebed_handle *handle, const tb_call *call, tilebed_plan **plan) {
  tilebed_problem args = call->parts[TB_MAIN];
  args.a = (tilebed_input){call->own->data, .type = args.a.type};
  return plan ? tilebed_sparse_plan_create(handle, &args, plan) : tilebed_sparse_gemm(handle, &args);
}

static void choose(tb_problem *problem, tb_random *random, int64_t run) {
  static const tilebed_type inputs[] = {TILEBED_BF16, TILEBED_S8, TILEBED_TF32, TILEBED_F16, TILEBED_E4M3};
  problem->types = tb_types_with_defaults(
      (tb_types){.a = inputs[run % (int64_t)TB_COUNT(inputs)],
                 .d = tb_random_chance(random, 50) ? TILEBED_F32 : TILEBED_DEFAULT_TYPE});
  tb_set_layouts(problem, tb_random_between(random, 0, 3));
}

static int oldest_arch(tilebed_type a) { return tb_type_is_fp8(a) ? 89 : 80; }

static void add_part(tb_builder *builder, tb_builder *spare) {
  (void)spare;
  builder->problem.place[TB_A] = (tb_placement){0};
  builder->problem.b_is_a = builder->problem.primed = false;
  if (builder->problem.data == TB_DATA_SPECIAL) builder->problem.data = TB_DATA_SPARSE;
}

const tb_op_module tb_sparse_module = {
    .fields = (const tb_field[]){{0}},
    .features = ~(uint32_t)(TILEBED_HAS_STRIDED | TILEBED_HAS_ARRAY | TILEBED_HAS_GROUPED),
    .takes_workspace = true,
    .splits_k = true,
    .check = check,
    TB_ONE_PRODUCT,
    .own_tensors = own_tensors,
    .encode = encode,
    .run = run,
    .sum = tb_sum_real,
    .choose = choose,
    .oldest_arch = oldest_arch,
    .add_part = add_part,
};
