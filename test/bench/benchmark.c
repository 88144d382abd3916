/* Benchmarks: their defaults, forced kernels and labels. */
#include "bench/benchmark.h"

#include "base/arithmetic.h"
#include "base/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *const tb_timing_words[] = {"graph", "eager", "elementwise", NULL};
const char *const tb_activation_words[] = {
    "none identity linear", "relu", "gelu", "silu swish", "gelu_tanh gelu_new gelu_pytorch_tanh", NULL};

static const double most_bytes = 0x1p50; /* far past any device, and far from overflowing a size */

static char letter_of(tilebed_layout layout, bool conjugate) { return (conjugate ? "hci" : "tni")[layout]; }
static bool is_conjugate(char letter) { return letter == 'c' || letter == 'h'; }

static tilebed_layout layout_of(char letter) {
  if (letter == 'i') return TILEBED_INTERLEAVED_32;
  return letter == 'n' || letter == 'c' ? TILEBED_COLUMN_MAJOR : TILEBED_ROW_MAJOR;
}

tb_benchmark tb_benchmark_of_size(int64_t m, int64_t n, int64_t k) {
  return (tb_benchmark){.problem = {.m = m, .n = n, .k = k, .alpha = 1}};
}

bool tb_field_is_size(const tb_field *field) {
  return field->kind == TB_FIELD_WHOLE && !strchr(field->name, '.');
}

static int64_t size_in(const tb_problem *problem, const tb_field *field) {
  int64_t size;
  memcpy(&size, (const char *)problem + field->offset, sizeof size);
  return size;
}

/* An operation that derives m, n and k says for itself what a size of 0 means. */
static bool is_missing(const tb_problem *problem, const tb_field *field) {
  return tb_field_is_size(field) && !size_in(problem, field) && !tb_op_of(problem)->derive;
}

static tilebed_status disagree(const char *field, const char *stated, const char *kernels) {
  return TB_FAIL(TILEBED_UNSUPPORTED, "%s is %s, but the kernel's is %s", field, stated, kernels);
}

static tilebed_status adopt_type(const char *field, tilebed_type *stated, tilebed_type kernels) {
  if (*stated && *stated != kernels) return disagree(field, tb_type_name(*stated), tb_type_name(kernels));
  *stated = kernels;
  return TILEBED_OK;
}

static tilebed_status adopt_letters(const char *field, char *stated, const char *kernels) {
  if (*stated && strcmp(stated, kernels) != 0) return disagree(field, stated, kernels);
  memcpy(stated, kernels, strlen(kernels) + 1);
  return TILEBED_OK;
}

static tilebed_status adopt_types(tb_types *stated, tb_types kernels) {
  TB_TRY(adopt_type("input", &stated->a, kernels.a));
  TB_TRY(adopt_type("input_b", &stated->b, kernels.b));
  TB_TRY(adopt_type("output", &stated->d, kernels.d));
  return adopt_type("accumulator", &stated->accumulator, kernels.accumulator);
}

static tilebed_status adopt_operation(tb_problem *problem, const tb_config *config) {
  const tilebed_batching batching = tb_config_traits(config).batching;
  const int op = tb_op_of_kernel(config);
  if (problem->op && problem->op != op)
    return disagree("operation", tb_op_names[problem->op], tb_op_names[op]);
  for (const tb_field *field = tb_op_modules[op]->fields; field->name; field++)
    if (is_missing(problem, field)) return disagree(field->name, "not given", "needed");
  if (tb_op_modules[op]->derive && problem->op != op)
    return disagree("operation", tb_op_names[problem->op], tb_op_names[op]);
  if (problem->batching && problem->batching != batching)
    return disagree("batching", tb_batching_names[problem->batching], tb_batching_names[batching]);
  if (batching != TILEBED_STRIDED) problem->batching = batching;
  problem->op = op;
  return TILEBED_OK;
}

