/* A problem as text. One table of fields serves both directions. */
#include "testbed/core/problem.h"

#include "base/arithmetic.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

typedef enum { WHOLE, REAL, FLAG, CHOICE, TYPES, LAYOUTS } field_kind;

typedef struct {
  const char *name;
  field_kind kind;
  size_t offset;
  const char *const *words; /* of a choice, by value, ending in NULL */
} field;

static const char *const data_words[] = {"integers", "ones",     "sparse", "wide_a",    "wide_b",
                                         "ramp",     "cancel",   "scaled", "subnormal", "special",
                                         "uniform",  "positive", "spread", NULL};
_Static_assert(TB_COUNT(data_words) == TB_DATA_KINDS + 1, "each kind of data has a word");
static const char *const edge_words[] = {"none", "end", "start", NULL};
static const char *const spacing_words[] = {"apart", "shared", "interleaved", NULL};
static const char *const axis_words[] = {"none", "tensor", "row", "column", NULL};
static const char *const activation_words[] = {"identity", "relu", "gelu", "silu", NULL};
static const char *const own_words[] = {"none", "m", "n", "mn", "k", "mk", "nk", "mnk", NULL};
static const char *const flag_words[] = {"0", "1", NULL};

// clang-format off
#define FIELD(member, kind, words) {#member, kind, offsetof(tb_problem, member), words}
#define PLACEMENT(name, place)                                                   \
  {name ".align", WHOLE, offsetof(tb_problem, place) + offsetof(tb_placement, align), NULL},   \
  {name ".pad", WHOLE, offsetof(tb_problem, place) + offsetof(tb_placement, pad), NULL},       \
  {name ".gap", WHOLE, offsetof(tb_problem, place) + offsetof(tb_placement, gap), NULL},       \
  {name ".offset", WHOLE, offsetof(tb_problem, place) + offsetof(tb_placement, offset), NULL}, \
  {name ".spacing", CHOICE, offsetof(tb_problem, place) + offsetof(tb_placement, spacing), spacing_words}

static const field fields[] = {
  {"operation", CHOICE, offsetof(tb_problem, family), tb_family_names},
  FIELD(m, WHOLE, NULL), FIELD(n, WHOLE, NULL), FIELD(k, WHOLE, NULL), FIELD(middle, WHOLE, NULL),
  FIELD(types, TYPES, NULL), {"layouts", LAYOUTS, 0, NULL}, FIELD(interleaved, FLAG, flag_words),
  FIELD(conjugate_a, FLAG, flag_words), FIELD(conjugate_b, FLAG, flag_words),
  FIELD(batching, CHOICE, tb_batching_names), FIELD(count, WHOLE, NULL), FIELD(own_sizes, CHOICE, own_words),
  FIELD(alpha, REAL, NULL), FIELD(alpha_i, REAL, NULL), FIELD(beta, REAL, NULL), FIELD(beta_i, REAL, NULL),
  FIELD(data, CHOICE, data_words),
  PLACEMENT("a", place[TB_A]), PLACEMENT("b", place[TB_B]), PLACEMENT("c", place[TB_C]), PLACEMENT("d", place[TB_D]),
  PLACEMENT("other.a", other[TB_A]), PLACEMENT("other.b", other[TB_B]),
  PLACEMENT("other.c", other[TB_C]), PLACEMENT("other.d", other[TB_D]),
  FIELD(first.alpha, REAL, NULL), FIELD(first.scale_a, CHOICE, axis_words), FIELD(first.scale_b, CHOICE, axis_words),
  FIELD(first.bias, CHOICE, axis_words), FIELD(first.activation, CHOICE, activation_words),
  FIELD(edge, CHOICE, edge_words), FIELD(separate_c, FLAG, flag_words), FIELD(b_is_a, FLAG, flag_words),
  FIELD(device_scalars, FLAG, flag_words),
  FIELD(scale_a, CHOICE, axis_words), FIELD(scale_b, CHOICE, axis_words), FIELD(bias, CHOICE, axis_words),
  FIELD(wide_bias, FLAG, flag_words), FIELD(vector_offset, WHOLE, NULL),
  FIELD(activation, CHOICE, activation_words), FIELD(epilogue, FLAG, flag_words), FIELD(math, CHOICE, tb_math_names),
  FIELD(tiling, CHOICE, tb_tiling_names), FIELD(split_k, WHOLE, NULL), FIELD(stream_k, FLAG, flag_words),
  FIELD(workspace, FLAG, flag_words),
  FIELD(repeats, WHOLE, NULL), FIELD(primed, FLAG, flag_words), FIELD(contended, FLAG, flag_words),
  FIELD(graph, FLAG, flag_words), FIELD(projected, FLAG, flag_words), FIELD(seed, WHOLE, NULL),
};
// clang-format on

enum { VALUE_BYTES = 48 };

/* ---- Writing ---- */

static void format_real(double real, char value[VALUE_BYTES]) {
  for (int digits = 6; digits <= 17; digits++) {
    snprintf(value, VALUE_BYTES, "%.*g", digits, real);
    if (strtod(value, NULL) == real) return;
  }
}

