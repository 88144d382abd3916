/* Complex products on separate planes. The arguments are two plain products' worth: the real parts, of alpha
 * and beta too, and then the imaginary parts. kernels/epilogue/complex.h has the algebra. */
#include "api/plan.h"
#include "base/arithmetic.h"
#include "base/error.h"
#include "config/operation.h"
#include "dispatch/op_plan.h"

#include <string.h>

extern const tb_operation tb_planar;

/* clang-format off */
static const tb_tile tiles[] = {
  {&tb_planar, 80,  TB_LATER, TB_MMA,   TB_HALVES,                 64,  64,  64,  {32, 32, 1}, 3, TB_STRIDED | TB_ARRAYS, 0, 0},
  {&tb_planar, 80,  TB_LATER, TB_MMA,   TB_HALVES,                 32,  32,  64,  {16, 16, 1}, 3, TB_STRIDED | TB_ARRAYS, 0, 0},
  {&tb_planar, 90,  TB_LATER, TB_MMA,   TB_F64,                    64,  64,  128, {32, 16, 1}, 4, TB_STRIDED | TB_ARRAYS, 0, 0},
  {&tb_planar, 100, TB_LATER, TB_MMA,   TB_F64,                    64,  32,  128, {32, 16, 1}, 3, TB_STRIDED | TB_ARRAYS, 0, 0},
  {&tb_planar, 80,  89,       TB_MMA,   TB_F64,                    64,  32,  128, {32, 16, 1}, 3, TB_STRIDED | TB_ARRAYS, 0, 0},
  {&tb_planar, 90,  90,       TB_MMA,   TB_F32,                    64,  64,  64,  {32, 32, 1}, 4, TB_STRIDED | TB_ARRAYS, 0, 0},
  {&tb_planar, 80,  TB_LATER, TB_SIMT,  TB_F32,                    64,  64,  64,  {32, 32, 1}, 3, TB_STRIDED | TB_ARRAYS, 0, 0},
  {&tb_planar, 75,  75,       TB_MMA,   TB_F16,                    64,  64,  64,  {32, 32, 1}, 0, TB_STRIDED | TB_ARRAYS, 0, 0},
  {&tb_planar, 70,  72,       TB_WMMA,  TB_F16,                    64,  32,  64,  {32, 16, 1}, 0, TB_STRIDED | TB_ARRAYS, 0, 0},
  {&tb_planar, 70,  75,       TB_SIMT,  TB_F32 | TB_F64 | TB_BF16, 32,  32,  32,  {16, 16, 1}, 0, TB_STRIDED | TB_ARRAYS, 0, 0},
  {&tb_planar, 90,  90,       TB_WGMMA, TB_HALVES,                 128, 128, 128, {1, 1, 1},   0, TB_STRIDED | TB_ARRAYS, 0, 0},
};
/* clang-format on */

static tilebed_status check_types(tb_types types) {
  const bool half = types.a == TILEBED_F16 || types.a == TILEBED_BF16;
  TB_REQUIRE(half || types.a == TILEBED_F32 || types.a == TILEBED_F64,
             "a.type is %s, but a planar product takes f16, bf16, f32 or f64", tb_type_name(types.a));
  TB_REQUIRE(types.accumulator != TILEBED_F16, "accumulator is f16, but a planar product sums in f32");
  TB_REQUIRE(types.d == types.a || (half && types.d == TILEBED_F32),
             "d.type is %s, but a planar product of %s gives %s%s", tb_type_name(types.d),
             tb_type_name(types.a), tb_type_name(types.a), half ? " or f32" : "");
  return TILEBED_OK;
}

static tilebed_status complete(tb_config *config) { return check_types(config->types); }

static tilebed_input input_plane(const tilebed_planar_input *x, bool imaginary) {
  const tilebed_plane plane = imaginary ? x->imaginary : x->real;
  return (tilebed_input){plane.data, x->type, x->layout, plane.ld, plane.batch_stride};
}

