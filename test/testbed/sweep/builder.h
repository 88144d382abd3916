/* A problem in the making. A sweep makes one in steps: tb_builder_vary chooses everything but the sizes at
 * random, a recipe chooses the sizes and insists on what it is there to test, and tb_builder_legalize brings
 * the result into the subject's domain. So every recipe meets every layout, scalar and kind of data. */
#ifndef TB_TESTBED_SWEEP_BUILDER_H
#define TB_TESTBED_SWEEP_BUILDER_H

#include "common/random.h"
#include "testbed/core/geometry.h"
#include "testbed/sweep/sweep.h"

typedef enum { TB_ON_HOST, TB_ON_SIMULATOR, TB_ON_GPU, TB_TARGETS } tb_target;

typedef struct tb_builder {
  const tb_subject *subject;
  tb_target target;
  tb_level level;
  int64_t turn; /* counts this recipe's problems, for what must be taken in turn rather than by chance */
  tb_random random;
  tb_size tile; /* the subject's own, or else a guess */
  int64_t stages;
  bool whole_vectors; /* D's lines must be multiples of 16 bytes */
  tb_problem problem;
} tb_builder;

static inline int64_t tb_between(tb_builder *builder, int64_t low, int64_t high) {
  return tb_random_between(&builder->random, low, high);
}
static inline bool tb_chance(tb_builder *builder, int percent) {
  return tb_random_chance(&builder->random, percent);
}
static inline bool tb_has(const tb_builder *builder, tilebed_feature feature) {
  return tb_features_for(builder->subject, &builder->problem) & feature;
}
#define TB_PICK(builder, array) TB_RANDOM_PICK(&(builder)->random, array)

/* Needs the problem's types, layouts and batching. */
void tb_builder_vary(tb_builder *builder);
/* Parts of that, for recipes: everything aligned and a plain epilogue, as fast paths want; or every feature
 * of the epilogue at random. */
void tb_builder_align(tb_builder *builder);
void tb_builder_vary_epilogue(tb_builder *builder);
void tb_drop_epilogue(tb_problem *problem);
/* After the recipe: fills in the second part of an operation that has one. */
void tb_builder_add_part(tb_builder *builder);
void tb_builder_legalize(tb_builder *builder);

typedef struct {
  void (*apply)(tb_builder *builder);
  /* How many problems use it. `full` has several times `gate`'s, and `more` besides. */
  int16_t quick[TB_TARGETS], gate[TB_TARGETS], more[TB_TARGETS];
} tb_recipe;

/* Ends with a zeroed one. */
extern const tb_recipe tb_recipes[];

#endif
