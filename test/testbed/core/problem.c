/* Which problems are sound, and which lie inside a subject's domain. */
#include "testbed/core/problem.h"

#include "base/arithmetic.h"
#include "testbed/core/data.h"
#include "testbed/core/geometry.h"

#include <math.h>
#include <string.h>
#include <strings.h>

static bool is_small_whole(double scalar) { return scalar == rint(scalar) && fabs(scalar) <= 4; }

uint32_t tb_features_for(const tb_subject *subject, const tb_problem *problem) {
  const uint32_t batches = TILEBED_HAS_STRIDED | TILEBED_HAS_ARRAY | TILEBED_HAS_GROUPED;
  return subject->declared.features & tb_op_of(problem)->features & (problem->interleaved ? ~batches : ~0u);
}

bool tb_may_split_k(const tb_subject *subject, const tb_problem *problem) {
  return subject->splits_k && tb_op_of(problem)->splits_k && problem->batching <= TILEBED_STRIDED;
}

void tb_problem_derive(tb_problem *problem) {
  if (tb_op_of(problem)->derive) tb_op_of(problem)->derive(problem);
}

tb_problem tb_problem_for(const tb_subject *subject) {
  tb_problem problem = tb_plain_problem(subject->op);
  problem.types = tb_domain_types(&subject->declared);
  problem.interleaved = subject->interleaved;
  problem.conjugate_a = subject->conjugate_a;
  problem.conjugate_b = subject->conjugate_b;
  problem.math = subject->math;
  tb_set_layouts(&problem, ffs((int)subject->declared.layouts) - 1);
  return problem;
}

/* In floating point, since nothing yet keeps these products within 64 bits. */
static tilebed_status check_scale(const tb_problem *problem) {
  const double m = (double)problem->m + 1, n = (double)problem->n + 1, k = (double)problem->k + 1;
  const double count = (double)TB_MAX(problem->count, 1), elements = count * (m * k + k * n + m * n);
  TB_REQUIRE(elements <= 0x1p35 && count <= 0x1p24, "the problem has over 2^35 elements or 2^24 products");
  TB_REQUIRE(problem->projected ||
                 (problem->periodic ? elements <= 0x1p30 : elements <= 0x1p27 && count * m * n * k <= 0x1p38),
             "the host checks up to 2^27 elements and 2^38 products, or with periodic=1 2^30 elements; add "
             "projected=1");
  const tilebed_type types[] = {problem->types.a, problem->types.b, problem->types.d, problem->types.d};
  for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++) {
    const tb_placement place = problem->place[operand];
    TB_REQUIRE(place.align <= 256 && (place.align & (place.align - 1)) == 0 &&
                   place.offset <= 256 * tb_alignment_in_elements(types[operand], 0),
               "%c.align must be a power of two, and neither it nor the offset may pass 256", 'a' + operand);
    const double lines = fmax(operand == TB_B ? k : m, operand == TB_A ? k : n);
    TB_REQUIRE(count * lines * ((double)place.pad + (double)place.gap) <= 0x1p60 &&
                   tb_storage_of(problem, operand).span <= INT64_C(1) << 38,
               "%c spans more than 2^38 elements", 'a' + operand);
  }
  TB_REQUIRE(problem->vector_offset <= 256 && problem->split_k <= 1024 && problem->repeats <= 1000000 &&
                 problem->warm_ups <= 1000000 && problem->contended <= 256,
             "vector_offset and contended are at most 256, split_k 1024, and repeats and warm_ups 1000000");
  return TILEBED_OK;
}

static tilebed_status check_arrangement(const tb_problem *problem) {
  const bool strided = problem->batching == TILEBED_STRIDED, grouped = problem->batching == TILEBED_GROUPED;
  TB_REQUIRE(problem->batching || problem->count == 0, "count needs a batching");
  TB_REQUIRE(grouped || !problem->low_hints, "low_hints needs groups");
  for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++) {
    const tb_spacing spacing = problem->place[operand].spacing;
    TB_REQUIRE(spacing != TB_INTERLEAVED || strided, "only a strided batch interleaves");
    TB_REQUIRE(spacing != TB_PAIRED || (problem->batching == TILEBED_ARRAY && operand <= TB_B &&
                                        problem->op == TB_PLAIN_GEMM && !problem->b_is_a),
               "only A or B of a plain pointer array is paired");
    TB_REQUIRE(spacing != TB_SHARED || (problem->batching && !grouped && operand != TB_D),
               "only an input of a strided or array batch is shared");
  }
  const tb_storage a = tb_storage_of(problem, TB_A), b = tb_storage_of(problem, TB_B);
  TB_REQUIRE(!problem->b_is_a ||
                 (a.type == b.type && a.lines == b.lines && a.length == b.length && !grouped &&
                  (problem->data == TB_DATA_INTEGERS || problem->data == TB_DATA_UNIFORM)),
             "b_is_a needs one type and one shape in memory, integer or uniform data, and no groups");
  TB_REQUIRE(strided || !problem->batching || !(problem->split_k || problem->stream_k || problem->projected),
             "split_k, stream_k and projected are for single and strided problems");
  return TILEBED_OK;
}

