/* The modules of the real and of the complex level-3 routines: their fields, calls and sweeps. */
#include "testbed/ops/level3.h"

#include "testbed/ops/complex.h"

#include <math.h>

/* ---- Fields ---- */

const char *const tb_routine_names[] = {"gemm", "syrk", "herk", "syr2k", "her2k",
                                        "symm", "hemm", "trmm", NULL};
static const char *const triangle_names[] = {"lower", "upper", NULL};

// clang-format off
#define AT(member) (offsetof(tb_problem, op_fields) + offsetof(tb_level3_fields, member))
#define LEVEL3_FIELDS                                                                                \
  {"routine", TB_FIELD_CHOICE, AT(routine), NULL, .words = tb_routine_names},                        \
  {"triangle", TB_FIELD_CHOICE, AT(triangle), "with the upper triangle", .words = triangle_names},   \
  {"right_side", TB_FIELD_FLAG, AT(right_side), .condition = "when A is on the right"},              \
  {"unit_diagonal", TB_FIELD_FLAG, AT(unit_diagonal), .condition = "with a unit diagonal"},          \
  {"in_place", TB_FIELD_FLAG, AT(in_place), .condition = "when D is B"}
// clang-format on

static const tb_field real_fields[] = {LEVEL3_FIELDS, {0}},
                      complex_fields[] = {LEVEL3_FIELDS, TB_COMPLEX_FIELDS, {0}};

static tb_level3_fields fields_of(const tb_problem *problem) {
  return tb_level3_fields_in(problem->op_fields);
}
static bool is_complex(const tb_problem *problem) { return tb_op_of(problem)->interleaves_parts; }

int tb_level3_op(bool complex_numbers) {
  int op = 0;
  while (strcmp(tb_op_names[op], complex_numbers ? "complex" : "level3") != 0) op++;
  return op;
}

static void derive(tb_problem *problem) {
  if (tb_is_rank_update(fields_of(problem).routine)) problem->n = problem->m;
  if (tb_has_square_a(fields_of(problem).routine)) problem->k = problem->m;
}

/* The other kinds are exact only where A and B are unrelated and whole. A triangle's zeros may or may not be
 * multiplied, so TRMM gets no infinities. */
static bool suits_data(tilebed_routine routine, tb_data data) {
  return routine == TILEBED_GEMM || data <= TB_DATA_SPARSE || data == TB_DATA_UNIFORM ||
         data == TB_DATA_POSITIVE || (data == TB_DATA_SPECIAL && routine != TILEBED_TRMM) ||
         (data == TB_DATA_WIDE_A && tb_has_square_a(routine));
}

static bool suits_batching(tilebed_routine routine, tilebed_batching batching) {
  return tb_is_strided(batching) || routine == TILEBED_GEMM ||
         (batching == TILEBED_GROUPED && tb_is_rank_2k(routine));
}

/* Where one operand is made from another, each product of a batch needs its own. */
static bool shares_a_copy(const tb_problem *problem) {
  const tb_level3_fields own = fields_of(problem);
  return (own.in_place || tb_is_rank_k(own.routine)) && problem->place[TB_B].spacing == TB_SHARED;
}

static tilebed_status check(const tb_subject *subject, const tb_problem *problem) {
  const tb_level3_fields own = fields_of(problem);
  const tilebed_routine routine = own.routine;
  const char *name = tb_routine_names[routine];
  TB_REQUIRE(!subject || subject->is_dispatcher || subject->options[0] == (int)routine,
             "%s does not take routine=%s", subject->name, name);
  TB_REQUIRE(is_complex(problem) || (routine != TILEBED_GEMM && !tb_is_hermitian(routine)),
             "%s needs operation=complex", name);
  TB_REQUIRE(tb_type_bytes(problem->types.a) >= 4 && !tb_type_is_integer(problem->types.a) &&
                 problem->types.d == problem->types.accumulator,
             "%s takes f32, f64 or tf32", name);
  TB_REQUIRE(!problem->projected, "%s cannot be projected", name);
  TB_REQUIRE(suits_data(routine, problem->data) && suits_batching(routine, problem->batching) &&
                 (routine == TILEBED_GEMM || !problem->b_is_a) && !shares_a_copy(problem),
             "%s does not take this data, batching, b_is_a or shared B", name);
  TB_REQUIRE(!tb_is_rank_update(routine) ||
                 (problem->a_layout != problem->b_layout &&
                  problem->conjugate_b == (problem->conjugate_a != tb_has_hermitian_d(routine))),
             "a rank update's B is laid out as A's transpose, and is conjugated as %s has it", name);
  TB_REQUIRE(!(routine == TILEBED_HERK && problem->alpha_i != 0) &&
                 !(tb_has_hermitian_d(routine) && problem->beta_i != 0),
             "that scalar of %s is real", name);
  TB_REQUIRE((!own.right_side || tb_has_square_a(routine)) && (!own.triangle || routine != TILEBED_GEMM) &&
                 (!(own.unit_diagonal || own.in_place) || routine == TILEBED_TRMM),
             "%s does not have all of triangle, right_side, unit_diagonal and in_place", name);
  TB_REQUIRE(!own.in_place || (problem->b_layout == problem->d_layout && !tb_has_beta(problem)),
             "in_place needs B and D in one layout, and no beta");
  if (subject && subject->check_call) TB_TRY(subject->check_call(subject, problem));
  return tb_check_complex_scalars(problem);
}

