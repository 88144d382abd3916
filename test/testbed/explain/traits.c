#include "testbed/explain/traits.h"

#include "base/arithmetic.h"
#include "testbed/core/geometry.h"

#include <string.h>

typedef struct trait trait;
struct trait {
  const char *condition;
  bool (*remove)(const trait *self, const tb_profile *profile, tb_problem *problem);
  size_t offset, bytes; /* of the field that it is about */
  int value;
};

#define FIELD(name) offsetof(tb_problem, name), sizeof((tb_problem){0}.name)

static void *field(const trait *self, tb_problem *problem) { return (char *)problem + self->offset; }

/* The trait is that the field is not zero. */
static bool zero(const trait *self, const tb_profile *profile, tb_problem *problem) {
  (void)profile;
  static const char zeros[sizeof(tb_problem)];
  const bool had = memcmp(field(self, problem), zeros, self->bytes) != 0;
  memset(field(self, problem), 0, self->bytes);
  return had;
}

/* The trait is that an enumeration has `value`. It becomes 0, or 1 if it was 0. */
static bool flip(const trait *self, const tb_profile *profile, tb_problem *problem) {
  (void)profile;
  int *choice = field(self, problem);
  if (*choice != self->value) return false;
  *choice = !*choice;
  return true;
}

static bool unbatch(const trait *self, const tb_profile *profile, tb_problem *problem) {
  if (!zero(self, profile, problem)) return false;
  problem->count = problem->own_sizes = 0;
  problem->low_hints = false;
  for (int operand = 0; operand < TB_OPERANDS; ++operand) {
    problem->place[operand].gap = problem->other[operand].gap = 0;
    problem->place[operand].spacing = problem->other[operand].spacing = TB_APART;
  }
  return true;
}

/* The trait is that a leading dimension is rounded up further than the subject needs. */
static bool unalign(const trait *self, const tb_profile *profile, tb_problem *problem) {
  tb_placement *place = field(self, problem);
  if (place->align <= profile->declared.alignment) return false;
  place->align = profile->declared.alignment;
  return true;
}

static bool bring_near(const trait *self, const tb_profile *profile, tb_problem *problem) {
  (void)self, (void)profile;
  bool had = false;
  for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++) {
    const tb_storage storage = tb_storage_of(problem, operand);
    tb_placement *place = &problem->place[operand];
    if (TB_MAX(storage.span, storage.ld) * tb_type_bytes(storage.type) < 1 << 28 ||
        place->pad + place->gap < 1 << 12)
      continue;
    place->pad %= 1 << 12;
    place->gap %= 1 << 12;
    had = true;
  }
  return had;
}

/* The trait is that alpha or beta is 0 (`value` 0), or neither 0 nor 1 (`value` 1). It becomes 1. */
static bool to_one(const trait *self, const tb_profile *profile, tb_problem *problem) {
  (void)profile;
  double *scalar = field(self, problem);
  if (*scalar == 1 || (*scalar != 0) != self->value) return false;
  *scalar = 1;
  return true;
}

static bool separate_c(const trait *self, const tb_profile *profile, tb_problem *problem) {
  (void)self, (void)profile;
  if (problem->separate_c || problem->beta == 0) return false;
  return problem->separate_c = true;
}

static bool fill(const trait *self, const tb_profile *profile, tb_problem *problem) {
  (void)profile;
  int64_t *size = field(self, problem);
  if (*size != 0) return false;
  *size = 1;
  return true;
}

static bool round_size_up(int64_t *size, int64_t unit) {
  if (*size % unit == 0) return false;
  *size = tb_round_up(*size, unit);
  return true;
}

/* `value` is the dimension. */
static int tile_along(const trait *self, const tb_profile *profile) {
  return (int[]){profile->declared.tile_m, profile->declared.tile_n, profile->declared.tile_k}[self->value];
}

static bool round_to_tile(const trait *self, const tb_profile *profile, tb_problem *problem) {
  return tile_along(self, profile) && round_size_up(field(self, problem), tile_along(self, profile));
}

/* Stands in where a subject declares no tile. */
static bool round_to_64(const trait *self, const tb_profile *profile, tb_problem *problem) {
  return !tile_along(self, profile) && round_size_up(field(self, problem), 64);
}

static bool plain_data(const trait *self, const tb_profile *profile, tb_problem *problem) {
  return problem->data != TB_DATA_SPECIAL && problem->data != TB_DATA_SUBNORMAL &&
         zero(self, profile, problem);
}