/* What only a plain GEMM in the guarded harness can have. */
static tilebed_status check_circumstances(const tb_subject *subject, const tb_problem *problem) {
  const bool plain = problem->op == TB_PLAIN_GEMM && !problem->interleaved && !problem->projected;
  const bool single = plain && !problem->batching && problem->m && problem->n && problem->k;
  const bool whole = problem->data == TB_DATA_INTEGERS;
  TB_REQUIRE(!problem->periodic ||
                 (plain && !problem->b_is_a && !problem->epilogue && problem->relation != TB_SAME_START),
             "periodic needs a plain GEMM without b_is_a, same_start or an epilogue");
  TB_REQUIRE(!problem->periodic ||
                 TB_MIN(tb_type_bits(problem->types.a), tb_type_bits(problem->types.b)) >= 8,
             "periodic needs types of whole bytes");
  TB_REQUIRE(single || !(problem->relation || problem->warm_ups || problem->history || problem->caller),
             "relation, warm_ups, history and caller need a single plain GEMM that is not empty");
  TB_REQUIRE(!problem->caller || !(problem->contended || problem->graph || problem->relation),
             "caller does not go with contended, graph or relation");
  TB_REQUIRE(problem->caller != TB_CALLER_ROUNDS_UP ||
                 (whole && problem->types.d == problem->types.accumulator &&
                  problem->types.d != TILEBED_S32 && tb_plan_data(subject, problem).exact),
             "caller=rounds_up needs integer data, and a floating-point D that holds every sum exactly");
  const int64_t padding = problem->place[TB_A].pad + problem->place[TB_D].pad;
  TB_REQUIRE(!problem->caller || (double)padding * (double)(problem->m + problem->n + problem->k) <= 0x1p21,
             "caller does not go with huge padding");
  if (!problem->relation) return TILEBED_OK;
  const tb_types types = problem->types;
  const int64_t elements = (problem->m + problem->n) * problem->k + problem->m * problem->n;
  TB_REQUIRE(!problem->b_is_a && types.a == types.b, "a relation needs one input type, and no b_is_a");
  if (problem->relation == TB_BLOCKS)
    TB_REQUIRE(types.d == types.a &&
                   (double)tb_block_start(problem, TB_D) + (double)tb_storage_of(problem, TB_D).span <=
                       4 * (double)elements + 0x1p20,
               "blocks need one type throughout, and a matrix that is not mostly padding");
  else
    TB_REQUIRE((whole || problem->data == TB_DATA_UNIFORM) && tb_plan_data(subject, problem).period == 1 &&
                   tb_storage_of(problem, TB_A).span + tb_storage_of(problem, TB_B).span <=
                       4 * elements + (1 << 20),
               "same_start needs dense integer or uniform data, and operands that are not mostly padding");
  return TILEBED_OK;
}

bool tb_scales_its_bias(const tb_problem *problem) {
  return problem->data == TB_DATA_SCALED && problem->op == TB_PLAIN_GEMM &&
         problem->bias == TILEBED_PER_COLUMN && !problem->scale_a && !problem->scale_b && !problem->projected;
}

