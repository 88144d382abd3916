/* Every listed case as a test. Each runs the command, so that CTest, its logs and a replay line all agree. */
#include "api/open_device.h"
#include "cli/command.h"
#include "common/shell.h"
#include "common/shim.h"
#include "testbed/cases/selection.h"
#include "unit/cases/sample.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A case uses two streams at most, and a CUDA context with fewer queues is made sooner. */
#define FEW_QUEUES "CUDA_DEVICE_MAX_CONNECTIONS=2 "

static tb_case_list listed;

static bool on_simulator(void) { return strncasecmp(tb_choose_device(NULL), "sim", 3) == 0; }

static void expect_pass(tb_shell_result result) {
  const char *replay = strstr(result.output, "replay: ");
  if (replay) {
    char *line = strndup(replay + strlen("replay: "), strcspn(replay, "\n") - strlen("replay: "));
    if (line) tb_test_record("replay", line);
    free(line);
  }
  ASSERT_THAT(result.status == TB_EXIT_PASSED, "%s", result.output);
  fputs(result.output, stdout);
}

/* A skip must be earned: this asks the device again, and fails the test if the case could have run. */
static void confirm_skip(const tb_config *config) {
  tb_device *device = NULL;
  ASSERT_OK(tb_device_open(tb_choose_device(NULL), &device));
  const tb_device_info info = device->info;
  device->calls->close(device);
  ASSERT_THAT(tb_config_runs_on(config, &info) == TILEBED_UNSUPPORTED, "skipped, although %s can run it",
              info.name);
  SKIP("%s", tilebed_last_error());
}

static void check_case(const void *context) {
  const tb_case *test_case = context;
  tb_config config;
  ASSERT_THAT(tb_case_config(test_case, &config) == TILEBED_OK, "%s", tilebed_last_error());
  const char *level = test_case->quick && on_simulator() ? "quick" : "gate";
  const tb_shell_result result = tb_shell(FEW_QUEUES TILEBED "check %s --level %s", test_case->name, level);
  if (result.status == TB_EXIT_NOTHING_RAN && strstr(result.output, "0 passed, 0 failed, 1 skipped"))
    confirm_skip(&config);
  expect_pass(result);
  /* The evidence that cmake/register_tests.cmake.in asks of a gate. */
  if (getenv("TILEBED_GATE_WITNESS")) EXPECT_EXIT(tb_shell(": >\"$TILEBED_GATE_WITNESS\""), 0, "");
}

/* "case;sm80;gemm", or "case;sm80;batched" for GemmBatched: `ctest -L` matches parts of labels too. */
static void write_labels(const char *name, bool sampled, char labels[TB_NAME_BYTES]) {
  char arch[16] = "", operation[64] = "";
  sscanf(name, "%15[A-Za-z0-9]_%*[A-Za-z]_%63[A-Za-z0-9]", arch, operation);
  const bool variant = strncasecmp(operation, "Gemm", 4) == 0 && operation[4];
  snprintf(labels, TB_NAME_BYTES, "case;%s;%s%s", arch, operation + (variant ? 4 : 0),
           sampled ? "" : ";extended");
  for (char *at = labels; *at; ++at) *at = (char)tolower((unsigned char)*at);
}

/* To GoogleTest the name has its dot before the tile, as in CUTLASS. */
static void register_case(const tb_case *test_case, bool sampled) {
  const char *name = test_case->name, *tile = name;
  while (*tile && !(tile[0] == '_' && isdigit((unsigned char)tile[1]))) ++tile;
  char suite[TB_NAME_BYTES], labels[TB_NAME_BYTES];
  snprintf(suite, sizeof suite, "%.*s", (int)(tile - name), name);
  write_labels(name, sampled, labels);
  tb_test_register(&(tb_test){suite, *tile ? tile + 1 : "default", name, labels, check_case, test_case});
}

static void check_dispatcher(const void *context) {
  (void)context;
  expect_pass(tb_shell(TILEBED "check --dispatcher"));
}

static bool is_sm80(const tb_case *test_case) { return strncasecmp(test_case->name, "SM80_", 5) == 0; }

/* An even sample of the SM80 cases; with TILEBED_TEST_ALL_KERNELS, all of them. */
static void compile_for_later_gpu(const void *arch) {
  enum { SAMPLE = 10 };
  size_t total = 0, seen = 0, bytes = 0;
  for (size_t i = 0; i < listed.count; ++i) total += is_sm80(listed.cases[i]);
  const size_t stride = TB_TEST_ALL_KERNELS ? 1 : total / SAMPLE + 1;
  char *names = NULL;
  FILE *sample = open_memstream(&names, &bytes);
  ASSERT(sample);
  for (size_t i = 0; i < listed.count; ++i)
    if (is_sm80(listed.cases[i]) && seen++ % stride == 0) fprintf(sample, "%s\n", listed.cases[i]->name);
  fclose(sample);
  tb_shell_write("sample.cases", names);
  free(names);

  const tb_shell_result result =
      tb_shell(TILEBED "check --cases sample.cases --compile-for %s", (const char *)arch);
  if (result.status == TB_EXIT_NOTHING_RAN && strstr(result.output, "SKIP")) SKIP("%s", result.output);
  expect_pass(result);
  EXPECT_CONTAINS(result.output, " 0 skipped");
}

TEST_GENERATOR(cases) {
  /* An illegal name fails its own test. A list that cannot be read would lose cases, so it fails the build.
   */
  if (tb_built_in_cases(TB_TEST_ALL_KERNELS, &listed) != TILEBED_OK)
    exit(tb_complain_of(TILEBED_INVALID_ARGUMENT));
  bool *sampled = calloc(listed.count + 1, sizeof *sampled);
  if (!sampled) abort();
  tb_sample_cases(&listed, sampled);
  for (size_t i = 0; i < listed.count; ++i) register_case(listed.cases[i], sampled[i]);
  free(sampled);
  tb_test_register(&(tb_test){"Dispatcher", "passes_the_testbed", NULL, "case;dispatcher;extended",
                              check_dispatcher, NULL});
  tb_test_register(
      &(tb_test){"Ampere", "compiles_for_sm_100", NULL, "compile;extended", compile_for_later_gpu, "sm_100"});
  tb_test_register(
      &(tb_test){"Ampere", "compiles_for_sm_120", NULL, "compile;extended", compile_for_later_gpu, "sm_120"});
}
