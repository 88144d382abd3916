/* Changes a problem as little as it must to be sound, and to lie in the subject's domain. */
#include "testbed/sweep/builder.h"

#include "kernels/parameters.h"
#include "reference/numbers.h"
#include "testbed/core/data.h"

#include <math.h>

static bool is_limited(const tb_builder *builder, tilebed_limit limit) {
  return builder->subject->declared.limits & limit;
}

static bool has_any_vectors(const tb_problem *problem) {
  const tb_problem other = tb_problem_part(problem, TB_OTHER);
  return tb_has_vectors(problem) || tb_has_vectors(&other);
}

static void legalize_features(tb_builder *builder) {
  tb_problem *problem = &builder->problem;
  const bool words = problem->types.d == TILEBED_S32, ours = builder->subject->handle;
  if (problem->projected) {
    tb_drop_epilogue(problem);
    problem->device_scalars = problem->workspace = problem->primed = false;
  }
  if (!tb_has(builder, TILEBED_HAS_SCALES) || words)
    problem->scale_a = problem->scale_b = TILEBED_DEFAULT_AXIS;
  if (!tb_has(builder, TILEBED_HAS_BIAS)) problem->bias = TILEBED_DEFAULT_AXIS;
  if (problem->bias && builder->subject->declared.limits & TILEBED_ONLY_COLUMN_BIAS)
    problem->bias = TILEBED_PER_COLUMN, problem->wide_bias = false;
  if (!tb_has(builder, TILEBED_HAS_ACTIVATION)) problem->activation = TILEBED_IDENTITY;
  if (words && problem->activation) problem->activation = TILEBED_RELU;
  if (!problem->bias && !tb_problem_part(problem, TB_OTHER).bias) problem->wide_bias = false;
  if (!has_any_vectors(problem)) problem->vector_offset = 0;
  if (!tb_may_split_k(builder->subject, problem)) problem->split_k = problem->stream_k = 0;
  problem->separate_c &= tb_has(builder, TILEBED_HAS_SEPARATE_C);
  problem->device_scalars &= tb_has(builder, TILEBED_HAS_DEVICE_SCALARS);
  if (!tb_has(builder, TILEBED_HAS_THREAD_SAFETY)) problem->contended = 0;
  problem->workspace &= ours && tb_op_of(problem)->takes_workspace;
  problem->graph &= ours && builder->target == TB_ON_GPU;
}

static void limit_data(tb_builder *builder) {
  tb_problem *problem = &builder->problem;
  if ((problem->data == TB_DATA_SUBNORMAL && is_limited(builder, TILEBED_ONLY_NORMAL)) ||
      (problem->data == TB_DATA_SPECIAL && is_limited(builder, TILEBED_ONLY_FINITE)))
    problem->data = TB_DATA_INTEGERS;
}

static void legalize_data(tb_builder *builder) {
  tb_problem *problem = &builder->problem;
  const bool exponents = problem->data == TB_DATA_SCALED || problem->data == TB_DATA_SUBNORMAL;
  const bool narrow_d =
      tb_format_of(problem->types.d)->precision < tb_format_of(problem->types.accumulator)->precision;
  const bool requantised = tb_op_of(problem)->has_intermediate && tb_type_is_integer(problem->types.a);
  if (requantised && tb_is_full_precision(problem->data)) problem->data = TB_DATA_UNIFORM;
  if (exponents && ((has_any_vectors(problem) && !tb_scales_its_bias(problem)) || requantised))
    problem->data = TB_DATA_INTEGERS;
  limit_data(builder);
  if (problem->data == TB_DATA_RAMP && narrow_d && tb_chance(builder, 70)) problem->data = TB_DATA_CANCEL;
}

static double nearest_small_whole(double scalar) {
  return scalar == 0 ? scalar : copysign(fmin(fmax(rint(fabs(scalar)), 1), 3), scalar);
}

