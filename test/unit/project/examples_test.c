/* The examples, on the device that the other tests use. */
#include "cli/command.h"
#include "common/shell.h"
#include "common/shim.h"

static tb_shell_result run_example(const char *name_and_options) {
  return tb_shell("TILEBED_DEVICE=%s \"$(dirname " TILEBED ")\"/example_%s", tb_choose_device(NULL),
                  name_and_options);
}

TEST(Example, first) { EXPECT_EXIT(run_example("first"), 0, "4 5\n10 11\n"); }

TEST(Example, epilogue) { EXPECT_EXIT(run_example("epilogue"), 0, "0.987 -inf\n2.685 5.000\n"); }

TEST(Example, fused) {
  const tb_shell_result result = run_example("fused");
  EXPECT_EXIT(result, 0, "passed  SM");
  EXPECT_CONTAINS(result.output, "B2bGemm_f16t");
  EXPECT_CONTAINS(result.output, "B2bGemm_s8t");
}

TEST(Example, planar) {
  EXPECT_EXIT(
      run_example("planar --m=70 --n 33 --k 50 --batch 3 --alpha 0.3 --alpha_i -2 --beta 1 --beta_i 0.7"), 0,
      "passed");
  EXPECT_EXIT(run_example("planar --m -1"), 2, "--m");
  EXPECT_EXIT(run_example("planar --alpha two"), 2, "--alpha");
}

TEST(Example, split) { EXPECT_EXIT(run_example("split --size 64"), 0, "passed"); }
