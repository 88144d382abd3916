/* A complex GEMM on matrices that are held as separate real and imaginary planes. The main part has the real
 * planes and scalars, and the other part the imaginary ones. */
#include "testbed/ops/complex.h"

#include <string.h>

/* ---- Fields ---- */

static const char *const own_size_names[] = {"none", "m", "n", "mn", "k", "mk", "nk", "mnk", NULL};

static const tb_field fields[] = {
    TB_COMPLEX_FIELDS,
    TB_FIELD(own_sizes, CHOICE, "when products have their own sizes", .words = own_size_names),
    TB_PLACEMENT_FIELDS("other.a", other[TB_A], "A's imaginary plane"),
    TB_PLACEMENT_FIELDS("other.b", other[TB_B], "B's imaginary plane"),
    TB_PLACEMENT_FIELDS("other.c", other[TB_C], "C's imaginary plane"),
    TB_PLACEMENT_FIELDS("other.d", other[TB_D], "D's imaginary plane"),
    {0}};

static tilebed_status check(const tb_subject *subject, const tb_problem *problem) {
  (void)subject;
  TB_REQUIRE(!tb_type_is_integer(problem->types.a), "a planar problem has a floating-point type");
  TB_REQUIRE(!problem->own_sizes || (problem->batching == TILEBED_ARRAY && !problem->b_is_a),
             "own_sizes is for pointer arrays, without b_is_a");
  TB_REQUIRE(!problem->projected || (problem->alpha_i == 0 && problem->beta_i == 0),
             "a projected problem has real scalars");
  return tb_check_complex_scalars(problem);
}

/* ---- Tensors ---- */

static tb_problem part_of(const tb_problem *problem, tb_part part) {
  if (part == TB_MAIN) return *problem;
  tb_problem imaginary = tb_imaginary_part(problem);
  memcpy(imaginary.place, problem->other, sizeof problem->other);
  return imaginary;
}

static void set_part(tb_problem *problem, tb_part part, const tb_problem *from) {
  memcpy(part == TB_MAIN ? problem->place : problem->other, from->place, sizeof from->place);
  tb_set_scalar_parts(problem, part, from);
}

/* ---- Running ---- */

static tilebed_planar_input planar_input(tilebed_input real, tilebed_input imaginary, bool conjugate) {
  return (tilebed_planar_input){{real.data, real.ld, real.batch_stride},
                                {imaginary.data, imaginary.ld, imaginary.batch_stride},
                                real.type,
                                real.layout,
                                conjugate};
}

static tilebed_status run(tilebed_handle *handle, const tb_call *call, tilebed_plan **plan) {
  const tilebed_problem *x = &call->parts[TB_MAIN], *y = &call->parts[TB_OTHER];
  const tilebed_complex scalars[] = {{*x->alpha, *y->alpha}, {*x->beta, *y->beta}};
  const tilebed_planar_problem args = {
      .m = x->m,
      .n = x->n,
      .k = x->k,
      .a = planar_input(x->a, y->a, call->conjugate_a),
      .b = planar_input(x->b, y->b, call->conjugate_b),
      .c = {{x->c.data, x->c.ld, x->c.batch_stride}, {y->c.data, y->c.ld, y->c.batch_stride}},
      .d = {{x->d.data, x->d.ld, x->d.batch_stride},
            {y->d.data, y->d.ld, y->d.batch_stride},
            x->d.type,
            x->d.layout},
      .alpha = &scalars[0],
      .beta = &scalars[1],
      .batch = x->batch,
      .sizes = call->sizes,
      .kernel = x->choice.kernel,
      .stream = x->stream};
  return plan ? tilebed_planar_plan_create(handle, &args, plan) : tilebed_planar_gemm(handle, &args);
}

/* (x + iy)(u + iv) = (xu - yv) + i(xv + yu) */
static tilebed_problem step_of(const tb_call *call, int step, double scalars[2]) {
  const bool plane = step / 2, of_a = step % 2, of_b = plane != of_a;
  const bool negative = (of_a && of_b) ^ (of_a && call->conjugate_a) ^ (of_b && call->conjugate_b);
  tilebed_problem args = call->parts[plane];
  args.a = call->parts[of_a].a;
  args.b = call->parts[of_b].b;
  if (of_a) args.c = (tilebed_addend){args.d.data, args.d.ld, args.d.batch_stride};
  scalars[0] = *call->parts[TB_MAIN].alpha * (negative ? -1 : 1);
  scalars[1] = of_a ? 1 : *call->parts[TB_MAIN].beta;
  args.alpha = &scalars[0];
  args.beta = &scalars[1];
  args.stream = call->parts[TB_MAIN].stream;
  return args;
}

static void apply_complex_scalars(const tb_product *p) {
  tb_apply_complex_alpha(p);
  tb_add_complex_source(p);
}

/* ---- Sweep ---- */

static void choose(tb_problem *problem, tb_random *random, int64_t run) {
  static const tilebed_type inputs[] = {TILEBED_F16, TILEBED_F32, TILEBED_BF16, TILEBED_F64};
  static const tilebed_batching kinds[] = {TILEBED_ARRAY, TILEBED_SINGLE, TILEBED_STRIDED};
  const tilebed_type input = inputs[run % (int64_t)TB_COUNT(inputs)];
  const bool widens = tb_type_bytes(input) == 2 && tb_random_chance(random, 50);
  problem->types = tb_types_with_defaults((tb_types){.a = input, .d = widens ? TILEBED_F32 : input});
  tb_set_layouts(problem, tb_random_between(random, 0, 7));
  problem->conjugate_a = tb_random_chance(random, 50);
  problem->conjugate_b = tb_random_chance(random, 50);
  problem->batching = kinds[run % (int64_t)TB_COUNT(kinds)];
}

/* Half the time the planes lie alike, so that a recipe's aligned operands stay so; else one or all differ. */
static void place_planes(tb_builder *builder, const tb_problem *spare) {
  tb_problem *problem = &builder->problem;
  const int64_t lot = tb_between(builder, 0, 3 * TB_OPERANDS - 1);
  for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++) {
    problem->other[operand] = problem->place[operand];
    if (lot == operand || lot >= 3 * TB_OPERANDS - 2)
      (tb_chance(builder, 50) ? problem->place : problem->other)[operand] = spare->place[operand];
  }
}

static void add_part(tb_builder *builder, tb_builder *spare) {
  tb_problem *problem = &builder->problem;
  place_planes(builder, &spare->problem);
  if (problem->projected) return;
  tb_make_scalars_complex(builder, spare);
  if (problem->batching == TILEBED_ARRAY && !problem->b_is_a && tb_chance(builder, 65))
    problem->own_sizes = (unsigned)(tb_chance(builder, 60) ? 7 : tb_between(builder, 1, 6));
  if (problem->own_sizes && problem->count == 1 && tb_chance(builder, 50)) problem->count++;
}

const tb_op_module tb_planar_module = {
    .fields = fields,
    .features = TILEBED_HAS_SEPARATE_C | TILEBED_HAS_STRIDED | TILEBED_HAS_ARRAY | TILEBED_HAS_THREAD_SAFETY,
    .check = check,
    .parts = 2,
    .outputs = 2,
    .part_remarks = {" (real)", " (imaginary)"},
    .part = part_of,
    .set_part = set_part,
    .run = run,
    .steps = 4,
    .step = step_of,
    .sum = tb_sum_complex,
    .apply_linear_terms = apply_complex_scalars,
    .choose = choose,
    .add_part = add_part,
};
