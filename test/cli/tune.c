/* `tilebed tune`. */
#include "bench/tune.h"

#include "cli/bench_options.h"
#include "tuning/tuning.h"

enum { DEFAULT_BUDGET_MS = 4, DEFAULT_CANDIDATES = 16 };

static const char help[] =
    "Usage: tilebed tune [OPTION...] --output FILE\n"
    "Times the dispatcher's most promising candidates for each problem on a GPU, checks the fastest with "
    "the\n"
    "testbed, and adds it to a tuning file, which tilebed_options.tuning_file loads.\n\n" TB_BENCH_HELP
    "  --output FILE     the tuning file; what it already holds is kept\n"
    "  --candidates N    how many to time for each problem (default 16, at most 256)\n"
    "  --time MS         GPU time for each finalist; other candidates get a third (default 4)\n"
    "  --csv FILE        write every candidate's estimate and time; then --output may be left out\n";

static tilebed_status take_option(tb_bench_options *shared, tb_tune_settings *settings, int option,
                                  const char *argument) {
  uint64_t count;
  switch (option) {
  case 'o': settings->tuning_file = argument; return tb_options_claim_file(shared, argument);
  case 'n':
    TB_TRY(tb_parse_count("--candidates", argument, 1, TB_MOST_CANDIDATES, &count));
    settings->candidates = (int)count;
    return TILEBED_OK;
  default: return tb_options_take(shared, option, argument);
  }
}

static tilebed_status choose_benchmarks(tb_bench_options *shared, const tb_tune_settings *settings,
                                        char *const *words, tb_benchmarks *benchmarks) {
  TB_REQUIRE(!*words, "'%s' is not an option; tune picks the kernels itself", *words);
  TB_REQUIRE(shared->stated.count, "say what to tune, with --problems, --size or --suite");
  if (!settings->tuning_file && !shared->csv)
    return TB_FAIL(TILEBED_INVALID_ARGUMENT, "name the tuning file with --output");
  TB_TRY(tb_options_benchmarks(shared, words, benchmarks));
  /* A tuning file applies only to calls that force no choice. Eager timing would add the host's time, which
   * is the same for every kernel. */
  for (tb_benchmark *benchmark = benchmarks->items; benchmark < benchmarks->items + benchmarks->count;
       benchmark++) {
    *benchmark->kernel = '\0';
    benchmark->problem.tiling = TILEBED_TILING_AUTOMATIC;
    benchmark->problem.split_k = 0;
    benchmark->problem.stream_k = false;
    if (benchmark->timing == TB_TIMING_EAGER) benchmark->timing = TB_TIMING_GRAPH;
  }
  return TILEBED_OK;
}

static int run(const tb_bench_options *shared, tb_tune_settings *settings, const tb_benchmarks *benchmarks) {
  tb_bench_context *context;
  int status = tb_complain_of(tb_options_open_gpu(shared, NULL, &context));
  if (status) return status;
  /* Adding nothing finds any fault with the file before the long part. */
  if (settings->tuning_file) status = tb_complain_of(tb_tuning_append(settings->tuning_file, ""));
  if (!status) status = tb_complain_of(tb_output_open(shared->csv, &settings->csv));
  if (!status) status = (int)tb_exit_status_of(tb_tune_run(context, benchmarks, settings));
  if (!tb_output_close(shared->csv, settings->csv)) status = TB_EXIT_FAILED;
  tb_context_destroy(context);
  return status;
}

int tb_tune_main(int argc, char **argv) {
  static const struct option options[] = {TB_BENCH_OPTIONS,
                                          {"output", required_argument, NULL, 'o'},
                                          {"candidates", required_argument, NULL, 'n'},
                                          {0}};
  tb_bench_options shared = {.usual_ms = DEFAULT_BUDGET_MS};
  tb_tune_settings settings = {.candidates = DEFAULT_CANDIDATES, .level = TB_GATE, .table = stdout};
  int status = 0, option = 0;
  while (!status && (option = getopt_long(argc, argv, "h", options, NULL)) != -1 && option != 'h')
    status = tb_complain_of(take_option(&shared, &settings, option, optarg));
  tb_benchmarks benchmarks = {0};
  if (option == 'h') {
    fputs(help, stdout);
  } else {
    if (!status) status = tb_complain_of(choose_benchmarks(&shared, &settings, argv + optind, &benchmarks));
    if (!status) status = run(&shared, &settings, &benchmarks);
  }
  tb_benchmarks_free(&benchmarks);
  tb_benchmarks_free(&shared.stated);
  return status;
}
