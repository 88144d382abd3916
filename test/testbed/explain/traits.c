#include "testbed/explain/traits.h"

#include "base/arithmetic.h"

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
  for (int operand = 0; operand < TB_OPERANDS; ++operand) {
    problem->place[operand].gap = problem->other[operand].gap = 0;
    problem->place[operand].spacing = problem->other[operand].spacing = TB_APART;
  }
  return true;
}

static bool unpad(const trait *self, const tb_profile *profile, tb_problem *problem) {
  tb_placement *place = field(self, problem);
  const bool had = place->pad > 0 || place->align > profile->declared.alignment;
  place->pad = 0;
  place->align = TB_MIN(place->align, profile->declared.alignment);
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

static const trait simplifying[] = {
    {"with two threads at once", zero, FIELD(contended), 0},
    {"in a graph", zero, FIELD(graph), 0},
    {"after an earlier call on the same addresses", zero, FIELD(primed), 0},
    {"when the call is repeated", zero, FIELD(repeats), 0},
    {"with the caller's workspace", zero, FIELD(workspace), 0},
    {"with stream-K", zero, FIELD(stream_k), 0},
    {"with a forced split of k", zero, FIELD(split_k), 0},
    {"with a tiling preset", zero, FIELD(tiling), 0},
    {"with the user's epilogue", zero, FIELD(epilogue), 0},
    {"with split math", zero, FIELD(math), 0},
    {"with an activation in the first product", zero, FIELD(first.activation), 0},
    {"with a bias in the first product", zero, FIELD(first.bias), 0},
    {"with a scale on the first product's A", zero, FIELD(first.scale_a), 0},
    {"with a scale on the first product's B", zero, FIELD(first.scale_b), 0},
    {"when the first product's alpha is 0", to_one, FIELD(first.alpha), 0},
    {"when the first product's alpha is not 1", to_one, FIELD(first.alpha), 1},
    {"when products have their own sizes", zero, FIELD(own_sizes), 0},
    {"when A is conjugated", zero, FIELD(conjugate_a), 0},
    {"when B is conjugated", zero, FIELD(conjugate_b), 0},
    {"when alpha is not real", zero, FIELD(alpha_i), 0},
    {"when beta is not real", zero, FIELD(beta_i), 0},
    {"when A's imaginary plane is padded or misaligned", zero, FIELD(other[TB_A]), 0},
    {"when the other part's B is padded or misaligned", zero, FIELD(other[TB_B]), 0},
    {"when C's imaginary plane is padded or misaligned", zero, FIELD(other[TB_C]), 0},
    {"when D's imaginary plane is padded or misaligned", zero, FIELD(other[TB_D]), 0},
    {"with an activation", zero, FIELD(activation), 0},
    {"when a bias or scale is misaligned", zero, FIELD(vector_offset), 0},
    {"with a bias in the scalar type", zero, FIELD(wide_bias), 0},
    {"with a bias", zero, FIELD(bias), 0},
    {"with a scale on A", zero, FIELD(scale_a), 0},
    {"with a scale on B", zero, FIELD(scale_b), 0},
    {"with scalars on the device", zero, FIELD(device_scalars), 0},
    {"in a batch", unbatch, FIELD(batching), 0},
    {"when B is A's memory", zero, FIELD(b_is_a), 0},
    {"when C is not D", zero, FIELD(separate_c), 0},
    {"when buffers touch unmapped pages", zero, FIELD(edge), 0},
    {"with padding in A", unpad, FIELD(place[TB_A]), 0},
    {"with padding in B", unpad, FIELD(place[TB_B]), 0},
    {"with padding in C", unpad, FIELD(place[TB_C]), 0},
    {"with padding in D", unpad, FIELD(place[TB_D]), 0},
    {"when A is misaligned", zero, FIELD(place[TB_A].offset), 0},
    {"when B is misaligned", zero, FIELD(place[TB_B].offset), 0},
    {"when C is misaligned", zero, FIELD(place[TB_C].offset), 0},
    {"when D is misaligned", zero, FIELD(place[TB_D].offset), 0},
    {"with gaps between A's matrices", zero, FIELD(place[TB_A].gap), 0},
    {"with gaps between B's matrices", zero, FIELD(place[TB_B].gap), 0},
    {"with gaps between C's matrices", zero, FIELD(place[TB_C].gap), 0},
    {"with gaps between D's matrices", zero, FIELD(place[TB_D].gap), 0},
    {"when A's matrices are shared or interleaved", zero, FIELD(place[TB_A].spacing), 0},
    {"when B's matrices are shared or interleaved", zero, FIELD(place[TB_B].spacing), 0},
    {"when C's matrices are shared or interleaved", zero, FIELD(place[TB_C].spacing), 0},
    {"when D's matrices are interleaved", zero, FIELD(place[TB_D].spacing), 0},
    {"when alpha is 0", to_one, FIELD(alpha), 0},
    {"when alpha is not 1", to_one, FIELD(alpha), 1},
    {"when beta is not 0", zero, FIELD(beta), 0},
    {"when beta is not 1", to_one, FIELD(beta), 1},
    {"with NaN or infinity in the data", flip, FIELD(data), TB_DATA_SPECIAL},
    {"with subnormal numbers", flip, FIELD(data), TB_DATA_SUBNORMAL},
    {"with data other than random small integers", plain_data, FIELD(data), 0},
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

const int tb_simplifying_traits = TB_COUNT(simplifying);
const int tb_trait_count = TB_COUNT(simplifying) + TB_COUNT(contrasting);
_Static_assert(TB_COUNT(simplifying) + TB_COUNT(contrasting) <= 8 * sizeof(tb_traits),
               "each trait has a bit");

static const trait *numbered(int index) {
  return index < tb_simplifying_traits ? &simplifying[index] : &contrasting[index - tb_simplifying_traits];
}

bool tb_trait_remove(int index, const tb_profile *profile, tb_problem *problem) {
  return numbered(index)->remove(numbered(index), profile, problem);
}

const char *tb_trait_condition(int index) { return numbered(index)->condition; }

tb_traits tb_traits_of(const tb_problem *problem, const tb_profile *profile) {
  tb_traits traits = 0;
  for (int index = 0; index < tb_trait_count; ++index) {
    tb_problem scratch = *problem;
    traits |= (tb_traits)tb_trait_remove(index, profile, &scratch) << index;
  }
  return traits;
}
