/* Bringing a draft into the subject's domain. */
#include "testbed/sweep/draft.h"

#include "kernels/parameters.h"
#include "reference/numbers.h"
#include "testbed/rig/data.h"

#include <math.h>

static bool is_limited(const tb_draft *draft, tilebed_limit limit) {
  return draft->subject->declared.limits & limit;
}

static bool has_any_vectors(const tb_trial *trial) {
  return tb_has_vectors(trial) || trial->first.scale_a || trial->first.scale_b || trial->first.bias;
}

static void settle_features(tb_draft *draft) {
  tb_trial *trial = &draft->trial;
  const bool words = trial->types.d == TILEBED_S32, ours = draft->subject->handle;
  if (trial->projected) {
    tb_drop_epilogue(trial);
    trial->device_scalars = trial->workspace = trial->primed = false;
  }
  if (!tb_has(draft, TILEBED_HAS_SCALES) || words) trial->scale_a = trial->scale_b = TILEBED_DEFAULT_AXIS;
  if (!tb_has(draft, TILEBED_HAS_BIAS)) trial->bias = TILEBED_DEFAULT_AXIS;
  if (!tb_has(draft, TILEBED_HAS_ACTIVATION)) trial->activation = TILEBED_IDENTITY;
  if (words && trial->activation) trial->activation = TILEBED_RELU;
  if (!trial->bias && !trial->first.bias) trial->wide_bias = false;
  if (!has_any_vectors(trial)) trial->vector_offset = 0;
  if (!tb_may_split_k(draft->subject, trial)) trial->split_k = trial->stream_k = 0;
  trial->separate_c &= tb_has(draft, TILEBED_HAS_SEPARATE_C);
  trial->device_scalars &= tb_has(draft, TILEBED_HAS_DEVICE_SCALARS);
  trial->contended &= tb_has(draft, TILEBED_HAS_THREAD_SAFETY);
  trial->workspace &= ours && trial->family != TB_PLANAR;
  trial->graph &= ours && draft->venue == TB_ON_GPU;
}

static void settle_data(tb_draft *draft) {
  tb_trial *trial = &draft->trial;
  const bool exponents = trial->data == TB_DATA_SCALED || trial->data == TB_DATA_SUBNORMAL;
  const bool narrow_d =
      tb_format_of(trial->types.d)->precision < tb_format_of(trial->types.accumulator)->precision;
  const bool requantised = trial->family == TB_FUSED && tb_type_is_integer(trial->types.a);
  if (requantised && tb_is_full_precision(trial->data)) trial->data = TB_DATA_UNIFORM;
  if ((exponents && (has_any_vectors(trial) || requantised)) ||
      (trial->data == TB_DATA_SUBNORMAL && is_limited(draft, TILEBED_ONLY_NORMAL)) ||
      (trial->data == TB_DATA_SPECIAL && is_limited(draft, TILEBED_ONLY_FINITE)))
    trial->data = TB_DATA_INTEGERS;
  if (trial->data == TB_DATA_RAMP && narrow_d && tb_chance(draft, 70)) trial->data = TB_DATA_CANCEL;
}

static double nearest_small_whole(double scalar) {
  return scalar == 0 ? scalar : copysign(fmin(fmax(rint(fabs(scalar)), 1), 3), scalar);
}

static void settle_scalars(tb_draft *draft, tb_part part) {
  tb_trial *trial = &draft->trial;
  const tb_format *d = tb_format_of(trial->types.d);
  if (trial->data == TB_DATA_SCALED || trial->data == TB_DATA_SUBNORMAL) {
    trial->alpha = nearest_small_whole(trial->alpha);
    trial->beta = nearest_small_whole(trial->beta);
  }
  /* BLAS says nothing of scalars that are NaN. */
  if (trial->data == TB_DATA_SPECIAL && trial->k > 0 && !d->integer && draft->subject->handle &&
      trial->family == TB_PLAIN && tb_chance(draft, 8))
    *(tb_chance(draft, 50) ? &trial->alpha : &trial->beta) = NAN;
  if (trial->types.d == TILEBED_S32) {
    trial->alpha = rint(trial->alpha * (fabs(trial->alpha) < 1 ? 4 : 1));
    trial->beta = rint(trial->beta * (fabs(trial->beta) < 1 ? 4 : 1));
  }
  /* Sums over all of an 8-bit range would only ever saturate a narrow D. */
  if (trial->data == TB_DATA_UNIFORM && tb_type_is_integer(trial->types.a) && d->highest < INT32_MAX)
    trial->alpha =
        ldexp(trial->alpha, -7 - ilogb((double)trial->k + 1) / (trial->types.a == TILEBED_U8 ? 1 : 2));
  /* So would sums over a middle matrix of 8-bit integers. */
  else if (trial->family == TB_FUSED && part == TB_MAIN && d->integer && !trial->projected)
    trial->alpha = ldexp(trial->alpha, -2 - ilogb((double)trial->k + 1) / 2);
  if (is_limited(draft, TILEBED_ONLY_ALPHA_ONE)) trial->alpha = 1;
  if (is_limited(draft, TILEBED_ONLY_BETA_ZERO)) trial->beta = 0;
  if (is_limited(draft, TILEBED_ONLY_NONZERO_ALPHA) && trial->alpha == 0) trial->alpha = 1;
  if (is_limited(draft, TILEBED_ONLY_POSITIVE_ZERO) && trial->beta == 0) trial->beta = 0;
}