static tilebed_status check_epilogue(const tb_problem *problem) {
  const bool plain = is_small_whole(problem->alpha) && is_small_whole(problem->beta) &&
                     (!tb_has_vectors(problem) || tb_scales_its_bias(problem));
  const double extreme = tb_scalar_type(problem->types) == TILEBED_F64 ? 0x1p300 : 0x1p60;
  const double scalars[] = {fabs(problem->alpha), fabs(problem->beta)};
  for (size_t i = 0; i < TB_COUNT(scalars); i++) {
    TB_REQUIRE(scalars[i] == 0 || isnan(scalars[i]) || (scalars[i] >= 1 / extreme && scalars[i] <= extreme),
               "alpha and beta must be 0, NaN or within a factor of %g of 1, so that no sum overflows",
               extreme);
    TB_REQUIRE(problem->types.d != TILEBED_S32 || (scalars[i] == rint(scalars[i]) && scalars[i] <= INT32_MAX),
               "where D is s32, alpha and beta must be s32 values");
  }
  TB_REQUIRE(problem->types.d != TILEBED_S32 ||
                 (!problem->scale_a && !problem->scale_b && problem->activation <= TILEBED_RELU),
             "where D is s32 there are no scales, GELU or SiLU");
  TB_REQUIRE(
      plain || (problem->data != TB_DATA_SCALED && problem->data != TB_DATA_SUBNORMAL && !problem->projected),
      "scaled, subnormal and projected data need whole alpha and beta up to 4, and no scale; only scaled "
      "data takes a bias, by column");
  TB_REQUIRE(!isnan(problem->alpha) || problem->k > 0, "alpha may be NaN only where there are products");
  TB_REQUIRE(!problem->projected || !(problem->activation || problem->device_scalars || problem->workspace ||
                                      problem->b_is_a || problem->contended),
             "a projected problem has no activation, device_scalars, workspace, b_is_a or contended");
  return TILEBED_OK;
}

static tilebed_status check_storage(const tilebed_subject *declared, const tb_problem *problem) {
  for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++) {
    const tb_storage s = tb_storage_of(problem, operand);
    const tb_placement place = problem->place[tb_owner_of(problem, operand)];
    const int64_t unit = tb_alignment_in_elements(s.type, declared->alignment);
    TB_REQUIRE(TB_MAX(s.ld, s.lines) <= declared->max_size, "%c is past the subject's max_size",
               'a' + operand);
    TB_REQUIRE(
        TB_MAX(place.align, tb_type_bytes(s.type)) >= declared->alignment &&
            (place.pad | place.gap | place.offset) % unit == 0,
        "%c lacks the subject's alignment, or does not keep to whole bytes; the field %c.align gives it one",
        'a' + operand, 'a' + operand);
    TB_REQUIRE(!(declared->limits & TILEBED_ONLY_PACKED) || s.ld == s.length || s.length == 0,
               "the subject takes only packed operands");
    TB_REQUIRE(!(declared->limits & TILEBED_ONLY_SMALL_OFFSETS) || tb_bytes_of(s.type, s.span) <= INT32_MAX,
               "the subject takes only operands that span less than 2^31 bytes");
  }
  return TILEBED_OK;
}

