/* Two GEMMs back to back. The other part is the first: it multiplies A, which is m x k, and its D is the
 * intermediate. The main part is the second, whose A is that intermediate and whose D is m x n. */
#include "reference/numbers.h"
#include "testbed/harness/product.h"
#include "testbed/sweep/builder.h"

#include <math.h>
#include <string.h>

/* ---- Fields ---- */

/* Of the first GEMM, which has no C. */
typedef struct {
  int64_t n; /* the intermediate's width, and so the second GEMM's k */
  double alpha;
  tilebed_axis scale_a, scale_b, bias;
  tilebed_activation activation;
} first_gemm;

_Static_assert(sizeof(first_gemm) <= sizeof((tb_problem){0}.op_fields), "the fields fit");

static first_gemm first_of(const tb_problem *problem) {
  first_gemm first;
  memcpy(&first, problem->op_fields, sizeof first);
  return first;
}

static void set_first(tb_problem *problem, int64_t n, const tb_problem *from) {
  const first_gemm first = {n, from->alpha, from->scale_a, from->scale_b, from->bias, from->activation};
  memcpy(problem->op_fields, &first, sizeof first);
}

#define AT(member) (offsetof(tb_problem, op_fields) + offsetof(first_gemm, member))

static const tb_field fields[] = {
    {"middle", TB_FIELD_WHOLE, AT(n), .condition = NULL},
    {"first.alpha", TB_FIELD_REAL, AT(alpha), "when the first product's alpha is not 1", .plain = 1},
    {"first.scale_a", TB_FIELD_CHOICE, AT(scale_a), "with a scale on the first product's A",
     .words = tb_axis_names},
    {"first.scale_b", TB_FIELD_CHOICE, AT(scale_b), "with a scale on the first product's B",
     .words = tb_axis_names},
    {"first.bias", TB_FIELD_CHOICE, AT(bias), "with a bias in the first product", .words = tb_axis_names},
    {"first.activation", TB_FIELD_CHOICE, AT(activation), "with an activation in the first product",
     .words = tb_activation_names},
    TB_PLACEMENT_FIELDS("other.b", other[TB_B], "the first product's B"),
    {0}};

static tilebed_status check(const tb_subject *subject, const tb_problem *problem) {
  const tb_types types = problem->types;
  TB_REQUIRE(tb_is_tnt(problem) && types.b == types.a && types.d != TILEBED_S32 && !problem->b_is_a,
             "a fused problem has one input type, no s32 output, layouts=tnt, and no b_is_a");
  TB_REQUIRE(!subject || first_of(problem).n <= subject->widest_intermediate,
             "%s does not take so wide a middle", subject->name);
  return TILEBED_OK;
}

/* ---- Tensors ---- */

static tb_problem first_part(const tb_problem *problem) {
  const first_gemm first = first_of(problem);
  tb_problem part = *problem;
  part.n = first.n;
  part.types.d = problem->types.a;
  part.alpha = first.alpha;
  part.beta = 0;
  part.scale_a = first.scale_a;
  part.scale_b = first.scale_b;
  part.bias = first.bias;
  part.activation = first.activation;
  part.place[TB_B] = problem->other[TB_B];
  part.place[TB_C] = part.place[TB_D] = (tb_placement){0};
  part.separate_c = false;
  return part;
}

/* The intermediate is whatever the first GEMM makes it, so the second cannot have data that pairs A with B.
 */
static tb_problem part_of(const tb_problem *problem, tb_part part) {
  if (part == TB_OTHER) return first_part(problem);
  tb_problem second = *problem;
  second.k = first_of(problem).n;
  second.place[TB_A] = (tb_placement){0};
  if (tb_is_full_precision(problem->data))
    second.data = TB_DATA_UNIFORM;
  else if (problem->data != TB_DATA_SPECIAL && problem->data != TB_DATA_SPARSE)
    second.data = TB_DATA_INTEGERS;
  return second;
}

static void set_part(tb_problem *problem, tb_part part, const tb_problem *from) {
  if (part == TB_OTHER) {
    problem->place[TB_A] = from->place[TB_A];
    problem->other[TB_B] = from->place[TB_B];
    set_first(problem, from->n, from);
    return;
  }
  for (tb_operand operand = TB_B; operand < TB_OPERANDS; operand++)
    problem->place[operand] = from->place[operand];
  problem->alpha = from->alpha;
  problem->beta = from->beta;
}

/* ---- Running ---- */

static tilebed_status run(tilebed_handle *handle, const tb_call *call, tilebed_plan **plan) {
  tilebed_b2b_problem args = {call->parts[TB_OTHER], call->parts[TB_MAIN]};
  args.first.c = (tilebed_addend){0};
  args.first.d = (tilebed_output){0};
  args.first.beta = args.first.device_beta = args.first.stream = NULL;
  args.first.accumulator = TILEBED_DEFAULT_TYPE;
  args.first.choice = (tilebed_choice){0};
  args.second.m = args.second.k = 0;
  args.second.a = (tilebed_input){0};
  return plan ? tilebed_b2b_plan_create(handle, &args, plan) : tilebed_b2b_gemm(handle, &args);
}

// NOLINTNEXTLINE(readability-non-const-parameter): the descriptor fixes its type
static tilebed_problem step_of(const tb_call *call, int step, double scalars[2]) {
  (void)scalars;
  tilebed_problem args = call->parts[step == 0 ? TB_OTHER : TB_MAIN];
  args.stream = call->parts[TB_MAIN].stream;
  return args;
}

/* ---- Reference and error bound ---- */