/* Matrices are column-major by default, as in BLAS, unless the operation has no such form. */
static const char *usual_layouts(const tb_problem *given) {
  static const char *const choices[] = {"nnn", "tnt", "ttt", "ntn"};
  const bool is_packed = tb_type_bits(given->types.a) > 0 && tb_type_bits(given->types.a) < 8;
  tb_problem problem = tb_plain_problem(given->op);
  for (size_t i = is_packed; i < TB_COUNT(choices); i++) {
    tb_set_layouts(&problem, tb_layouts_parse(choices[i]));
    if (!tb_op_of(&problem)->check || tb_op_of(&problem)->check(NULL, &problem) == TILEBED_OK)
      return choices[i];
  }
  return "tnt";
}

static void default_layouts(tb_benchmark *benchmark) {
  const char *usual = usual_layouts(&benchmark->problem);
  if (!*benchmark->layout) memcpy(benchmark->layout, usual, 2);
  if (!*benchmark->output_layout) *benchmark->output_layout = *(*benchmark->layout == 'i' ? "i" : usual + 2);
}

/* The library swaps and transposes operands to suit a kernel, so the kernel's layouts need not be the
 * problem's. This restates the kernel in the problem's. */
static void turn_to_suit(tb_benchmark *benchmark, tb_config *config) {
  if (*benchmark->layout) default_layouts(benchmark);
  if (*benchmark->output_layout && layout_of(*benchmark->output_layout) != config->d_layout) {
    config->types = (tb_types){.a = config->types.b,
                               .b = config->types.a,
                               .d = config->types.d,
                               .accumulator = config->types.accumulator};
    config->d_layout = layout_of(*benchmark->output_layout);
  }
  if (!*benchmark->layout) return;
  config->a_layout = layout_of(benchmark->layout[0]),
  config->conjugate_a = is_conjugate(benchmark->layout[0]);
  config->b_layout = layout_of(benchmark->layout[1]),
  config->conjugate_b = is_conjugate(benchmark->layout[1]);
}

tilebed_status tb_benchmark_force(tb_benchmark *benchmark, const char *kernel, bool in_any_layout) {
  tb_config config;
  TB_TRY(tb_config_parse(kernel, &config));
  TB_TRY(adopt_operation(&benchmark->problem, &config));
  if (in_any_layout) turn_to_suit(benchmark, &config);
  TB_TRY(adopt_types(&benchmark->problem.types, config.types));
  TB_TRY(adopt_letters("layout", benchmark->layout,
                       (char[]){letter_of(config.a_layout, config.conjugate_a),
                                letter_of(config.b_layout, config.conjugate_b), '\0'}));
  TB_TRY(adopt_letters("output_layout", benchmark->output_layout,
                       (char[]){letter_of(config.d_layout, false), '\0'}));
  const tilebed_math math = tb_config_traits(&config).math;
  if (math) benchmark->problem.math = math;
  memmove(benchmark->kernel, kernel, strlen(kernel) + 1); /* parsing has bounded its length */
  return TILEBED_OK;
}

tilebed_status tb_benchmark_offer(tb_benchmark *benchmark, const tb_subject *subject) {
  TB_TRY(adopt_types(&benchmark->problem.types, tb_domain_types(&subject->declared)));
  benchmark->subject = subject;
  benchmark->timing = TB_TIMING_EAGER;    /* a subject need not allow capture */
  for (int bits = 7; bits >= 0; bits--) { /* from nnn, the default, to ttt */
    tb_benchmark trial = *benchmark;
    if (!(subject->declared.layouts >> bits & 1) ||
        adopt_letters("layout", trial.layout, (char[]){"tn"[bits >> 2], "tn"[bits >> 1 & 1], '\0'}) ||
        adopt_letters("output_layout", trial.output_layout, (char[]){"tn"[bits & 1], '\0'}))
      continue;
    *benchmark = trial;
    break;
  }
  return TILEBED_OK;
}

static bool is_s32(double value) { return value == floor(value) && fabs(value) <= INT32_MAX; }