static void format_value(const tb_problem *problem, const field *f, char value[VALUE_BYTES]) {
  const void *member = (const char *)problem + f->offset;
  switch (f->kind) {
  case WHOLE: snprintf(value, VALUE_BYTES, "%" PRId64, *(const int64_t *)member); break;
  case REAL: format_real(*(const double *)member, value); break;
  case FLAG: snprintf(value, VALUE_BYTES, "%s", f->words[*(const bool *)member]); break;
  case CHOICE: snprintf(value, VALUE_BYTES, "%s", f->words[*(const unsigned *)member]); break;
  case TYPES: tb_types_format(problem->types, value, VALUE_BYTES); break;
  case LAYOUTS:
    snprintf(value, VALUE_BYTES, "%c%c%c", "tn"[problem->a_layout], "tn"[problem->b_layout],
             "tn"[problem->d_layout]);
  }
}

void tb_problem_format(const tb_problem *problem, char text[TB_PROBLEM_TEXT_BYTES]) {
  const tb_problem plain = {.m = -1,
                            .n = -1,
                            .k = -1,
                            .types = tb_types_with_defaults((tb_types){0}),
                            .alpha = 1,
                            .first.alpha = 1};
  text[0] = '\0';
  for (const field *f = fields; f < fields + TB_COUNT(fields); f++) {
    char value[VALUE_BYTES], plain_value[VALUE_BYTES];
    format_value(problem, f, value);
    format_value(&plain, f, plain_value);
    const size_t used = strlen(text);
    if (f->kind == LAYOUTS || strcmp(value, plain_value) != 0)
      snprintf(text + used, TB_PROBLEM_TEXT_BYTES - used, "%s%s=%s", used ? "," : "", f->name, value);
  }
}

/* ---- Reading ---- */

static tilebed_status refuse(const field *f, const char *value, const char *wanted) {
  return TB_FAIL(TILEBED_INVALID_ARGUMENT, "%s is \"%s\", but must be %s", f->name, value, wanted);
}

static tilebed_status parse_word(const field *f, const char *value, void *member) {
  char wanted[TB_PROBLEM_TEXT_BYTES] = "one of";
  for (unsigned i = 0; f->words[i]; i++) {
    if (strcasecmp(value, f->words[i]) == 0) {
      if (f->kind == FLAG) *(bool *)member = i;
      if (f->kind == CHOICE) *(unsigned *)member = i;
      return TILEBED_OK;
    }
    snprintf(wanted + strlen(wanted), sizeof wanted - strlen(wanted), "%s %s", i ? "," : "", f->words[i]);
  }
  return refuse(f, value, wanted);
}

static tilebed_status parse_value(tb_problem *problem, const field *f, const char *value) {
  void *member = (char *)problem + f->offset;
  char *end;
  errno = 0;
  switch (f->kind) {
  case WHOLE:
    *(int64_t *)member = strtoll(value, &end, 10);
    if (end != value && !*end && !errno && *(int64_t *)member >= 0) return TILEBED_OK;
    return refuse(f, value, "a whole number from 0 to 2^63 - 1");
  case REAL:
    *(double *)member = strtod(value, &end);
    return end != value && !*end ? TILEBED_OK : refuse(f, value, "a number");
  case TYPES:
    return tb_types_parse(value, &problem->types)
               ? TILEBED_OK
               : refuse(f, value, "A:B:D:accumulator, as in f16:f16:f32:f32");
  case LAYOUTS:
    tb_set_layouts(problem, tb_layouts_parse(value));
    return tb_layouts_parse(value) >= 0 ? TILEBED_OK : refuse(f, value, "n or t for each of A, B and D");
  default: return parse_word(f, value, member);
  }
}

static tilebed_status parse_setting(tb_problem *problem, char *setting) {
  const char *name = strsep(&setting, "=");
  if (!setting) return TB_FAIL(TILEBED_INVALID_ARGUMENT, "\"%s\" is not of the form field=value", name);
  for (const field *f = fields; f < fields + TB_COUNT(fields); f++)
    if (strcasecmp(name, f->name) == 0) return parse_value(problem, f, setting);
  return TB_FAIL(TILEBED_INVALID_ARGUMENT, "a problem has no field \"%s\"; docs/testbed.md lists them", name);
}

tilebed_status tb_problem_parse(const tb_subject *subject, const char *text, tb_problem *problem) {
  char copy[TB_PROBLEM_TEXT_BYTES], *rest;
  if (snprintf(copy, sizeof copy, "%s", text) >= (int)sizeof copy)
    return TB_FAIL(TILEBED_INVALID_ARGUMENT, "the problem is longer than %zu characters", sizeof copy - 1);
  *problem = tb_problem_for(subject);
  problem->m = problem->n = problem->k = -1;
  const char *separators = ", \t\r\n";
  for (char *word = strtok_r(copy, separators, &rest); word; word = strtok_r(NULL, separators, &rest))
    TB_TRY(parse_setting(problem, word));
  if (problem->m < 0 || problem->n < 0 || problem->k < 0)
    return TB_FAIL(TILEBED_INVALID_ARGUMENT, "a problem needs m, n and k, as in m=33,n=1,k=8");
  return tb_problem_check(subject, problem);
}
