/* What a fused or planar trial has beyond a plain one. Its choices come from a second draft. */
#include "testbed/sweep/draft.h"

#include <math.h>

enum { WIDEST_UNFUSED = 600 };

/* Half the time the parts lie alike, so that a recipe's aligned operands stay so; else one or all differ. */
static void choose_placements(tb_draft *draft, const tb_trial *random) {
  tb_trial *trial = &draft->trial;
  const int64_t lot = tb_between(draft, 0, 3 * TB_OPERANDS - 1);
  for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++) {
    if (trial->family == TB_FUSED && operand != TB_B) continue;
    trial->other[operand] =
        lot == operand || lot >= 3 * TB_OPERANDS - 2 ? random->place[operand] : trial->place[operand];
    if (trial->family == TB_FUSED)
      trial->other[operand].pad %= 2048; /* a far one was sized for the second B */
    if (trial->family == TB_PLANAR && tb_chance(draft, 50)) {
      const tb_placement real = trial->place[operand];
      trial->place[operand] = trial->other[operand];
      trial->other[operand] = real;
    }
  }
}

/* Real, imaginary or both. A 0 mostly stays one, since it has a path of its own. */
static void make_complex(tb_draft *draft, double random, double *real, double *imaginary) {
  const bool special = draft->trial.data == TB_DATA_SPECIAL;
  if (*real == 0 ? special || tb_chance(draft, 75) : !special && tb_chance(draft, 30)) return;
  *imaginary = random == 0 ? -1 : random;
  if (!special && tb_chance(draft, 15)) *real = 0;
}

static void add_imaginary_parts(tb_draft *draft, const tb_trial *random) {
  tb_trial *trial = &draft->trial;
  if (trial->projected) return;
  make_complex(draft, random->alpha, &trial->alpha, &trial->alpha_i);
  make_complex(draft, random->beta, &trial->beta, &trial->beta_i);
  if (trial->batching == TILEBED_ARRAY && !trial->b_is_a && tb_chance(draft, 65))
    trial->own_sizes = (unsigned)(tb_chance(draft, 60) ? 7 : tb_between(draft, 1, 6));
  if (trial->own_sizes && trial->count == 1 && tb_chance(draft, 50)) trial->count++;
}

/* Either side of every width that a kernel may keep on chip, and within what the trial can afford. */
static int64_t choose_middle(tb_draft *draft) {
  const tb_trial *trial = &draft->trial;
  const int64_t widest = TB_MIN(draft->subject->widest_middle, WIDEST_UNFUSED);
  const int64_t edge = INT64_C(8) << tb_between(draft, 0, 5), lot = tb_between(draft, 0, 99);
  const int64_t middle =
      lot < 2    ? 0
      : lot < 20 ? widest
      : lot < 60 ? edge * tb_between(draft, 1, TB_MAX(widest / edge, 1)) + tb_between(draft, -1, 1)
                 : tb_random_magnitude(&draft->random, 1, widest);
  const int64_t sides = trial->m + trial->n + trial->k + 1;
  const int64_t affordable =
      trial->projected ? (INT64_C(1) << 28) / sides
                       : TB_MIN((1 << 20) / sides, (1 << 25) / (trial->m * (trial->n + trial->k) + 1));
  return TB_MIN(TB_MIN(middle, widest), TB_MAX(affordable, 3));
}

static void add_first_product(tb_draft *draft, tb_draft *random) {
  tb_trial *trial = &draft->trial;
  trial->middle = choose_middle(draft);
  trial->b_is_a = false;
  if (trial->projected) return;
  if (tb_has_vectors(trial) || trial->activation) tb_draft_vary_epilogue(random);
  const tb_trial *first = &random->trial;
  const bool moderate = first->alpha == 0 || (fabs(first->alpha) >= 0.25 && fabs(first->alpha) <= 3);
  trial->first = (tb_first_product){moderate ? first->alpha : 1, first->scale_a, first->scale_b, first->bias,
                                    first->activation};
  if (!trial->first.activation && tb_chance(draft, 60)) trial->first.activation = TILEBED_RELU;
  if (!trial->activation && tb_chance(draft, 30)) trial->activation = TILEBED_RELU;
}

void tb_draft_add_part(tb_draft *draft) {
  if (draft->trial.family == TB_PLAIN) return;
  tb_draft random = *draft;
  random.random.state = tb_random_bits(&draft->random);
  tb_drop_epilogue(&random.trial);
  for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++)
    random.trial.place[operand] = (tb_placement){0};
  tb_draft_vary(&random);
  choose_placements(draft, &random.trial);
  if (draft->trial.family == TB_PLANAR)
    add_imaginary_parts(draft, &random.trial);
  else
    add_first_product(draft, &random);
}
