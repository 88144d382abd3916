/* The random choices of a draft. */
#include "testbed/sweep/draft.h"

#include "reference/numbers.h"

#include <math.h>

static double either_sign(tb_draft *draft, double value) { return tb_chance(draft, 50) ? value : -value; }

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

void tb_drop_epilogue(tb_trial *trial) {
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
  tb_drop_epilogue(trial);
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
