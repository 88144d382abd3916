/* The product of a compressed 2:4 A and a dense B. */
#include "api/plan.h"
#include "base/arithmetic.h"
#include "base/error.h"
#include "config/tiles.h"
#include "dispatch/op_plan.h"
#include "ops/sparse/layout.h"

#include <string.h>
#include <tilebed/sparse.h>

extern const tb_operation tb_sparse;

enum { FROM_SM80 = TB_HALVES | TB_TF32 | TB_INT8, ANY_D = TB_STRIDED | TB_COLUMN_MAJOR };

/* clang-format off */
static const tb_tile tiles[] = {
  /* operation, devices, class, inputs, m, n, k bytes, second shape, stages, uses, presets, intermediate n */
  {&tb_sparse, 90, 90,       TB_WGMMA, TB_HALVES | TB_S8,   128, 256, 128, {2, 1, 1},   0, ANY_D, 0, 0},
  {&tb_sparse, 90, 90,       TB_WGMMA, FROM_SM80 | TB_FP8,  128, 128, 256, {1, 1, 1},   0, ANY_D, 0, 0},
  {&tb_sparse, 90, 90,       TB_WGMMA, TB_HALVES,           128,  64, 256, {1, 1, 1},   0, ANY_D, 0, 0},
  {&tb_sparse, 90, 90,       TB_WGMMA, TB_HALVES | TB_FP8,  128,  16, 256, {1, 1, 1},   0, ANY_D, 0, 0},
  {&tb_sparse, 80, TB_LATER, TB_MMA,   FROM_SM80,           128, 128, 128, {64, 32, 1}, 3, ANY_D, 0, 0},
  {&tb_sparse, 80, TB_LATER, TB_MMA,   TB_HALVES | TB_INT4,  64,  32, 256, {32, 16, 1}, 4, ANY_D, 0, 0},
  {&tb_sparse, 89, TB_LATER, TB_MMA,   TB_FP8,              128,  64, 128, {32, 32, 1}, 4, ANY_D, 0, 0},
};
/* clang-format on */

static tilebed_status complete(tb_config *c) {
  TB_TRY(tb_sparse_check_type(c->types.a));
  TB_REQUIRE(c->arch >= 80 && (c->kind == TB_MMA || c->kind == TB_WGMMA) &&
                 c->family == tb_default_family(c->kind),
             "a sparse A needs tensor_op or tensor_op_gmma, from SM80 on, and no option of another family");
  TB_REQUIRE(c->a_layout == TILEBED_ROW_MAJOR, "a compressed A is row-major");
  TB_REQUIRE(c->b_layout == TILEBED_COLUMN_MAJOR || tb_type_bits(c->types.b) > 8,
             "beside a sparse A, a kernel's 8-bit B is column-major");
  return TILEBED_OK;
}

static void define(const tb_config *config, tb_program *program) {
  (void)config;
  tb_program_define_number(program, "SPARSE_A", 1);
}

static void finish_key(const tb_op_args *args, tb_problem_key *key) {
  (void)args;
  key->stored_a_bytes = tilebed_sparse_bytes(key->types.a, key->m, key->k);
}

static void bind_metadata(const tb_binding *binding, void *own) {
  memcpy(own, binding->args->own, sizeof(sparse_parameters));
}

const tb_operation tb_sparse = {.name = "sparse",
                                .words = {[TILEBED_SINGLE] = "Sparse_Gemm"},
                                .tiles = tiles,
                                .tile_count = TB_COUNT(tiles),
                                .planes = 1,
                                .products = 1,
                                .splits_k = true,
                                .repacks = true,
                                .has_sparse_a = true,
                                .complete = complete,
                                .define = define,
                                .finish_key = finish_key,
                                .bind = bind_metadata,
                                .plan = tb_plan_whole,
                                .lower = tb_lower_whole,
                                .explain = tb_explain_whole};

static tilebed_status make_args(const tilebed_problem *problem, tb_op_args *op) {
  tb_accesses all;
  tb_gemm_args *args = op->products;
  tb_op_args_start(op, &tb_sparse, &all);
  TB_TRY(tb_gemm_args_make(problem, args));
  TB_REQUIRE(!problem->a.layout && !problem->a.ld, "a.%s is set, but must be left at zero: A is compressed",
             problem->a.ld ? "ld" : "layout");
  TB_REQUIRE(problem->batch.kind == TILEBED_SINGLE, "batch.kind must be TILEBED_SINGLE in a sparse product");
  TB_REQUIRE(!problem->math, "math is set, but a sparse product has only plain math");
  tilebed_input *a = &args->problem.a;
  tb_sparse_layout layout;
  TB_TRY(tb_sparse_layout_of(a->type, problem->m, problem->k, &layout));
  all.part = "";
  TB_TRY(tb_accesses_add_array(&all, "a.data", a->data, SPARSE_ALIGNMENT,
                               args->reads_a ? layout.bytes / SPARSE_ALIGNMENT : 0));
  a->ld = tb_elements_in(a->type, 2 * layout.row_bytes);
  args->reads_a = false; /* as a matrix of that size */
  TB_TRY(tb_op_args_add(&all, "", args));
  args->reads_a = args->reads_b;
  const sparse_parameters sparse = {(const u8 *)((uintptr_t)a->data + (uintptr_t)layout.metadata_at),
                                    (int)layout.steps, (int)layout.blocks};
  memcpy(op->own, &sparse, sizeof sparse);
  return tb_op_args_check_writes(&all, op);
}

tilebed_status tilebed_sparse_gemm(tilebed_handle *handle, const tilebed_problem *problem) {
  tb_op_plan plan;
  return tb_op_call(handle, make_args(problem, &plan.args), &plan);
}

tilebed_status tilebed_sparse_plan_create(tilebed_handle *handle, const tilebed_problem *problem,
                                          tilebed_plan **plan) {
  tb_op_args args;
  return tb_create_plan(handle, make_args(problem, &args), &args, NULL, plan);
}
