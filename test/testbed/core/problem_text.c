/* A problem as text. One table of fields serves both directions. */
#include "testbed/core/subject.h"

#include "base/arithmetic.h"
#include "base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

static const char *const data_words[] = {"integers", "ones",     "sparse", "wide_a",    "wide_b",
                                         "ramp",     "cancel",   "scaled", "subnormal", "special",
                                         "uniform",  "positive", "spread", NULL};
_Static_assert(TB_COUNT(data_words) == TB_DATA_KINDS + 1, "each kind of data has a word");
static const char *const edge_words[] = {"none", "end", "start", NULL};
static const char *const relation_words[] = {"none", "blocks", "same_start", NULL};
static const char *const history_words[] = {"same",     "a",        "b",        "c",
                                            "scalars",  "strides",  "layouts",  "a_stride",
                                            "b_stride", "d_stride", "epilogue", NULL};
static const char *const caller_words[] = {"plain",       "rounds_up",   "forked",
                                           "small_stack", "new_thread",  "long_lived",
                                           "neighbour",   "busy_stream", NULL};
static const char *const flag_words[] = {"0", "1", NULL};
const char *const tb_spacing_names[] = {"apart", "shared", "interleaved", "paired", NULL};
const char *const tb_axis_names[] = {"none", "tensor", "row", "column", NULL};
const char *const tb_activation_names[] = {"identity", "relu", "gelu", "silu", "gelu_tanh", NULL};
const char *const tb_batching_names[] = {"single", "strided", "array", "grouped", NULL};
const char *const tb_tiling_names[] = {"automatic", "small", "medium", "large", "huge", "tall", "wide", NULL};
const char *const tb_math_names[] = {"plain", "split", NULL};

static const tb_field fields[] = {
    {"operation", TB_FIELD_CHOICE, offsetof(tb_problem, op), .words = tb_op_names},
    TB_FIELD(m, WHOLE, .condition = NULL),
    TB_FIELD(n, WHOLE, .condition = NULL),
    TB_FIELD(k, WHOLE, .condition = NULL),
    TB_FIELD(types, TYPES, .condition = NULL),
    {"layouts", TB_FIELD_LAYOUTS, .condition = NULL},
    TB_FIELD(interleaved, FLAG, .condition = NULL),
    TB_FIELD(batching, CHOICE, .words = tb_batching_names),
    TB_FIELD(count, WHOLE, .condition = NULL),
    TB_FIELD(low_hints, FLAG, .condition = "when a group is larger than the typical one"),
    TB_FIELD(alpha, REAL, .plain = 1),
    TB_FIELD(beta, REAL, .condition = "when beta is not 0"),
    TB_FIELD(data, CHOICE, .words = data_words),
    TB_PLACEMENT_FIELDS("a", place[TB_A], "A"),
    TB_PLACEMENT_FIELDS("b", place[TB_B], "B"),
    TB_PLACEMENT_FIELDS("c", place[TB_C], "C"),
    TB_PLACEMENT_FIELDS("d", place[TB_D], "D"),
    TB_FIELD(edge, CHOICE, "when buffers touch unmapped pages", .words = edge_words),
    TB_FIELD(separate_c, FLAG, .condition = "when C is not D"),
    TB_FIELD(b_is_a, FLAG, .condition = "when B is A's memory"),
    TB_FIELD(relation, CHOICE, "when the operands lie in one matrix", .words = relation_words),
    TB_FIELD(device_scalars, FLAG, .condition = "with scalars on the device"),
    TB_FIELD(scale_a, CHOICE, "with a scale on A", .words = tb_axis_names),
    TB_FIELD(scale_b, CHOICE, "with a scale on B", .words = tb_axis_names),
    TB_FIELD(bias, CHOICE, "with a bias", .words = tb_axis_names),
    TB_FIELD(wide_bias, FLAG, .condition = "with a bias in the scalar type"),
    TB_FIELD(vector_offset, WHOLE, .condition = "when a bias or scale is misaligned"),
    TB_FIELD(activation, CHOICE, "with an activation", .words = tb_activation_names),
    TB_FIELD(epilogue, FLAG, .condition = "with the user's epilogue"),
    TB_FIELD(math, CHOICE, "with split math", .words = tb_math_names),
    TB_FIELD(tiling, CHOICE, "with a tiling preset", .words = tb_tiling_names),
    TB_FIELD(split_k, WHOLE, .condition = "with a forced split of k"),
    TB_FIELD(stream_k, FLAG, .condition = "with stream-K"),
    TB_FIELD(workspace, FLAG, .condition = "with the caller's workspace"),
    TB_FIELD(repeats, WHOLE, .condition = "when the call is repeated"),
    TB_FIELD(primed, FLAG, .condition = "after an earlier call on the same addresses"),
    TB_FIELD(warm_ups, WHOLE, .condition = "after earlier calls with the same pointers"),
    TB_FIELD(history, CHOICE, "when those calls differed", .words = history_words),
    TB_FIELD(caller, CHOICE, .words = caller_words),
    TB_FIELD(contended, WHOLE, .condition = "with several threads at once"),
    TB_FIELD(graph, FLAG, .condition = "in a graph"),
    TB_FIELD(periodic, FLAG, .condition = NULL),
    TB_FIELD(projected, FLAG, .condition = NULL),
    TB_FIELD(launch_only, FLAG, .condition = NULL),
    TB_FIELD(seed, WHOLE, .condition = NULL),
};

