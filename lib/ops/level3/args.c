/* Checks a tilebed_level3_problem, and turns it into one plain product. */
#include "base/error.h"
#include "ops/level3/level3.h"

#include <inttypes.h>

static tilebed_status check_enums(const tilebed_level3_problem *p) {
  TB_REQUIRE_ENUM(p, routine, TILEBED_TRMM);
  TB_REQUIRE_ENUM(p, type, TB_LAST_TYPE);
  TB_REQUIRE_ENUM(p, triangle, TILEBED_UPPER);
  TB_REQUIRE_ENUM(p, side, TILEBED_RIGHT);
  TB_REQUIRE_ENUM(p, batch.kind, TILEBED_GROUPED);
  const tilebed_layout layouts[] = {p->a.layout, p->b.layout, p->d.layout};
  for (int i = 0; i < 3; i++)
    TB_REQUIRE((unsigned)layouts[i] <= TILEBED_COLUMN_MAJOR,
               "%c.layout is %d, but must be row-major or column-major", "abd"[i], (int)layouts[i]);
  TB_REQUIRE(p->type <= TILEBED_F64 || p->type == TILEBED_TF32, "type is %s, but must be f32, f64 or tf32",
             tb_type_name(p->type));
  return TILEBED_OK;
}

static bool has_real_alpha(const tilebed_level3_problem *p) {
  return !p->is_complex || p->routine == TILEBED_HERK;
}
static bool has_real_beta(const tilebed_level3_problem *p) {
  return !p->is_complex || tb_has_hermitian_d(p->routine);
}

/* A field that the routine has no use for is refused, since whoever set it expects something of it. */
static tilebed_status check_routine(const tilebed_level3_problem *p) {
  const tilebed_routine routine = p->routine;
  const char *name = tb_routine_name(routine);
  TB_REQUIRE(p->m >= 0 && p->n >= 0, "%s is negative", p->m < 0 ? "m" : "n");
  TB_REQUIRE(!tb_is_rank_update(routine) || !p->m || p->m == p->n,
             "m is %" PRId64 ", but %s's D is n x n, so m must be 0 or n", p->m, name);
  TB_REQUIRE(!tb_has_square_a(routine) || !p->k || p->k == (p->side ? p->n : p->m),
             "k is %" PRId64 ", but %s's A is square, so k must be 0 or %s", p->k, name, p->side ? "n" : "m");
  TB_REQUIRE(tb_has_square_a(routine) || !p->side, "side is TILEBED_RIGHT, but %s has no side", name);
  TB_REQUIRE(routine != TILEBED_GEMM || !p->triangle, "triangle is TILEBED_UPPER, but Gemm has no triangle");
  TB_REQUIRE(routine == TILEBED_TRMM || !p->unit_diagonal, "unit_diagonal is set, but is only for Trmm");
  TB_REQUIRE(!tb_is_rank_k(routine) || !p->b.data, "b.data is set, but %s has no B", name);
  TB_REQUIRE(!tb_is_rank_2k(routine) || (p->a.layout == p->b.layout && p->a.conjugate == p->b.conjugate),
             "b.layout and b.conjugate must be the same as A's for %s", name);
  const bool any_conjugates = !p->is_complex || routine == TILEBED_GEMM || tb_has_hermitian_d(routine);
  TB_REQUIRE(any_conjugates || !(p->b.conjugate || (p->a.conjugate && routine != TILEBED_TRMM)),
             "%c.conjugate is set, but %s cannot conjugate that operand", p->b.conjugate ? 'b' : 'a', name);
  TB_REQUIRE(!has_real_alpha(p) || !p->alpha || p->alpha->imaginary == 0, "alpha must be real for this %s",
             name);
  TB_REQUIRE(!has_real_beta(p) || !p->beta || p->beta->imaginary == 0, "beta must be real for this %s", name);
  return tb_level3_check_batching(routine, p->batch.kind);
}

static tilebed_routine symmetric_form(tilebed_routine routine) {
  return tb_is_hermitian(routine) ? (tilebed_routine)(routine - 1) : routine;
}

/* The same problem with A on the left, and with the B of a plain product. */
static tilebed_level3_problem plain_form(tilebed_level3_problem p) {
  if (p.side == TILEBED_RIGHT) {
    const int64_t m = p.m;
    p.m = p.n, p.n = m;
    p.a.layout = tb_other_layout(p.a.layout), p.b.layout = tb_other_layout(p.b.layout);
    p.d.layout = tb_other_layout(p.d.layout);
    p.triangle = p.triangle == TILEBED_LOWER ? TILEBED_UPPER : TILEBED_LOWER;
  }
  if (tb_has_square_a(p.routine)) p.k = p.m;
  if (tb_is_rank_update(p.routine)) {
    p.m = p.n;
    if (!tb_is_rank_2k(p.routine)) p.b = p.a;
    p.b.layout = tb_other_layout(p.b.layout);
    p.b.conjugate ^= tb_has_hermitian_d(p.routine);
  }
  if (!p.is_complex) p.routine = symmetric_form(p.routine), p.a.conjugate = p.b.conjugate = false;
  return p;
}