/* Besides these, each field that has a condition is a simplifying trait. */
static const trait simplifying[] = {
    {"with data other than random small integers", plain_data, FIELD(data), 0},
    {"with subnormal numbers", flip, FIELD(data), TB_DATA_SUBNORMAL},
    {"with NaN or infinity in the data", flip, FIELD(data), TB_DATA_SPECIAL},
    {"when beta is not 1", to_one, FIELD(beta), 1},
    {"when alpha is 0", to_one, FIELD(alpha), 0},
    {"when alpha is not 1", to_one, FIELD(alpha), 1},
    {"with a huge leading dimension or batch stride", bring_near, FIELD(place), 0},
    {"when A's leading dimension is rounded up", unalign, FIELD(place[TB_A]), 0},
    {"when B's leading dimension is rounded up", unalign, FIELD(place[TB_B]), 0},
    {"when C's leading dimension is rounded up", unalign, FIELD(place[TB_C]), 0},
    {"when D's leading dimension is rounded up", unalign, FIELD(place[TB_D]), 0},
    {"when the caller rounds upward", flip, FIELD(caller), TB_CALLER_ROUNDS_UP},
    {"after fork", flip, FIELD(caller), TB_CALLER_FORKED},
    {"on a small stack", flip, FIELD(caller), TB_CALLER_SMALL_STACK},
    {"when each call has a new thread", flip, FIELD(caller), TB_CALLER_NEW_THREAD},
    {"over many calls", flip, FIELD(caller), TB_CALLER_LONG_LIVED},
    {"while another thread writes to D's padding", flip, FIELD(caller), TB_CALLER_NEIGHBOUR},
    {"when other work on its stream comes just before and after", flip, FIELD(caller), TB_CALLER_BUSY_STREAM},
    {"in a batch", unbatch, FIELD(batching), 0},
};

static const trait contrasting[] = {
    {"when beta is 0", to_one, FIELD(beta), 0},
    {"when C is D", separate_c, FIELD(separate_c), 0},
    {"when A is row-major", flip, FIELD(a_layout), TILEBED_ROW_MAJOR},
    {"when A is column-major", flip, FIELD(a_layout), TILEBED_COLUMN_MAJOR},
    {"when B is row-major", flip, FIELD(b_layout), TILEBED_ROW_MAJOR},
    {"when B is column-major", flip, FIELD(b_layout), TILEBED_COLUMN_MAJOR},
    {"when D is row-major", flip, FIELD(d_layout), TILEBED_ROW_MAJOR},
    {"when D is column-major", flip, FIELD(d_layout), TILEBED_COLUMN_MAJOR},
    {"when m is 0", fill, FIELD(m), 0},
    {"when n is 0", fill, FIELD(n), 0},
    {"when k is 0", fill, FIELD(k), 0},
    {"when m leaves a partial tile", round_to_tile, FIELD(m), 0},
    {"when n leaves a partial tile", round_to_tile, FIELD(n), 1},
    {"when k leaves a partial tile", round_to_tile, FIELD(k), 2},
    {"when m is not a multiple of 64", round_to_64, FIELD(m), 0},
    {"when n is not a multiple of 64", round_to_64, FIELD(n), 1},
    {"when k is not a multiple of 64", round_to_64, FIELD(k), 2},
};

const int tb_first_simplifying_trait = TB_COUNT(contrasting);

const char *tb_trait_remove(int index, const tb_profile *profile, tb_problem *problem) {
  const int first_field = TB_COUNT(contrasting) + TB_COUNT(simplifying);
  if (index < first_field) {
    const trait *self = index < tb_first_simplifying_trait ? &contrasting[index]
                                                           : &simplifying[index - tb_first_simplifying_trait];
    return self->remove(self, profile, problem) ? self->condition : NULL;
  }
  const tb_field *row;
  for (int i = 0; (row = tb_field_at(problem->op, i)); i++)
    if (row->condition && index-- == first_field)
      return tb_problem_reset(problem, row) ? row->condition : NULL;
  return NULL;
}

tb_traits tb_traits_of(const tb_problem *problem, const tb_profile *profile) {
  tb_traits traits = 0;
  for (int index = 0; index < TB_TRAITS; ++index) {
    tb_problem scratch = *problem;
    traits |= (tb_traits)(tb_trait_remove(index, profile, &scratch) != NULL) << index;
  }
  return traits;
}
