/* The options that `bench` and `tune` share, and the benchmarks that they ask for. */
#ifndef TB_CLI_BENCH_OPTIONS_H
#define TB_CLI_BENCH_OPTIONS_H

#include "bench/context.h"
#include "cli/command.h"

#include <getopt.h>

enum { TB_MOST_FILES = 64, TB_MOST_ASSIGNMENTS = 32 };

typedef struct {
  tb_benchmarks stated;             /* from every --suite, --problems and --size, in order */
  const char *files[TB_MOST_FILES]; /* all that the command line names, to read or to write */
  int file_count;
  const char *classes;
  const char *device;
  const char *csv;
  const char *assignments[TB_MOST_ASSIGNMENTS]; /* from --set */
  int assignment_count;
  uint64_t budget_ms, usual_ms; /* from --time, and the command's default */
  bool quick;
  tb_subject *subjects; /* each is timed on every problem that has its types */
  size_t subject_count;
} tb_bench_options;

// clang-format off
#define TB_BENCH_OPTIONS                                                                 \
  {"suite", required_argument, NULL, 's'}, {"problems", required_argument, NULL, 'p'},     \
  {"size", required_argument, NULL, 'z'}, {"class", required_argument, NULL, 'c'},         \
  {"device", required_argument, NULL, 'd'}, {"time", required_argument, NULL, 't'},        \
  {"set", required_argument, NULL, 'S'}, {"quick", no_argument, NULL, 'q'},                \
  {"csv", required_argument, NULL, 'C'}, {"help", no_argument, NULL, 'h'}
// clang-format on

#define TB_BENCH_HELP                                                                              \
  "  --suite NAME      deepbench, layers, main, workloads, neighbours, resnet50, split or sweep\n" \
  "  --problems FILE   a CSV file with the columns m, n and k, and others as in docs/bench.md\n"   \
  "  --size MxNxK      one problem; this and the two above may be repeated\n"                      \
  "  --class PATTERNS  keep only these classes: large,'*-batch'\n"                                 \
  "  --set COLUMN=VALUE  for every problem: input=bf16, activation=gelu, timing=elementwise\n"     \
  "  --quick           take short samples, for 1 ms unless --time says otherwise\n"                \
  "  --device DEVICE   gpu or gpu:N\n"

/* Notes a file that the command will use. Fails if that file has been named already, so that no output can
 * overwrite an input or another output. */
tilebed_status tb_options_claim_file(tb_bench_options *options, const char *path);
/* Takes any of TB_BENCH_OPTIONS but --help. */
tilebed_status tb_options_take(tb_bench_options *options, int option, const char *argument);

/* The complete benchmarks that are asked for. `kernels`, which ends in NULL, holds names and patterns: each
 * such kernel is forced on every problem that it agrees with. Free `list` whatever happens. */
tilebed_status tb_options_benchmarks(tb_bench_options *options, char *const *kernels, tb_benchmarks *list);

double tb_options_budget_us(const tb_bench_options *options);
/* `tuning_file` may be NULL. */
tilebed_status tb_options_open_gpu(const tb_bench_options *options, const char *tuning_file,
                                   tb_bench_context **context);
tb_exit_status tb_exit_status_of(tb_tally tally);

/* With `path` NULL, gives NULL. */
tilebed_status tb_output_open(const char *path, FILE **file);
/* Takes NULL too. Complains, and returns false, if anything could not be written. */
bool tb_output_close(const char *path, FILE *file);

#endif
