/* What a fused or planar problem has beyond a plain one. Its choices come from a second builder. */
#include "testbed/sweep/builder.h"

#include <math.h>

enum { WIDEST_UNFUSED = 600 };

/* Half the time the parts lie alike, so that a recipe's aligned operands stay so; else one or all differ. */
static void choose_placements(tb_builder *builder, const tb_problem *random) {
  tb_problem *problem = &builder->problem;
  const int64_t lot = tb_between(builder, 0, 3 * TB_OPERANDS - 1);
  for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++) {
    if (problem->family == TB_FUSED && operand != TB_B) continue;
    problem->other[operand] =
        lot == operand || lot >= 3 * TB_OPERANDS - 2 ? random->place[operand] : problem->place[operand];
    if (problem->family == TB_FUSED)
      problem->other[operand].pad %= 2048; /* a far one was sized for the second B */
    if (problem->family == TB_PLANAR && tb_chance(builder, 50)) {
      const tb_placement real = problem->place[operand];
      problem->place[operand] = problem->other[operand];
      problem->other[operand] = real;
    }
  }
}

/* Real, imaginary or both. A 0 mostly stays one, since it has a path of its own. */
static void make_complex(tb_builder *builder, double random, double *real, double *imaginary) {
  const bool special = builder->problem.data == TB_DATA_SPECIAL;
  if (*real == 0 ? special || tb_chance(builder, 75) : !special && tb_chance(builder, 30)) return;
  *imaginary = random == 0 ? -1 : random;
  if (!special && tb_chance(builder, 15)) *real = 0;
}

static void add_imaginary_parts(tb_builder *builder, const tb_problem *random) {
  tb_problem *problem = &builder->problem;
  if (problem->projected) return;
  make_complex(builder, random->alpha, &problem->alpha, &problem->alpha_i);
  make_complex(builder, random->beta, &problem->beta, &problem->beta_i);
  if (problem->batching == TILEBED_ARRAY && !problem->b_is_a && tb_chance(builder, 65))
    problem->own_sizes = (unsigned)(tb_chance(builder, 60) ? 7 : tb_between(builder, 1, 6));
  if (problem->own_sizes && problem->count == 1 && tb_chance(builder, 50)) problem->count++;
}

/* Either side of every width that a kernel may keep on chip, and within what the problem can afford. */
static int64_t choose_middle(tb_builder *builder) {
  const tb_problem *problem = &builder->problem;
  const int64_t widest = TB_MIN(builder->subject->widest_middle, WIDEST_UNFUSED);
  const int64_t edge = INT64_C(8) << tb_between(builder, 0, 5), lot = tb_between(builder, 0, 99);
  const int64_t middle =
      lot < 2    ? 0
      : lot < 20 ? widest
      : lot < 60 ? edge * tb_between(builder, 1, TB_MAX(widest / edge, 1)) + tb_between(builder, -1, 1)
                 : tb_random_magnitude(&builder->random, 1, widest);
  const int64_t sides = problem->m + problem->n + problem->k + 1;
  const int64_t affordable =
      problem->projected
          ? (INT64_C(1) << 28) / sides
          : TB_MIN((1 << 20) / sides, (1 << 25) / (problem->m * (problem->n + problem->k) + 1));
  return TB_MIN(TB_MIN(middle, widest), TB_MAX(affordable, 3));
}

static void add_first_product(tb_builder *builder, tb_builder *random) {
  tb_problem *problem = &builder->problem;
  problem->middle = choose_middle(builder);
  problem->b_is_a = false;
  if (problem->projected) return;
  if (tb_has_vectors(problem) || problem->activation) tb_builder_vary_epilogue(random);
  const tb_problem *first = &random->problem;
  const bool moderate = first->alpha == 0 || (fabs(first->alpha) >= 0.25 && fabs(first->alpha) <= 3);
  problem->first = (tb_first_product){moderate ? first->alpha : 1, first->scale_a, first->scale_b,
                                      first->bias, first->activation};
  if (!problem->first.activation && tb_chance(builder, 60)) problem->first.activation = TILEBED_RELU;
  if (!problem->activation && tb_chance(builder, 30)) problem->activation = TILEBED_RELU;
}

void tb_builder_add_part(tb_builder *builder) {
  if (builder->problem.family == TB_PLAIN) return;
  tb_builder random = *builder;
  random.random.state = tb_random_bits(&builder->random);
  tb_drop_epilogue(&random.problem);
  for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++)
    random.problem.place[operand] = (tb_placement){0};
  tb_builder_vary(&random);
  choose_placements(builder, &random.problem);
  if (builder->problem.family == TB_PLANAR)
    add_imaginary_parts(builder, &random.problem);
  else
    add_first_product(builder, &random);
}
