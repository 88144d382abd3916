#include "testbed/sweep/covering.h"

_Static_assert((int)TB_DATA_KINDS <= TB_LEVELS, "every kind of data is a level");

enum { BIAS_LEVEL = 9, SCALES_LEVEL = 10 };

static int64_t level_in_row(uint64_t seed, tb_factor factor, int64_t a, int64_t b) {
  tb_random random = tb_random_from(seed, INT64_MIN + factor);
  const int64_t times = tb_random_between(&random, 1, TB_LEVELS - 1),
                plus = tb_random_between(&random, 0, TB_LEVELS - 1);
  return ((a + factor * b) * times + plus) % TB_LEVELS;
}

int64_t tb_level_of(uint64_t seed, tb_factor factor, int64_t a, int64_t b) {
  if (a < TB_LEVELS) return level_in_row(seed, factor, a, b);
  int64_t original = 0;
  while (level_in_row(seed, TB_FACTOR_DATA, original, b) !=
         (a == TB_LEVELS ? TB_DATA_SCALED : TB_DATA_SUBNORMAL))
    original++;
  return factor == TB_FACTOR_DATA ? TB_DATA_INTEGERS : level_in_row(seed, factor, original, b);
}

int64_t tb_b_without_conflict(uint64_t seed, int64_t b) {
  for (int64_t a = TB_LEVELS; a < TB_ROWS_EACH; a++) {
    const int64_t feature = tb_level_of(seed, TB_FACTOR_FEATURE, a, b);
    if (feature == BIAS_LEVEL || feature == SCALES_LEVEL) return tb_b_without_conflict(seed, b + 1);
  }
  return b;
}

/* Levels that have a path of their own in some library. The last one keeps the builder's random choice. */
static void set_scalars(tb_problem *problem, int64_t level) {
  static const double scalars[TB_LEVELS - 1][2] = {{1, 0}, {1, 1}, {-1, 1}, {1, -1},  {-1, 0},  {2, 0},
                                                   {2, 1}, {1, 2}, {-2, 3}, {0.7, 0}, {1, 0.6}, {-1.3, 0.4}};
  if (level < TB_LEVELS - 1) problem->alpha = scalars[level][0], problem->beta = scalars[level][1];
  if (problem->alpha == 0) problem->alpha = 0.5; /* or the row's data would not count */
}

static void place_all(tb_builder *builder, int64_t most_pad, int64_t most_offset) {
  for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++)
    builder->problem.place[operand] =
        (tb_placement){.pad = most_pad ? tb_between(builder, 1, most_pad) : 0,
                       .offset = most_offset ? tb_between(builder, 1, most_offset) : 0};
}

/* A feature that the subject lacks is dropped later, which leaves the builder's random placement. */
static void set_feature(tb_builder *builder, int64_t level) {
  tb_problem *problem = &builder->problem;
  switch (level) {
  case 0: place_all(builder, 0, 0); break;
  case 1: place_all(builder, 9, 0); break;
  case 2: place_all(builder, 0, 7); break;
  case 3: tb_builder_align(builder); break;
  case 4: tb_builder_align(builder), builder->power_of_two_ld = true; break;
  case 5: problem->edge = TB_EDGE_END; break;
  case 6: problem->edge = TB_EDGE_START; break;
  case 7: problem->relation = TB_BLOCKS; break;
  case 8: problem->separate_c = problem->device_scalars = true; break;
  case BIAS_LEVEL: problem->bias = tb_chance(builder, 50) ? TILEBED_PER_ROW : TILEBED_PER_COLUMN; break;
  case SCALES_LEVEL: problem->scale_a = TILEBED_PER_ROW, problem->scale_b = TILEBED_PER_COLUMN; break;
  case 11:
    problem->activation = (tilebed_activation)tb_between(builder, TILEBED_RELU, tb_last_activation(builder));
    break;
  default: tb_builder_align(builder), problem->separate_c = false;
  }
}

void tb_cover(tb_builder *builder, int64_t a, int64_t b) {
  tb_problem *problem = &builder->problem;
  const uint64_t seed = builder->seed;
  if (!builder->subject->is_dispatcher) { /* which keeps them for a whole run, so as to compile few kernels */
    tb_builder_take_layouts(builder, tb_level_of(seed, TB_FACTOR_LAYOUTS, a, b));
    const int64_t kind =
        tb_level_of(seed, TB_FACTOR_BATCHING, a, b); /* 3 levels are batches, and 10 single */
    tb_builder_take_batching(builder, kind <= TILEBED_GROUPED ? kind : 0);
  }
  tb_drop_epilogue(problem);
  set_feature(builder, tb_level_of(seed, TB_FACTOR_FEATURE, a, b));
  set_scalars(problem, tb_level_of(seed, TB_FACTOR_SCALARS, a, b));
  problem->data = (tb_data)(tb_level_of(seed, TB_FACTOR_DATA, a, b) % TB_DATA_KINDS);
  if (problem->data == TB_DATA_SCALED || problem->data == TB_DATA_SUBNORMAL)
    problem->bias = problem->scale_a = problem->scale_b = TILEBED_DEFAULT_AXIS;
  problem->seed += b % 3 - problem->seed % 3 + 3; /* which picks among the three kinds of subnormal data */
}
