/* The random choices that every problem starts from, and the steps that recipes share. */
#include "testbed/sweep/builder.h"

#include "reference/numbers.h"

#include <math.h>

static double either_sign(tb_builder *builder, double value) {
  return tb_chance(builder, 50) ? value : -value;
}

/* Besides 0 and 1, which have paths of their own: values that a careless test takes for one of those, and
 * values that use every bit. */
static double vary_scalar(tb_builder *builder, int zero_percent, int one_percent) {
  static const double simple[] = {-1, -1, 2, -2, 3, 0.5, -0.25, 1.5};
  const tb_types types = builder->problem.types;
  const tb_format *scalar = tb_format_of(tb_scalar_type(types));
  const int64_t lot = tb_between(builder, 0, 99) - zero_percent;
  if (lot < 0) return tb_chance(builder, 90) ? 0.0 : -0.0;
  if (lot < one_percent) return 1;
  if (tb_chance(builder, 60) || (tb_sums_in_16_bits(types) && !builder->subject->handle))
    return TB_PICK(builder, simple);
  if (scalar->integer)
    return either_sign(builder, (double)tb_random_magnitude(&builder->random, 4, INT32_MAX));
  if (tb_chance(builder, 25))
    return 1 + either_sign(builder,
                           ldexp(1, -(int)tb_between(builder, scalar->precision / 2, scalar->precision - 1)));
  if (tb_chance(builder, 40) && tb_format_of(types.d)->max_exponent >= 127) {
    const int exponent = (int)tb_between(builder, 10, types.d == TILEBED_F64 ? 200 : 60);
    return either_sign(builder, ldexp(1, tb_chance(builder, 75) ? -exponent : exponent));
  }
  return either_sign(builder, 0.25 + ldexp((double)tb_between(builder, 0, INT64_C(1) << 53), -52));
}

static tb_data vary_data(tb_builder *builder) {
  if (tb_chance(builder, 30)) return TB_DATA_INTEGERS;
  if (tb_chance(builder, 20)) return TB_DATA_UNIFORM;
  if (tb_chance(builder, 10)) return TB_DATA_SPECIAL;
  return (tb_data)tb_between(builder, 0, TB_DATA_KINDS - 1);
}

static int64_t vary_padding(tb_builder *builder) {
  if (tb_chance(builder, 35)) return 0;
  return tb_chance(builder, 85) ? tb_between(builder, 1, 9) : tb_random_magnitude(&builder->random, 10, 1100);
}

static void vary_placement(tb_builder *builder, tb_operand operand, bool packed) {
  tb_placement *place = &builder->problem.place[operand];
  if (!packed) {
    place->align = tb_chance(builder, 25) ? 2 << tb_between(builder, 1, 7) : 0;
    place->pad = place->align ? 0 : vary_padding(builder);
    place->offset = tb_chance(builder, 50) ? 0 : tb_between(builder, 1, 17);
    place->gap = vary_padding(builder);
  }
  if (tb_chance(builder, 25)) place->spacing = tb_chance(builder, 60) ? TB_SHARED : TB_INTERLEAVED;
}

void tb_drop_epilogue(tb_problem *problem) {
  problem->scale_a = problem->scale_b = problem->bias = TILEBED_DEFAULT_AXIS;
  problem->activation = TILEBED_IDENTITY;
}

void tb_builder_align(tb_builder *builder) {
  tb_problem *problem = &builder->problem;
  const int64_t align = tb_chance(builder, 60) ? 16 : 16 << tb_between(builder, 1, 3);
  for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++) {
    tb_placement *place = &problem->place[operand];
    const int64_t unit = tb_elements_in(tb_storage_of(problem, operand).type, align);
    place->align = align;
    place->pad = unit * (place->pad % 3);
    place->gap = unit * (place->gap % 3);
    place->offset = unit * (place->offset % 2);
  }
  tb_drop_epilogue(problem);
  if (tb_chance(builder, 70)) problem->beta = 0;
  builder->whole_vectors = tb_chance(builder, 80);
}

void tb_builder_vary_epilogue(tb_builder *builder) {
  static const tilebed_axis of_a[] = {TILEBED_DEFAULT_AXIS, TILEBED_PER_TENSOR, TILEBED_PER_ROW};
  static const tilebed_axis of_b[] = {TILEBED_DEFAULT_AXIS, TILEBED_PER_TENSOR, TILEBED_PER_COLUMN};
  static const tilebed_axis of_bias[] = {TILEBED_DEFAULT_AXIS, TILEBED_PER_TENSOR, TILEBED_PER_ROW,
                                         TILEBED_PER_ROW,      TILEBED_PER_COLUMN, TILEBED_PER_COLUMN};
  tb_problem *problem = &builder->problem;
  problem->scale_a = TB_PICK(builder, of_a);
  problem->scale_b = TB_PICK(builder, of_b);
  problem->bias = TB_PICK(builder, of_bias);
  problem->wide_bias = tb_chance(builder, 50);
  problem->vector_offset = tb_chance(builder, 50) ? 0 : tb_between(builder, 1, 7);
  problem->activation =
      (tilebed_activation)tb_between(builder, TILEBED_IDENTITY, tb_last_activation(builder));
}

