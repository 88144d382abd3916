/* `tilebed bench`. */
#include "bench/bench.h"

#include "bench/problem_file.h"
#include "cli/bench_options.h"
#include "cli/subjects.h"
#include "testbed/cublas/cublas.h"
#include "testbed/report/html.h"
#include "testbed/worker/foreign.h"

#include <stdlib.h>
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
    "  --list            only print the problems, as CSV; needs no GPU\n"
    "To time your own GEMM as well, name it as for `tilebed check`; names and patterns then choose its "
    "subjects\n"
    "  --subject LIB, --cblas LIB, or --cuda FILE [--call CALL] [-- NVCC_ARGUMENT...]\n"
    "  --types, --layouts, --limits, --features, --multiples, --alignment, --max-size\n";

typedef struct {
  tb_bench_options shared;
  bool versus, explain, list;
  const char *tuning, *json, *report;
  tb_settings user; /* where the subjects come from */
} settings;

static tilebed_status take_option(settings *asked, int option, const char *name, const char *argument) {
  switch (option) {
  case 'v':
    asked->versus = strcasecmp(argument, "cublas") == 0;
    return asked->versus ? TILEBED_OK
                         : TB_FAIL(TILEBED_INVALID_ARGUMENT, "--vs takes cublas, not '%s'", argument);
  case 'T': asked->tuning = argument; return tb_options_claim_file(&asked->shared, argument);
  case 'e': asked->explain = true; return TILEBED_OK;
  case 'j': asked->json = argument; return tb_options_claim_file(&asked->shared, argument);
  case 'r': asked->report = argument; return TILEBED_OK;
  case 'u': return tb_set_origin(&asked->user, TB_FROM_PLUGIN, argument);
  case 'b': return tb_set_origin(&asked->user, TB_FROM_CBLAS, argument);
  case 'U': asked->user.cuda.file = argument; return tb_set_origin(&asked->user, TB_FROM_PLUGIN, NULL);
  case 'a': asked->user.cuda.call = argument; return TILEBED_OK;
  case 'D': return tb_domain_read_option(&asked->user.domain, name, argument);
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

static int run_with_outputs(const settings *asked, const tb_bench_setup *setup,
                            const tb_benchmarks *benchmarks) {
  tb_bench_outputs outputs = {.table = stdout, .explain = asked->explain};
  int status = asked->report ? tb_complain_of(tb_html_open(asked->report, "bench.html", &outputs.page)) : 0;
  if (!status) status = tb_complain_of(tb_output_open(asked->json, &outputs.json));
  if (!status) status = tb_complain_of(tb_output_open(asked->shared.csv, &outputs.csv));
  if (!status) status = (int)tb_exit_status_of(tb_bench_run(setup, benchmarks, &outputs));
  if (!tb_output_close("the report", outputs.page)) status = TB_EXIT_FAILED;
  if (!tb_output_close(asked->json, outputs.json)) status = TB_EXIT_FAILED;
  if (!tb_output_close(asked->shared.csv, outputs.csv)) status = TB_EXIT_FAILED;
  return status;
}

static int run_against_cublas(const settings *asked, tb_bench_setup *setup, const tb_benchmarks *benchmarks) {
  tb_cublas_options options = {.workspace_bytes = PEER_WORKSPACE_BYTES};
  int status =
      tb_complain_of(tilebed_allocate(setup->gpu->handle, &options.workspace, options.workspace_bytes));
  if (!status) status = tb_complain_of(tb_cublas_open(&options, &setup->peer));
  if (!status) status = run_with_outputs(asked, setup, benchmarks);
  if (setup->peer) setup->peer->close(setup->peer);
  tilebed_free(setup->gpu->handle, options.workspace);
  return status;
}

static int run(const settings *asked, const tb_benchmarks *benchmarks) {
  static tb_bench_context host;
  const tb_bench_options *shared = &asked->shared;
  tb_worker worker = {.settings = &asked->user, .interrupt = -1};
  tb_bench_setup setup = {.host = &host, .worker = shared->subjects ? &worker : NULL};
  bool needs_gpu = asked->versus || !shared->subjects;
  for (size_t at = 0; shared->subjects && at < shared->subject_count; at++)
    needs_gpu |= shared->subjects[at].declared.cuda;
  const tilebed_status opened = tb_options_open_gpu(shared, asked->tuning, &setup.gpu);
  if (opened != TILEBED_OK && (needs_gpu || opened != TILEBED_NO_DEVICE)) return tb_complain_of(opened);
  tb_context_open(&host, NULL, &tb_host_timer, tb_options_budget_us(shared));
  const int status = asked->versus ? run_against_cublas(asked, &setup, benchmarks)
                                   : run_with_outputs(asked, &setup, benchmarks);
  tb_worker_kill(&worker);
  tb_context_close(&host);
  if (setup.gpu) tb_context_destroy(setup.gpu);
  return status;
}

/* A worker loads the library first, in case that alone crashes. */
static tilebed_status load_subjects(settings *asked, char *const *words) {
  tb_settings *user = &asked->user;
  char domain[TB_DOMAIN_TEXT_BYTES];
  tb_domain_as_options(&user->domain, domain);
  TB_REQUIRE(!*domain || tb_is_foreign(user), "only a subject takes%s; see --set", domain);
  snprintf(user->device, sizeof user->device, "%s", tb_choose_device(asked->shared.device));
  TB_TRY(tb_build_subjects(user));
  if (!tb_is_foreign(user)) return TILEBED_OK;
  tb_subject_names chosen = {0};
  tilebed_status status = tb_choose_subjects(user, words, -1, &chosen);
  tb_subject *subjects = calloc(chosen.count + 1, sizeof *subjects);
  if (!subjects) status = TB_FAIL(TILEBED_OUT_OF_MEMORY, "no memory for the subjects");
  for (size_t at = 0; status == TILEBED_OK && at < chosen.count; at++) {
    tilebed_subject declared;
    status = tb_foreign_find(user, chosen.names[at], &declared);
    declared.name = chosen.names[at];
    if (status == TILEBED_OK) status = tb_subject_foreign(&declared, NULL, &subjects[at]);
  }
  asked->shared.subjects = subjects;
  asked->shared.subject_count = chosen.count;
  tb_subject_names_free(&chosen);
  return status;
}

int tb_bench_main(int argc, char **argv) {
  // clang-format off
  static const struct option options[] = {
      TB_BENCH_OPTIONS, {"vs", required_argument, NULL, 'v'}, {"tuning", required_argument, NULL, 'T'},
      {"explain", no_argument, NULL, 'e'}, {"json", required_argument, NULL, 'j'},
      {"report", required_argument, NULL, 'r'}, {"list", no_argument, NULL, 'l'},
      {"subject", required_argument, NULL, 'u'}, {"cblas", required_argument, NULL, 'b'},
      {"cuda", required_argument, NULL, 'U'}, {"call", required_argument, NULL, 'a'},
      {"types", required_argument, NULL, 'D'}, {"layouts", required_argument, NULL, 'D'},
      {"limits", required_argument, NULL, 'D'}, {"features", required_argument, NULL, 'D'},
      {"multiples", required_argument, NULL, 'D'}, {"alignment", required_argument, NULL, 'D'},
      {"max-size", required_argument, NULL, 'D'}, {0}};
  // clang-format on
  settings asked = {.shared.usual_ms = DEFAULT_BUDGET_MS};
  const int own_count = tb_count_before_dashes(argc, argv);
  int status = 0, option = 0, row = 0;
  while (!status && (option = getopt_long(own_count, argv, "h", options, &row)) != -1 && option != 'h')
    status = tb_complain_of(take_option(&asked, option, options[row].name, optarg));
  tb_take_nvcc_arguments(&asked.user, argc, argv, own_count);
  tb_benchmarks benchmarks = {0};
  if (option == 'h') {
    fputs(help, stdout);
  } else {
    if (!status) status = tb_complain_of(load_subjects(&asked, argv + optind));
    if (!status) status = tb_complain_of(tb_options_benchmarks(&asked.shared, argv + optind, &benchmarks));
    if (!status && asked.list) list_problems(&benchmarks);
    if (!status && !asked.list) status = run(&asked, &benchmarks);
  }
  tb_benchmarks_free(&benchmarks);
  tb_benchmarks_free(&asked.shared.stated);
  free(asked.shared.subjects);
  return status;
}
