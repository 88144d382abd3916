/* A fused or planar problem as two problems that each look plain. */
#include "testbed/core/problem.h"

#include <string.h>

static tb_problem first_product(const tb_problem *problem) {
  tb_problem first = *problem;
  first.n = problem->middle;
  first.types.d = problem->types.a;
  first.alpha = problem->first.alpha;
  first.beta = 0;
  first.scale_a = problem->first.scale_a;
  first.scale_b = problem->first.scale_b;
  first.bias = problem->first.bias;
  first.activation = problem->first.activation;
  first.place[TB_B] = problem->other[TB_B];
  first.place[TB_C] = first.place[TB_D] = (tb_placement){0};
  first.separate_c = false;
  return first;
}

/* The middle matrix is whatever the first product makes it, so data that pairs A with B means nothing here.
 */
static tb_problem second_product(const tb_problem *problem) {
  tb_problem second = *problem;
  second.k = problem->middle;
  second.place[TB_A] = (tb_placement){0};
  if (tb_is_full_precision(problem->data))
    second.data = TB_DATA_UNIFORM;
  else if (problem->data != TB_DATA_SPECIAL && problem->data != TB_DATA_SPARSE)
    second.data = TB_DATA_INTEGERS;
  return second;
}

static tb_problem imaginary_planes(const tb_problem *problem) {
  tb_problem imaginary = *problem;
  imaginary.alpha = problem->alpha_i;
  imaginary.alpha_i = problem->alpha;
  imaginary.beta = problem->beta_i;
  imaginary.beta_i = problem->beta;
  memcpy(imaginary.place, problem->other, sizeof problem->other);
  return imaginary;
}

tb_problem tb_problem_part(const tb_problem *problem, tb_part part) {
  if (problem->family == TB_FUSED) return part == TB_MAIN ? second_product(problem) : first_product(problem);
  return part == TB_MAIN ? *problem : imaginary_planes(problem);
}

void tb_problem_set_part(tb_problem *problem, tb_part part, const tb_problem *from) {
  const bool fused = problem->family == TB_FUSED;
  for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++) {
    if (fused && operand == TB_A && part == TB_OTHER)
      problem->place[TB_A] = from->place[TB_A];
    else if (!fused || (part == TB_MAIN ? operand != TB_A : operand == TB_B))
      (part == TB_MAIN ? problem->place : problem->other)[operand] = from->place[operand];
  }
  if (part == TB_MAIN) {
    problem->alpha = from->alpha;
    problem->beta = from->beta;
  } else if (fused) {
    problem->first =
        (tb_first_product){from->alpha, from->scale_a, from->scale_b, from->bias, from->activation};
  } else {
    problem->alpha_i = from->alpha;
    problem->beta_i = from->beta;
  }
}
