/* The dispatcher's most promising candidates are screened, and the best few are timed again beside its own
 * choice. The winner is recorded once its result is verified and its kernel has passed the testbed. */
#include "bench/tune.h"

#include "api/handle.h"
#include "base/arithmetic.h"
#include "base/error.h"
#include "bench/context.h"
#include "bench/formats.h"
#include "testbed/harness/harness.h"
#include "tuning/tuning.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { FINALISTS = 3, SEED = 1 };
static const double noise = 1.02; /* times that differ by less are a tie */

typedef struct {
  tb_candidate candidate; /* first, so that a pointer to it is a pointer to this */
  tilebed_choice choice;
  int rank; /* from 1, by estimate */
} ranked_choice;

typedef struct {
  tb_bench_context *context;
  const tb_tune_settings *settings;
  tb_columns columns;
  tb_tally tally;

  tb_estimate estimates[TB_MOST_CANDIDATES];
  ranked_choice candidates[TB_MOST_CANDIDATES]; /* the present benchmark's, in order of rank */
  int count;
  char passed[TB_MAX_BENCHMARKS][TB_NAME_BYTES]; /* kernels that the testbed has passed */
  size_t passed_count;
} tuner;

/* A tuning file's line says nothing of the operation or of `math`. */
static bool is_tunable(const tuner *self, const tb_benchmark *benchmark) {
  return benchmark->problem.op == TB_PLAIN_GEMM && !(benchmark->problem.math && self->settings->tuning_file);
}

/* ---- Screening ---- */

static void describe(FILE *file, const ranked_choice *entry) {
  fputs(tb_short_kernel_name(entry->choice.kernel), file);
  if (entry->choice.split_k > 1) fprintf(file, " split_k=%" PRId32, entry->choice.split_k);
  if (entry->choice.stream_k) fputs(" stream_k", file);
}

/* Running out of memory is no fault of a kernel's. */
static void report_failure(tuner *self, const ranked_choice *entry, tilebed_status status) {
  FILE *table = self->settings->table;
  fputs("    ", table);
  if (entry) describe(table, entry);
  fprintf(table, "%s%s\n", entry ? ": " : "", tilebed_last_error());
  self->tally.failed += status != TILEBED_OUT_OF_MEMORY && status != TILEBED_UNSUPPORTED;
}

/* Returns how many of them can run. */
static int prepare_candidates(tuner *self, tb_candidate **list) {
  self->count = tb_estimate_candidates(self->context->handle, self->context->operands.benchmark,
                                       self->settings->candidates, self->estimates);
  int prepared = 0;
  for (ranked_choice *entry = self->candidates; entry < self->candidates + self->count; entry++) {
    const int rank = (int)(entry - self->candidates);
    *entry = (ranked_choice){.choice = self->estimates[rank].choice, .rank = rank + 1};
    entry->choice.kernel = self->estimates[rank].kernel;
    const tilebed_status status = tb_prepare_ours(self->context, &entry->choice, &entry->candidate);
    if (status == TILEBED_OK)
      list[prepared++] = &entry->candidate;
    else
      report_failure(self, entry, status);
  }
  return prepared;
}

static void write_candidates(const tuner *self, const tb_benchmark *benchmark, FILE *csv) {
  for (const ranked_choice *entry = self->candidates; entry < self->candidates + self->count; entry++) {
    if (!entry->candidate.timing.calls) continue;
    tb_columns_write_row(csv, self->columns, benchmark);
    fprintf(csv, ",%s,%" PRId32 ",%d,%d,%.3f,%.3f\n", entry->choice.kernel, entry->choice.split_k,
            entry->choice.stream_k, entry->rank, self->estimates[entry->rank - 1].estimated_us,
            entry->candidate.timing.us);
  }
}

/* ---- The winner ---- */

static tilebed_status run_sweep(tb_harness *harness, const tb_subject *subject, tb_level level) {
  for (int64_t index = 0, length = tb_sweep_length(subject, level); index < length; index++) {
    const tb_problem problem = tb_sweep_problem(subject, level, SEED, index);
    tb_verdict verdict;
    TB_TRY(tb_harness_run(harness, &problem, &verdict));
    if (verdict.check != TB_PASSED)
      return TB_FAIL(TILEBED_DEVICE_ERROR, "fails the testbed's %s check; see `tilebed check %s`",
                     tb_check_name(verdict.check), subject->name);
  }
  return TILEBED_OK;
}

static tilebed_status check_kernel(tuner *self, const char *kernel) {
  for (size_t at = 0; at < self->passed_count; at++)
    if (strcmp(self->passed[at], kernel) == 0) return TILEBED_OK;
  tb_config config;
  TB_TRY(tb_config_parse(kernel, &config));
  tb_subject subject;
  tb_subject_kernel(self->context->handle, &config, &subject);
  tb_harness *harness;
  TB_TRY(tb_harness_open(&subject, &harness));
  const tilebed_status status = run_sweep(harness, &subject, self->settings->level);
  tb_harness_close(harness);
  if (status == TILEBED_OK) snprintf(self->passed[self->passed_count++], TB_NAME_BYTES, "%s", kernel);
  return status;
}

