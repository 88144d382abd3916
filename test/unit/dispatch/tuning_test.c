/* Tuning files: old ones stay readable, bad ones are explained, and adding to one loses nothing. */
#include "tuning/tuning.h"

#include "base/arithmetic.h"
#include "base/text_file.h"
#include "common/scratch.h"
#include "common/shim.h"
#include "unit/support/mangle.h"

#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define FIXTURE TB_SOURCE_DIR "/test/unit/dispatch/fixtures/version1.tuning"
#define HEAD "tilebed-tuning 1\n"
#define LINE "SM90 f32t f32t f32t f32 1 2 3 single 1 name 0 0\n"

static tilebed_problem f32_problem(int64_t m) {
  return (tilebed_problem){.m = m,
                           .n = 2,
                           .k = 3,
                           .a.type = TILEBED_F32,
                           .b.type = TILEBED_F32,
                           .d.type = TILEBED_F32,
                           .accumulator = TILEBED_F32};
}

static const char *new_path(void) {
  static char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/file.tuning", tb_scratch_folder());
  return path;
}

static void write_file(const char *path, const char *text) {
  FILE *file = fopen(path, "w");
  ASSERT(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void expect_file(const char *path, const char *expected) {
  char *text;
  ASSERT_OK(tb_read_text_file(path, TB_TUNING_MAX_BYTES, &text));
  EXPECT_STREQ(text, expected);
  free(text);
}

TEST(Tuning, reads_a_version_1_file) {
  const tilebed_layout n = TILEBED_COLUMN_MAJOR;
  const struct {
    int arch;
    tilebed_problem problem;
    tilebed_choice choice;
  } held[] = {
      {90,
       {4096, 512, 4096, .a = {.type = TILEBED_BF16}, .b = {.type = TILEBED_BF16, .layout = n},
        .d = {.type = TILEBED_BF16, .layout = n}, .accumulator = TILEBED_F32},
       {"SM90_Device_Gemm_bf16t_bf16n_bf16n_tensor_op_gmma_f32_128x128x64", .stream_k = true}},
      {90,
       {64, 64, 64, .a = {.type = TILEBED_U8, .layout = n}, .b = {.type = TILEBED_S8},
        .d = {.type = TILEBED_S32}, .accumulator = TILEBED_S32,
        .batch = {.kind = TILEBED_STRIDED, .count = 1000}},
       {"SM80_Device_Gemm_u8n_s8t_s32t_tensor_op_s32_64x64x64", .split_k = 4}},
      {80,
       {8, 16, 5000000000, .a = {.type = TILEBED_F64, .layout = n}, .b = {.type = TILEBED_F64, .layout = n},
        .d = {.type = TILEBED_F64, .layout = n}, .accumulator = TILEBED_F64,
        .batch = {.kind = TILEBED_ARRAY, .count = 2}},
       {.kernel = "SM80_Device_GemmArray_f64n_f64n_f64n_simt_f64_32x32x8"}},
      {90,
       {128, 1536, 2048, .a = {.type = TILEBED_E4M3}, .b = {.type = TILEBED_E5M2, .layout = n},
        .d = {.type = TILEBED_F16}, .accumulator = TILEBED_F32,
        .batch = {.kind = TILEBED_GROUPED, .count = 64}},
       {.kernel = "A_Kernel_That_Has_Been_Retired"}},
  };
  tb_tuning *tuning;
  ASSERT_OK(tb_tuning_load(FIXTURE, &tuning));
  for (size_t at = 0; at < TB_COUNT(held); at++) {
    tilebed_choice choice;
    ASSERT_THAT(tb_tuning_find(tuning, held[at].arch, &held[at].problem, &choice), "entry %zu is missing",
                at);
    EXPECT_STREQ(choice.kernel, held[at].choice.kernel);
    EXPECT_EQ(choice.split_k, held[at].choice.split_k);
    EXPECT_EQ(choice.stream_k, held[at].choice.stream_k);
  }
  tb_tuning_free(tuning);
}

TEST(Tuning, every_part_of_the_key_matters) {
  const tilebed_problem problem = f32_problem(1);
  tilebed_problem others[11];
  for (size_t at = 0; at < TB_COUNT(others); at++) others[at] = problem;
  others[0].m = others[1].n = others[2].k = 7;
  others[3].a.type = others[4].b.type = others[5].d.type = others[6].accumulator = TILEBED_F16;
  others[7].a.layout = others[8].b.layout = others[9].d.layout = TILEBED_COLUMN_MAJOR;
  others[10].batch = (tilebed_batch){.kind = TILEBED_ARRAY, .count = 1};
  tb_tuning *tuning;
  ASSERT_OK(tb_tuning_parse("text", "# by hand\r\nTILEBED-TUNING 1\r\n\r\n\t" LINE, &tuning));
  tilebed_choice choice;
  EXPECT(tb_tuning_find(tuning, 90, &problem, &choice));
  EXPECT(!tb_tuning_find(tuning, 80, &problem, &choice));
  EXPECT(!tb_tuning_find(NULL, 90, &problem, &choice));
  for (size_t at = 0; at < TB_COUNT(others); at++)
    EXPECT_THAT(!tb_tuning_find(tuning, 90, &others[at], &choice), "variation %zu matched", at);
  tb_tuning_free(tuning);
}

TEST(Tuning, names_the_line_and_the_cause) {
  static const char *const cases[][2] = {
      {"", "text:1: not a tuning file"},
      {"m,n,k\n", "text:1: not a tuning file"},
      {HEAD LINE "SM90 f32t f32t f32t f32 1 2 3 single 1 name\n", "text:3: the line has 11 words"},
      {HEAD "SM90 f32 f32t f32t f32 1 2 3 single 1 name 0 0", "text:2: a cannot be \"f32\""},
      {HEAD "SM90 f32t f32t f32t f32 1 -2 3 single 1 name 0 0", "n cannot be \"-2\""},
      {HEAD "SM90 f32t f32t f32t f32 1 2 99999999999999999999 single 1 name 0 0", "k cannot be"},
      {HEAD "SM90 f32t f32t f32t f32 1 2 3 single 1 name 4294967296 0", "split_k cannot be"},
  };
  tb_tuning *tuning;
  for (size_t at = 0; at < TB_COUNT(cases); at++)
    EXPECT_ERROR(tb_tuning_parse("text", cases[at][0], &tuning), TILEBED_INVALID_ARGUMENT, cases[at][1]);
  EXPECT_ERROR(tb_tuning_parse("text", "tilebed-tuning 2\n", &tuning), TILEBED_UNSUPPORTED, "version is 2");
  EXPECT_ERROR(tb_tuning_load(new_path(), &tuning), TILEBED_INVALID_ARGUMENT, "No such file");
  EXPECT_ERROR(tb_tuning_load("/dev/zero", &tuning), TILEBED_INVALID_ARGUMENT, "larger than the limit");
}

TEST(Tuning, any_line_end_reads_the_same) {
  static const char *const ends[] = {"\n", "\r\n", "\r"};
  const tilebed_problem problem = f32_problem(1);
  for (size_t at = 0; at < TB_COUNT(ends); at++) {
    char text[256];
    const int length = sprintf(text, "tilebed-tuning 1%s# a note%s%.*s%s", ends[at], ends[at],
                               (int)strlen(LINE) - 1, LINE, ends[at]);
    tb_tuning *tuning;
    ASSERT_OK(tb_tuning_parse("text", text, &tuning));
    EXPECT_THAT(tb_tuning_find(tuning, 90, &problem, &(tilebed_choice){0}), "line end %zu", at);
    tb_tuning_free(tuning);
    memcpy(text + length, "oops", sizeof "oops");
    EXPECT_ERROR(tb_tuning_parse("text", text, &tuning), TILEBED_INVALID_ARGUMENT, "text:4:");
  }
}

TEST(Tuning, a_plan_says_why_a_line_was_not_used) {
  static const char *const reasons[] = {"named by the tuning file", "names Retired, which is not a kernel",
                                        "_f64_32x32x8, which does not suit this call"};
  const char *path = new_path();
  write_file(path, HEAD
             "SM90 f32t f32t f32t f32 1 2 3 single 1 SM80_Device_Gemm_f32t_f32t_f32t_simt_f32_32x32x8 0 0\n"
             "SM90 f32t f32t f32t f32 2 2 3 single 1 Retired 0 0\n"
             "SM90 f32t f32t f32t f32 3 2 3 single 1 SM80_Device_Gemm_f64t_f64t_f64t_simt_f64_32x32x8 0 0\n");
  tilebed_handle *handle;
  ASSERT_OK(tilebed_create(&handle, &(tilebed_options){.device = "sim:90", .tuning_file = path}));
  for (size_t at = 0; at < TB_COUNT(reasons); at++) {
    static _Alignas(256) float a[9], b[6], d[6];
    tilebed_problem problem = f32_problem((int64_t)at + 1);
    problem.a.data = a, problem.b.data = b, problem.d.data = d;
    tilebed_plan *plan;
    ASSERT_OK(tilebed_plan_create(handle, &problem, &plan));
    EXPECT_CONTAINS(tilebed_plan_describe(plan).reason, reasons[at]);
    tilebed_plan_destroy(plan);
  }
  tilebed_destroy(handle);
}

TEST(Tuning, survives_damaged_files) {
  char *text;
  ASSERT_OK(tb_read_text_file(FIXTURE, TB_MANGLED_BYTES / 2, &text));
  unsigned seed = 1;
  int accepted = 0, refused = 0;
  for (int round = 0; round < 20000; round++) {
    char mangled[TB_MANGLED_BYTES];
    tb_mangle(text, &seed, mangled);
    tb_tuning *tuning;
    if (tb_tuning_parse("text", mangled, &tuning) == TILEBED_OK)
      accepted++;
    else
      refused += EXPECT(!tuning) && EXPECT_CONTAINS(tilebed_last_error(), "text:");
    tb_tuning_free(tuning);
  }
  EXPECT(accepted > 1000 && refused > 1000);
  free(text);
}

TEST(Tuning, appending_keeps_the_text_the_mode_and_a_link) {
  const char *path = new_path();
  char link[PATH_MAX + 8];
  snprintf(link, sizeof link, "%s.link", path);
  write_file(path, HEAD "# a note with no newline");
  ASSERT(chmod(path, 0640) == 0 && symlink(path, link) == 0);
  ASSERT_OK(tb_tuning_append(link, LINE));
  expect_file(path, HEAD "# a note with no newline\n" LINE);
  struct stat facts;
  EXPECT(stat(path, &facts) == 0 && (facts.st_mode & 0777) == 0640);
  EXPECT(lstat(link, &facts) == 0 && S_ISLNK(facts.st_mode));
}

TEST(Tuning, a_failed_append_changes_nothing) {
  const char *path = new_path();
  write_file(path, "m,n,k\n");
  EXPECT_ERROR(tb_tuning_append(path, LINE), TILEBED_INVALID_ARGUMENT, "not a tuning file");
  expect_file(path, "m,n,k\n");

  write_file(path, HEAD LINE);
  struct rlimit usual;
  getrlimit(RLIMIT_FSIZE, &usual);
  signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){sizeof HEAD, usual.rlim_max}); /* as if the disk were full */
  const tilebed_status status = tb_tuning_append(path, LINE);
  setrlimit(RLIMIT_FSIZE, &usual);
  EXPECT_ERROR(status, TILEBED_INVALID_ARGUMENT, "cannot write");
  expect_file(path, HEAD LINE);
}

static bool append_entries(const char *path, int first, int count) {
  for (int m = first; m < first + count; m++) {
    char line[TB_TUNING_LINE_BYTES];
    const tilebed_problem problem = f32_problem(m);
    tb_tuning_line(90, &problem, &(tilebed_choice){.kernel = "name", .split_k = m}, line);
    if (tb_tuning_append(path, line) != TILEBED_OK) return false;
  }
  return true;
}

TEST(Tuning, writers_in_parallel_lose_nothing) {
  enum { WRITERS = 4, EACH = 10 };
  const char *path = new_path();
  for (int writer = 0; writer < WRITERS; writer++)
    if (fork() == 0) _exit(!append_entries(path, writer * EACH, EACH));
  for (int status; wait(&status) > 0;) EXPECT_EQ(status, 0);
  tb_tuning *tuning;
  ASSERT_OK(tb_tuning_load(path, &tuning));
  for (int m = 0; m < WRITERS * EACH; m++) {
    const tilebed_problem problem = f32_problem(m);
    tilebed_choice choice;
    EXPECT_THAT(tb_tuning_find(tuning, 90, &problem, &choice) && choice.split_k == m, "entry %d is lost", m);
  }
  tb_tuning_free(tuning);
}