static void legalize_scalars(tb_builder *builder, tb_part part) {
  tb_problem *problem = &builder->problem;
  const tb_format *a = tb_format_of(problem->types.a), *d = tb_format_of(problem->types.d);
  if (problem->data == TB_DATA_SCALED || problem->data == TB_DATA_SUBNORMAL) {
    problem->alpha = nearest_small_whole(problem->alpha);
    problem->beta = nearest_small_whole(problem->beta);
  }
  /* BLAS says nothing of scalars that are NaN. */
  if (problem->data == TB_DATA_SPECIAL && problem->k > 0 && !d->integer && builder->subject->handle &&
      problem->op == TB_PLAIN_GEMM && tb_chance(builder, 8))
    *(tb_chance(builder, 50) ? &problem->alpha : &problem->beta) = NAN;
  if (problem->types.d == TILEBED_S32) {
    problem->alpha = rint(problem->alpha * (fabs(problem->alpha) < 1 ? 4 : 1));
    problem->beta = rint(problem->beta * (fabs(problem->beta) < 1 ? 4 : 1));
  }
  /* Sums over all of an integer type's range would only ever saturate a narrow D. */
  if (problem->data == TB_DATA_UNIFORM && problem->types.accumulator == TILEBED_S32 && d->highest < INT32_MAX)
    problem->alpha = ldexp(problem->alpha,
                           1 - TB_MIN(a->bits, 8) - ilogb((double)problem->k + 1) / (a->lowest == 0 ? 1 : 2));
  /* So would sums over an intermediate of 8-bit integers. */
  else if (tb_op_of(problem)->has_intermediate && part == TB_MAIN && d->integer && !problem->projected)
    problem->alpha = ldexp(problem->alpha, -2 - ilogb((double)problem->k + 1) / 2);
}

static void limit_scalars(tb_builder *builder) {
  tb_problem *problem = &builder->problem;
  if (is_limited(builder, TILEBED_ONLY_ALPHA_ONE)) problem->alpha = 1;
  if (is_limited(builder, TILEBED_ONLY_BETA_ZERO)) problem->beta = 0;
  if (is_limited(builder, TILEBED_ONLY_NONZERO_ALPHA) && !tb_has_alpha(problem)) problem->alpha = 1;
  if (is_limited(builder, TILEBED_ONLY_POSITIVE_ZERO) && problem->beta == 0) problem->beta = 0;
}

/* That one product's operands take, with no more padding than the subject's alignment needs. */
static double least_bytes(const tb_builder *builder) {
  double bytes = 0;
  for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++) {
    const tb_storage s = tb_storage_of(&builder->problem, operand);
    const int64_t line =
        tb_round_up(tb_bytes_of(s.type, s.length), TB_MAX(builder->subject->declared.alignment, 1));
    if (operand != TB_C) bytes += (double)s.lines * (double)line;
  }
  return bytes;
}

static void legalize_sizes(tb_builder *builder) {
  tb_problem *problem = &builder->problem;
  const int64_t least = is_limited(builder, TILEBED_ONLY_NONEMPTY);
  int64_t *line = problem->d_layout == TILEBED_ROW_MAJOR ? &problem->n : &problem->m;
  if (builder->whole_vectors) *line = tb_round_up(*line, tb_elements_in(problem->types.d, 16));
  if (problem->batching) problem->count = TB_MAX(problem->count, least);

  /* Rounding a thin problem up to the subject's multiples may not make it much costlier than it was, nor too
   * large for the host's memory. */
  const double least_products = (double)tb_least_products(builder->subject);
  const bool small_offsets = is_limited(builder, TILEBED_ONLY_SMALL_OFFSETS);
  const double most_bytes =
      least_products > 1 || builder->subject->declared.alignment || small_offsets ? 0x1p30 : 0x1.8p31;
  double budget =
      4 * (double)problem->m * (double)problem->n * (double)problem->k + (builder->large ? 0x1p31 : 0x1p21);
  if (least_products > 0x1p24 && !problem->projected && !builder->large)
    budget = fmin(budget, fmax(2 * least_products, 0x1p28));

  int64_t *sizes[] = {&problem->m, &problem->n, &problem->k}, *largest;

  for (int halvings = 0;; halvings++, *largest /= 2) {
    largest = sizes[0];
    for (int i = 0; i < 3; i++) {
      const tb_size_rule rule = tb_size_rule_of(builder->subject, problem, i);
      *sizes[i] = TB_MIN(tb_round_up(TB_MAX(*sizes[i], least), rule.multiple), rule.most);
      if (*sizes[i] > *largest) largest = sizes[i];
    }
    const double m = (double)problem->m, n = (double)problem->n, k = (double)problem->k;
    const bool fits = (m + n) * k + m * n <= (small_offsets && problem->projected ? 0x1p27 : 0x1p29);
    const bool cheap = m * n * k <= budget;
    const bool on_gpu_alone = problem->projected && !problem->launch_only && !small_offsets;
    if (halvings == 48 || ((problem->projected ? cheap || fits : cheap && fits) &&
                           (on_gpu_alone || least_bytes(builder) <= most_bytes)))
      break;
  }
}