void tb_builder_vary(tb_builder *builder) {
  static const tb_edge edges[] = {TB_EDGE_NONE, TB_EDGE_NONE, TB_EDGE_END, TB_EDGE_END, TB_EDGE_START};
  tb_problem *problem = &builder->problem;
  problem->seed = tb_between(builder, 0, 999999);
  problem->count =
      problem->batching ? tb_between(builder, 1, problem->batching == TILEBED_GROUPED ? 5 : 3) : 0;
  problem->alpha = vary_scalar(builder, 3, 40);
  problem->beta = vary_scalar(builder, 35, 20);
  problem->data = vary_data(builder);
  problem->edge = TB_PICK(builder, edges);
  problem->separate_c = tb_chance(builder, 50);
  problem->device_scalars = tb_chance(builder, 15);
  problem->workspace = tb_chance(builder, 40);
  problem->repeats = tb_chance(builder, 8);
  problem->primed = tb_chance(builder, builder->target == TB_ON_SIMULATOR ? 2 : 8);
  problem->graph = builder->level == TB_FULL && tb_chance(builder, 10);
  const bool packed = tb_chance(builder, 20);
  for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++) vary_placement(builder, operand, packed);
  if (tb_chance(builder, builder->target == TB_ON_HOST ? 15 : 40)) tb_builder_align(builder);
  if (tb_chance(builder, 12)) tb_builder_vary_epilogue(builder);
}

void tb_builder_add_part(tb_builder *builder) {
  if (!tb_op_of(&builder->problem)->add_part) return;
  tb_builder spare = *builder;
  spare.random.state = tb_random_bits(&builder->random);
  tb_drop_epilogue(&spare.problem);
  for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++)
    spare.problem.place[operand] = (tb_placement){0};
  tb_builder_vary(&spare);
  tb_op_of(&builder->problem)->add_part(builder, &spare);
}

void tb_set_size(tb_builder *builder, int64_t m, int64_t n, int64_t k) {
  builder->problem.m = m;
  builder->problem.n = n;
  builder->problem.k = k;
}

void tb_set_size_rotated(tb_builder *builder, int64_t axis, int64_t special, int64_t second, int64_t third) {
  const int64_t sizes[] = {special, second, third};
  tb_set_size(builder, sizes[(3 - axis) % 3], sizes[(4 - axis) % 3], sizes[(5 - axis) % 3]);
}

void tb_builder_simplify(tb_builder *builder) {
  tb_problem *problem = &builder->problem;
  tb_drop_epilogue(problem);
  problem->alpha = 1;
  problem->beta = 0;
  problem->data = TB_DATA_INTEGERS;
  problem->batching = builder->subject->batching;
  problem->count = problem->batching != TILEBED_SINGLE;
  problem->repeats = 0;
  problem->primed = problem->graph = problem->device_scalars = false;
}

/* The number of the set bit that is `turn` places along, going round. */
static int64_t bit_in_turn(uint32_t bits, int64_t turn) {
  for (turn %= __builtin_popcount(bits); turn > 0; turn--) bits &= bits - 1;
  return __builtin_ctz(bits);
}

void tb_builder_take_layouts(tb_builder *builder, int64_t turn) {
  tb_set_layouts(&builder->problem, bit_in_turn(builder->subject->declared.layouts, turn));
}

void tb_builder_take_batching(tb_builder *builder, int64_t turn) {
  const uint32_t kinds = 1u << TILEBED_SINGLE |
                         (uint32_t)tb_has(builder, TILEBED_HAS_STRIDED) << TILEBED_STRIDED |
                         (uint32_t)tb_has(builder, TILEBED_HAS_ARRAY) << TILEBED_ARRAY |
                         (uint32_t)tb_has(builder, TILEBED_HAS_GROUPED) << TILEBED_GROUPED;
  tb_problem *problem = &builder->problem;
  problem->batching =
      builder->subject->batching ? builder->subject->batching : (tilebed_batching)bit_in_turn(kinds, turn);
  problem->count = problem->batching ? 2 : 0;
}