tilebed_problem tb_real_parts_of(const tilebed_level3_problem *p) {
  return (tilebed_problem){.m = p->m,
                           .n = p->n,
                           .k = p->k,
                           .a = {p->a.data, p->type, p->a.layout, p->a.ld, p->a.batch_stride},
                           .b = {p->b.data, p->type, p->b.layout, p->b.ld, p->b.batch_stride},
                           .c = p->c,
                           .d = {p->d.data, TILEBED_DEFAULT_TYPE, p->d.layout, p->d.ld, p->d.batch_stride},
                           .alpha = p->alpha ? &p->alpha->real : NULL,
                           .beta = p->beta ? &p->beta->real : NULL,
                           .device_alpha = p->device_alpha,
                           .device_beta = p->device_beta,
                           .math = p->math,
                           .batch = p->batch,
                           .choice = p->choice,
                           .workspace = p->workspace,
                           .workspace_bytes = p->workspace_bytes,
                           .stream = p->stream};
}

/* As in tb_gemm_args, the bits of either zero are 0. */
static scalar_parameters imaginary_part(const tilebed_complex *given, const void *on_device,
                                        tilebed_type type) {
  scalar_parameters part = {0, on_device ? (const char *)on_device + tb_type_bytes(type) : NULL};
  const double wide = given ? given->imaginary : 0;
  const float narrow = (float)wide;
  if (type == TILEBED_F64 && wide != 0) memcpy(&part.bits, &wide, sizeof wide);
  if (type != TILEBED_F64 && narrow != 0) memcpy(&part.bits, &narrow, sizeof narrow);
  return part;
}

static level3_parameters kernel_parameters(const tilebed_level3_problem *p, tilebed_type scalar) {
  const tilebed_layout layout = tb_has_square_a(p->routine) ? p->a.layout : p->d.layout;
  const bool is_lower = p->triangle == TILEBED_LOWER;
  return (level3_parameters){
      .alpha_i = imaginary_part(p->alpha, has_real_alpha(p) ? NULL : p->device_alpha, scalar),
      .beta_i = imaginary_part(p->beta, has_real_beta(p) ? NULL : p->device_beta, scalar),
      .triangle = is_lower == (layout == TILEBED_ROW_MAJOR) ? 1 : -1,
      .a_is_lower = is_lower,
      .unit_diagonal = p->unit_diagonal,
      .is_hermitian = tb_has_hermitian_d(p->routine)};
}

/* A B that is D is left out of the search for overlaps. */
static tilebed_status add_accesses(tb_accesses *all, tb_gemm_args *product, bool in_place) {
  const tilebed_problem *p = &product->problem;
  if (!in_place) return tb_op_args_add(all, "", product);
  all->part = "";
  product->reads_b = false;
  TB_TRY(tb_accesses_add_gemm(all, product));
  product->reads_b = true;
  TB_REQUIRE(p->b.layout == p->d.layout && p->b.ld == p->d.ld && p->b.batch_stride == p->d.batch_stride,
             "d.data is b.data, so the two must have the same layout, ld and batch_stride");
  return TILEBED_OK;
}

tilebed_status tb_level3_make_args(const tilebed_level3_problem *problem, tb_op_args *args) {
  TB_REQUIRE(problem, "problem is NULL");
  TB_TRY(check_enums(problem));
  TB_TRY(check_routine(problem));
  const tilebed_level3_problem p = plain_form(*problem);
  const tilebed_problem real_parts = tb_real_parts_of(&p);
  if (p.routine == TILEBED_GEMM && !p.is_complex) return tb_plain_args(&real_parts, args);

  tb_accesses all;
  tb_op_args_start(args, p.is_complex ? &tb_level3_complex : &tb_level3, &all);
  all.is_complex = p.is_complex;
  args->options[0] = (int)p.routine;
  args->conjugate[TB_A] = p.a.conjugate, args->conjugate[TB_B] = p.b.conjugate;
  tb_gemm_args *product = args->products;
  TB_TRY(tb_gemm_args_make(&real_parts, product));
  tb_level3_args own = {kernel_parameters(&p, product->problem.d.type), false};
  product->reads_a = product->reads_b = product->reads_a || (own.kernel.alpha_i.bits && !product->empty);
  product->reads_c = product->reads_c || own.kernel.beta_i.bits;
  own.in_place = p.routine == TILEBED_TRMM && product->reads_b && p.b.data == p.d.data;
  memcpy(args->own, &own, sizeof own);
  TB_TRY(add_accesses(&all, product, own.in_place));
  return tb_op_args_check_writes(&all, args);
}
