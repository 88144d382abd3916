/* `tilebed bench`. */
#include "bench/bench.h"

#include "bench/problem_file.h"
#include "cli/bench_options.h"
#include "testbed/cublas/cublas.h"
#include "testbed/report/html.h"

#include <strings.h>

enum { DEFAULT_BUDGET_MS = 10, PEER_WORKSPACE_BYTES = 64 << 20 };

static const char help[] =
    "Usage: tilebed bench [OPTION...] [NAME|PATTERN...]\n"
    "Times tilebed_gemm on a GPU, and verifies what it times. Names and patterns force those kernels on\n"
    "each problem that they agree with, by default 4096x4096x4096. With nothing asked for, runs the suite\n"
    "`main`.\n\n" TB_BENCH_HELP "  --vs cublas       time cuBLAS too, in alternation\n"
    "  --time MS         GPU time for each library on each problem (default 10)\n"
    "  --tuning FILE     use the choices that `tilebed tune` wrote\n"
    "  --explain         say why each kernel was chosen\n"
    "  --csv FILE        write the results as CSV\n"
    "  --json FILE       write them in Google Benchmark's schema\n"
    "  --report DIR      draw them in DIR/bench.html\n"
    "  --list            only print the problems, as CSV; needs no GPU\n";

typedef struct {
  tb_bench_options shared;
  bool versus, explain, list;
  const char *tuning, *json, *report;
} settings;

static tilebed_status take_option(settings *asked, int option, const char *argument) {
  switch (option) {
  case 'v':
    asked->versus = strcasecmp(argument, "cublas") == 0;
    return asked->versus ? TILEBED_OK
                         : TB_FAIL(TILEBED_INVALID_ARGUMENT, "--vs takes cublas, not '%s'", argument);
  case 'T': asked->tuning = argument; return tb_options_claim_file(&asked->shared, argument);
  case 'e': asked->explain = true; return TILEBED_OK;
  case 'j': asked->json = argument; return tb_options_claim_file(&asked->shared, argument);
  case 'r': asked->report = argument; return TILEBED_OK;
  case 'l': asked->list = true; return TILEBED_OK;
  default: return tb_options_take(&asked->shared, option, argument);
  }
}

static void list_problems(const tb_benchmarks *benchmarks) {
  const tb_columns columns = tb_columns_for(benchmarks);
  tb_columns_write_header(stdout, columns);
  puts(",kernel");
  for (size_t at = 0; at < benchmarks->count; at++) {
    tb_columns_write_row(stdout, columns, &benchmarks->items[at]);
    printf(",%s\n", benchmarks->items[at].kernel);
  }
}

static int run_with_outputs(const settings *asked, tb_bench_context *context, tb_peer *peer,
                            const tb_benchmarks *benchmarks) {
  tb_bench_outputs outputs = {.table = stdout, .explain = asked->explain};
  int status = asked->report ? tb_complain_of(tb_html_open(asked->report, "bench.html", &outputs.page)) : 0;
  if (!status) status = tb_complain_of(tb_output_open(asked->json, &outputs.json));
  if (!status) status = tb_complain_of(tb_output_open(asked->shared.csv, &outputs.csv));
  if (!status) status = (int)tb_exit_status_of(tb_bench_run(context, peer, benchmarks, &outputs));
  if (!tb_output_close("the report", outputs.page)) status = TB_EXIT_FAILED;
  if (!tb_output_close(asked->json, outputs.json)) status = TB_EXIT_FAILED;
  if (!tb_output_close(asked->shared.csv, outputs.csv)) status = TB_EXIT_FAILED;
  return status;
}

static int run_against_cublas(const settings *asked, tb_bench_context *context,
                              const tb_benchmarks *benchmarks) {
  tb_cublas_options options = {.workspace_bytes = PEER_WORKSPACE_BYTES};
  int status = tb_complain_of(tilebed_allocate(context->handle, &options.workspace, options.workspace_bytes));
  if (status) return status;
  tb_peer *peer;
  status = tb_complain_of(tb_cublas_open(&options, &peer));
  if (!status) {
    status = run_with_outputs(asked, context, peer, benchmarks);
    peer->close(peer);
  }
  tilebed_free(context->handle, options.workspace);
  return status;
}

static int run(const settings *asked, const tb_benchmarks *benchmarks) {
  if (asked->list) {
    list_problems(benchmarks);
    return TB_EXIT_PASSED;
  }
  tb_bench_context *context;
  int status =
      tb_complain_of(tb_options_open_gpu(&asked->shared, asked->tuning, DEFAULT_BUDGET_MS, &context));
  if (status) return status;
  status = asked->versus ? run_against_cublas(asked, context, benchmarks)
                         : run_with_outputs(asked, context, NULL, benchmarks);
  tb_context_destroy(context);
  return status;
}

int tb_bench_main(int argc, char **argv) {
  static const struct option options[] = {TB_BENCH_OPTIONS,
                                          {"vs", required_argument, NULL, 'v'},
                                          {"tuning", required_argument, NULL, 'T'},
                                          {"explain", no_argument, NULL, 'e'},
                                          {"json", required_argument, NULL, 'j'},
                                          {"report", required_argument, NULL, 'r'},
                                          {"list", no_argument, NULL, 'l'},
                                          {0}};
  settings asked = {0};
  int status = 0, option = 0;
  while (!status && (option = getopt_long(argc, argv, "h", options, NULL)) != -1 && option != 'h')
    status = tb_complain_of(take_option(&asked, option, optarg));
  tb_benchmarks benchmarks = {0};
  if (option == 'h') {
    fputs(help, stdout);
  } else {
    if (!status) status = tb_complain_of(tb_options_benchmarks(&asked.shared, argv + optind, &benchmarks));
    if (!status) status = run(&asked, &benchmarks);
  }
  tb_benchmarks_free(&benchmarks);
  tb_benchmarks_free(&asked.shared.stated);
  return status;
}
