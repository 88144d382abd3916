/* PTX as input: what is read, what is refused, and that no text can harm the host. */
#include "common/random.h"
#include "common/shim.h"
#include "simulator/simulator.h"
#include "unit/simulator/samples.h"
#include "unit/support/faults.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { GUARD_WORDS = 1024, GUARD = 0x5a5a5a5a };
static const tb_dim3 one = {1, 1, 1};

static _Alignas(256) uint32_t memory[GUARD_WORDS + TB_SAMPLE_WORDS + GUARD_WORDS];
static uint32_t *const words = memory + GUARD_WORDS;

TEST(Ptx, runs_calls_and_variables_on_a_grid_of_three_dimensions) {
  tb_device *device = tb_open_for_samples(90, words);
  tb_ptx_module *module = NULL;
  const uint64_t parameters[] = {(uintptr_t)words, 0};
  tb_ptx_launch launch = {.grid = {1, 2, 3}, .block = {100, 1, 1}, .parameters = parameters};
  ASSERT_OK(tb_ptx_load(device, tb_calls_sample, strlen(tb_calls_sample), &module));
  ASSERT_OK(tb_ptx_find_kernel(module, "k", &launch.kernel));
  EXPECT_EQ(launch.kernel->parameter_bytes, 12);
  EXPECT_EQ(launch.kernel->parameters[1].offset, 8);
  EXPECT_OK(tb_ptx_run(device, &launch));
  for (uint32_t block = 0; block < 6; block++)
    for (uint32_t thread = 0; thread < 100; thread += 11)
      EXPECT_EQ(words[128 * block + thread], 100 * (1 + thread % 3) + block);
  void *counter = NULL;
  size_t bytes = 0;
  ASSERT_OK(tb_ptx_find_variable(module, "counter", &counter, &bytes));
  EXPECT(bytes == 4 && *(uint32_t *)counter == 600);
  EXPECT_ERROR(tb_ptx_find_kernel(module, "pick", &launch.kernel), TILEBED_INVALID_ARGUMENT,
               "no kernel named pick");
  device->calls->close(device);
}

TEST(Ptx, a_report_gives_the_line_and_its_callers) {
  tb_device *device = tb_open_for_samples(90, words);
  EXPECT_ERROR(tb_run_sample(device, tb_calls_sample, words, 1, one), TILEBED_DEVICE_ERROR,
               "out-of-range: helper.cuh:3 (from kernel.cu:7): thread");
  device->calls->close(device);
}

/* Sends stdout to a file until it is given back. */
static FILE *capture_stdout(int *saved) {
  FILE *file = tmpfile();
  ASSERT(file && fflush(stdout) == 0 && (*saved = dup(STDOUT_FILENO)) >= 0 &&
         dup2(fileno(file), STDOUT_FILENO) >= 0);
  return file;
}

static void restore_stdout(int saved) {
  ASSERT(fflush(stdout) == 0 && dup2(saved, STDOUT_FILENO) >= 0 && close(saved) == 0);
}

TEST(Ptx, printf_prints) {
  tb_device *device = tb_open_for_samples(90, words);
  int saved = -1;
  FILE *file = capture_stdout(&saved);
  const tilebed_status status = tb_run_sample(device, tb_calls_sample, words, 2, one);
  restore_stdout(saved);
  char text[32] = "";
  rewind(file);
  EXPECT(status == TILEBED_OK && fgets(text, sizeof text, file) && strcmp(text, "-5 2.5") == 0);
  fclose(file);
  device->calls->close(device);
}

TEST(Ptx, refuses_what_it_lacks_by_name_and_line) {
  static const char *const refusals[][2] = {
      {"tex.1d.v4.s32.s32 {r, r, r, r}, [t, {r}];", "PTX line 4: the simulator cannot run tex.1d.v4.s32.s32"},
      {"add.strange.u32 r, r, r;", "lacks the modifier .strange"},
      {"add.u32 r, r, r, r;", "an operand that the simulator does not expect"},
      {"add.u64 r, r, r;", "does not fit its type"},
      {"mov.u32 r, %pm0;", "%pm0 is not declared"},
      {"bra nowhere;", "label is not defined"},
      {"call again;", "lacks recursion"},
      {"call malloc;", "lacks the external function malloc"},
      {"tcgen05.wait::ld.sync.aligned;", ".target is too early"},
      {".local .b8 large[70000];", "65536 bytes of local memory"},
      {".shared .b8 larger[1 << 40];", "an array's length must be"}};
  tb_device *device = tb_open_for_samples(90, words);
  for (size_t i = 0; i < TB_COUNT(refusals); i++) {
    char text[400];
    snprintf(text, sizeof text,
             ".target sm_90\r\n.extern .func malloc; .func again { call again; }\r\n.entry k { .reg .b32 "
             "r;\r\n%s }",
             refusals[i][0]);
    EXPECT_ERROR(tb_run_sample(device, text, words, 0, one), TILEBED_UNSUPPORTED, refusals[i][1]);
  }
  EXPECT_ERROR(tb_run_sample(device,
                             "\x7f"
                             "ELF",
                             words, 0, one),
               TILEBED_COMPILE_ERROR, "PTX line 1: expected a declaration");
  EXPECT_ERROR(tb_run_sample(device, tb_blackwell_sample, words, 0, one), TILEBED_UNSUPPORTED,
               "choose the device sim:100");
  device->calls->close(device);
}

