/* `tilebed precompile` succeeds only where its kernels have been stored. */
#include "common/shell.h"
#include "common/shim.h"

#define PRECOMPILE TILEBED "precompile --arch 80 SM80_Device_GemmArray_f32t_f32t_f32t_simt_f32_32x32x8 "

TEST(Precompile, fills_the_cache) {
  EXPECT_EXIT(tb_shell("TILEBED_CACHE_DIR=$PWD/cache " PRECOMPILE "&& ls cache"), 0, ".tilebed\n");
}

TEST(Precompile, fails_where_nothing_can_be_stored) {
  EXPECT_EXIT(tb_shell("TILEBED_CACHE_DIR=/dev/null/cache " PRECOMPILE), 1, "the cache could not keep");
  EXPECT_EXIT(tb_shell(PRECOMPILE "--output /dev/full"), 1, "cannot write /dev/full");
}
