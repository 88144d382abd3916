/* The examples of the plain product. */
#include "common/shim.h"
#include "unit/project/example.h"

TEST(Example, first) { EXPECT_EXIT(tb_run_example("first"), 0, "4 5\n10 11\n"); }

TEST(Example, epilogue) { EXPECT_EXIT(tb_run_example("epilogue"), 0, "0.987 -inf\n2.685 5.000\n"); }

TEST(Example, split) { EXPECT_EXIT(tb_run_example("split --size 64"), 0, "passed"); }