const tb_field *tb_field_at(int op, int index) {
  if (index < (int)TB_COUNT(fields)) return &fields[index];
  const tb_field *own = tb_op_modules[op]->fields;
  for (index -= (int)TB_COUNT(fields); own->name && index > 0; index--) own++;
  return own->name ? own : NULL;
}

bool tb_problem_reset(tb_problem *problem, const tb_field *field) {
  static const size_t bytes[TB_FIELD_LAYOUTS + 1] = {[TB_FIELD_WHOLE] = sizeof(int64_t),
                                                     [TB_FIELD_REAL] = sizeof(double),
                                                     [TB_FIELD_FLAG] = sizeof(bool),
                                                     [TB_FIELD_CHOICE] = sizeof(unsigned)};
  void *member = (char *)problem + field->offset; /* a plain value of 0 is all zero bits in every kind */
  const bool changes = memcmp(member, &field->plain, bytes[field->kind]) != 0;
  memcpy(member, &field->plain, bytes[field->kind]);
  return changes;
}

tb_problem tb_plain_problem(int op) {
  tb_problem problem = {.types = tb_types_with_defaults((tb_types){0})};
  const tb_field *field;
  for (int i = 0; (field = tb_field_at(op, i)); i++) tb_problem_reset(&problem, field);
  problem.op = op;
  return problem;
}

enum { VALUE_BYTES = 48 };

/* ---- Writing ---- */

static void format_real(double real, char value[VALUE_BYTES]) {
  for (int digits = 6; digits <= 17; digits++) {
    snprintf(value, VALUE_BYTES, "%.*g", digits, real);
    if (strtod(value, NULL) == real) return;
  }
}

static void format_value(const tb_problem *problem, const tb_field *f, char value[VALUE_BYTES]) {
  const void *member = (const char *)problem + f->offset;
  switch (f->kind) {
  case TB_FIELD_WHOLE: snprintf(value, VALUE_BYTES, "%" PRId64, *(const int64_t *)member); break;
  case TB_FIELD_REAL: format_real(*(const double *)member, value); break;
  case TB_FIELD_FLAG: snprintf(value, VALUE_BYTES, "%s", flag_words[*(const bool *)member]); break;
  case TB_FIELD_CHOICE: snprintf(value, VALUE_BYTES, "%s", f->words[*(const unsigned *)member]); break;
  case TB_FIELD_TYPES: tb_types_format(problem->types, value, VALUE_BYTES); break;
  case TB_FIELD_LAYOUTS:
    snprintf(value, VALUE_BYTES, "%c%c%c", "tn"[problem->a_layout], "tn"[problem->b_layout],
             "tn"[problem->d_layout]);
  }
}

void tb_problem_format(const tb_problem *problem, char text[TB_PROBLEM_TEXT_BYTES]) {
  tb_problem plain = tb_plain_problem(problem->op);
  plain.op = TB_PLAIN_GEMM;
  plain.m = plain.n = plain.k = -1;
  text[0] = '\0';
  const tb_field *f;
  for (int i = 0; (f = tb_field_at(problem->op, i)); i++) {
    char value[VALUE_BYTES], plain_value[VALUE_BYTES];
    format_value(problem, f, value);
    format_value(&plain, f, plain_value);

    if (f->kind == TB_FIELD_LAYOUTS || strcmp(value, plain_value) != 0)
      tb_append(text, TB_PROBLEM_TEXT_BYTES, "%s%s=%s", *text ? "," : "", f->name, value);
  }
}

