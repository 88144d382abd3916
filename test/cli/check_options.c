#include "cli/check_options.h"

#include "base/arithmetic.h"
#include "cli/check_run.h"
#include "cli/command.h"
#include "cli/subjects.h"
#include "compile/parallel.h"

#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

static const char help[] =
    "Usage: tilebed check [OPTION...] [NAME|PATTERN...] [-- NVCC_ARGUMENT...]\n"
    "Checks GEMM kernels. Any legal name works, listed or not; patterns use * and ? on the listed\n"
    "cases. With no name, checks the main cases.\n\n"
    "What to check\n"
    "  --cases FILE        read this case list instead of the built-in ones\n"
    "  --all-kernels       add every kernel that the dispatcher can choose\n"
    "  --dispatcher        tilebed_gemm, choosing its own kernels\n"
    "  --cblas LIB         sgemm and dgemm of any BLAS library; a NAME may be their symbol\n"
    "  --cublas            cuBLAS\n"
    "  --subject LIB       your own kernel, declared as in tilebed/subject.h\n"
    "  --cuda FILE         compile a CUDA file that declares such a subject, or that --call uses\n"
    "  --call CALL         as in 'sgemm(m, n, k, alpha, a, b, beta, c)'; a <<<...>>> launch will do.\n"
    "                      It may also use d, lda, ldb, ldc, ldd and stream.\n"
    "  --epilogue FILE     give the kernels, or the dispatcher, this epilogue of your own\n"
    "The domain of somebody else's GEMM, on top of what it declares\n"
    "  --types A:B:D:ACC   as in f32 or f16:f16:f32; in a library, chooses the subjects that have them\n"
    "  --layouts LIST      t (row-major) or n for each of A, B and D, as in ttt,tnt\n"
    "  --limits LIST       as in packed,beta_zero,reads_c: see tilebed/subject.h\n"
    "  --features LIST     as in strided,separate_c\n"
    "  --multiples MxNxK   of the sizes\n"
    "  --alignment BYTES   of pointers and leading dimensions\n"
    "  --max-size N        of sizes and leading dimensions\n"
    "  --tile MxNxK        a hint: sizes are chosen around its edges\n"
    "  --discover          find the widest domain in which it passes, and print it as a declaration\n"
    "How\n"
    "  --level LEVEL       quick, gate or full (default: gate)\n"
    "  --seed N            of the problems and their data (default: 1)\n"
    "  --count N           this many problems each: the level's, then random ones\n"
    "  --budget SECONDS    for each other subject's large problems (default at gate: 11 on the host)\n"
    "  --replay PROBLEM     only this problem, as a failure prints it\n"
    "  --compile-for ARCH  only compile, for an architecture such as sm_120\n"
    "  --device DEVICE     gpu, gpu:N, sim or sim:ARCH (default: $TILEBED_DEVICE; else the GPU,\n"
    "                      or the simulator where no NVIDIA driver is installed)\n"
    "  --jobs N            worker processes (default: one for each core)\n"
    "  --timeout SECONDS   after which a small problem counts as hung\n"
    "  --json FILE         also write the results as JSON; - is standard output\n"
    "  --report DIR         also write DIR/index.html\n";

enum {
  CASES = 256,
  ALL_KERNELS,
  DISPATCHER,
  CBLAS,
  CUBLAS,
  SUBJECT,
  CUDA,
  CALL,
  FORK_SERVER,
  EPILOGUE,
  DOMAIN,
  LEVEL,
  SEED,
  COUNT,
  BUDGET,
  DISCOVER,
  JSON,
  REPLAY,
  COMPILE_FOR,
  DEVICE,
  JOBS,
  TIMEOUT,
  REPORT
};