static tilebed_status run_hopper_sample(void *context) {
  (void)context;
  tb_device *device = NULL;
  tilebed_status status = tb_simulator_open(90, &device);
  if (status != TILEBED_OK) return status;
  status = tb_simulator_expose(device, words, TB_SAMPLE_WORDS * sizeof *words, true);
  if (status == TILEBED_OK) status = tb_run_sample(device, tb_hopper_sample, words, 0, one);
  device->calls->close(device);
  return status;
}

TEST(Ptx, survives_each_failed_allocation) { EXPECT(tb_fail_each_allocation(run_hopper_sample, NULL) > 5); }

/* ---- Fuzzing ---- */

/* A run of letters and digits, or else one character, from a random place. */
static const char *random_word(tb_random *random, const char *text, size_t *length) {
  const char *start = text + tb_random_between(random, 0, (int64_t)strlen(text) - 1), *end = start + 1;
  while (isalnum((unsigned char)*start) && start > text && isalnum((unsigned char)start[-1])) start--;
  while (isalnum((unsigned char)*start) && isalnum((unsigned char)*end)) end++;
  *length = (size_t)(end - start);
  return start;
}

/* Replaces one word by nothing, an edge number, a byte, or another word that starts alike. */
static char *mutate(tb_random *random, const char *text, const char *donor) {
  static const char *const numbers[] = {"0",
                                        "1",
                                        "3",
                                        "7",
                                        "16",
                                        "255",
                                        "1024",
                                        "65536",
                                        "-1",
                                        "-16",
                                        "-4096",
                                        "0x7fffffff",
                                        "0x7ffffffffffffff0"};
  size_t length, given = 0;
  const char *word = random_word(random, text, &length), byte = (char)tb_random_between(random, 1, 255),
             *other = &byte;
  while (!isalnum((unsigned char)*word) && tb_random_chance(random, 90))
    word = random_word(random, text, &length);
  if (isdigit((unsigned char)*word) && tb_random_chance(random, 90))
    given = strlen(other = TB_RANDOM_PICK(random, numbers));
  else if (tb_random_chance(random, 10))
    given = tb_random_chance(random, 50);
  else
    for (int tries = 0; tries == 0 || (tries < 100 && *other != *word); tries++)
      other = random_word(random, donor, &given);
  char *changed = NULL;
  ASSERT(asprintf(&changed, "%.*s%.*s%s", (int)(word - text), text, (int)given, other, word + length) >= 0);
  return changed;
}

/* --gtest_repeat goes on to further texts. */
TEST(Ptx, no_text_crashes_or_touches_the_hosts_memory) {
  static int64_t repeats;
  const char *const samples[] = {tb_calls_sample, tb_hopper_sample, tb_blackwell_sample};
  tb_device *devices[] = {tb_open_for_samples(90, words), tb_open_for_samples(100, words)};
  tb_random random = tb_random_from(4, repeats++);
  int saved = -1, outcomes[3] = {0};
  FILE *file = capture_stdout(&saved);
  for (size_t i = 0; i < TB_COUNT(memory); i++) memory[i] = GUARD;
  for (int round = 0; round < 4500; round++) {
    tb_device *device = devices[round % 3 == 2];
    tb_simulator_set_patience(device, 1 << 14);
    tb_simulator_set_schedule(device, (uint64_t)round);
    char *once = mutate(&random, samples[round % 3], TB_RANDOM_PICK(&random, samples));
    char *twice = tb_random_chance(&random, 30) ? mutate(&random, once, once) : NULL;
    const tilebed_status status = tb_run_sample(device, twice ? twice : once, words, 0, one);
    outcomes[status == TILEBED_OK ? 0 : status == TILEBED_DEVICE_ERROR ? 1 : 2]++;
    free(once);
    free(twice);
  }
  restore_stdout(saved);
  fclose(file);
  for (int i = 0; i < GUARD_WORDS; i++) ASSERT(memory[i] == GUARD && words[TB_SAMPLE_WORDS + i] == GUARD);
  /* Many must get past the parser, or this would test nothing else. */
  EXPECT_THAT(outcomes[0] > 100 && outcomes[1] > 100 && outcomes[2] > 100,
              "%d ran, %d broke a rule, %d were refused", outcomes[0], outcomes[1], outcomes[2]);
  for (int i = 0; i < 2; i++) devices[i]->calls->close(devices[i]);
}