static void legalize_placement(tb_builder *builder, tb_operand operand) {
  const tilebed_subject *declared = &builder->subject->declared;
  tb_problem *problem = &builder->problem;
  tb_placement *place = &problem->place[operand];
  if (tb_owner_of(problem, operand) != operand) {
    *place = (tb_placement){0};
    return;
  }
  const bool strided = problem->batching == TILEBED_STRIDED, array = problem->batching == TILEBED_ARRAY;
  if (place->spacing == TB_SHARED   ? operand == TB_D || !(strided || array)
      : place->spacing == TB_PAIRED ? !array || problem->op != TB_PLAIN_GEMM
                                    : !strided)
    place->spacing = TB_APART;
  if (!problem->batching) place->gap = 0;

  /* An operand of very many short lines would be mostly padding. */
  const tb_storage given = tb_storage_of(problem, operand);
  if (given.lines * given.count > 2048 && (!builder->large || given.length < 256)) {
    place->align = TB_MIN(place->align, 16);
    place->pad = place->align ? 0 : place->pad % 4;
    place->gap = place->align ? 0 : place->gap % 4;
  } else if (builder->power_of_two_ld && given.length > 0 && place->spacing != TB_INTERLEAVED) {
    place->pad = 0;
    const int64_t ld = tb_storage_of(problem, operand).ld;
    place->pad = (INT64_C(1) << (64 - __builtin_clzll((uint64_t)(2 * ld - 1)) - 1)) - ld;
  }

  const int64_t unit = tb_alignment_in_elements(given.type, declared->alignment);
  place->align = TB_MAX(place->align, declared->alignment);
  place->pad = tb_round_up(place->pad, unit);
  place->gap = tb_round_up(place->gap, unit);
  place->offset = tb_round_up(place->offset, unit);

  /* Padding is cut only as far as a limit demands, so that the limit itself is reached. */
  const bool packed = is_limited(builder, TILEBED_ONLY_PACKED);
  if (packed || tb_storage_of(problem, operand).ld > declared->max_size) {
    const int64_t wanted = packed ? 0 : place->pad;
    place->align = declared->alignment;
    place->pad = 0;
    if (place->spacing == TB_INTERLEAVED) place->spacing = TB_APART;
    place->pad = TB_MIN(wanted, (declared->max_size - tb_storage_of(problem, operand).ld) / unit * unit);
  }
  while (is_limited(builder, TILEBED_ONLY_SMALL_OFFSETS) && place->pad + place->gap > 0 &&
         tb_bytes_of(given.type, tb_storage_of(problem, operand).span) > INT32_MAX) {
    place->pad = place->pad * 7 / 8 / unit * unit;
    place->gap = place->gap * 7 / 8 / unit * unit;
  }
}

/* Split f32 leaves shallow problems to the plain path. */
static void deepen_for_split(tb_builder *builder) {
  tb_problem *problem = &builder->problem;
  const bool is_far = (problem->place[TB_A].pad | problem->place[TB_B].pad) >> 20;
  if (problem->k > 0 && problem->k < LEAST_SAFE_K && problem->m + problem->n < 8192 && !is_far &&
      !problem->b_is_a && tb_chance(builder, 80))
    problem->k += LEAST_SAFE_K;
  if (problem->data == TB_DATA_INTEGERS && !problem->b_is_a && tb_chance(builder, 40))
    problem->data = tb_chance(builder, 50) ? TB_DATA_SPREAD : TB_DATA_UNIFORM;
}

/* Makes the results exact where the types allow, as tb_suits_epilogue wants. */
static void simplify_for_epilogue(tb_problem *problem) {
  if (tb_is_full_precision(problem->data)) problem->data = TB_DATA_INTEGERS;
  problem->activation = TB_MIN(problem->activation, TILEBED_RELU);
  problem->alpha = nearest_small_whole(problem->alpha);
  problem->beta = nearest_small_whole(problem->beta);
}