static const struct option known[] = {
    {"cases", required_argument, NULL, CASES},
    {"all-kernels", no_argument, NULL, ALL_KERNELS},
    {"dispatcher", no_argument, NULL, DISPATCHER},
    {"cblas", required_argument, NULL, CBLAS},
    {"cublas", no_argument, NULL, CUBLAS},
    {"subject", required_argument, NULL, SUBJECT},
    {"cuda", required_argument, NULL, CUDA},
    {"call", required_argument, NULL, CALL},
    {"fork-server", required_argument, NULL, FORK_SERVER}, /* tilebed.testing's */
    {"epilogue", required_argument, NULL, EPILOGUE},
    {"types", required_argument, NULL, DOMAIN},
    {"layouts", required_argument, NULL, DOMAIN},
    {"limits", required_argument, NULL, DOMAIN},
    {"features", required_argument, NULL, DOMAIN},
    {"multiples", required_argument, NULL, DOMAIN},
    {"alignment", required_argument, NULL, DOMAIN},
    {"max-size", required_argument, NULL, DOMAIN},
    {"tile", required_argument, NULL, DOMAIN},
    {"level", required_argument, NULL, LEVEL},
    {"seed", required_argument, NULL, SEED},
    {"count", required_argument, NULL, COUNT},
    {"budget", required_argument, NULL, BUDGET},
    {"discover", no_argument, NULL, DISCOVER},
    {"json", required_argument, NULL, JSON},
    {"replay", required_argument, NULL, REPLAY},
    {"compile-for", required_argument, NULL, COMPILE_FOR},
    {"device", required_argument, NULL, DEVICE},
    {"jobs", required_argument, NULL, JOBS},
    {"timeout", required_argument, NULL, TIMEOUT},
    {"report", required_argument, NULL, REPORT},
    {"help", no_argument, NULL, 'h'},
    {0}};

static tilebed_status copy_value(const char *option, const char *value, char *to, size_t bytes) {
  if (*value && (size_t)snprintf(to, bytes, "%s", value) < bytes) return TILEBED_OK;
  return TB_FAIL(TILEBED_INVALID_ARGUMENT, "%s takes from 1 to %zu characters", option, bytes - 1);
}

static tilebed_status set_level(tb_settings *settings, const char *name) {
  for (settings->level = TB_QUICK; settings->level <= TB_FULL; ++settings->level)
    if (strcasecmp(name, tb_level_name(settings->level)) == 0) return TILEBED_OK;
  return TB_FAIL(TILEBED_INVALID_ARGUMENT, "--level takes quick, gate or full, not '%s'", name);
}

static tilebed_status apply(tb_check_options *options, int option, const char *name, const char *value) {
  tb_settings *settings = &options->settings;
  switch (option) {
  case CASES:
    if (options->selection.file) return TB_FAIL(TILEBED_INVALID_ARGUMENT, "--cases is given twice");
    options->selection.file = value;
    return TILEBED_OK;
  case ALL_KERNELS: options->selection.all_kernels = true; return TILEBED_OK;
  case DISPATCHER: return tb_set_origin(settings, TB_FROM_DISPATCHER, NULL);
  case CBLAS: return tb_set_origin(settings, TB_FROM_CBLAS, value);
  case CUBLAS: return tb_set_origin(settings, TB_FROM_CUBLAS, NULL);
  case SUBJECT: return tb_set_origin(settings, TB_FROM_PLUGIN, value);
  case CUDA: settings->cuda.file = value; return tb_set_origin(settings, TB_FROM_PLUGIN, NULL);
  case CALL: settings->cuda.call = value; return TILEBED_OK;
  case FORK_SERVER:
    TB_TRY(tb_parse_count("--fork-server", value, 3, INT32_MAX, &settings->fork_server));
    return tb_set_origin(settings, TB_FROM_PYTHON, NULL);
  case EPILOGUE:
    TB_REQUIRE(realpath(value, settings->epilogue), "cannot open %s: %s", value, strerror(errno));
    return TILEBED_OK;
  case DOMAIN: return tb_domain_read_option(&settings->domain, name, value);
  case LEVEL: return set_level(settings, value);
  case SEED: return tb_parse_count("--seed", value, 0, UINT64_MAX, &settings->seed);
  case COUNT: return tb_parse_count("--count", value, 1, INT32_MAX, &settings->count);
  case BUDGET: return tb_parse_count("--budget", value, 0, 1000000, (uint64_t *)&settings->budget);
  case DISCOVER: settings->discover = true; return TILEBED_OK;
  case JSON: options->json = value; return TILEBED_OK;
  case REPLAY: return copy_value("--replay", value, settings->replay, sizeof settings->replay);
  case COMPILE_FOR: return tb_parse_arch("--compile-for", value, &settings->compile_for);
  case DEVICE: return copy_value("--device", value, settings->device, sizeof settings->device);
  case JOBS: return tb_parse_count("--jobs", value, 1, TB_MOST_JOBS, &options->jobs);
  case TIMEOUT: return tb_parse_count("--timeout", value, 1, 1000000, &settings->timeout);
  default: options->report = value; return TILEBED_OK;
  }
}