static void settle_sizes(tb_draft *draft) {
  const tilebed_subject *declared = &draft->subject->declared;
  tb_trial *trial = &draft->trial;
  const int64_t least = is_limited(draft, TILEBED_ONLY_NONEMPTY);
  int64_t *line = trial->d_layout == TILEBED_ROW_MAJOR ? &trial->n : &trial->m;
  if (draft->whole_vectors) *line = tb_round_up(*line, 16 / tb_type_bytes(trial->types.d));
  if (trial->batching) trial->count = TB_MAX(trial->count, least);

  /* Rounding a thin problem up to the subject's multiples may not make it much dearer than it was. */
  const double budget = 4 * (double)trial->m * (double)trial->n * (double)trial->k + 0x1p21;
  int64_t *sizes[] = {&trial->m, &trial->n, &trial->k}, *largest;
  const int64_t multiples[] = {declared->m_multiple, declared->n_multiple, declared->k_multiple};
  const int64_t most = declared->max_size - declared->alignment;
  for (int halvings = 0;; halvings++, *largest /= 2) {
    largest = sizes[0];
    for (int i = 0; i < 3; i++) {
      *sizes[i] = TB_MIN(tb_round_up(TB_MAX(*sizes[i], least), multiples[i]), most - most % multiples[i]);
      if (*sizes[i] > *largest) largest = sizes[i];
    }
    if (halvings == 16 || (double)trial->m * (double)trial->n * (double)trial->k <= budget) break;
  }
}

static void settle_placement(tb_draft *draft, tb_operand operand) {
  const tilebed_subject *declared = &draft->subject->declared;
  tb_trial *trial = &draft->trial;
  tb_placement *place = &trial->place[operand];
  if (tb_owner_of(trial, operand) != operand) {
    *place = (tb_placement){0};
    return;
  }
  const bool strided = trial->batching == TILEBED_STRIDED, array = trial->batching == TILEBED_ARRAY;
  if (place->spacing == TB_SHARED ? operand == TB_D || !(strided || array) : !strided)
    place->spacing = TB_APART;
  if (!trial->batching) place->gap = 0;

  /* An operand of very many short lines would be mostly padding. */
  const tb_storage given = tb_storage_of(trial, operand);
  if (given.lines * given.count > 2048) {
    place->align = TB_MIN(place->align, 16);
    place->pad = place->align ? 0 : place->pad % 4;
    place->gap = place->align ? 0 : place->gap % 4;
  }

  const int64_t bytes = tb_type_bytes(given.type);
  const int64_t unit = TB_MAX(declared->alignment / bytes, 1);
  place->align = TB_MAX(place->align, declared->alignment);
  place->pad = tb_round_up(place->pad, unit);
  place->gap = tb_round_up(place->gap, unit);
  place->offset = tb_round_up(place->offset, unit);
  const tb_storage storage = tb_storage_of(trial, operand);
  if (storage.ld > declared->max_size || is_limited(draft, TILEBED_ONLY_PACKED) ||
      (storage.span * bytes > INT32_MAX && is_limited(draft, TILEBED_ONLY_SMALL_OFFSETS)))
    *place = (tb_placement){.align = declared->alignment, .offset = place->offset};
}

/* Split f32 leaves shallow problems to the plain path. */
static void deepen_for_split(tb_draft *draft) {
  tb_trial *trial = &draft->trial;
  const bool is_far = (trial->place[TB_A].pad | trial->place[TB_B].pad) >> 20;
  if (trial->k > 0 && trial->k < LEAST_SAFE_K && trial->m + trial->n < 8192 && !is_far && !trial->b_is_a &&
      tb_chance(draft, 80))
    trial->k += LEAST_SAFE_K;
  if (trial->data == TB_DATA_INTEGERS && !trial->b_is_a && tb_chance(draft, 40))
    trial->data = tb_chance(draft, 50) ? TB_DATA_SPREAD : TB_DATA_UNIFORM;
}

/* Makes the results exact where the types allow, as tb_suits_epilogue wants. */
static void simplify_for_epilogue(tb_trial *trial) {
  if (tb_is_full_precision(trial->data)) trial->data = TB_DATA_INTEGERS;
  trial->activation = TB_MIN(trial->activation, TILEBED_RELU);
  trial->alpha = nearest_small_whole(trial->alpha);
  trial->beta = nearest_small_whole(trial->beta);
}

static void settle_part(tb_draft *whole, tb_part part) {
  tb_draft draft = *whole;
  draft.trial = tb_trial_part(&whole->trial, part);
  settle_scalars(&draft, part);
  for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++) settle_placement(&draft, operand);
  tb_trial_set_part(&whole->trial, part, &draft.trial);
  whole->random = draft.random;
}

void tb_draft_settle(tb_draft *draft) {
  tb_trial *trial = &draft->trial;
  if (trial->math) deepen_for_split(draft);
  if (draft->subject->epilogue) simplify_for_epilogue(trial);
  settle_features(draft);
  settle_sizes(draft);
  settle_data(draft);
  const tb_storage a = tb_storage_of(trial, TB_A), b = tb_storage_of(trial, TB_B);
  trial->b_is_a &= a.type == b.type && a.lines == b.lines && a.length == b.length && !trial->interleaved;
  for (int part = 0; part < tb_part_count(trial->family); part++) settle_part(draft, (tb_part)part);
  trial->epilogue = draft->subject->epilogue && tb_suits_epilogue(draft->subject, trial);
}