static void legalize_part(tb_builder *whole, tb_part part) {
  tb_builder builder = *whole;
  builder.problem = tb_problem_part(&whole->problem, part);
  legalize_scalars(&builder, part);
  limit_scalars(&builder);
  for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++) legalize_placement(&builder, operand);
  if (tb_op_of(&whole->problem)->set_part)
    tb_op_of(&whole->problem)->set_part(&whole->problem, part, &builder.problem);
  else
    whole->problem = builder.problem;
  whole->random = builder.random;
}

/* A large problem is periodic where it can be, and is not repeated for long. */
static void limit_cost(tb_builder *builder) {
  tb_problem *problem = &builder->problem;
  if (builder->subject->handle || problem->projected) return;
  while (problem->count > 2 && tb_problem_bytes(problem) > 0x1p27) problem->count /= 2;
  const double threads = 0x1p29 / (tb_problem_flops(problem) / 2 + 16 * tb_problem_bytes(problem) + 1);
  problem->contended = (int64_t)fmin((double)problem->contended, ceil(threads));
  const double products = tb_problem_flops(problem) / 2 * (double)(1 + problem->contended);
  const double calls = (builder->target == TB_ON_GPU ? 0x1p36 : 0x1p30) / (products + 1);
  problem->repeats = (int64_t)fmin((double)problem->repeats, ceil(calls));
  problem->warm_ups = (int64_t)fmin((double)problem->warm_ups, ceil(calls));
  if (products < 0x1p29 || problem->contended > 1) return;
  problem->periodic = true;
  problem->b_is_a = false;
}

/* Gives the problem each circumstance that the subject and the rest of the problem allow. */
static void restore_circumstances(tb_builder *builder, tb_relation relation, tb_caller caller) {
  tb_problem *problem = &builder->problem;
  if (problem->periodic || problem->warm_ups) {
    if (tb_problem_check(builder->subject, problem) != TILEBED_OK) problem->warm_ups = problem->history = 0;
    if (tb_problem_check(builder->subject, problem) != TILEBED_OK) problem->periodic = false;
  }
  problem->relation = relation;
  if (relation && tb_problem_check(builder->subject, problem) != TILEBED_OK) problem->relation = TB_UNRELATED;
  problem->caller = caller;
  if (caller && tb_problem_check(builder->subject, problem) != TILEBED_OK) problem->caller = TB_PLAIN_CALLER;
}

static void limit_aliasing(tb_problem *problem) {
  const tb_storage a = tb_storage_of(problem, TB_A), b = tb_storage_of(problem, TB_B);
  problem->b_is_a &= a.type == b.type && a.lines == b.lines && a.length == b.length && !problem->interleaved;
}

/* Takes away the relation and the caller, which depend on everything else, and returns the problem with them.
 */
static tb_problem set_circumstances_aside(tb_problem *problem) {
  const tb_problem wanted = *problem;
  problem->relation = TB_UNRELATED;
  problem->caller = TB_PLAIN_CALLER;
  return wanted;
}

void tb_builder_enter_domain(tb_builder *builder) {
  const tb_problem wanted = set_circumstances_aside(&builder->problem);
  legalize_sizes(builder);
  tb_problem_derive(&builder->problem);
  limit_data(builder);
  limit_scalars(builder);
  limit_aliasing(&builder->problem);
  for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++) legalize_placement(builder, operand);
  restore_circumstances(builder, wanted.relation, wanted.caller);
}

void tb_builder_legalize(tb_builder *builder) {
  tb_problem *problem = &builder->problem;
  const tb_problem wanted = set_circumstances_aside(problem);
  if (problem->math) deepen_for_split(builder);
  if (builder->subject->epilogue) simplify_for_epilogue(problem);
  legalize_features(builder);
  legalize_sizes(builder);
  tb_problem_derive(&builder->problem);
  legalize_data(builder);
  limit_cost(builder);
  limit_aliasing(problem);
  for (int part = 0; part < tb_op_of(problem)->parts; part++) legalize_part(builder, (tb_part)part);
  problem->epilogue = builder->subject->epilogue && tb_suits_epilogue(builder->subject, problem);
  restore_circumstances(builder, wanted.relation, wanted.caller);
}
