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
  uint64_t seed; /* the sweep's */
  int64_t turn;  /* counts this recipe's problems, for what must be taken in turn rather than by chance */
  tb_random random;
  tb_size tile; /* the subject's own, or else a guess */
  int64_t stages;
  bool power_of_two_ld; /* each leading dimension is padded to one */
  bool large;           /* it is on the ladder, and is meant to be costly */
  bool whole_vectors;   /* D's lines must be multiples of 16 bytes */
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
static inline tilebed_activation tb_last_activation(const tb_builder *builder) {
  return tb_has(builder, TILEBED_HAS_GELU_TANH) ? TILEBED_GELU_TANH : TILEBED_SILU;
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
/* The part of that which the subject's limits demand. It leaves alone a problem that is inside them. */
void tb_builder_enter_domain(tb_builder *builder);

/* Whether the subject takes sizes small enough for a batch of 2^16 products. */
static inline bool tb_can_be_tiny(const tb_builder *builder) {
  bool tiny = true;
  for (int axis = 0; axis < 3; axis++)
    tiny &= tb_size_rule_of(builder->subject, &builder->problem, axis).multiple <= 16;
  return tiny;
}

/* m n k of the subject's smallest problem that is not empty. */
static inline int64_t tb_least_products(const tb_subject *subject) {
  return (int64_t)subject->declared.m_multiple * subject->declared.n_multiple * subject->declared.k_multiple;
}

/* Sizes: `special` goes to m, n or k as `axis` is 0, 1 or 2, and the other two to the others. */
void tb_set_size(tb_builder *builder, int64_t m, int64_t n, int64_t k);
void tb_set_size_rotated(tb_builder *builder, int64_t axis, int64_t special, int64_t second, int64_t third);
/* One plain run of one product, with alpha = 1, beta = 0 and integer data: nothing hides an error. */
void tb_builder_simplify(tb_builder *builder);
/* Takes number `turn` among the layouts, or the kinds of batch, that the subject has. */
void tb_builder_take_layouts(tb_builder *builder, int64_t turn);
void tb_builder_take_batching(tb_builder *builder, int64_t turn);

typedef struct tb_recipe {
  void (*apply)(tb_builder *builder);
  /* How many problems use it. `full` has several times `gate`'s, and `more` besides. */
  int16_t quick[TB_TARGETS], gate[TB_TARGETS], more[TB_TARGETS];
} tb_recipe;

/* Each ends with a zeroed one. Other people's subjects also get the opening recipes before the common ones,
 * and the last two kinds after. For the library, unit tests cover that ground once for all its kernels. */
extern const tb_recipe tb_opening_recipes[], tb_recipes[], tb_fast_path_recipes[], tb_foreign_recipes[];

/* The ladder of large problems: its length, and its problem number `step`. */
int64_t tb_ladder_steps(tb_level level, bool only_required);
void tb_ladder_apply(tb_builder *builder, int64_t step);

#endif