/* ---- Reading ---- */

static tilebed_status refuse(const tb_field *f, const char *value, const char *wanted) {
  return TB_FAIL(TILEBED_INVALID_ARGUMENT, "%s is \"%s\", but must be %s", f->name, value, wanted);
}

static tilebed_status parse_word(const tb_field *f, const char *value, void *member) {
  char wanted[TB_PROBLEM_TEXT_BYTES] = "one of";
  const char *const *words = f->kind == TB_FIELD_FLAG ? flag_words : f->words;
  for (unsigned i = 0; words[i]; i++) {
    if (strcasecmp(value, words[i]) == 0) {
      if (f->kind == TB_FIELD_FLAG) *(bool *)member = i;
      if (f->kind == TB_FIELD_CHOICE) *(unsigned *)member = i;
      return TILEBED_OK;
    }
    tb_append(wanted, sizeof wanted, "%s %s", i ? "," : "", words[i]);
  }
  return refuse(f, value, wanted);
}

static tilebed_status parse_value(tb_problem *problem, const tb_field *f, const char *value) {
  void *member = (char *)problem + f->offset;
  char *end;
  errno = 0;
  switch (f->kind) {
  case TB_FIELD_WHOLE:
    *(int64_t *)member = strtoll(value, &end, 10);
    if (end != value && !*end && !errno && *(int64_t *)member >= 0) return TILEBED_OK;
    return refuse(f, value, "a whole number from 0 to 2^63 - 1");
  case TB_FIELD_REAL:
    *(double *)member = strtod(value, &end);
    return end != value && !*end ? TILEBED_OK : refuse(f, value, "a number");
  case TB_FIELD_TYPES:
    return tb_types_parse(value, &problem->types)
               ? TILEBED_OK
               : refuse(f, value, "A:B:D:accumulator, as in f16:f16:f32:f32");
  case TB_FIELD_LAYOUTS:
    tb_set_layouts(problem, tb_layouts_parse(value));
    return tb_layouts_parse(value) >= 0 ? TILEBED_OK : refuse(f, value, "n or t for each of A, B and D");
  default: return parse_word(f, value, member);
  }
}

tilebed_status tb_problem_set(tb_problem *problem, const char *name, const char *value) {
  const tb_field *f;
  for (int i = 0; (f = tb_field_at(problem->op, i)); i++)
    if (strcasecmp(name, f->name) == 0) return parse_value(problem, f, value);
  return TB_FAIL(TILEBED_INVALID_ARGUMENT, "a %s problem has no field \"%s\"; docs/testbed.md lists them",
                 tb_op_names[problem->op], name);
}

/* Reads the operation alone, or every other field. The operation goes first, since it decides which there
 * are. */
static tilebed_status parse_settings(const char *text, bool operation, tb_problem *problem) {
  char copy[TB_PROBLEM_TEXT_BYTES], *rest;
  TB_REQUIRE(snprintf(copy, sizeof copy, "%s", text) < (int)sizeof copy,
             "the problem is longer than %zu characters", sizeof copy - 1);
  const char *separators = ", \t\r\n";
  for (char *value = strtok_r(copy, separators, &rest); value; value = strtok_r(NULL, separators, &rest)) {
    const char *name = strsep(&value, "=");
    TB_REQUIRE(value, "\"%s\" is not of the form field=value", name);
    if ((strcasecmp(name, "operation") == 0) == operation) TB_TRY(tb_problem_set(problem, name, value));
  }
  return TILEBED_OK;
}

tilebed_status tb_problem_parse(const tb_subject *subject, const char *text, tb_problem *problem) {
  *problem = tb_problem_for(subject);
  TB_TRY(parse_settings(text, true, problem));
  if (problem->op != subject->op) *problem = tb_plain_problem(problem->op);
  problem->m = problem->n = problem->k = -1;
  TB_TRY(parse_settings(text, false, problem));
  tb_problem_derive(problem);
  TB_REQUIRE(problem->m >= 0 && problem->n >= 0 && problem->k >= 0,
             "a problem needs m, n and k, as in m=33,n=1,k=8");
  return tb_problem_check(subject, problem);
}
