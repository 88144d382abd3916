/* The level-3 routines beside other people's code: Netlib's test programs judge ours, the testbed judges the
 * system's BLAS, and an ordinary cuBLAS program runs under libtilebed_cublas.so. */
#include "base/arithmetic.h"
#include "common/shell.h"
#include "common/shim.h"
#include "unit/device/real_gpu.h"

#include <stdio.h>
#include <string.h>

#define NETLIB TB_SYSTEM_LIBRARIES "/blas"

static int occurrences(const char *text, const char *part) {
  int count = 0;
  for (; (text = strstr(text, part)); text++) count++;
  return count;
}

/* ---- Netlib's test programs ---- */

typedef struct {
  char type;
  const char *device;
} netlib_run;

/* Their own input, less the error exits and TRSM, and with fewer sizes, which are on its lines 9 and 10. Each
 * call waits for the device, which is slow on a GPU that tests share. */
static void run_netlib(const void *context) {
  const netlib_run *run = context;
  const bool on_gpu = strcmp(run->device, "gpu") == 0;
  if (tb_shell("test -x " NETLIB "/xblat3%c", run->type).status != 0) SKIP("libblas-test is not installed");
  if (on_gpu) tb_real_open((tilebed_options){0});
  const tb_shell_result result = tb_shell(
      "t=%c; sed -e '7s/^T/F/; /TRSM/s/ T / F /; %s' " NETLIB "/${t}blat3.in | "
      "TILEBED_DEVICE=%s LD_PRELOAD='" TB_NETLIB_ADAPTER "' " NETLIB "/xblat3$t && cat ${t}blat3.out",
      run->type, on_gpu ? "9s/.*/1/; 10s/.*/37/" : "9s/.*/4/; 10s/.*/0 1 5 37/", run->device);
  EXPECT_EXIT(result, 0, "netlib_adapter: tilebed ran");
  EXPECT_THAT(occurrences(result.output, "PASSED THE COMPUTATIONAL TESTS") ==
                  (run->type == 'c' || run->type == 'z' ? 8 : 5),
              "%s", result.output);
}

TEST_GENERATOR(netlib) {
  static netlib_run runs[8];
  for (int i = 0; i < 8; i++) {
    runs[i] = (netlib_run){"sdcz"[i % 4], i < 4 ? "sim" : "gpu"};
    char name[16];
    snprintf(name, sizeof name, "xblat3%c", runs[i].type);
    tb_test_register(&(tb_test){.suite = i < 4 ? "Netlib" : "NetlibOnGpu",
                                .name = name,
                                .labels = i < 4 ? "extended" : NULL,
                                .run = run_netlib,
                                .context = &runs[i]});
  }
}

/* ---- The system's BLAS ---- */

TEST(Cblas, the_other_routines_of_netlib_pass) {
  if (tb_shell("test -r " NETLIB "/libblas.so.3").status != 0) SKIP("libblas3 is not installed");
  EXPECT_EXIT(tb_shell(TILEBED "check --level quick --cblas " NETLIB "/libblas.so.3 cblas_zgemm cblas_ssyrk "
                               "cblas_cher2k cblas_chemm cblas_dtrmm zherk_ dsyr2k_ ssymm_ ctrmm_"),
              0, "\n9 passed, 0 failed");
}

/* The stand-in writes the flag that it is given, and leaves the product to Netlib. */
TEST(Cblas, a_real_routine_gets_every_flag_of_transposition) {
  if (tb_shell("test -r " NETLIB "/libblas.so.3").status != 0) SKIP("libblas3 is not installed");
  const char *source =
      "#include <stdio.h>\n"
      "void cblas_ssyrk(int, int, int, int, int, float, float *, int, float, float *, int);\n"
      "void my_cblas_ssyrk(int order, int triangle, int flag, int n, int k, float alpha, float *a, int lda,\n"
      "                    float beta, float *c, int ldc) {\n"
      "  FILE *flags = fopen(\"flags\", \"a\");\n"
      "  fprintf(flags, \"%d\\n\", flag), fclose(flags);\n"
      "  cblas_ssyrk(order, triangle, flag, n, k, alpha, a, lda, beta, c, ldc);\n"
      "}\n";
  tb_shell_write("spy.c", source);
  EXPECT_EXIT(tb_shell("'" TB_CC "' -shared -fPIC spy.c " NETLIB "/libblas.so.3 -o spy.so"), 0, "");
  EXPECT_EXIT(tb_shell(TILEBED "check --level quick --cblas ./spy.so my_cblas_ssyrk && sort -u flags"), 0,
              "111\n112\n113\n");
}

/* ---- libtilebed_cublas.so ---- */

#ifdef TB_CUBLAS_LIBRARY
#define PRELOAD "LD_PRELOAD='" TB_CUBLAS_LIBRARY "' TILEBED_CUBLAS_LOG=1 "

static void build_program(const char *libraries) {
  if (tb_shell("test -x '" TB_NVCC "'").status != 0) SKIP("nvcc is not installed");
  const tb_shell_result built =
      tb_shell("'" TB_NVCC "' '" TB_SOURCE_DIR "/test/subjects/cublas_program.cu' %s -lcublas "
               "-Xlinker -rpath='" TB_CUDA_LIBRARY_DIR "' -o program",
               libraries);
  ASSERT_THAT(built.status == 0, "%s", built.output);
}

TEST(Preload, exports_only_functions_of_cublas) {
  EXPECT_EXIT(tb_shell("nm -D --defined-only --without-symbol-versions '" TB_CUBLAS_LIBRARY
                       "' | cut -d' ' -f3 > ours; "
                       "nm -D --defined-only --without-symbol-versions '" TB_CUDA_LIBRARY_DIR
                       "'/libcublas.so.1? | "
                       "cut -d' ' -f3 > theirs; grep -vxFf theirs ours || grep -c . ours"),
              0, "87\n");
}

/* The program's data is exact, so its output must not depend on who multiplies. */
TEST(PreloadOnGpu, leaves_a_programs_results_and_statuses_as_they_were) {
  tb_real_open((tilebed_options){0});
  build_program("");
  EXPECT_EXIT(tb_shell("./program > before && for type in half bf16 s8 s d c z; do " PRELOAD
                       "TILEBED_CUBLAS_ALL=1 ./program $type > $type.out 2> $type.log & done; wait; "
                       "cat half.out bf16.out s8.out s.out d.out c.out z.out | diff before - && grep -c "
                       "'status 0' before"),
              0, "");
  const int succeeded = occurrences(tb_shell("cat before").output, "status 0");
  const char *log = tb_shell("cat *.log").output;
  EXPECT_THAT(succeeded > 50 && occurrences(log, ": ran SM") == succeeded, "%d calls succeeded:\n%s",
              succeeded, log);
}

TEST(PreloadOnGpu, works_by_link_order_and_leaves_small_calls_to_cublas) {
  tb_real_open((tilebed_options){0});
  build_program("-Xlinker '" TB_CUBLAS_LIBRARY "' -Xlinker -rpath=\"$(dirname '" TB_CUBLAS_LIBRARY "')\"");
  const tb_shell_result result = tb_shell("TILEBED_CUBLAS_LOG=1 ./program d");
  EXPECT_EXIT(result, 0, "cublasDgemm_v2 m=70 n=33 k=52 batch=1: left to cuBLAS");
  EXPECT(!strstr(result.output, ": ran SM"));
}
#endif
