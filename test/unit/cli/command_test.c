/* The command as its users meet it: usage, selection, devices and exit statuses. */
#include "common/shell.h"
#include "common/shim.h"

#include <string.h>

#define SIMT "SM80_Device_Gemm_f32n_f32t_f32t_simt_f32"
#define SMALL SIMT "_64x64x8_32x64x1"
#define HOPPER "SM90_Device_Gemm_f16t_f16n_f32t_tensor_op_gmma_f32_64x128x64"

TEST(Command, explains_itself) {
  EXPECT_EXIT(tb_shell(TILEBED "--help"), 0, "check");
  EXPECT_EXIT(tb_shell(TILEBED "--version"), 0, "tilebed " TB_VERSION);
  EXPECT_EXIT(tb_shell(TILEBED "list --help"), 0, "--cases");
  EXPECT_EXIT(tb_shell(TILEBED "check --help"), 0, "--level");
}

TEST(Command, refuses_bad_usage) {
  EXPECT_EXIT(tb_shell(TILEBED), 2, "Usage");
  EXPECT_EXIT(tb_shell(TILEBED "chek"), 2, "no command 'chek'");
  EXPECT_EXIT(tb_shell(TILEBED "check --fast"), 2, "--fast");
  EXPECT_EXIT(tb_shell(TILEBED "check --level slow"), 2, "quick, gate or full");
  EXPECT_EXIT(tb_shell(TILEBED "check --jobs 0"), 2, "--jobs takes a whole number");
  EXPECT_EXIT(tb_shell(TILEBED "check --seed -1"), 2, "--seed takes a whole number");
  EXPECT_EXIT(tb_shell(TILEBED "check --seed 18446744073709551616"), 2, "--seed takes a whole number");
  EXPECT_EXIT(tb_shell(TILEBED "check --cublas --dispatcher"), 2, "only one of");
  EXPECT_EXIT(tb_shell(TILEBED "check --device tpu"), 2, "tpu");
  EXPECT_EXIT(tb_shell(TILEBED "check --replay m=1"), 2, "one subject");
  EXPECT_EXIT(tb_shell(TILEBED "check " SMALL " --device sim --replay colour=red"), 2, "colour");
  EXPECT_EXIT(tb_shell("touch file; " TILEBED "check --report file/report"), 2,
              "cannot write file/report/index.html");
}

TEST(Command, lists_what_patterns_match) {
  EXPECT_EXIT(tb_shell(TILEBED "list"), 0, SIMT "_128x256x8_64x64x1\n");
  tb_shell_write("mine.cases", SIMT "_{64x64x8_32x64x1,128x128x8_32x64x1}\n" HOPPER "\n");
  EXPECT_STREQ(tb_shell(TILEBED "list --cases mine.cases 'sm9?_*' '*f32.64x64*' 'SM90*'").output,
               HOPPER "\n" SMALL "\n");
  EXPECT_EXIT(tb_shell(TILEBED "list --cases mine.cases SM80"), 3, "'*SM80*' matches 2");
  EXPECT_EXIT(tb_shell(TILEBED "list >/dev/full"), 1, "cannot write");
}

TEST(Command, reaches_all_of_the_dispatchers_kernels) {
  EXPECT_EXIT(tb_shell("test $(" TILEBED "list --all-kernels | wc -l) -gt $(" TILEBED "list | wc -l)"), 0,
              "");
}

TEST(Command, refuses_an_illegal_name_before_running_anything) {
  tb_shell_write("mine.cases", SMALL "\n" SIMT "_128x128x8_48x64x1\n");
  const tb_shell_result result = tb_shell(TILEBED "check --cases mine.cases");
  EXPECT_EXIT(result, 2, "mine.cases:2: ");
  EXPECT(strcasestr(result.output, "nearest"));
  EXPECT(!strstr(result.output, "PASS"));
  EXPECT_EXIT(tb_shell(TILEBED "check --cases absent.cases"), 2, "absent.cases: No such file");
}

TEST(Command, does_not_pass_when_nothing_ran) {
  EXPECT_EXIT(tb_shell(TILEBED "check 'SM1_*'"), 3, "no listed case matches");
  EXPECT_EXIT(tb_shell(TILEBED "check --cases /dev/null"), 3, "lists no cases");
  EXPECT_EXIT(tb_shell(TILEBED "check " SMALL " --device gpu:999"), 3, "tilebed: ");
  EXPECT_EXIT(tb_shell(TILEBED "check " HOPPER " --device sim:80"), 3, "\n0 passed, 0 failed, 1 skipped\n");
  EXPECT_EXIT(tb_shell(TILEBED "check " HOPPER " --compile-for sm_80"), 3,
              "\n0 passed, 0 failed, 1 skipped\n");
}

TEST(Command, counts_passes_and_skips_apart) {
  const tb_shell_result result =
      tb_shell("TILEBED_DEVICE=sim:80 " TILEBED "check " SMALL " " HOPPER " --count 5");
  EXPECT_EXIT(result, 0, "\n1 passed, 0 failed, 1 skipped\n");
  EXPECT_CONTAINS(result.output, "on the simulator");
  EXPECT_CONTAINS(result.output, "PASS  " SMALL "  (5 problems, ");
  EXPECT_CONTAINS(result.output, "SKIP  " HOPPER);
}

TEST(Command, notes_the_words_of_a_name_that_select_nothing) {
  EXPECT_EXIT(tb_shell(TILEBED "check " SMALL "_pingpong --device sim --count 1"), 0,
              "selects nothing: pingpong)");
}

TEST(Command, shares_the_dispatchers_problems_among_jobs) {
  EXPECT_EXIT(tb_shell(TILEBED "check --dispatcher --level quick --count 70 --jobs 3"), 0,
              "PASS  dispatcher  (70 problems");
}

TEST(Command, takes_the_gpu_that_ctest_assigns) {
  const tb_shell_result result =
      tb_shell("CTEST_RESOURCE_GROUP_0_GPUS=id:x7,slots:1 " TILEBED "check " SMALL " --device gpu");
  EXPECT_EXIT(result, 2, "\"gpu:x7\"");
}

/* A file of the driver's name that is no driver stands for a broken installation. */
TEST(Command, does_not_hide_a_broken_driver_behind_the_simulator) {
  const tb_shell_result result =
      tb_shell("cp '" TB_NAIVE_CBLAS "' libcuda.so.1; unset TILEBED_DEVICE; LD_LIBRARY_PATH=. " TILEBED
               "check " SMALL);
  EXPECT_EXIT(result, 3, "driver");
  EXPECT(!strstr(result.output, "passed"));
}

TEST(Command, checks_a_kernel_with_a_users_epilogue) {
  const char *kernel = "SM80_Device_Gemm_f32t_f32t_f32n_simt_f32_32x32x8_16x32x1";
  tb_shell_write("leaky.c", "return (x > 0 ? x : x / 8) + ((const scalar *)data)[column] + row;\r\n");
  EXPECT_EXIT(tb_shell(TILEBED "check %s --level quick --epilogue leaky.c", kernel), 0, "1 passed");
  tb_shell_write("broken.c", "x += 1;\nreturn missing;\n");
  EXPECT_EXIT(tb_shell(TILEBED "check %s --level quick --epilogue broken.c", kernel), 1, "missing");
}
