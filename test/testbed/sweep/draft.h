/* A trial in the making. A sweep makes one in steps: tb_draft_vary chooses everything but the sizes at
 * random, a recipe chooses the sizes and insists on what it is there to test, and tb_draft_settle brings the
 * result into the subject's domain. So every recipe meets every layout, scalar and kind of data. */
#ifndef TB_TESTBED_SWEEP_DRAFT_H
#define TB_TESTBED_SWEEP_DRAFT_H

#include "common/random.h"
#include "testbed/geometry.h"
#include "testbed/sweep.h"

typedef enum { TB_ON_HOST, TB_ON_SIMULATOR, TB_ON_GPU, TB_VENUES } tb_venue;

typedef struct {
  const tb_subject *subject;
  tb_venue venue;
  tb_level level;
  int64_t turn; /* counts this recipe's trials, for what must be taken in turn rather than by chance */
  tb_random random;
  tb_size tile; /* the subject's own, or else a guess */
  int64_t stages;
  bool whole_vectors; /* D's lines must be multiples of 16 bytes */
  tb_trial trial;
} tb_draft;

static inline int64_t tb_between(tb_draft *draft, int64_t low, int64_t high) {
  return tb_random_between(&draft->random, low, high);
}
static inline bool tb_chance(tb_draft *draft, int percent) {
  return tb_random_chance(&draft->random, percent);
}
static inline bool tb_has(const tb_draft *draft, tilebed_feature feature) {
  return tb_features_for(draft->subject, &draft->trial) & feature;
}
#define TB_PICK(draft, array) TB_RANDOM_PICK(&(draft)->random, array)

/* Needs the trial's types, layouts and batching. */
void tb_draft_vary(tb_draft *draft);
/* Parts of that, for recipes: everything aligned and a plain epilogue, as fast paths want; or every feature
 * of the epilogue at random. */
void tb_draft_align(tb_draft *draft);
void tb_draft_vary_epilogue(tb_draft *draft);
void tb_drop_epilogue(tb_trial *trial);
/* After the recipe: gives a fused or planar trial its other part, in the spirit of what the recipe chose. */
void tb_draft_add_part(tb_draft *draft);
void tb_draft_settle(tb_draft *draft);

typedef struct {
  void (*apply)(tb_draft *draft);
  /* How many trials use it. `full` has several times `gate`'s, and `more` besides. */
  int16_t quick[TB_VENUES], gate[TB_VENUES], more[TB_VENUES];
} tb_recipe;

/* Ends with a zeroed one. */
extern const tb_recipe tb_recipes[];

#endif