static tilebed_status check_combination(const tb_check_options *options) {
  const tb_settings *settings = &options->settings;
  const tb_selection *selection = &options->selection;
  if (settings->origin != TB_FROM_CASES &&
      (selection->file || selection->all_kernels || settings->compile_for))
    return TB_FAIL(TILEBED_INVALID_ARGUMENT,
                   "--cases, --all-kernels and --compile-for apply to tilebed's own cases only");
  TB_REQUIRE(!settings->discover || (tb_is_foreign(settings) && !settings->replay[0]),
             "--discover is for somebody else's GEMM, and not for one problem");
  char domain[TB_DOMAIN_TEXT_BYTES];
  tb_domain_as_options(&settings->domain, domain);
  TB_REQUIRE(!*domain || tb_is_foreign(settings),
             "tilebed's own kernels take no%s: their names give their domains", domain);
  TB_REQUIRE(!settings->domain.features || settings->origin >= TB_FROM_PLUGIN,
             "--features cannot be added to a BLAS");
  TB_REQUIRE(!settings->epilogue[0] || !(tb_is_foreign(settings) || settings->compile_for),
             "--epilogue runs tilebed's own kernels; it does not go with other subjects or --compile-for");
  if (settings->origin == TB_FROM_DISPATCHER && selection->words[0])
    return TB_FAIL(TILEBED_INVALID_ARGUMENT, "--dispatcher takes no names, but '%s' is given",
                   selection->words[0]);
  if (!!settings->replay[0] + !!settings->count + !!settings->compile_for > 1)
    return TB_FAIL(TILEBED_INVALID_ARGUMENT, "give only one of --replay, --count and --compile-for");
  return TILEBED_OK;
}

static tilebed_status complete(tb_check_options *options) {
  TB_TRY(check_combination(options));
  if (!options->jobs) options->jobs = (uint64_t)TB_MIN(tb_usable_cores(), TB_MOST_JOBS);
  const tb_settings given = options->settings;
  TB_TRY(copy_value("a device's name", tb_choose_device(given.device[0] ? given.device : NULL),
                    options->settings.device, sizeof given.device));
  return tb_build_subjects(&options->settings);
}

bool tb_read_check_options(int argc, char **argv, tb_check_options *options, int *exit_status) {
  *options = (tb_check_options){.settings = {.level = TB_GATE, .seed = 1, .budget = -1},
                                .selection.main_by_default = true};
  const int own_count = tb_count_before_dashes(argc, argv);
  for (int option, row = 0; (option = getopt_long(own_count, argv, "h", known, &row)) != -1;) {
    if (option == 'h') fputs(help, stdout);
    *exit_status = option == 'h'   ? TB_EXIT_PASSED
                   : option == '?' ? TB_EXIT_USAGE
                                   : tb_complain_of(apply(options, option, known[row].name, optarg));
    if (option == 'h' || *exit_status) return false;
  }
  tb_take_nvcc_arguments(&options->settings, argc, argv, own_count);
  options->selection.words = argv + optind;
  *exit_status = tb_complain_of(complete(options));
  return *exit_status == 0;
}
