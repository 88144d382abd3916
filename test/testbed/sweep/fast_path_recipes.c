/* Recipes for the special paths of other people's libraries. Such a path is taken only where a shape, the
 * layouts and the scalars all suit it, which chance seldom arranges. So these go through every combination.
 */
#include "testbed/sweep/builder.h"

enum { LAYOUTS = 8, SCALARS = 4, FORMS = 2 * LAYOUTS * SCALARS };

/* Takes the layouts, then the scalars, and then packed or padded operands from the turn. Returns what is left
 * of it.
 */
static int64_t take_form(tb_builder *builder) {
  static const double scalars[SCALARS][2] = {{1, 1}, {1, 0}, {-1, 1}, {2, -3}};
  tb_problem *problem = &builder->problem;
  const int64_t turn = builder->turn;
  tb_builder_simplify(builder);
  tb_builder_take_layouts(builder, turn % LAYOUTS);
  problem->alpha = scalars[turn / LAYOUTS % SCALARS][0];
  problem->beta = scalars[turn / LAYOUTS % SCALARS][1];
  for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++)
    problem->place[operand] = (tb_placement){.pad = turn / (FORMS / 2) % 2 ? tb_between(builder, 1, 16) : 0};
  builder->whole_vectors = false;
  return turn / FORMS;
}

/* The sizes that get unrolled code. */
static void fixed_cube(tb_builder *builder) {
  static const int64_t sides[] = {2, 3, 4, 5, 6, 8, 16, 32};
  const int64_t side = sides[take_form(builder) % (int64_t)TB_COUNT(sides)];
  tb_set_size(builder, side, side, side);
}

/* A matrix-vector product either way round, or an update of rank 1. */
static void one_side_of_1(tb_builder *builder) {
  const int64_t axis = take_form(builder) % 3, second = tb_between(builder, 128, 200);
  tb_set_size_rotated(builder, axis, 1, second, tb_between(builder, 128, 200));
}

/* A times its transpose may go to SYRK, and A squared may be taken for that. */
static void large_aliased(tb_builder *builder) {
  take_form(builder);
  const int64_t side = tb_between(builder, 128, 160);
  tb_set_size(builder, side, side, side);
  builder->problem.b_is_a = builder->problem.batching != TILEBED_GROUPED;
}

/* A library may store a D that outgrows its caches with streaming stores, which need alignment. */
static void large_output(tb_builder *builder) {
  tb_builder_take_layouts(builder, builder->turn);
  tb_builder_simplify(builder);
  tb_set_size(builder, 1024, 1024, 2);
  builder->problem.place[TB_D] = (tb_placement){.offset = 1};
  builder->problem.edge = TB_EDGE_NONE;
  builder->problem.periodic = true;
}

/* With few tokens k is split, and the epilogue must wait for the whole sum. */
static void deep_epilogue(tb_builder *builder) {
  tb_problem *problem = &builder->problem;
  tb_builder_simplify(builder);
  if (builder->turn % 2) tb_builder_vary_epilogue(builder);
  problem->activation = (tilebed_activation)(1 + builder->turn / 2 % tb_last_activation(builder));
  tb_set_size(builder, 1 << builder->turn % 5, 64, 4096 + builder->turn / 8 * 33);
}

/* The sums are scaled past 2^31 before an 8-bit D saturates. */
static void large_alpha(tb_builder *builder) {
  tb_builder_simplify(builder);
  tb_set_size(builder, 8, 16, 64);
  if (tb_type_is_integer(builder->problem.types.d) && builder->problem.types.d != TILEBED_S32)
    builder->problem.alpha = 0x1p30;
}

/* ---- Batches ---- */

/* Returns false, and leaves a tiny problem, where the subject has no such batches. */
static bool take_batch(tb_builder *builder, tilebed_batching kind, tilebed_feature feature, int64_t count) {
  tb_set_size(builder, 1, 1, 1);
  if (builder->subject->batching || !tb_has(builder, feature)) return false;
  builder->problem.batching = kind, builder->problem.count = count;
  return true;
}

/* Where the products share A or B, they may be folded into one. Each still has its own vectors. */
static void folded_batch(tb_builder *builder) {
  const int64_t shared = take_form(builder) % 2;
  if (!take_batch(builder, TILEBED_STRIDED, TILEBED_HAS_STRIDED, 3)) return;
  tb_set_size(builder, 8, 12, 16);
  builder->problem.place[shared].spacing = TB_SHARED;
  tb_builder_vary_epilogue(builder);
}

/* A shared operand may be packed once, where that pays. */
static void large_batch(tb_builder *builder) {
  tb_builder_simplify(builder);
  if (!take_batch(builder, TILEBED_STRIDED, TILEBED_HAS_STRIDED, 2)) return;
  tb_set_size(builder, 257, 259, 261);
  for (tb_operand operand = TB_A; operand <= TB_B; operand++)
    builder->problem.place[operand].spacing = builder->turn % 3 == operand ? TB_SHARED : TB_APART;
  builder->problem.beta = -2;
}

/* The first two pointers of an array say nothing of the rest. */
static void paired_pointers(tb_builder *builder) {
  tb_builder_simplify(builder);
  if (!take_batch(builder, TILEBED_ARRAY, TILEBED_HAS_ARRAY, 4)) return;
  tb_set_size(builder, 5, 7, 9);
  builder->problem.place[builder->turn % 2].spacing = TB_PAIRED;
}

/* One expert may get many times the typical number of tokens. */
static void uneven_groups(tb_builder *builder) {
  tb_builder_simplify(builder);
  if (!take_batch(builder, TILEBED_GROUPED, TILEBED_HAS_GROUPED, 3)) return;
  tb_set_size_rotated(builder, builder->turn % 3, 300, 20, 20);
  builder->problem.low_hints = true;
}

// clang-format off
const tb_recipe tb_fast_path_recipes[] = {
  /*                  quick   gate                    more, at full
   *                          host         sim  GPU */
  {fixed_cube,        {0},   {8 * FORMS,     0,   0},  {0}},
  {one_side_of_1,     {0},   {3 * FORMS,     0,   0},  {0}},
  {large_aliased,     {0},   {2 * LAYOUTS,   0,   0},  {0}},
  {large_output,      {0},   {2,             0,   0},  {0}},
  {deep_epilogue,     {0},   {16,            0,   0},  {0}},
  {large_alpha,       {0},   {1,             1,   0},  {0}},
  {folded_batch,      {0},   {2 * FORMS,     0,   0},  {0}},
  {large_batch,       {0},   {3,             0,   0},  {0}},
  {paired_pointers,   {0},   {2,             2,   0},  {0}},
  {uneven_groups,     {0},   {3,             3,   0},  {0}},
  {0},
};
// clang-format on
