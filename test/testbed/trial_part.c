/* A fused or planar trial as two trials that each look plain. */
#include "testbed/trial.h"

#include <string.h>

static tb_trial first_product(const tb_trial *trial) {
  tb_trial first = *trial;
  first.n = trial->middle;
  first.types.d = trial->types.a;
  first.alpha = trial->first.alpha;
  first.beta = 0;
  first.scale_a = trial->first.scale_a;
  first.scale_b = trial->first.scale_b;
  first.bias = trial->first.bias;
  first.activation = trial->first.activation;
  first.place[TB_B] = trial->other[TB_B];
  first.place[TB_C] = first.place[TB_D] = (tb_placement){0};
  first.separate_c = false;
  return first;
}

/* The middle matrix is whatever the first product makes it, so data that pairs A with B means nothing here.
 */
static tb_trial second_product(const tb_trial *trial) {
  tb_trial second = *trial;
  second.k = trial->middle;
  second.place[TB_A] = (tb_placement){0};
  if (tb_is_full_precision(trial->data))
    second.data = TB_DATA_UNIFORM;
  else if (trial->data != TB_DATA_SPECIAL && trial->data != TB_DATA_SPARSE)
    second.data = TB_DATA_INTEGERS;
  return second;
}

static tb_trial imaginary_planes(const tb_trial *trial) {
  tb_trial imaginary = *trial;
  imaginary.alpha = trial->alpha_i;
  imaginary.alpha_i = trial->alpha;
  imaginary.beta = trial->beta_i;
  imaginary.beta_i = trial->beta;
  memcpy(imaginary.place, trial->other, sizeof trial->other);
  return imaginary;
}

tb_trial tb_trial_part(const tb_trial *trial, tb_part part) {
  if (trial->family == TB_FUSED) return part == TB_MAIN ? second_product(trial) : first_product(trial);
  return part == TB_MAIN ? *trial : imaginary_planes(trial);
}

void tb_trial_set_part(tb_trial *trial, tb_part part, const tb_trial *from) {
  const bool fused = trial->family == TB_FUSED;
  for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++) {
    if (fused && operand == TB_A && part == TB_OTHER)
      trial->place[TB_A] = from->place[TB_A];
    else if (!fused || (part == TB_MAIN ? operand != TB_A : operand == TB_B))
      (part == TB_MAIN ? trial->place : trial->other)[operand] = from->place[operand];
  }
  if (part == TB_MAIN) {
    trial->alpha = from->alpha;
    trial->beta = from->beta;
  } else if (fused) {
    trial->first =
        (tb_first_product){from->alpha, from->scale_a, from->scale_b, from->bias, from->activation};
  } else {
    trial->alpha_i = from->alpha;
    trial->beta_i = from->beta;
  }
}
