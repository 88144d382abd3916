/* Workloads: their defaults, their problems and their costs. */
#include "bench/workload.h"

#include "base/error.h"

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

tb_workload tb_workload_of_size(int64_t m, int64_t n, int64_t k) {
  return (tb_workload){.m = m, .n = n, .k = k, .batch = 1, .alpha = 1};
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

static tilebed_status adopt_operation(tb_workload *workload, const tb_config *config) {
  const tilebed_batching batching = tb_batching_of(config->operation);
  const int op = tb_op_of_kernel(config);
  if (workload->op && workload->op != op)
    return disagree("operation", tb_op_names[workload->op], tb_op_names[op]);
  if (tb_op_modules[op]->has_intermediate && !workload->middle)
    return disagree("operation", "not fused", "fused");
  if (workload->batching && workload->batching != batching)
    return disagree("batching", tb_batching_names[workload->batching], tb_batching_names[batching]);
  if (batching != TILEBED_STRIDED) workload->batching = batching;
  workload->op = op;
  return TILEBED_OK;
}

static void default_output_layout(tb_workload *workload) {
  if (*workload->output_layout) return;
  *workload->output_layout = (char)(*workload->layout == 'i'                        ? 'i'
                                    : tb_op_modules[workload->op]->has_intermediate ? 't'
                                                                                    : 'n');
}

/* The library swaps and transposes operands to suit a kernel, so its name may not be the problem's. */
static void turn_to_suit(tb_workload *workload, tb_config *config) {
  if (*workload->layout) default_output_layout(workload);
  if (*workload->output_layout && layout_of(*workload->output_layout) != config->d_layout) {
    config->types = (tb_types){.a = config->types.b,
                               .b = config->types.a,
                               .d = config->types.d,
                               .accumulator = config->types.accumulator};
    config->d_layout = layout_of(*workload->output_layout);
  }
  if (!*workload->layout) return;
  config->a_layout = layout_of(workload->layout[0]), config->conjugate_a = is_conjugate(workload->layout[0]);
  config->b_layout = layout_of(workload->layout[1]), config->conjugate_b = is_conjugate(workload->layout[1]);
}

tilebed_status tb_workload_force(tb_workload *workload, const char *kernel, bool in_any_layout) {
  tb_config config;
  TB_TRY(tb_config_parse(kernel, &config));
  TB_TRY(adopt_operation(workload, &config));
  if (in_any_layout) turn_to_suit(workload, &config);
  TB_TRY(adopt_type("input", &workload->types.a, config.types.a));
  TB_TRY(adopt_type("input_b", &workload->types.b, config.types.b));
  TB_TRY(adopt_type("output", &workload->types.d, config.types.d));
  TB_TRY(adopt_type("accumulator", &workload->types.accumulator, config.types.accumulator));
  TB_TRY(adopt_letters("layout", workload->layout,
                       (char[]){letter_of(config.a_layout, config.conjugate_a),
                                letter_of(config.b_layout, config.conjugate_b), '\0'}));
  TB_TRY(adopt_letters("output_layout", workload->output_layout,
                       (char[]){letter_of(config.d_layout, false), '\0'}));
  if (config.split && config.types.a == TILEBED_F32) workload->math = TILEBED_MATH_SPLIT;
  memmove(workload->kernel, kernel, strlen(kernel) + 1); /* parsing has bounded its length */
  return TILEBED_OK;
}

static bool is_s32(double value) { return value == floor(value) && fabs(value) <= INT32_MAX; }

/* The library says what else it refuses, row by row. */
static tilebed_status check_family(const tb_workload *workload) {
  const bool fused = tb_op_modules[workload->op]->has_intermediate,
             planar = tb_op_modules[workload->op]->outputs == 2;
  TB_REQUIRE(fused == (workload->middle > 0), "a fused problem needs a middle, and no other has one");
  TB_REQUIRE(!(fused || planar || *workload->layout == 'i') || !(workload->bias || workload->activation),
             "fused, planar and interleaved problems take no bias or activation here");
  TB_REQUIRE(!fused || !workload->batching, "a fused problem is single, not a batch");
  TB_REQUIRE(!planar || workload->batching != TILEBED_GROUPED,
             "a planar batch is strided or an array, not grouped");
  TB_REQUIRE(!planar || !(workload->tiling || workload->split_k || workload->stream_k),
             "a planar problem takes no tiling, split_k or stream_k");
  TB_REQUIRE(planar || !strpbrk(workload->layout, "ch"), "layout is %s, but only planar problems conjugate",
             workload->layout);
  TB_REQUIRE(!is_conjugate(*workload->output_layout), "output_layout is %s, but D is never conjugated",
             workload->output_layout);
  TB_REQUIRE(!fused || (workload->alpha >= 0 && workload->beta >= 0),
             "a fused problem's alpha and beta are not negative");
  return TILEBED_OK;
}

tilebed_status tb_workload_complete(tb_workload *workload) {
  if (*workload->kernel) TB_TRY(tb_workload_force(workload, workload->kernel, true));
  workload->types = tb_types_with_defaults(workload->types);
  if (!*workload->class_name) memcpy(workload->class_name, "all", sizeof "all");
  const bool fused = tb_op_modules[workload->op]->has_intermediate;
  if (!*workload->layout) memcpy(workload->layout, fused ? "tn" : "nn", sizeof "nn");
  default_output_layout(workload);
  if (workload->batching == TILEBED_SINGLE && workload->batch > 1) workload->batching = TILEBED_STRIDED;

  TB_TRY(tb_types_check(workload->types));
  TB_TRY(check_family(workload));
  if (workload->types.d == TILEBED_S32 && !(is_s32(workload->alpha) && is_s32(workload->beta)))
    return TB_FAIL(TILEBED_INVALID_ARGUMENT, "alpha is %g and beta is %g, but an s32 output takes integers",
                   workload->alpha, workload->beta);
  if (workload->batching == TILEBED_GROUPED && workload->batch > TB_MAX_GROUPS)
    return TB_FAIL(TILEBED_INVALID_ARGUMENT, "batch is %" PRId64 ", but the limit is %d groups",
                   workload->batch, TB_MAX_GROUPS);
  TB_REQUIRE(tb_workload_bytes(workload) <= most_bytes, "the matrices take %.3g bytes, but the limit is 2^50",
             tb_workload_bytes(workload));
  return TILEBED_OK;
}

tb_call tb_workload_job(const tb_workload *workload) {
  static const double zero = 0, one = 1;
  const tilebed_problem problem = {
      .m = workload->m,
      .n = workload->n,
      .k = workload->k,
      .a = {.type = workload->types.a, .layout = layout_of(workload->layout[0])},
      .b = {.type = workload->types.b, .layout = layout_of(workload->layout[1])},
      .d = {.type = workload->types.d, .layout = layout_of(workload->output_layout[0])},
      .accumulator = workload->types.accumulator,
      .alpha = &workload->alpha,
      .beta = &workload->beta,
      .activation = tb_op_modules[workload->op]->has_intermediate ? TILEBED_RELU : workload->activation,
      .math = workload->math,
      .batch = {.kind = workload->batching, .count = workload->batching ? workload->batch : 0},
      .choice = {.kernel = *workload->kernel ? workload->kernel : NULL,
                 .tiling = workload->tiling,
                 .split_k = workload->split_k,
                 .stream_k = workload->stream_k},
  };
  tb_call job = {workload->op,
                 {problem, problem},
                 .conjugate_a = is_conjugate(workload->layout[0]),
                 .conjugate_b = is_conjugate(workload->layout[1])};
  tilebed_problem *other = &job.parts[TB_OTHER];
  other->alpha = other->beta = &zero;
  if (tb_op_modules[workload->op]->has_intermediate) {
    other->alpha = &one;
    other->n = job.parts[TB_MAIN].k = workload->middle;
    other->d = (tilebed_output){.type = problem.a.type, .layout = problem.a.layout};
  }
  return job;
}

/* Each group draws a weight, and ends at its share of the running total, so the rows add up exactly. */
void tb_workload_group_rows(const tb_workload *workload, int64_t *rows) {
  unsigned short seed[3] = {1, 2, 3}; /* POSIX fixes nrand48's sequence */
  int64_t total = 0;
  for (int64_t group = 0; group < workload->batch; group++) {
    total += 1 + (nrand48(seed) >> 23);
    rows[group] = total;
  }
  int64_t start = 0;
  for (int64_t group = 0; group < workload->batch; group++) {
    const int64_t end =
        llround((double)rows[group] / (double)total * (double)(workload->m * workload->batch));
    rows[group] = end - start;
    start = end;
  }
}

double tb_workload_flops(const tb_workload *workload) {
  const double m = (double)workload->m, n = (double)workload->n, k = (double)workload->k;
  if (tb_op_modules[workload->op]->has_intermediate) return 2 * m * (double)workload->middle * (k + n);
  return (tb_op_modules[workload->op]->outputs == 2 ? 8 : 2) * m * n * k * (double)workload->batch;
}

double tb_workload_bytes(const tb_workload *workload) {
  const double m = (double)workload->m, n = (double)workload->n, k = (double)workload->k;
  const double output = m * n * tb_type_bytes(workload->types.d) * (workload->beta == 0 ? 1 : 2);
  const double inputs =
      m * k + (tb_op_modules[workload->op]->has_intermediate ? (double)workload->middle * (k + n) : k * n);
  return (inputs * tb_type_bytes(workload->types.a) + output) *
         (double)(workload->batch * tb_op_modules[workload->op]->outputs);
}

void tb_workload_label(const tb_workload *workload, char label[TB_LABEL_BYTES]) {
  const tb_types types = workload->types;
  FILE *text = fmemopen(label, TB_LABEL_BYTES, "w");
  *label = '\0';
  if (!text) return;
  if (workload->op) fprintf(text, "%s ", tb_op_names[workload->op]);
  fputs(tb_type_name(types.a), text);
  if (types.b != types.a) fprintf(text, ",%s", tb_type_name(types.b));
  fprintf(text, ">%s", tb_type_name(types.d));
  if (types.accumulator != types.d) fprintf(text, "/%s", tb_type_name(types.accumulator));
  fprintf(text, " %s%s %" PRId64 "x%" PRId64 "x%" PRId64, workload->layout,
          *workload->output_layout == 't' ? ">t" : "", workload->m, workload->n, workload->k);
  if (workload->middle) fprintf(text, " middle=%" PRId64, workload->middle);
  if (workload->math) fputs(" split", text);
  if (workload->batching)
    fprintf(text, " %s=%" PRId64, tb_batching_names[workload->batching], workload->batch);
  if (workload->alpha != 1) fprintf(text, " alpha=%g", workload->alpha);
  if (workload->beta != 0) fprintf(text, " beta=%g", workload->beta);
  if (workload->tiling) fprintf(text, " tiling=%s", tb_tiling_names[workload->tiling]);
  if (workload->split_k) fprintf(text, " split_k=%" PRId32, workload->split_k);
  if (workload->stream_k) fputs(" stream_k", text);
  if (workload->bias) fputs(" bias", text);
  const char *activation = tb_activation_words[workload->activation];
  if (workload->activation) fprintf(text, " %.*s", (int)strcspn(activation, " "), activation);
  if (workload->timing) fprintf(text, " %s", tb_timing_words[workload->timing]);
  fclose(text);
}

tilebed_status tb_workloads_add(tb_workloads *list, const tb_workload *workload) {
  TB_REQUIRE(list->count != TB_MAX_WORKLOADS,
             "there are more than %d problems, which is the limit of one run", TB_MAX_WORKLOADS);
  /* Whole at once: pages that are never touched cost nothing. */
  if (!list->items) list->items = calloc(TB_MAX_WORKLOADS, sizeof *list->items);
  if (!list->items) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "no memory for the list of problems");
  list->items[list->count++] = *workload;
  return TILEBED_OK;
}

void tb_workloads_free(tb_workloads *list) {
  free(list->items);
  *list = (tb_workloads){0};
}