static tb_range range_of(const double *values, int64_t count) {
  double largest = 0, unit = INFINITY;
  for (int64_t i = 0; i < count; i++) {
    if (isfinite(values[i])) largest = fmax(largest, fabs(values[i]));
    unit = fmin(unit, tb_lowest_bit(values[i]));
  }
  return largest > 0 ? (tb_range){.high = largest / unit, .exponent = ilogb(unit)} : (tb_range){.high = 1};
}

/* Rounding is monotonic, so the subject's intermediate element lies between these two. */
static double uncertainty_about(tilebed_type type, double want, double bound) {
  if (!isfinite(want) || bound == 0) return 0;
  double rounded[] = {want - bound, want, want + bound};
  tb_round_to(type, rounded, TB_COUNT(rounded));
  return rounded[0] == rounded[2] ? 0 : fmax(rounded[1] - rounded[0], rounded[2] - rounded[1]);
}

/* The second GEMM's data is scaled to the intermediate, so that is computed first. */
static tilebed_status prepare(tb_fixture *fixture, tb_oracle *oracle, tb_verdict *verdict) {
  tb_buffers *second = &fixture->parts[TB_MAIN];
  const tb_problem *problem = &second->problem;
  const int64_t count = problem->m * problem->k;
  tb_expectation intermediate;
  TB_TRY(tb_buffers_send(&fixture->parts[TB_OTHER]));
  TB_TRY(tb_expect_intermediate(oracle, fixture, &intermediate, verdict));
  TB_TRY(tb_reserve(&fixture->uncertainty, count, sizeof(double)));
  double *uncertainty = fixture->uncertainty.data;
  for (int64_t i = 0; intermediate.bound && i < count; i++) {
    uncertainty[i] = uncertainty_about(problem->types.a, intermediate.want[i], intermediate.bound[i]);
    fixture->has_uncertainty |= uncertainty[i] != 0;
  }
  tb_write_matrix(tb_buffers_image(second, TB_A, 0), problem->m, problem->k, intermediate.want);
  second->plan = tb_plan_given_a(second->subject, problem, range_of(intermediate.want, count));
  if (fixture->has_uncertainty) second->plan.exact = second->plan.exact_sums = false;
  return TILEBED_OK;
}

/* ---- Sweep ---- */

static void choose(tb_problem *problem, tb_random *random, int64_t run) {
  static const struct {
    tilebed_type input, accumulator;
    bool interleaved;
  } kinds[] = {{TILEBED_F16, TILEBED_F32, false},
               {TILEBED_S8, TILEBED_S32, true},
               {TILEBED_BF16, TILEBED_F32, false},
               {TILEBED_S8, TILEBED_S32, false},
               {TILEBED_F16, TILEBED_F16, false}};
  (void)random;
  const size_t at = (size_t)run % TB_COUNT(kinds);
  problem->types =
      tb_types_with_defaults((tb_types){.a = kinds[at].input, .accumulator = kinds[at].accumulator});
  problem->interleaved = kinds[at].interleaved;
  problem->b_layout = TILEBED_COLUMN_MAJOR;
}

/* Either side of every width that a kernel may keep on chip, and within what the problem can afford. */
static int64_t choose_width(tb_builder *builder) {
  const tb_problem *problem = &builder->problem;
  const int64_t widest = TB_MIN(builder->subject->widest_intermediate, 600);
  const int64_t edge = INT64_C(8) << tb_between(builder, 0, 5), lot = tb_between(builder, 0, 99);
  const int64_t width =
      lot < 2    ? 0
      : lot < 20 ? widest
      : lot < 60 ? edge * tb_between(builder, 1, TB_MAX(widest / edge, 1)) + tb_between(builder, -1, 1)
                 : tb_random_magnitude(&builder->random, 1, widest);
  const int64_t sides = problem->m + problem->n + problem->k + 1;
  const int64_t affordable =
      problem->projected
          ? (INT64_C(1) << 28) / sides
          : TB_MIN((1 << 20) / sides, (1 << 25) / (problem->m * (problem->n + problem->k) + 1));
  return TB_MIN(TB_MIN(width, widest), TB_MAX(affordable, 3));
}

static void add_part(tb_builder *builder, tb_builder *spare) {
  tb_problem *problem = &builder->problem, *first = &spare->problem;
  problem->other[TB_B] = tb_chance(builder, 25) ? first->place[TB_B] : problem->place[TB_B];
  problem->other[TB_B].pad %= 2048; /* a huge one was sized for the second B */
  problem->b_is_a = false;
  if (tb_has_vectors(problem) || problem->activation) tb_builder_vary_epilogue(spare);
  if (first->alpha != 0 && (fabs(first->alpha) < 0.25 || fabs(first->alpha) > 3)) first->alpha = 1;
  if (!first->activation && tb_chance(builder, 60)) first->activation = TILEBED_RELU;
  if (!problem->activation && tb_chance(builder, 30)) problem->activation = TILEBED_RELU;
  set_first(problem, choose_width(builder), problem->projected ? &(tb_problem){.alpha = 1} : first);
}

const tb_op_module tb_b2b_module = {
    .fields = fields,
    .features = ~(uint32_t)(TILEBED_HAS_STRIDED | TILEBED_HAS_ARRAY | TILEBED_HAS_GROUPED),
    .takes_workspace = true,
    .check = check,
    .parts = 2,
    .outputs = 1,
    .has_intermediate = true,
    .part_remarks = {"", " (first product)"},
    .part = part_of,
    .set_part = set_part,
    .run = run,
    .steps = 2,
    .step = step_of,
    .prepare = prepare,
    .sum = tb_sum_real,
    .apply_linear_terms = tb_apply_real_terms,
    .choose = choose,
    .add_part = add_part,
};