static tilebed_status plane_args(const tilebed_planar_problem *p, bool imaginary, tb_gemm_args *args) {
  const tilebed_complex alpha = p->alpha ? *p->alpha : (tilebed_complex){1, 0};
  const tilebed_complex beta = p->beta ? *p->beta : (tilebed_complex){0, 0};
  const tilebed_plane c = imaginary ? p->c.imaginary : p->c.real;
  const tilebed_output_plane d = imaginary ? p->d.imaginary : p->d.real;
  const tilebed_problem plane = {.m = p->m,
                                 .n = p->n,
                                 .k = p->k,
                                 .a = input_plane(&p->a, imaginary),
                                 .b = input_plane(&p->b, imaginary),
                                 .c = {c.data, c.ld, c.batch_stride},
                                 .d = {d.data, p->d.type, p->d.layout, d.ld, d.batch_stride},
                                 .alpha = imaginary ? &alpha.imaginary : &alpha.real,
                                 .beta = imaginary ? &beta.imaginary : &beta.real,
                                 .batch = p->batch,
                                 .choice = {.kernel = p->kernel},
                                 .stream = p->stream};
  return tb_gemm_args_make(&plane, args);
}

static tilebed_status add_sizes(tb_accesses *all, const tilebed_planar_problem *p) {
  const int64_t *const sizes[] = {p->sizes.m, p->sizes.n, p->sizes.k};
  static const char *const names[] = {"sizes.m", "sizes.n", "sizes.k"};
  all->part = "";
  for (int i = 0; i < 3; i++) {
    if (!sizes[i]) continue;
    TB_REQUIRE(p->batch.kind == TILEBED_ARRAY, "%s is set, but batch.kind is not TILEBED_ARRAY", names[i]);
    TB_TRY(tb_accesses_add_array(all, names[i], sizes[i], sizeof(int64_t), p->batch.count));
  }
  return TILEBED_OK;
}

static tilebed_status make_args(const tilebed_planar_problem *p, tb_op_args *op) {
  TB_REQUIRE(p, "problem is NULL");
  TB_REQUIRE(p->batch.kind != TILEBED_GROUPED,
             "batch.kind is TILEBED_GROUPED, but a planar product takes an array with `sizes` instead");
  tb_accesses all;
  tb_op_args_start(op, &tb_planar, &all);
  op->conjugate[0] = p->a.conjugate, op->conjugate[1] = p->b.conjugate;
  memcpy(op->own, &p->sizes, sizeof p->sizes);
  tb_gemm_args *real = &op->products[0], *imaginary = &op->products[1];
  TB_TRY(plane_args(p, false, real));
  TB_TRY(plane_args(p, true, imaginary));
  TB_TRY(check_types(tb_types_of(&real->problem)));
  real->reads_a = real->reads_b = imaginary->reads_a = imaginary->reads_b =
      real->reads_a || imaginary->reads_a;
  real->reads_c = imaginary->reads_c = real->reads_c || imaginary->reads_c;
  TB_TRY(tb_op_args_add(&all, "the real plane's ", real));
  TB_TRY(tb_op_args_add(&all, "the imaginary plane's ", imaginary));
  TB_TRY(add_sizes(&all, p));
  return tb_op_args_check_writes(&all, op);
}

static void bind(const tb_binding *binding, void *own) {
  tilebed_sizes sizes;
  memcpy(&sizes, binding->args->own, sizeof sizes);
  if (binding->loaded->plan.decision.swapped) sizes = (tilebed_sizes){sizes.n, sizes.m, sizes.k};
  memcpy(own, &sizes, sizeof sizes);
}

const tb_operation tb_planar = {
    .name = "planar",
    .words = {[TILEBED_SINGLE] = "GemmPlanarComplex", [TILEBED_ARRAY] = "GemmPlanarComplexArray"},
    .planes = 2,
    .products = 1,
    .swaps = true,
    .tiles = tiles,
    .tile_count = TB_COUNT(tiles),
    .complete = complete,
    .bind = bind,
    .plan = tb_plan_whole,
    .lower = tb_lower_whole,
    .explain = tb_explain_whole};

tilebed_status tilebed_planar_gemm(tilebed_handle *handle, const tilebed_planar_problem *problem) {
  tb_op_plan plan;
  return tb_op_call(handle, make_args(problem, &plan.args), &plan);
}

tilebed_status tilebed_planar_plan_create(tilebed_handle *handle, const tilebed_planar_problem *problem,
                                          tilebed_plan **plan) {
  tb_op_args args;
  return tb_create_plan(handle, make_args(problem, &args), &args, NULL, plan);
}