/* A sum of a mirrored or a doubled product may have twice the terms that the data's plan counts on. */
static int terms_of(const tb_problem *problem) { return fields_of(problem).routine == TILEBED_GEMM ? 1 : 2; }

static tb_problem part_of(const tb_problem *problem, tb_part part) {
  return part == TB_MAIN ? *problem : tb_imaginary_part(problem);
}

static void set_part(tb_problem *problem, tb_part part, const tb_problem *from) {
  if (part == TB_MAIN) memcpy(problem->place, from->place, sizeof from->place);
  tb_set_scalar_parts(problem, part, from);
}

/* ---- Running ---- */

static tilebed_layout transposed_if(bool transposed, tilebed_layout layout) {
  return (tilebed_layout)(layout ^ transposed);
}

tilebed_level3_problem tb_level3_arguments(const tb_call *call, tilebed_complex scalars[2]) {
  const tb_level3_fields own = tb_level3_fields_in(call->op_fields);
  const tilebed_problem *x = &call->parts[TB_MAIN], *y = &call->parts[TB_OTHER];
  const bool right = own.right_side, updates = tb_is_rank_update(own.routine);
  const bool complex_numbers = tb_op_of(call)->interleaves_parts;
  tilebed_level3_problem p = {
      .routine = own.routine,
      .type = x->a.type,
      .is_complex = complex_numbers,
      .m = right     ? x->n
           : updates ? 0
                     : x->m,
      .n = right ? x->m : x->n,
      .k = tb_has_square_a(own.routine) ? 0 : x->k,
      .a = {x->a.data, transposed_if(right, x->a.layout), call->conjugate_a, x->a.ld, x->a.batch_stride},
      .b = {x->b.data, transposed_if(right || updates, x->b.layout),
            updates ? call->conjugate_a : call->conjugate_b, x->b.ld, x->b.batch_stride},
      .c = x->c,
      .d = {x->d.data, transposed_if(right, x->d.layout), x->d.ld, x->d.batch_stride},
      .triangle = (tilebed_triangle)(own.triangle ^ right),
      .side = right ? TILEBED_RIGHT : TILEBED_LEFT,
      .unit_diagonal = own.unit_diagonal,
      .device_alpha = x->device_alpha,
      .device_beta = x->device_beta,
      .math = x->math,
      .batch = x->batch,
      .choice = x->choice,
      .workspace = x->workspace,
      .workspace_bytes = x->workspace_bytes,
      .stream = x->stream};
  if (tb_is_rank_k(own.routine)) p.b = (tilebed_level3_input){0};
  if (own.in_place) p.b = (tilebed_level3_input){p.d.data, p.d.layout, false, p.d.ld, p.d.batch_stride};
  if (x->device_alpha) return p;
  scalars[0] = (tilebed_complex){*x->alpha, complex_numbers ? *y->alpha : 0};
  scalars[1] = (tilebed_complex){*x->beta, complex_numbers ? *y->beta : 0};
  p.alpha = &scalars[0], p.beta = &scalars[1];
  return p;
}

static tilebed_status run(tilebed_handle *handle, const tb_call *call, tilebed_plan **plan) {
  tilebed_complex scalars[2];
  const tilebed_level3_problem args = tb_level3_arguments(call, scalars);
  return plan ? tilebed_level3_plan_create(handle, &args, plan) : tilebed_level3(handle, &args);
}

/* ---- Sweep ---- */

static void choose(tb_problem *problem, tb_random *random, int64_t run) {
  static const tilebed_routine real_routines[] = {TILEBED_SYRK, TILEBED_TRMM, TILEBED_SYMM, TILEBED_SYR2K};
  static const tilebed_type types[] = {TILEBED_F64, TILEBED_F32, TILEBED_F64, TILEBED_F32, TILEBED_TF32};
  const tilebed_routine routine =
      is_complex(problem) ? (tilebed_routine)(run * 3 % 8) : real_routines[run % 4];
  memcpy(problem->op_fields, &(tb_level3_fields){.routine = routine}, sizeof(tb_level3_fields));
  problem->types = tb_types_with_defaults((tb_types){.a = TB_RANDOM_PICK(random, types)});
  tb_set_layouts(problem, tb_random_between(random, 0, 7));
  if (is_complex(problem) &&
      (routine == TILEBED_GEMM || routine == TILEBED_TRMM || tb_has_hermitian_d(routine)))
    problem->conjugate_a = tb_random_chance(random, 50);
  if (routine == TILEBED_GEMM) problem->conjugate_b = tb_random_chance(random, 50);
  if (tb_is_rank_update(routine)) {
    problem->b_layout = transposed_if(true, problem->a_layout);
    problem->conjugate_b = problem->conjugate_a != tb_has_hermitian_d(routine);
  }
  problem->batching = (tilebed_batching)tb_random_between(random, TILEBED_SINGLE, TILEBED_GROUPED);
  if (!suits_batching(routine, problem->batching)) problem->batching = TILEBED_SINGLE;
}

