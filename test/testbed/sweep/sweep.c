#include "testbed/sweep/builder.h"

enum { FULL_OVER_GATE = 4 };
enum { PLAIN_RUNS = 8, RUNS_IN_ROUND = 12 }; /* the other operations take turns for the rest */

static tb_target target_of(const tb_subject *subject) {
  if (!subject->device) return TB_ON_HOST;
  return subject->device->info.simulated ? TB_ON_SIMULATOR : TB_ON_GPU;
}

/* A subject whose multiples make even its smallest problem costly gets fewer from each recipe. */
static int64_t uses_of(const tb_recipe *recipe, const tb_subject *subject, tb_level level) {
  static const int64_t products[TB_TARGETS] = {
      [TB_ON_HOST] = 1 << 29, [TB_ON_SIMULATOR] = 1 << 28, [TB_ON_GPU] = INT64_C(1) << 34};
  const tb_target target = target_of(subject);
  const int64_t most = TB_MAX(products[target] / tb_least_products(subject), 1);
  /* A BLAS has dozens of routines besides its real GEMMs, and they share most of their code with those. */
  if (subject->check_call && target == TB_ON_HOST && level == TB_GATE)
    return tb_divide_up(recipe->gate[target], 16);
  if (level == TB_FULL)
    return TB_MIN(FULL_OVER_GATE * recipe->gate[target] + recipe->more[target], FULL_OVER_GATE * most);
  return TB_MIN(level == TB_GATE ? recipe->gate[target] : recipe->quick[target], most);
}

/* The recipe of problem number `*turn`, which becomes the turn within it. Past the last recipe it is NULL,
 * and `*turn` has gone down by the sweep's length. */
static const tb_recipe *find_recipe(const tb_subject *subject, tb_level level, int64_t *turn) {
  const tb_recipe *const tables[] = {
      subject->handle ? NULL : tb_opening_recipes, tb_recipes, tb_op_of(subject)->recipes,
      subject->handle || subject->op != TB_PLAIN_GEMM ? NULL : tb_fast_path_recipes,
      subject->handle ? NULL : tb_foreign_recipes};
  for (size_t i = 0; i < TB_COUNT(tables); i++)
    for (const tb_recipe *recipe = tables[i]; recipe && recipe->apply; recipe++) {
      if (*turn < uses_of(recipe, subject, level)) return recipe;
      *turn -= uses_of(recipe, subject, level);
    }
  return NULL;
}

static int64_t total_uses(const tb_subject *subject, tb_level level) {
  int64_t turn = INT64_MAX;
  find_recipe(subject, level, &turn);
  return INT64_MAX - turn;
}

tb_ladder tb_ladder_of(const tb_subject *subject, tb_level level) {
  if (subject->handle || !tb_op_of(subject)->step)
    return (tb_ladder){0}; /* our kernels have their projected problems */
  const bool affordable = target_of(subject) != TB_ON_SIMULATOR && tb_least_products(subject) <= 1 << 27;
  return (tb_ladder){tb_ladder_steps(level, false), affordable ? tb_ladder_steps(level, true) : 0};
}

int64_t tb_sweep_length(const tb_subject *subject, tb_level level) {
  /* The dispatcher's cost is the compiling that each run of problems brings. */
  static const int64_t runs[TB_TARGETS][TB_FULL + 1] = {
      [TB_ON_SIMULATOR] = {2, 8, 64}, [TB_ON_GPU] = {4, 32, 320}};
  const tb_target target = target_of(subject);
  if (tb_op_of(subject)->examine) return tb_op_of(subject)->sweep_length(subject, (int)level);
  return subject->is_dispatcher ? runs[target][level] * TB_SWEEP_RUN : total_uses(subject, level);
}

/* ---- What selects the code that runs ---- */

