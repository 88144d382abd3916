#include "testbed/sweep/builder.h"

enum { FULL_OVER_GATE = 4 };
enum { PLAIN_RUNS = 8, RUNS_IN_ROUND = 12 }; /* the other operations take turns for the rest */

static tb_target target_of(const tb_subject *subject) {
  if (!subject->device) return TB_ON_HOST;
  return subject->device->info.simulated ? TB_ON_SIMULATOR : TB_ON_GPU;
}

static int64_t uses_of(const tb_recipe *recipe, tb_target target, tb_level level) {
  if (level == TB_FULL) return FULL_OVER_GATE * recipe->gate[target] + recipe->more[target];
  return level == TB_GATE ? recipe->gate[target] : recipe->quick[target];
}

static int64_t total_uses(tb_target target, tb_level level) {
  int64_t total = 0;
  for (const tb_recipe *recipe = tb_recipes; recipe->apply; recipe++) total += uses_of(recipe, target, level);
  return total;
}

int64_t tb_sweep_length(const tb_subject *subject, tb_level level) {
  /* The dispatcher's cost is the compiling that each run of problems brings. */
  static const int64_t runs[TB_TARGETS][TB_FULL + 1] = {
      [TB_ON_SIMULATOR] = {2, 8, 64}, [TB_ON_GPU] = {4, 32, 320}};
  const tb_target target = target_of(subject);
  return subject->is_dispatcher ? runs[target][level] * TB_SWEEP_RUN : total_uses(target, level);
}

/* ---- What selects the code that runs ---- */

static tb_problem choose_for_dispatcher(uint64_t seed, int64_t run) {
  tb_random random = tb_random_from(seed, -1 - run);
  const int64_t round = run / RUNS_IN_ROUND, place = run % RUNS_IN_ROUND;
  int others = 1;
  while (tb_op_modules[others + 1]) others++;
  const int64_t turn = round * (RUNS_IN_ROUND - PLAIN_RUNS) + place - PLAIN_RUNS;
  tb_problem problem = tb_plain_problem(place < PLAIN_RUNS ? TB_PLAIN_GEMM : 1 + (int)(turn % others));
  tb_op_of(&problem)->choose(&problem, &random,
                             place < PLAIN_RUNS ? round * PLAIN_RUNS + place : turn / others);
  return problem;
}

static tilebed_batching choose_batching(tb_builder *builder) {
  static const uint32_t features[] = {[TILEBED_STRIDED] = TILEBED_HAS_STRIDED,
                                      [TILEBED_ARRAY] = TILEBED_HAS_ARRAY,
                                      [TILEBED_GROUPED] = TILEBED_HAS_GROUPED};
  if (builder->subject->batching) return builder->subject->batching;
  const tilebed_batching kind = (tilebed_batching)tb_between(builder, TILEBED_STRIDED, TILEBED_GROUPED);
  return tb_has(builder, features[kind]) && tb_chance(builder, 40) ? kind : TILEBED_SINGLE;
}

/* Each round of the subject's layouts takes them all, from a random start. */
static void choose_for_subject(tb_builder *builder, uint64_t seed, int64_t index) {
  int64_t layouts[8], count = 0;
  for (int64_t i = 0; i < 8; i++)
    if (builder->subject->declared.layouts >> i & 1) layouts[count++] = i;
  if (count > 0) {
    tb_random round = tb_random_from(seed, -1 - index / count);
    tb_set_layouts(&builder->problem, layouts[(index + tb_random_between(&round, 0, count - 1)) % count]);
  }

  builder->problem.batching = choose_batching(builder);
}

/* Without a hint, each problem guesses: a host's register block, or a GPU's tile. */
static void choose_tile(tb_builder *builder) {
  static const int64_t host_sides[] = {4, 6, 8, 12, 16, 24, 32, 48, 64, 96}, device_sides[] = {32, 64, 128};
  const tilebed_subject *declared = &builder->subject->declared;
  int64_t sides[] = {declared->tile_m, declared->tile_n, declared->tile_k};
  for (int i = 0; i < 3; i++)
    if (!sides[i])
      sides[i] = builder->target == TB_ON_HOST ? TB_PICK(builder, host_sides)
                                               : TB_PICK(builder, device_sides) >> i / 2;
  builder->tile = (tb_size){sides[0], sides[1], sides[2]};
  builder->stages = declared->stages ? declared->stages : tb_between(builder, 2, 4);
}

tb_problem tb_sweep_problem(const tb_subject *subject, tb_level level, uint64_t seed, int64_t index) {
  tb_builder builder = {subject, target_of(subject), level, .random = tb_random_from(seed, index),
                        .problem = tb_problem_for(subject)};
  if (subject->is_dispatcher)
    builder.problem = choose_for_dispatcher(seed, index / TB_SWEEP_RUN);
  else
    choose_for_subject(&builder, seed, index);
  choose_tile(&builder);

  /* The dispatcher takes the recipes in random order, so that each meets every type. Its sweep is long, and
   * would hold far too many huge problems. */
  if (subject->is_dispatcher) level = TB_MIN(level, TB_GATE);
  const int64_t total = TB_MAX(total_uses(builder.target, level), 1);
  const tb_recipe *recipe = tb_recipes;
  builder.turn = subject->is_dispatcher ? tb_between(&builder, 0, total - 1) : index % total;
  for (; builder.turn >= uses_of(recipe, builder.target, level); recipe++)
    builder.turn -= uses_of(recipe, builder.target, level);

  tb_builder_vary(&builder);
  recipe->apply(&builder);
  tb_builder_add_part(&builder);
  tb_builder_legalize(&builder);
  return builder.problem;
}
