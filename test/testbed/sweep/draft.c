#include "testbed/sweep/draft.h"

#include "reference/numbers.h"

#include <math.h>

static bool has(const tb_draft *draft, tilebed_feature feature) {
  return draft->subject->declared.features & feature;
}

static bool is_limited(const tb_draft *draft, tilebed_limit limit) {
  return draft->subject->declared.limits & limit;
}

static double either_sign(tb_draft *draft, double value) { return tb_chance(draft, 50) ? value : -value; }

/* ---- Varying ---- */

/* Besides 0 and 1, which have paths of their own: values that a careless test takes for one of those, and
 * values that use every bit. */
static double vary_scalar(tb_draft *draft, int zero_percent, int one_percent) {
  static const double simple[] = {-1, -1, 2, -2, 3, 0.5, -0.25, 1.5};
  const tb_types types = draft->trial.types;
  const tb_format *scalar = tb_format_of(tb_scalar_type(types));
  const int64_t lot = tb_between(draft, 0, 99) - zero_percent;
  if (lot < 0) return tb_chance(draft, 90) ? 0.0 : -0.0;
  if (lot < one_percent) return 1;
  if (tb_chance(draft, 60) || (types.accumulator == TILEBED_F16 && !draft->subject->handle))
    return TB_PICK(draft, simple);
  if (scalar->integer) return either_sign(draft, (double)tb_random_magnitude(&draft->random, 4, INT32_MAX));
  if (tb_chance(draft, 25))
    return 1 + either_sign(draft,
                           ldexp(1, -(int)tb_between(draft, scalar->precision / 2, scalar->precision - 1)));
  if (tb_chance(draft, 40) && tb_format_of(types.d)->max_exponent >= 127) {
    const int exponent = (int)tb_between(draft, 10, types.d == TILEBED_F64 ? 200 : 60);
    return either_sign(draft, ldexp(1, tb_chance(draft, 75) ? -exponent : exponent));
  }
  return either_sign(draft, 0.25 + ldexp((double)tb_between(draft, 0, INT64_C(1) << 53), -52));
}

static tb_data vary_data(tb_draft *draft) {
  if (tb_chance(draft, 30)) return TB_DATA_INTEGERS;
  if (tb_chance(draft, 20)) return TB_DATA_UNIFORM;
  if (tb_chance(draft, 10)) return TB_DATA_SPECIAL;
  return (tb_data)tb_between(draft, 0, TB_DATA_KINDS - 1);
}

static int64_t vary_padding(tb_draft *draft) {
  if (tb_chance(draft, 35)) return 0;
  return tb_chance(draft, 85) ? tb_between(draft, 1, 9) : tb_random_magnitude(&draft->random, 10, 1100);
}

static void vary_placement(tb_draft *draft, tb_operand operand, bool packed) {
  tb_placement *place = &draft->trial.place[operand];
  if (!packed) {
    place->align = tb_chance(draft, 25) ? 2 << tb_between(draft, 1, 7) : 0;
    place->pad = place->align ? 0 : vary_padding(draft);
    place->offset = tb_chance(draft, 50) ? 0 : tb_between(draft, 1, 17);
    place->gap = vary_padding(draft);
  }
  if (tb_chance(draft, 25)) place->spacing = tb_chance(draft, 60) ? TB_SHARED : TB_INTERLEAVED;
}

static void drop_epilogue(tb_trial *trial) {
  trial->scale_a = trial->scale_b = trial->bias = TILEBED_DEFAULT_AXIS;
  trial->activation = TILEBED_IDENTITY;
}

void tb_draft_align(tb_draft *draft) {
  tb_trial *trial = &draft->trial;
  const int64_t align = tb_chance(draft, 60) ? 16 : 16 << tb_between(draft, 1, 3);
  for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++) {
    tb_placement *place = &trial->place[operand];
    const int64_t unit = align / tb_type_bytes(tb_storage_of(trial, operand).type);
    place->align = align;
    place->pad = unit * (place->pad % 3);
    place->gap = unit * (place->gap % 3);
    place->offset = unit * (place->offset % 2);
  }
  drop_epilogue(trial);
  if (tb_chance(draft, 70)) trial->beta = 0;
  draft->whole_vectors = tb_chance(draft, 80);
}

void tb_draft_vary_epilogue(tb_draft *draft) {
  static const tilebed_axis of_a[] = {TILEBED_DEFAULT_AXIS, TILEBED_PER_TENSOR, TILEBED_PER_ROW};
  static const tilebed_axis of_b[] = {TILEBED_DEFAULT_AXIS, TILEBED_PER_TENSOR, TILEBED_PER_COLUMN};
  static const tilebed_axis of_bias[] = {TILEBED_DEFAULT_AXIS, TILEBED_PER_TENSOR, TILEBED_PER_ROW,
                                         TILEBED_PER_ROW,      TILEBED_PER_COLUMN, TILEBED_PER_COLUMN};
  tb_trial *trial = &draft->trial;
  trial->scale_a = TB_PICK(draft, of_a);
  trial->scale_b = TB_PICK(draft, of_b);
  trial->bias = TB_PICK(draft, of_bias);
  trial->wide_bias = tb_chance(draft, 50);
  trial->vector_offset = tb_chance(draft, 50) ? 0 : tb_between(draft, 1, 7);
  trial->activation = (tilebed_activation)tb_between(draft, TILEBED_IDENTITY, TILEBED_SILU);
}

