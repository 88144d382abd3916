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

static tb_device *open_device(int arch) {
  tb_device *device = NULL;
  ASSERT_OK(tb_simulator_open(arch, &device));
  ASSERT_OK(tb_simulator_expose(device, words, TB_SAMPLE_WORDS * sizeof *words, true));
  return device;
}

TEST(Ptx, runs_calls_and_variables_on_a_grid_of_three_dimensions) {
  tb_device *device = open_device(90);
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
  tb_device *device = open_device(90);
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
  tb_device *device = open_device(90);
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
  tb_device *device = open_device(90);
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

/* Block 1 waits for block 0's flag, unless there is a `fault`, and resets it, as Marlin does. */
TEST(Ptx, a_flag_may_be_reset_by_whoever_has_read_it) {
  static const char text[] =
      ".version 8.0\n.target sm_80\n.address_size 64\n"
      ".visible .entry k(.param .u64 out, .param .u32 fault) {\n"
      "  .reg .b32 %r<4>; .reg .b64 %rd0; .reg .pred %p<3>;\n"
      "  ld.param.u64 %rd0, [out]; ld.param.u32 %r0, [fault]; mov.u32 %r1, %tid.x; mov.u32 %r2, %ctaid.x;\n"
      "  setp.ne.u32 %p0, %r1, 0; @%p0 exit; setp.eq.u32 %p1, %r2, 0; setp.ne.u32 %p2, %r0, 0;\n"
      "  @%p1 fence.acq_rel.gpu; @%p1 red.relaxed.gpu.global.add.s32 [%rd0], 1; @%p1 exit; @%p2 bra reset;\n"
      "wait: ld.global.acquire.gpu.b32 %r3, [%rd0]; setp.ne.u32 %p0, %r3, 1; @%p0 bra wait;\n"
      "reset: st.global.b32 [%rd0], 5;\n"
      "}\n";
  tb_device *device = open_device(80);
  words[0] = 0;
  EXPECT_OK(tb_run_sample(device, text, words, 0, (tb_dim3){2, 1, 1}));
  EXPECT_EQ(words[0], 5);
  EXPECT_ERROR(tb_run_sample(device, text, words, 1, (tb_dim3){2, 1, 1}), TILEBED_DEVICE_ERROR,
               "global-race");
  EXPECT_EQ(words[0], 5); /* a launch that fails is undone */
  device->calls->close(device);
}

/* Every thread copies one word to the same place. With `fault`, the words differ. */
TEST(Ptx, several_threads_may_copy_the_same_value) {
  static const char text[] =
      ".version 8.0\n.target sm_80\n.address_size 64\n"
      ".visible .entry k(.param .u64 out, .param .u32 fault) {\n"
      "  .reg .b32 %r<4>; .reg .b64 %rd<2>; .shared .b32 scale;\n"
      "  ld.param.u64 %rd0, [out]; ld.param.u32 %r0, [fault]; mov.u32 %r1, %tid.x; and.b32 %r2, %r1, %r0;\n"
      "  mad.wide.u32 %rd1, %r2, 4, %rd0; cp.async.ca.shared.global [scale], [%rd1], 4;\n"
      "  cp.async.wait_all; bar.sync 0; ld.shared.b32 %r3, [scale];\n"
      "  mad.wide.u32 %rd1, %r1, 4, %rd0; st.global.b32 [%rd1+8], %r3;\n"
      "}\n";
  tb_device *device = open_device(80);
  words[0] = 7, words[1] = 8;
  EXPECT_OK(tb_run_sample(device, text, words, 0, one));
  EXPECT_EQ(words[2 + 100], 7);
  EXPECT_ERROR(tb_run_sample(device, text, words, 1, one), TILEBED_DEVICE_ERROR, "also written by");
  device->calls->close(device);
}

/* ---- Blackwell ---- */

TEST(Blackwell, multiplies_in_tensor_memory) {
  tb_device *device = open_device(100);
  EXPECT_OK(tb_run_sample(device, tb_blackwell_sample, words, 0, one));
  for (int row = 0; row < TB_SAMPLE_THREADS; row++) {
    float values[4];
    memcpy(values, words + 4 * row, sizeof values);
    EXPECT(values[0] == 1 && values[1] == (float)(1 + 16 * row));
    const int upper = row / 32 * 32 + row % 32 / 4; /* the row that the shape 16x256b gives this thread */
    EXPECT(row % 4 || (values[2] == (float)(1 + 16 * upper) && values[3] == (float)(1 + 16 * (upper + 8))));
  }
  device->calls->close(device);
}

TEST(Blackwell, keeps_the_rules_of_tensor_memory) {
  static const char *const reports[] = {[1] = "proxy-fence",
                                        [2] = "a tcgen05.commit, and a wait",
                                        [3] = "a tcgen05.dealloc",
                                        [4] = "its warp may touch only",
                                        [5] = "a tcgen05.wait",
                                        [6] = "unwritten",
                                        [7] = "tensor"};
  tb_device *device = open_device(100);
  for (uint32_t fault = 1; fault < TB_COUNT(reports); fault++)
    for (uint64_t seed = 0; seed < 4; seed++) {
      tb_simulator_set_schedule(device, seed);
      EXPECT_ERROR(tb_run_sample(device, tb_blackwell_sample, words, fault, one), TILEBED_DEVICE_ERROR,
                   reports[fault]);
    }
  device->calls->close(device);
}

TEST(Blackwell, adds_16_bit_floats_to_f32) {
  static const char text[] =
      ".version 8.7\n.target sm_100a\n.address_size 64\n"
      ".visible .entry k(.param .u64 out, .param .u32 fault) {\n"
      "  .reg .f32 %f<2>; .reg .b16 %h; .reg .b64 %rd0; ld.param.u64 %rd0, [out]; mov.b16 %h, 0x4200;\n"
      "  fma.rn.f32.f16 %f0, %h, %h, 0f47800000; sub.f32.bf16 %f1, %h, %f0; st.global.v2.f32 [%rd0], {%f0, "
      "%f1};\n"
      "}\n";
  tb_device *device = open_device(100);
  EXPECT_OK(tb_run_sample(device, text, words, 0, one));
  float values[2];
  memcpy(values, words, sizeof values);
  EXPECT(values[0] == 3 * 3 + 65536 && values[1] == 32 - values[0]); /* 0x4200 is 3 in f16, and 32 in bf16 */
  device->calls->close(device);
}

/* With `fault`, the columns are freed before the loaded value is stored. */
TEST(Blackwell, a_load_whose_result_is_stored_needs_no_wait) {
  static const char text[] =
      ".version 8.7\n.target sm_100a\n.address_size 64\n"
      ".visible .entry k(.param .u64 out, .param .u32 fault) {\n"
      "  .reg .b32 %r<4>; .reg .v2 .b32 v; .reg .b64 %rd0; .reg .pred %p<3>; .shared .b32 slot;\n"
      "  ld.param.u64 %rd0, [out]; ld.param.u32 %r0, [fault]; mov.u32 %r1, %tid.x;\n"
      "  setp.ne.u32 %p0, %r0, 0; setp.ge.u32 %p1, %r1, 32; @%p1 exit;\n"
      "  tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [slot], 32; ld.shared.b32 %r2, [slot];\n"
      "  tcgen05.st.sync.aligned.32x32b.x1.b32 [%r2], {%r1}; tcgen05.wait::st.sync.aligned;\n"
      "  tcgen05.ld.sync.aligned.32x32b.x1.b32 {v.x}, [%r2]; add.u32 v.y, v.x, 100;\n"
      "  @%p0 tcgen05.dealloc.cta_group::1.sync.aligned.b32 %r2, 32;\n"
      "  mad.wide.u32 %rd0, %r1, 8, %rd0; st.global.v2.b32 [%rd0], {v.y, v.x};\n"
      "  @!%p0 tcgen05.dealloc.cta_group::1.sync.aligned.b32 %r2, 32;\n"
      "}\n";
  tb_device *device = open_device(100);
  EXPECT_OK(tb_run_sample(device, text, words, 0, one));
  EXPECT(words[2 * 31] == 131 && words[2 * 31 + 1] == 31);
  EXPECT_ERROR(tb_run_sample(device, text, words, 1, one), TILEBED_DEVICE_ERROR, "a tcgen05.wait");
  device->calls->close(device);
}

/* A and B hold ones. Row r has the scale 2^(r % 5) in byte 1 of its word, and column c has 2^(c % 5 - 1) in
 * byte 0. A product of f16 zeros then divides D by 4. Each warp addresses the first quarter's lanes, as
 * DeepGEMM's do. */
TEST(Blackwell, applies_block_scales) {
  static const char text[] =
      ".version 8.7\n.target sm_100a\n.address_size 64\n"
      ".visible .entry k(.param .u64 out, .param .u32 fault) {\n"
      "  .reg .b32 %r<12>; .reg .b64 %rd<4>; .reg .pred %p<4>; .reg .b16 %h; .reg .f32 %f<2>;\n"
      "  .shared .align 128 .b8 ones[4096], zeros[4096], scales[512]; .shared .align 8 .b64 done;\n"
      "  .shared .b32 slot; ld.param.u64 %rd0, [out]; ld.param.u32 %r0, [fault]; mov.u32 %r1, %tid.x;\n"
      "  setp.eq.u32 %p0, %r1, 0; setp.lt.u32 %p1, %r1, 32; setp.eq.and.u32 %p2, %r0, 0, %p0;\n"
      "  @%p1 tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [slot], 32;\n"
      "  @%p0 mbarrier.init.shared.b64 [done], 1; mov.b32 %r2, 0x38383838;\n"
      "  mad.lo.u32 %r3, %r1, 32, ones; st.shared.v4.b32 [%r3], {%r2, %r2, %r2, %r2};\n"
      "  st.shared.v4.b32 [%r3+16], {%r2, %r2, %r2, %r2}; mad.lo.u32 %r3, %r1, 32, zeros;\n"
      "  st.shared.v4.b32 [%r3], {0, 0, 0, 0}; st.shared.v4.b32 [%r3+16], {0, 0, 0, 0};\n"
      "  rem.u32 %r2, %r1, 5; shl.b32 %r2, 3, %r2; cvt.rn.f32.u32 %f0, %r2; mul.f32 %f0, %f0, 0f3E800000;\n"
      "  mul.f32 %f1, %f0, 0f3F000000; cvt.rp.satfinite.ue8m0x2.f32 %h, %f0, %f1; cvt.u32.u16 %r2, %h;\n"
      "  and.b32 %r3, %r1, 31; shr.u32 %r4, %r1, 5; mad.lo.u32 %r3, %r3, 4, %r4;\n"
      "  mad.lo.u32 %r3, %r3, 4, scales; st.shared.b32 [%r3], %r2; fence.proxy.async; bar.sync 0;\n"
      "  ld.shared.b32 %r6, [slot]; add.u32 %r7, %r6, 16;\n"
      "  shr.u64 %rd1, ones, 4; or.b64 %rd1, %rd1, 0x401000080000; shr.u64 %rd2, zeros, 4;\n"
      "  or.b64 %rd2, %rd2, 0x401000080000; shr.u64 %rd3, scales, 4; or.b64 %rd3, %rd3, 0x400800000000;\n"
      "  @%p2 tcgen05.cp.cta_group::1.32x128b.warpx4 [%r7], %rd3;\n"
      "  @%p0 tcgen05.mma.cta_group::1.kind::mxf8f6f4.block_scale [%r6], %rd1, %rd1, 0x28840000, [%r7], "
      "[%r7], 0;\n"
      "  @%p0 tcgen05.mma.cta_group::1.kind::f16 [%r6], %rd2, %rd2, 0x08040010, 1, 2;\n"
      "  @%p0 tcgen05.commit.cta_group::1.mbarrier::arrive::one.b64 [done];\n"
      "wait: mbarrier.try_wait.parity.shared.b64 %p3, [done], 0; @!%p3 bra wait;\n"
      "  tcgen05.ld.sync.aligned.32x32b.x4.b32 {%r8, %r9, %r10, %r11}, [%r6]; "
      "tcgen05.wait::ld.sync.aligned;\n"
      "  mad.wide.u32 %rd0, %r1, 16, %rd0; st.global.v4.b32 [%rd0], {%r8, %r9, %r10, %r11}; bar.sync 0;\n"
      "  @%p1 tcgen05.dealloc.cta_group::1.sync.aligned.b32 %r6, 32;\n"
      "}\n";
  tb_device *device = open_device(100);
  EXPECT_OK(tb_run_sample(device, text, words, 0, one));
  for (int i = 0; i < 4 * TB_SAMPLE_THREADS; i++) {
    float value;
    memcpy(&value, words + i, sizeof value);
    ASSERT_THAT(value == (float)(32 / 2 / 4 << i / 4 % 5 << i % 4), "element %d is %g", i, (double)value);
  }
  EXPECT_ERROR(tb_run_sample(device, text, words, 1, one), TILEBED_DEVICE_ERROR, "unwritten");
  device->calls->close(device);
}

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
  tb_device *devices[] = {open_device(90), open_device(100)};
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
