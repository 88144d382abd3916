/* From a command line to benchmarks. */
#include "cli/bench_options.h"

#include "bench/problem_file.h"
#include "bench/suites.h"
#include "testbed/cases/selection.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

enum { MOST_BUDGET_MS = 10000 };

static tilebed_status add_size(tb_benchmarks *list, const char *text) {
  char copy[64], *rest = copy;
  uint64_t sizes[3];
  bool valid = snprintf(copy, sizeof copy, "%s", text) < (int)sizeof copy;
  for (int at = 0; at < 3 && valid; at++)
    valid = rest && tb_parse_count("--size", strsep(&rest, "xX"), 1, TB_MAX_EXTENT, &sizes[at]) == TILEBED_OK;
  if (!valid || rest)
    return TB_FAIL(TILEBED_INVALID_ARGUMENT, "--size takes MxNxK, each from 1 to %d, not '%s'", TB_MAX_EXTENT,
                   text);
  const tb_benchmark benchmark =
      tb_benchmark_of_size((int64_t)sizes[0], (int64_t)sizes[1], (int64_t)sizes[2]);
  return tb_benchmarks_add(list, &benchmark);
}

static bool same_file(const char *left, const char *right) {
  struct stat one, other;
  if (stat(left, &one) != 0 || stat(right, &other) != 0) return strcmp(left, right) == 0;
  return S_ISREG(one.st_mode) && one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

tilebed_status tb_options_claim_file(tb_bench_options *options, const char *path) {
  TB_REQUIRE(options->file_count < TB_MOST_FILES, "one command takes at most %d files", TB_MOST_FILES);
  for (int at = 0; at < options->file_count; at++)
    TB_REQUIRE(!same_file(path, options->files[at]),
               "%s is named twice; each input and output needs a file of its own", path);
  options->files[options->file_count++] = path;
  return TILEBED_OK;
}

tilebed_status tb_options_take(tb_bench_options *options, int option, const char *argument) {
  switch (option) {
  case 's': return tb_suite_read(argument, &options->stated);
  case 'p':
    TB_TRY(tb_options_claim_file(options, argument));
    return tb_problem_file_read(argument, stderr, &options->stated);
  case 'z': return add_size(&options->stated, argument);
  case 't': return tb_parse_count("--time", argument, 1, MOST_BUDGET_MS, &options->budget_ms);
  case 'd': options->device = argument; return TILEBED_OK;
  case 'C': options->csv = argument; return tb_options_claim_file(options, argument);
  case 'q': options->quick = true; return TILEBED_OK;
  case 'S':
    TB_REQUIRE(options->assignment_count < TB_MOST_ASSIGNMENTS, "--set is given too many times");
    options->assignments[options->assignment_count++] = argument;
    return TILEBED_OK;
  case 'c':
    TB_REQUIRE(!options->classes, "--class is given twice; join the two with a comma");
    options->classes = argument;
    return TILEBED_OK;
  default: return TB_FAIL(TILEBED_INVALID_ARGUMENT, "--help lists the options");
  }
}

static bool in_classes(const char *classes, const char *name) {
  if (!classes) return true;
  for (const char *start = classes, *end;; start = end + 1) {
    end = strchrnul(start, ',');
    char pattern[2 * TB_CLASS_BYTES];
    snprintf(pattern, sizeof pattern, "%.*s", (int)(end - start), start);
    if (fnmatch(pattern, name, FNM_CASEFOLD) == 0) return true;
    if (!*end) return false;
  }
}

/* `kernel` and `subject` may be NULL. */
static tilebed_status add_problems(const tb_bench_options *options, const char *kernel,
                                   const tb_subject *subject, tb_benchmarks *list) {
  for (size_t at = 0; at < options->stated.count; at++) {
    tb_benchmark benchmark = options->stated.items[at];
    if (kernel && tb_benchmark_force(&benchmark, kernel, false) != TILEBED_OK) continue;
    if (subject && tb_benchmark_offer(&benchmark, subject) != TILEBED_OK) continue;
    TB_TRY(tb_benchmark_complete(&benchmark));
    if (in_classes(options->classes, benchmark.class_name)) TB_TRY(tb_benchmarks_add(list, &benchmark));
  }
  return TILEBED_OK;
}

static tilebed_status add_forced(const tb_bench_options *options, char *const *kernels, tb_benchmarks *list) {
  tb_case_list cases = {0};
  tilebed_status status = tb_select_cases(&(tb_selection){.words = kernels}, &cases);
  for (size_t at = 0; status == TILEBED_OK && at < cases.count; at++)
    status = add_problems(options, cases.cases[at]->name, NULL, list);
  tb_case_list_free(&cases);
  return status;
}

tilebed_status tb_options_benchmarks(tb_bench_options *options, char *const *kernels, tb_benchmarks *list) {
  /* A plain loop on the host would take minutes at 4096. */
  const char *size =
      options->subjects && !options->subjects->declared.cuda ? "1024x1024x1024" : "4096x4096x4096";
  if (options->stated.count == 0)
    TB_TRY(*kernels || options->subjects ? add_size(&options->stated, size)
                                         : tb_suite_read("main", &options->stated));
  for (int at = 0; at < options->assignment_count; at++)
    TB_TRY(tb_benchmarks_set(&options->stated, options->assignments[at]));
  for (size_t at = 0; at < options->subject_count; at++)
    TB_TRY(add_problems(options, NULL, &options->subjects[at], list));
  if (!options->subjects)
    TB_TRY(*kernels ? add_forced(options, kernels, list) : add_problems(options, NULL, NULL, list));
  if (list->count) return TILEBED_OK;
  const char *agreement = options->subjects ? "has a subject's types"
                          : *kernels        ? "has the types, layouts and batching of a chosen kernel"
                                            : "";
  return TB_FAIL(TILEBED_UNSUPPORTED, "no problem %s%s%s%s", options->classes ? "is of the class " : "",
                 options->classes ? options->classes : "", options->classes && *agreement ? " and " : "",
                 agreement);
}

double tb_options_budget_us(const tb_bench_options *options) {
  return 1e3 * (double)(options->budget_ms ? options->budget_ms : options->quick ? 1 : options->usual_ms);
}

tilebed_status tb_options_open_gpu(const tb_bench_options *options, const char *tuning_file,
                                   tb_bench_context **context) {
  TB_TRY(tb_context_open_gpu(&(tilebed_options){.device = options->device, .tuning_file = tuning_file},
                             tb_options_budget_us(options), context));
  (*context)->quick = options->quick;
  return TILEBED_OK;
}

tb_exit_status tb_exit_status_of(tb_tally tally) {
  return tally.failed ? TB_EXIT_FAILED : tally.passed ? TB_EXIT_PASSED : TB_EXIT_NOTHING_RAN;
}

tilebed_status tb_output_open(const char *path, FILE **file) {
  *file = NULL;
  if (!path) return TILEBED_OK;
  *file = fopen(path, "we");
  return *file ? TILEBED_OK : TB_FAIL(TILEBED_INVALID_ARGUMENT, "cannot write %s: %s", path, strerror(errno));
}

bool tb_output_close(const char *path, FILE *file) {
  if (!file) return true;
  const bool spoiled = ferror(file);
  if (fclose(file) == 0 && !spoiled) return true;
  tb_complain(TB_EXIT_FAILED, "could not write all of %s", path);
  return false;
}