static tilebed_status check_domain(const tb_subject *subject, const tb_problem *problem) {
  const tilebed_subject *declared = &subject->declared;
  const uint32_t limits = declared->limits, features = tb_features_for(subject, problem);
  const tb_types types = problem->types;
  const bool grouped = problem->batching == TILEBED_GROUPED;
  const bool on_gpu = tb_as_gpu(subject->device);
  const struct {
    bool asked, offered;
    const char *what;
  } requests[] = {
      {types.a != declared->a || types.b != declared->b || types.d != declared->d ||
           types.accumulator != declared->accumulator,
       subject->is_dispatcher, "these types"},
      {true, declared->layouts & TILEBED_LAYOUTS(problem->a_layout, problem->b_layout, problem->d_layout),
       "these layouts"},
      {problem->m % declared->m_multiple || problem->n % declared->n_multiple ||
           problem->k % declared->k_multiple,
       false, "sizes that are not its multiples"},
      {!problem->m || !problem->n || !problem->k || !tb_product_count(problem),
       !(limits & TILEBED_ONLY_NONEMPTY), "empty problems"},
      {problem->alpha != 1, !(limits & TILEBED_ONLY_ALPHA_ONE), "an alpha other than 1"},
      {!tb_has_alpha(problem), !(limits & TILEBED_ONLY_NONZERO_ALPHA), "an alpha of 0"},
      {problem->beta == 0 && signbit(problem->beta), !(limits & TILEBED_ONLY_POSITIVE_ZERO), "a beta of -0"},
      {problem->beta != 0, !(limits & TILEBED_ONLY_BETA_ZERO), "a beta other than 0"},
      {problem->data == TB_DATA_SUBNORMAL, !(limits & TILEBED_ONLY_NORMAL), "subnormal data"},
      {problem->data == TB_DATA_SPECIAL || isnan(problem->alpha + problem->beta),
       !(limits & TILEBED_ONLY_FINITE), "NaN or infinity"},
      {problem->separate_c, features & TILEBED_HAS_SEPARATE_C, "a separate C"},
      {problem->op != subject->op, subject->is_dispatcher, "this operation"},
      {problem->interleaved != subject->interleaved || problem->conjugate_a != subject->conjugate_a ||
           problem->conjugate_b != subject->conjugate_b,
       subject->is_dispatcher || subject->check_call, "these layouts"},
      {problem->math != subject->math, subject->is_dispatcher, "this math"},

      {problem->epilogue, subject->epilogue, "an epilogue without --epilogue"},
      {!problem->batching, subject->batching <= TILEBED_STRIDED, "single problems"},
      {problem->batching == TILEBED_STRIDED, features & TILEBED_HAS_STRIDED, "strided batches"},
      {problem->batching == TILEBED_ARRAY, features & TILEBED_HAS_ARRAY, "pointer arrays"},
      {grouped, features & TILEBED_HAS_GROUPED, "groups"},
      {problem->device_scalars, features & TILEBED_HAS_DEVICE_SCALARS, "device scalars"},
      {problem->bias, features & TILEBED_HAS_BIAS, "a bias"},
      {problem->bias && (problem->bias != TILEBED_PER_COLUMN || problem->wide_bias),
       !(limits & TILEBED_ONLY_COLUMN_BIAS), "a bias that is not by column in D's type"},
      {problem->scale_a || problem->scale_b, features & TILEBED_HAS_SCALES, "scales"},
      {problem->activation, features & TILEBED_HAS_ACTIVATION, "an activation"},
      {problem->activation == TILEBED_GELU_TANH, features & TILEBED_HAS_GELU_TANH, "gelu_tanh"},
      {problem->contended, features & TILEBED_HAS_THREAD_SAFETY, "several threads"},
      {problem->caller == TB_CALLER_FORKED, !subject->device && !(limits & TILEBED_NOT_FORK_SAFE),
       "calls after fork"},
      {problem->caller == TB_CALLER_SMALL_STACK, !subject->device && !(limits & TILEBED_NEEDS_LARGE_STACK),
       "a small stack"},
      {problem->caller == TB_CALLER_ROUNDS_UP || problem->caller == TB_CALLER_NEIGHBOUR ||
           problem->caller == TB_CALLER_NEW_THREAD,
       !subject->device, "this caller on a device"},
      {problem->caller == TB_CALLER_BUSY_STREAM, on_gpu, "a busy stream without a GPU"},
      {problem->tiling, subject->is_dispatcher && problem->op == TB_PLAIN_GEMM, "a tiling"},
      {problem->split_k || problem->stream_k, tb_may_split_k(subject, problem), "splits of k"},
      {problem->workspace, subject->handle && tb_op_of(problem)->takes_workspace, "a workspace"},
      {problem->graph, subject->handle && on_gpu, "graphs"},
      {problem->launch_only, problem->projected && subject->device && !on_gpu,
       "launch_only, unless projected and simulated"},
  };
  for (size_t i = 0; i < TB_COUNT(requests); i++)
    TB_REQUIRE(!requests[i].asked || requests[i].offered, "%s does not take %s", subject->name,
               requests[i].what);
  return check_storage(declared, problem);
}

static tilebed_status check_interleaving(const tb_problem *problem) {
  const tb_types types = problem->types;
  TB_REQUIRE(!problem->interleaved || (tb_is_tnt(problem) && types.a == TILEBED_S8 && types.b == TILEBED_S8 &&
                                       types.d == TILEBED_S8 && !problem->b_is_a),
             "an interleaved problem has types=s8 and layouts=tnt, and no b_is_a");
  return TILEBED_OK;
}

tilebed_status tb_problem_check(const tb_subject *subject, const tb_problem *problem) {
  if (tb_op_of(problem)->examine) return tb_op_of(problem)->check(subject, problem);
  tb_problem derived = *problem;
  tb_problem_derive(&derived);
  TB_REQUIRE(derived.m == problem->m && derived.n == problem->n && derived.k == problem->k,
             "m, n and k must be those that the operation's other fields give");
  TB_TRY((subject->handle ? tb_types_check : tb_domain_check_types)(problem->types));
  TB_TRY(check_interleaving(problem));
  if (tb_op_of(problem)->check) TB_TRY(tb_op_of(problem)->check(subject, problem));
  for (int part = 0; part < tb_op_of(problem)->parts; part++) {
    const tb_problem own = tb_problem_part(problem, (tb_part)part);
    TB_TRY(check_scale(&own));
    TB_TRY(check_arrangement(&own));
    TB_TRY(check_epilogue(&own));
    TB_TRY(check_domain(subject, &own));
    TB_TRY(check_circumstances(subject, &own));
  }
  TB_REQUIRE(
      !problem->epilogue || tb_suits_epilogue(subject, problem),
      "an epilogue needs a plain problem that the host checks, with exact results and no GELU or SiLU");
  return TILEBED_OK;
}