/* Either of the two sizes that must be equal may be the one that the recipe cares about. With huge padding
 * neither may grow. The host's reference must be able to afford the result. */
static void settle_sizes(tb_builder *builder) {
  tb_problem *problem = &builder->problem;
  const tilebed_routine routine = fields_of(problem).routine;
  const int64_t twin = tb_is_rank_update(routine) ? problem->n
                       : tb_has_square_a(routine) ? problem->k
                                                  : problem->m;
  int64_t padding = 0;
  for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++) padding |= problem->place[operand].pad;
  problem->m = padding >> 12 ? TB_MIN(problem->m, twin) : tb_chance(builder, 50) ? twin : problem->m;

  const double most = problem->projected && builder->target == TB_ON_GPU ? 0x1p25 : 0x1p23;
  problem->projected = problem->launch_only = problem->periodic = false;
  for (;;) {
    derive(problem);
    const double m = (double)problem->m, n = (double)problem->n, k = (double)problem->k;
    if ((m * n * k + 32 * ((m + n) * k + m * n)) * (double)TB_MAX(problem->count, 1) <= 4 * most) return;
    int64_t *largest = &problem->count;
    if (problem->m > *largest) largest = &problem->m;
    if (problem->n > *largest) largest = &problem->n;
    if (problem->k > *largest) largest = &problem->k;
    *largest = *largest * 2 / 3;
  }
}

static void add_part(tb_builder *builder, tb_builder *spare) {
  tb_problem *problem = &builder->problem;
  const tb_subject *subject = builder->subject;
  tb_level3_fields own = {.routine = subject->is_dispatcher ? fields_of(problem).routine
                                                            : (tilebed_routine)subject->options[0]};
  const tilebed_routine routine = own.routine;
  own.triangle = routine != TILEBED_GEMM && tb_chance(builder, 50) ? TILEBED_UPPER : TILEBED_LOWER;
  own.right_side = tb_has_square_a(routine) && tb_chance(builder, 50);
  own.unit_diagonal = routine == TILEBED_TRMM && tb_chance(builder, 50);
  own.in_place = routine == TILEBED_TRMM && problem->b_layout == problem->d_layout && tb_chance(builder, 30);
  memcpy(problem->op_fields, &own, sizeof own);
  settle_sizes(builder);

  /* BLAS does not say what complex arithmetic makes of an infinity. */
  if (!suits_data(routine, problem->data) || (problem->data == TB_DATA_SPECIAL && !subject->handle))
    problem->data = tb_chance(builder, 50) ? TB_DATA_INTEGERS : TB_DATA_UNIFORM;
  if (routine != TILEBED_GEMM) problem->b_is_a = false;
  if (!suits_batching(routine, problem->batching)) problem->batching = TILEBED_STRIDED;
  if (shares_a_copy(problem)) problem->place[TB_B].spacing = TB_APART;
  if (is_complex(problem)) tb_make_scalars_complex(builder, spare);
  if (routine == TILEBED_HERK && problem->alpha_i != 0)
    problem->alpha = problem->alpha_i, problem->alpha_i = 0;
  if (tb_has_hermitian_d(routine) && problem->beta_i != 0)
    problem->beta = problem->beta_i, problem->beta_i = 0;
  if (own.in_place) problem->beta = problem->beta_i = 0;
  if (subject->choose_call) subject->choose_call(subject, problem, &builder->random);
}

#define LEVEL3_MODULE                                                                                  \
  .features = TILEBED_HAS_SEPARATE_C | TILEBED_HAS_STRIDED | TILEBED_HAS_ARRAY | TILEBED_HAS_GROUPED | \
              TILEBED_HAS_DEVICE_SCALARS | TILEBED_HAS_THREAD_SAFETY,                                  \
  .takes_workspace = true, .splits_k = true, .derive = derive, .check = check, .terms = terms_of,      \
  .run = run, .finish_data = tb_level3_finish_data, .rebuild_a = tb_level3_rebuild_a,                  \
  .apply_linear_terms = tb_level3_apply_linear_terms, .choose = choose, .add_part = add_part

const tb_op_module tb_level3_module = {.fields = real_fields,
                                       .parts = 1,
                                       .outputs = 1,
                                       .part_remarks = {""},
                                       .steps = 1,
                                       .sum = tb_sum_real,
                                       LEVEL3_MODULE};

const tb_op_module tb_complex_module = {.fields = complex_fields,
                                        .parts = 2,
                                        .outputs = 2,
                                        .interleaves_parts = true,
                                        .part_remarks = {" (real)", " (imaginary)"},
                                        .part = part_of,
                                        .set_part = set_part,
                                        .steps = 4,
                                        .sum = tb_sum_complex,
                                        LEVEL3_MODULE};