static tilebed_status apply_layouts(tb_benchmark *benchmark) {
  tb_problem *problem = &benchmark->problem;
  const char letters[] = {benchmark->layout[0], benchmark->layout[1], *benchmark->output_layout, '\0'};
  TB_REQUIRE(!is_conjugate(letters[2]), "output_layout is %c, but D is never conjugated", letters[2]);
  problem->a_layout = layout_of(letters[0]);
  problem->b_layout = layout_of(letters[1]);
  problem->d_layout = layout_of(letters[2]);
  if (problem->interleaved) tb_set_layouts(problem, tb_layouts_parse("tnt"));
  for (int at = 0; at < 2; at++)
    TB_REQUIRE(
        !is_conjugate(letters[at]) || !tb_problem_set(problem, at ? "conjugate_b" : "conjugate_a", "1"),
        "layout is %s, but a %s problem has no conjugates", benchmark->layout, tb_op_names[problem->op]);
  return TILEBED_OK;
}

/* Checks the operation's own sizes, and gives its other fields their plain values. */
static tilebed_status apply_operation(tb_problem *problem) {
  static const char empty[sizeof problem->op_fields];
  static const uint32_t needs[] = {0, TILEBED_HAS_STRIDED, TILEBED_HAS_ARRAY, TILEBED_HAS_GROUPED};
  const tb_op_module *op = tb_op_of(problem);
  const char *name = tb_op_names[problem->op];
  TB_REQUIRE(op->step, "bench does not time the operation %s", name);
  bool has_sizes = false;
  for (const tb_field *field = op->fields; field->name; field++) {
    if (!tb_field_is_size(field)) tb_problem_reset(problem, field);
    TB_REQUIRE(!is_missing(problem, field), "a %s problem needs a %s", name, field->name);
    has_sizes |= tb_field_is_size(field);
  }
  TB_REQUIRE(has_sizes || !memcmp(problem->op_fields, empty, sizeof empty),
             "a %s problem has no size but m, n and k", name);
  TB_REQUIRE(!(needs[problem->batching] & ~op->features), "a %s problem is not a batch of the kind %s", name,
             tb_batching_names[problem->batching]);
  TB_REQUIRE(op->takes_workspace || !(problem->tiling || problem->split_k || problem->stream_k),
             "a %s problem takes no tiling, split_k or stream_k", name);
  /* Verification needs a plain GEMM for the spot check, and no negative value before an intermediate's ReLU.
   */
  TB_REQUIRE((op->steps == 1 && !problem->interleaved) || !(problem->bias || problem->activation),
             "only a plain GEMM that is not interleaved is timed with a bias or an activation");
  TB_REQUIRE(!op->has_intermediate || (problem->alpha >= 0 && problem->beta >= 0),
             "a %s problem's alpha and beta are not negative", name);
  return TILEBED_OK;
}

tilebed_status tb_benchmark_complete(tb_benchmark *benchmark) {
  tb_problem *problem = &benchmark->problem;
  if (*benchmark->kernel) TB_TRY(tb_benchmark_force(benchmark, benchmark->kernel, true));
  problem->types = tb_types_with_defaults(problem->types);
  if (!*benchmark->class_name) memcpy(benchmark->class_name, "all", sizeof "all");
  default_layouts(benchmark);
  if (!problem->batching && problem->count > 1) problem->batching = TILEBED_STRIDED;
  problem->count = problem->batching ? TB_MAX(problem->count, 1) : 0;
  if ((int)problem->bias == TB_CONTIGUOUS_AXIS)
    problem->bias = *benchmark->output_layout == 'n' ? TILEBED_PER_ROW : TILEBED_PER_COLUMN;
  problem->interleaved = !strcmp(benchmark->layout, "ii") && *benchmark->output_layout == 'i';

  TB_TRY(tb_types_check(problem->types));
  TB_TRY(apply_operation(problem));
  TB_TRY(apply_layouts(benchmark));
  if (tb_op_of(problem)->check && tb_op_of(problem)->parts == 1) {
    tb_problem unguarded = *problem;
    unguarded.projected = true;
    TB_TRY(tb_op_of(problem)->check(NULL, &unguarded));
  }
  TB_REQUIRE(problem->types.d != TILEBED_S32 || (is_s32(problem->alpha) && is_s32(problem->beta)),
             "alpha is %g and beta is %g, but an s32 output takes integers", problem->alpha, problem->beta);
  TB_REQUIRE(problem->batching != TILEBED_GROUPED || problem->count <= TB_MAX_GROUPS,
             "batch is %" PRId64 ", but the limit is %d groups", problem->count, TB_MAX_GROUPS);
  TB_REQUIRE(tb_problem_bytes(problem) <= most_bytes, "the matrices take %.3g bytes, but the limit is 2^50",
             tb_problem_bytes(problem));
  return TILEBED_OK;
}

