/* `tilebed bench` and `tilebed tune` as a user runs them. */
#include "cli/command.h"
#include "common/shell.h"
#include "common/shim.h"
#include "testbed/cublas/cublas.h"

#include <string.h>

static void need_a_gpu(void) {
  if (strncmp(tb_choose_device(NULL), "gpu", 3) != 0) SKIP("timing needs a GPU");
}

TEST(BenchCommand, lists_a_file_as_windows_saves_it) {
  tb_shell_write("layers.csv", "\xEF\xBB\xBFM;N;K;Input\r\n1;2;3;BF16\r\n");
  EXPECT_EXIT(tb_shell(TILEBED "bench --list --problems layers.csv --size 4x5x6"), 0,
              "all,bf16,bf16,f32,nn,1,2,3,1,graph,\nall,f32,f32,f32,nn,4,5,6,1,graph,\n");
}

TEST(BenchCommand, names_the_columns_that_it_ignores) {
  tb_shell_write("layers.csv", "type,M,N,K,lda,dtype,Time (us)\nqkv,1,2,3,8,half,5\n");
  EXPECT_EXIT(tb_shell(TILEBED "bench --list --problems layers.csv"), 0,
              "layers.csv: these columns are ignored: type, lda, Time (us)\n");
}

TEST(BenchCommand, does_not_take_a_spreadsheet_error_for_a_comment) {
  tb_shell_write("layers.csv", "m,n,k\n# a note\n1,2,3\n#REF!,2,3\n");
  EXPECT_EXIT(tb_shell(TILEBED "bench --list --problems layers.csv"), 2, "layers.csv:4: m is \"#REF!\"");
}

TEST(BenchCommand, sets_a_column_of_every_problem) {
  EXPECT_EXIT(
      tb_shell(TILEBED "bench --list --set dtype=half --size 1x2x3 --set timing=elementwise --set bias=yes"),
      0, "timing,bias,kernel\nall,f16,f16,f32,nn,1,2,3,1,elementwise,row,\n");
  EXPECT_EXIT(tb_shell(TILEBED "bench --list --set bias"), 2, "--set takes COLUMN=VALUE");
  EXPECT_EXIT(tb_shell(TILEBED "bench --list --set activation=tanh"), 2, "must be none, relu");
}

TEST(BenchCommand, bad_usage_exits_2_and_overwrites_nothing) {
  tb_shell_write("layers.csv", "m,n,k\n1,2,3\n");
  EXPECT_EXIT(tb_shell(TILEBED "bench --problems layers.csv --csv ./layers.csv"), 2, "is named twice");
  EXPECT_EXIT(tb_shell(TILEBED "tune --output layers.csv --problems layers.csv"), 2, "is named twice");
  EXPECT_EXIT(tb_shell(TILEBED "bench --problems missing.csv"), 2, "cannot open missing.csv");
  EXPECT_EXIT(tb_shell(TILEBED "bench --size 1x2"), 2, "--size takes MxNxK");
  EXPECT_EXIT(tb_shell(TILEBED "bench --vs mkl"), 2, "--vs takes cublas");
  EXPECT_EXIT(tb_shell(TILEBED "bench SM80_Nonsense"), 2, "SM80_Nonsense");
  EXPECT_EXIT(tb_shell(TILEBED "tune --size 1x2x3"), 2, "--output");
  EXPECT_EXIT(tb_shell(TILEBED "tune --output file"), 2, "say what to tune");
  EXPECT_EXIT(tb_shell("cat layers.csv"), 0, "m,n,k\n1,2,3\n");
}

TEST(BenchCommand, without_a_gpu_exits_3_and_overwrites_nothing) {
  tb_shell_write("old.csv", "kept");
  EXPECT_EXIT(tb_shell(TILEBED "bench --device sim --csv old.csv"), 3, "timing needs a GPU");
  EXPECT_EXIT(tb_shell(TILEBED "tune --device sim --size 8x8x8 --csv old.csv"), 3, "timing needs a GPU");
  EXPECT_EXIT(tb_shell("cat old.csv"), 0, "kept");
}

TEST(BenchCommand, verifies_both_libraries_on_a_gpu) {
  need_a_gpu();
  if (tb_cublas_available() != TILEBED_OK) SKIP("%s", tilebed_last_error());
  tb_shell_write("mixed.csv", "input,layout,output_layout,m,n,k,batch,batching,beta,timing,bias,activation\n"
                              "f32,nt,t,130,70,50,,,0.5\n"
                              "f16,tn,n,64,64,64,,,,eager\n"
                              "bf16,tn,t,256,512,128,,,,elementwise,yes,gelu\n"
                              "f64,tt,n,9,9,9,101\n"
                              "f32,nn,t,20,30,40,7,array\n");
  EXPECT_EXIT(tb_shell(TILEBED "bench --problems mixed.csv --vs cublas --time 1 --csv out.csv"), 0,
              "5 verified, 0 failed");
  EXPECT_EXIT(tb_shell("grep -c '[0-9],yes$' out.csv"), 0, "5\n");
}

/* Whether a line is written depends on who is fastest, so either outcome passes if the two commands agree. */
TEST(BenchCommand, uses_what_tune_wrote_on_a_gpu) {
  need_a_gpu();
  EXPECT_EXIT(tb_shell(TILEBED "tune --size 256x256x256 --candidates 3 --output mine.tuning"), 0, "1 of 1");
  const bool written = tb_shell("grep -q ^SM mine.tuning").status == 0;
  EXPECT_EXIT(tb_shell(TILEBED "bench --size 256x256x256 --tuning mine.tuning --explain"), 0,
              written ? "named by the tuning file" : "by the cost model");
}