static tb_problem choose_for_dispatcher(int arch, uint64_t seed, int64_t run) {
  tb_random random = tb_random_from(seed, -1 - run);
  const int64_t round = run / RUNS_IN_ROUND, place = run % RUNS_IN_ROUND;
  int others = 1;
  while (tb_op_modules[others + 1]) others++;
  const int64_t turn = round * (RUNS_IN_ROUND - PLAIN_RUNS) + place - PLAIN_RUNS;
  tb_problem problem = tb_plain_problem(place < PLAIN_RUNS ? TB_PLAIN_GEMM : 1 + (int)(turn % others));
  if (!tb_op_of(&problem)->examine)
    tb_op_of(&problem)->choose(&problem, &random,
                               place < PLAIN_RUNS ? round * PLAIN_RUNS + place : turn / others);
  const bool is_too_new =
      tb_op_of(&problem)->oldest_arch && tb_op_of(&problem)->oldest_arch(problem.types.a) > arch;
  return is_too_new ? tb_plain_problem(TB_PLAIN_GEMM) : problem;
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
  const int64_t count = __builtin_popcount(builder->subject->declared.layouts);
  tb_random round = tb_random_from(seed, -1 - index / count);
  tb_builder_take_layouts(builder, index + tb_random_between(&round, 0, count - 1));

  builder->problem.batching = choose_batching(builder);
}

/* Without a hint, each problem guesses: a host's register block, or a GPU's tile. */
static void choose_tile(tb_builder *builder) {
  static const int64_t host_sides[] = {4, 6, 8, 12, 16, 24, 32, 48, 64, 96}, device_sides[] = {32, 64, 128};
  const tilebed_subject *declared = &builder->subject->declared;
  int64_t sides[] = {declared->tile_m, declared->tile_n, declared->tile_k};
  const int64_t multiples[] = {declared->m_multiple, declared->n_multiple, declared->k_multiple};
  for (int i = 0; i < 3; i++) {
    if (sides[i]) continue;
    const int64_t guess = builder->target == TB_ON_HOST ? TB_PICK(builder, host_sides)
                                                        : TB_PICK(builder, device_sides) >> i / 2;
    sides[i] = tb_round_up(guess, multiples[i]);
  }
  builder->tile = (tb_size){sides[0], sides[1], sides[2]};
  builder->stages = declared->stages ? declared->stages : tb_between(builder, 2, 4);
}

tb_problem tb_sweep_problem(const tb_subject *subject, tb_level level, uint64_t seed, int64_t index) {
  tb_builder builder = {subject,
                        target_of(subject),
                        level,
                        seed,
                        .random = tb_random_from(seed, index),
                        .problem = tb_problem_for(subject)};
  if (subject->is_dispatcher)
    builder.problem = choose_for_dispatcher(subject->device->info.arch, seed, index / TB_SWEEP_RUN);
  if (tb_op_of(&builder.problem)->examine)
    return tb_op_of(&builder.problem)->sweep_problem(subject, (int)level, seed, index);
  if (!subject->is_dispatcher) choose_for_subject(&builder, seed, index);
  choose_tile(&builder);

  /* The dispatcher takes the recipes in random order, so that each meets every type. Its sweep is long, and
   * would hold far too many huge problems. */
  if (subject->is_dispatcher) level = TB_MIN(level, TB_GATE);
  const int64_t uses = total_uses(subject, level), total = TB_MAX(uses, 1),
                steps = tb_ladder_of(subject, level).steps;
  builder.turn = subject->is_dispatcher ? tb_between(&builder, 0, total - 1)
                                        : (index < total ? index : index - steps) % total;
  tb_builder_vary(&builder);
  if (index >= total && index < total + steps)
    tb_ladder_apply(&builder, index - total);
  else
    find_recipe(subject, level, &builder.turn)->apply(&builder);
  tb_builder_add_part(&builder);
  tb_builder_legalize(&builder);
  return builder.problem;
}

tb_problem tb_nearest_problem(const tb_subject *subject, const tb_problem *problem) {
  if (tb_op_of(problem)->examine) return *problem;
  tb_builder builder = {subject, target_of(subject), .large = true, .problem = *problem};
  if (!(subject->declared.layouts & TILEBED_LAYOUTS(problem->a_layout, problem->b_layout, problem->d_layout)))
    tb_builder_take_layouts(&builder, 0);
  tb_builder_enter_domain(&builder);
  return builder.problem;
}