/* Each group draws a weight, and ends at its share of the running total, so the rows add up exactly. */
void tb_group_rows(const tb_problem *problem, int64_t *rows) {
  unsigned short seed[3] = {1, 2, 3}; /* POSIX fixes nrand48's sequence */
  int64_t total = 0, start = 0;
  for (int64_t group = 0; group < problem->count; group++) rows[group] = total += 1 + (nrand48(seed) >> 23);
  for (int64_t group = 0; group < problem->count; group++) {
    const int64_t end = llround((double)rows[group] / (double)total * (double)(problem->m * problem->count));
    rows[group] = end - start;
    start = end;
  }
}

#define ADD(...) tb_append(label, TB_LABEL_BYTES, __VA_ARGS__)

void tb_benchmark_label(const tb_benchmark *benchmark, char label[TB_LABEL_BYTES]) {
  const tb_problem *p = &benchmark->problem;
  const char *activation = tb_activation_words[p->activation];
  snprintf(label, TB_LABEL_BYTES, "%s%s%s", p->op ? tb_op_names[p->op] : "", p->op ? " " : "",
           tb_type_name(p->types.a));
  if (p->types.b != p->types.a) ADD(",%s", tb_type_name(p->types.b));
  ADD(">%s", tb_type_name(p->types.d));
  if (p->types.accumulator != p->types.d) ADD("/%s", tb_type_name(p->types.accumulator));
  ADD(" %s%s %" PRId64 "x%" PRId64 "x%" PRId64, benchmark->layout,
      *benchmark->output_layout == 't' ? ">t" : "", p->m, p->n, p->k);
  for (const tb_field *field = tb_op_of(p)->fields; field->name; field++)
    if (tb_field_is_size(field) && size_in(p, field)) ADD(" %s=%" PRId64, field->name, size_in(p, field));
  if (p->math) ADD(" %s", tb_math_names[p->math]);
  if (p->batching) ADD(" %s=%" PRId64, tb_batching_names[p->batching], p->count);
  if (p->alpha != 1) ADD(" alpha=%g", p->alpha);
  if (p->beta != 0) ADD(" beta=%g", p->beta);
  if (p->tiling) ADD(" tiling=%s", tb_tiling_names[p->tiling]);
  if (p->split_k) ADD(" split_k=%" PRId64, p->split_k);
  if (p->stream_k) ADD(" stream_k");
  if (p->bias) ADD(" bias=%s", tb_axis_names[p->bias]);
  if (p->activation) ADD(" %.*s", (int)strcspn(activation, " "), activation);
  if (benchmark->timing) ADD(" %s", tb_timing_words[benchmark->timing]);
}

tilebed_status tb_benchmarks_add(tb_benchmarks *list, const tb_benchmark *benchmark) {
  TB_REQUIRE(list->count != TB_MAX_BENCHMARKS,
             "there are more than %d problems, which is the limit of one run", TB_MAX_BENCHMARKS);
  /* Allocating for the limit is cheap, since untouched pages take no memory. */
  if (!list->items) list->items = calloc(TB_MAX_BENCHMARKS, sizeof *list->items);
  if (!list->items) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "no memory for the list of problems");
  list->items[list->count++] = *benchmark;
  return TILEBED_OK;
}

void tb_benchmarks_free(tb_benchmarks *list) {
  free(list->items);
  *list = (tb_benchmarks){0};
}