void tb_draft_vary(tb_draft *draft) {
  static const tb_edge edges[] = {TB_EDGE_NONE, TB_EDGE_NONE, TB_EDGE_END, TB_EDGE_END, TB_EDGE_START};
  tb_trial *trial = &draft->trial;
  trial->seed = tb_between(draft, 0, 999999);
  trial->count = trial->batching ? tb_between(draft, 1, trial->batching == TILEBED_GROUPED ? 5 : 3) : 0;
  trial->alpha = vary_scalar(draft, 3, 40);
  trial->beta = vary_scalar(draft, 35, 20);
  trial->data = vary_data(draft);
  trial->edge = TB_PICK(draft, edges);
  trial->separate_c = tb_chance(draft, 50);
  trial->device_scalars = tb_chance(draft, 15);
  trial->workspace = tb_chance(draft, 40);
  trial->repeats = tb_chance(draft, 8);
  trial->primed = tb_chance(draft, draft->venue == TB_ON_SIMULATOR ? 2 : 8);
  trial->graph = draft->level == TB_FULL && tb_chance(draft, 10);
  const bool packed = tb_chance(draft, 20);
  for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++) vary_placement(draft, operand, packed);
  if (tb_chance(draft, draft->venue == TB_ON_HOST ? 15 : 40)) tb_draft_align(draft);
  if (tb_chance(draft, 12)) tb_draft_vary_epilogue(draft);
}

/* ---- Settling ---- */

static void settle_features(tb_draft *draft) {
  tb_trial *trial = &draft->trial;
  const bool words = trial->types.d == TILEBED_S32, ours = draft->subject->handle;
  if (trial->projected) {
    drop_epilogue(trial);
    trial->device_scalars = trial->workspace = trial->primed = false;
  }
  if (!has(draft, TILEBED_HAS_SCALES) || words) trial->scale_a = trial->scale_b = TILEBED_DEFAULT_AXIS;
  if (!has(draft, TILEBED_HAS_BIAS)) trial->bias = TILEBED_DEFAULT_AXIS;
  if (!has(draft, TILEBED_HAS_ACTIVATION)) trial->activation = TILEBED_IDENTITY;
  if (words && trial->activation) trial->activation = TILEBED_RELU;
  if (!trial->bias) trial->wide_bias = false;
  if (!trial->bias && !trial->scale_a && !trial->scale_b) trial->vector_offset = 0;
  if (!ours || trial->batching > TILEBED_STRIDED) trial->split_k = trial->stream_k = 0;
  trial->separate_c &= has(draft, TILEBED_HAS_SEPARATE_C);
  trial->device_scalars &= has(draft, TILEBED_HAS_DEVICE_SCALARS);
  trial->contended &= has(draft, TILEBED_HAS_THREAD_SAFETY);
  trial->workspace &= ours;
  trial->graph &= ours && draft->venue == TB_ON_GPU;
}

static void settle_data(tb_draft *draft) {
  tb_trial *trial = &draft->trial;
  const bool exponents = trial->data == TB_DATA_SCALED || trial->data == TB_DATA_SUBNORMAL;
  const bool narrow_d =
      tb_format_of(trial->types.d)->precision < tb_format_of(trial->types.accumulator)->precision;
  if ((exponents && (trial->bias || trial->scale_a || trial->scale_b)) ||
      (trial->data == TB_DATA_SUBNORMAL && is_limited(draft, TILEBED_ONLY_NORMAL)) ||
      (trial->data == TB_DATA_SPECIAL && is_limited(draft, TILEBED_ONLY_FINITE)))
    trial->data = TB_DATA_INTEGERS;
  if (trial->data == TB_DATA_RAMP && narrow_d && tb_chance(draft, 70)) trial->data = TB_DATA_CANCEL;
}

static double nearest_small_whole(double scalar) {
  return scalar == 0 ? scalar : copysign(fmin(fmax(rint(fabs(scalar)), 1), 3), scalar);
}

static void settle_scalars(tb_draft *draft) {
  tb_trial *trial = &draft->trial;
  const tb_format *d = tb_format_of(trial->types.d);
  if (trial->data == TB_DATA_SCALED || trial->data == TB_DATA_SUBNORMAL) {
    trial->alpha = nearest_small_whole(trial->alpha);
    trial->beta = nearest_small_whole(trial->beta);
  }
  /* BLAS says nothing of scalars that are NaN. */
  if (trial->data == TB_DATA_SPECIAL && trial->k > 0 && !d->integer && draft->subject->handle &&
      tb_chance(draft, 8))
    *(tb_chance(draft, 50) ? &trial->alpha : &trial->beta) = NAN;
  if (trial->types.d == TILEBED_S32) {
    trial->alpha = rint(trial->alpha * (fabs(trial->alpha) < 1 ? 4 : 1));
    trial->beta = rint(trial->beta * (fabs(trial->beta) < 1 ? 4 : 1));
  }
  /* Sums over all of an 8-bit range would only ever saturate a narrow D. */
  if (trial->data == TB_DATA_UNIFORM && tb_type_is_integer(trial->types.a) && d->highest < INT32_MAX)
    trial->alpha =
        ldexp(trial->alpha, -7 - ilogb((double)trial->k + 1) / (trial->types.a == TILEBED_U8 ? 1 : 2));
  if (is_limited(draft, TILEBED_ONLY_ALPHA_ONE)) trial->alpha = 1;
  if (is_limited(draft, TILEBED_ONLY_BETA_ZERO)) trial->beta = 0;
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

void tb_draft_settle(tb_draft *draft) {
  tb_trial *trial = &draft->trial;
  settle_features(draft);
  settle_sizes(draft);
  settle_data(draft);
  settle_scalars(draft);
  const tb_storage a = tb_storage_of(trial, TB_A), b = tb_storage_of(trial, TB_B);
  trial->b_is_a &= a.type == b.type && a.lines == b.lines && a.length == b.length;
  for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++) settle_placement(draft, operand);
}