static tilebed_status check_winner(tuner *self, ranked_choice *winner) {
  TB_TRY(tb_verify(self->context, &winner->candidate));
  if (winner->candidate.timing.status == TB_WRONG)
    return TB_FAIL(TILEBED_DEVICE_ERROR, "%s", winner->candidate.timing.note);
  return check_kernel(self, winner->choice.kernel);
}

/* `untuned` may be NULL. */
static void announce(const tuner *self, const ranked_choice *winner, const tb_candidate *untuned) {
  FILE *table = self->settings->table;
  fprintf(table, "    %.2f us", winner->candidate.timing.us);
  if (untuned) fprintf(table, ", %.3fx the untuned speed", untuned->timing.us / winner->candidate.timing.us);
  fprintf(table, ", candidate %d of %d: ", winner->rank, self->count);
  describe(table, winner);
  fputc('\n', table);
}

static tilebed_status record_winner(const tuner *self, const ranked_choice *winner) {
  char line[TB_TUNING_LINE_BYTES];
  tb_tuning_line(tb_handle_device(self->context->handle)->info.arch,
                 &self->context->operands.sets[0].parts[TB_MAIN], &winner->choice, line);
  return tb_tuning_append(self->settings->tuning_file, line);
}

/* `list` is in the order of the screening. */
static tilebed_status run_final(tuner *self, tb_candidate *const *list, int prepared, tb_candidate *untuned) {
  tb_candidate *finalists[FINALISTS + 1] = {untuned};
  const int count = 1 + TB_MIN(prepared, FINALISTS);
  for (int at = 1; at < count; at++) finalists[at] = list[at - 1];
  TB_TRY(tb_compare(self->context, TB_FINAL, finalists, count));
  for (int at = 0; at < count; at++) {
    if (finalists[at] == untuned) continue;
    /* The dispatcher can also realign operands, which no tilebed_choice can ask for. */
    if (finalists[at]->timing.us > untuned->timing.us * noise) {
      fprintf(self->settings->table, "    %.2f us untuned, which no candidate matches\n", untuned->timing.us);
      return TILEBED_OK;
    }
    ranked_choice *winner = (ranked_choice *)finalists[at];
    const tilebed_status status = check_winner(self, winner);
    if (status == TILEBED_OK) {
      announce(self, winner, untuned);
      return record_winner(self, winner);
    }
    report_failure(self, winner, status);
  }
  return TB_FAIL(TILEBED_UNSUPPORTED, "no finalist passed");
}

static tilebed_status time_candidates(tuner *self, const tb_benchmark *benchmark, tb_candidate **list,
                                      int prepared) {
  if (prepared == 0) return TB_FAIL(TILEBED_UNSUPPORTED, "no candidate runs this problem");
  TB_TRY(tb_compare(self->context, TB_SCREENING, list, prepared));
  if (self->settings->csv) write_candidates(self, benchmark, self->settings->csv);
  if (!self->settings->tuning_file) {
    announce(self, (const ranked_choice *)list[0], NULL);
    return TILEBED_OK;
  }
  tb_candidate untuned;
  TB_TRY(tb_prepare_ours(self->context, NULL, &untuned));
  const tilebed_status status = run_final(self, list, prepared, &untuned);
  tb_release(self->context, &untuned);
  return status;
}

static tilebed_status tune_one(tuner *self, const tb_benchmark *benchmark) {
  char label[TB_LABEL_BYTES];
  tb_benchmark_label(benchmark, label);
  fprintf(self->settings->table, "%s\n", label);
  if (!is_tunable(self, benchmark))
    return TB_FAIL(TILEBED_UNSUPPORTED,
                   "only the operation gemm is tuned, and a tuning file takes no split math");
  TB_TRY(tb_context_load(self->context, benchmark));
  tb_candidate *list[TB_MOST_CANDIDATES];
  const int prepared = prepare_candidates(self, list);
  const tilebed_status status = time_candidates(self, benchmark, list, prepared);
  for (int at = 0; at < prepared; at++) tb_release(self->context, list[at]);
  return status;
}

tb_tally tb_tune_run(tb_bench_context *context, const tb_benchmarks *benchmarks,
                     const tb_tune_settings *settings) {
  tuner *self = calloc(1, sizeof *self);
  if (!self) {
    fputs("There is no memory for the tuner.\n", settings->table);
    return (tb_tally){0};
  }
  self->context = context;
  self->settings = settings;
  self->columns = tb_columns_for(benchmarks);
  if (settings->csv) {
    tb_columns_write_header(settings->csv, self->columns);
    fputs(",kernel,split_k,stream_k,rank,estimated_us,us\n", settings->csv);
  }
  tb_compile_benchmarks(context->handle, benchmarks, settings->candidates);
  for (size_t at = 0; at < benchmarks->count && tb_context_is_alive(context, settings->table); at++) {
    const tilebed_status status = tune_one(self, &benchmarks->items[at]);
    if (status == TILEBED_OK)
      self->tally.passed++;
    else
      report_failure(self, NULL, status);
    fflush(NULL);
  }
  fprintf(settings->table, "%zu of %zu problems %s, with %zu failures\n", self->tally.passed,
          benchmarks->count, settings->tuning_file ? "tuned" : "timed", self->tally.failed);
  const tb_tally tally = self->tally;
  free(self);
  return tally;
}
