/* `tilebed simulate`, and through it the stand-in CUDA runtime. */
#include "unit/cuda/support.h"

#include <string.h>

#define SIMULATE "TILEBED_DEVICE=gpu " TILEBED "simulate "
/* PyPI's nvcc has no libcudart.so to link by that name, and the loader does not know its folder. */
#define WITH_SHARED_RUNTIME \
  "-cudart none -Xlinker=--no-as-needed,'" TB_CUDART "' -Xlinker=-rpath,\"$(dirname '" TB_CUDART "')\" "

static void build_calls(const char *options) {
  ASSERT(EXPECT_EXIT(tb_shell(NVCC "-lineinfo %s -c " CUDA_TEST_FILE(
                                  "programs/calls.cu") "&& " NVCC WITH_SHARED_RUNTIME
                                                       "--no-device-link calls.o -o calls",
                              options),
                     0, ""));
}

TEST(Simulate, runs_a_program_and_stops_it_at_what_it_must_not_overlook) {
  need_plain_build();
  build_calls("-arch=sm_75");
  tb_shell_result result = tb_shell(SIMULATE "./calls");
  EXPECT_EXIT(result, 0, "SM90\n");
  EXPECT_CONTAINS(result.output, "5 launches on the SM90 simulator broke no rule");
  EXPECT_EXIT(tb_shell(SIMULATE "--device sim:86 --seed 1 calls"), 0, "SM86\n");
  EXPECT_EXIT(tb_shell(SIMULATE "./calls --status"), 7, "");
  result = tb_shell(SIMULATE "sh -c './calls --race; true'");
  EXPECT_EXIT(result, 1, "simulator: race");
  EXPECT_CONTAINS(result.output, "calls.cu:");
  EXPECT_EXIT(tb_shell(SIMULATE "./calls --pdl"), 1, "simulator: overlap");
  EXPECT_EXIT(tb_shell(SIMULATE "./calls --pdl-after-wait"), 0, "broke no rule");
  EXPECT_EXIT(tb_shell(SIMULATE "./calls --graph"), 3, "lacks cudaGraphCreate");
  EXPECT_EXIT(tb_shell(SIMULATE "--device sim:70 ./calls"), 3, "code=compute_70");
  EXPECT_EXIT(tb_shell(NVCC "calls.o -o static && " SIMULATE "./static"), 3, "-cudart shared");
}

TEST(Simulate, finds_faults_that_lie_between_blocks_or_kernels) {
  static const struct {
    const char *test, *report;
    int status;
  } faults[] = {{"registers", "too many resources", 2},
                {"grid", "simulator: trap", 1},
                {"ldg", "a coherent load", 1},
                {"peer", "wait for the bulk copy", 1},
                {"chain", "simulator: overlap", 1}};
  need_plain_build();
  ASSERT(EXPECT_EXIT(tb_shell(NVCC WITH_SHARED_RUNTIME "-arch=sm_90 --no-device-link " CUDA_TEST_FILE(
                         "programs/launches.cu") "-o launches"),
                     0, ""));
  for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
    EXPECT_EXIT(tb_shell(SIMULATE "./launches %s", faults[i].test), 0, "broke no rule");
    EXPECT_EXIT(tb_shell(SIMULATE "./launches %s fault", faults[i].test), faults[i].status, faults[i].report);
  }
}

TEST(Simulate, takes_per_thread_streams_and_the_architecture_from_the_ptx) {
  need_plain_build();
  if (tb_shell(NVCC "--list-gpu-arch | grep -q compute_120").status != 0) SKIP("nvcc is older than 12.8");
  build_calls("-gencode arch=compute_120,code=compute_120 --default-stream per-thread --compress-mode=speed");
  EXPECT_EXIT(tb_shell(SIMULATE "./calls"), 0, "SM120\n");
}

TEST(Simulate, the_program_expects_what_cuda_does_on_a_gpu) {
  need_nvcc();
  if (tb_shell(TILEBED "resources").status != 0) SKIP("there is no GPU");
  EXPECT_EXIT(tb_shell(NVCC CUDA_TEST_FILE("programs/calls.cu") "-o calls && ./calls"), 0, "SM");
}

TEST(Simulate, the_reference_stands_in_for_cublas_but_not_in_a_subject) {
  need_plain_build();
  tb_shell_write(
      "blas.cu",
      "#include <cstdio>\n#include <cublas_v2.h>\n"
      "int sgemm(int m, int n, int k, float *a, float *b, float *c) {\n"
      "  cublasHandle_t h; const float alpha = 2, beta = 1; cublasCreate(&h); cublasSetStream(h, 0);\n"
      "  return cublasSgemm(h, CUBLAS_OP_T, CUBLAS_OP_N, m, n, k, &alpha, a, k, b, k, &beta, c, m); }\n"
      "int main(int count, char **) {\n"
      "  float *x; cudaMallocManaged(&x, 44); for (int i = 0; i < 11; i++) x[i] = i;\n"
      "  if (count > 1) cublasSscal(0, 1, x, x, 1);\n"
      "  if (sgemm(2, 1, 3, x, x + 6, x + 9) || !sgemm(2, 2, 3, x, x, x + 9)) return 1;\n"
      "  printf(\"%g %g\\n\", x[9], x[10]); }\n");
  const tb_shell_result built = tb_shell(NVCC WITH_SHARED_RUNTIME "blas.cu -lcublas -o blas");
  if (strstr(built.output, "cublas_v2.h: No such file")) SKIP("cuBLAS is not installed");
  EXPECT_EXIT(tb_shell(SIMULATE "./blas"), 0, "55 182\n");
  EXPECT_EXIT(tb_shell(SIMULATE "./blas scale"), 3, "lacks cublasSscal");
  EXPECT_EXIT(tb_shell(CHECK_ON_SIMULATOR "--cuda blas.cu --call 'sgemm(m, n, k, a, b, c)' --count 3"), 3,
              "cuBLAS's kernels");
}

TEST(Simulate, refuses_bad_usage) {
  EXPECT_EXIT(tb_shell(SIMULATE), 2, "name the program");
  EXPECT_EXIT(tb_shell(SIMULATE "./absent"), 2, "cannot run ./absent");
  EXPECT_EXIT(tb_shell(SIMULATE "--device gpu true"), 2, "sim:ARCH");
  EXPECT_EXIT(tb_shell(SIMULATE "--device sim:61 true"), 3, "no architecture 61");
}

TEST(Simulate, passes_a_googletest_program_with_cutlass) {
  need_plain_build();
  if (access(TB_CUTLASS "/include", F_OK) != 0)
    SKIP("set TILEBED_CUTLASS to CUTLASS's source, as .ci/run does");
  EXPECT_EXIT(
      tb_shell(NVCC
               "-std=c++17 -w -lineinfo --expt-relaxed-constexpr -gencode arch=compute_80,code=compute_80 "
               "-I'" TB_CUTLASS "/include' -I'" TB_CUTLASS
               "/tools/util/include' " CUDA_TEST_FILE("programs/cutlass_test.cu") WITH_SHARED_RUNTIME
               "-lgtest_main -lgtest -o test && " SIMULATE "./test"),
      0, "[  PASSED  ] 1 test");
}
