/* `tilebed check --cuda`, and its --call. */
#include "unit/cuda/support.h"

#include <string.h>

#define EXAMPLE "'" TB_SOURCE_DIR "/examples/cuda/sgemm.cu' "
#define FEW "--level quick --count 12 "

/* One thread for each element. It reads A and B only where it must, and C likewise. */
#define NAIVE_KERNEL                                                                                     \
  "template <class T> __global__ void naive(int m, int n, int k, float alpha, const T *a, size_t lda,\n" \
  "    const T *b, size_t ldb, float beta, const float *c, size_t ldc, float *d, size_t ldd) {\n"        \
  "  const size_t at = blockIdx.x * 64ull + threadIdx.x, i = at / n, j = at % n;\n"                      \
  "  if (i >= m) return;\n"                                                                              \
  "  float sum = 0;\n"                                                                                   \
  "  for (int l = 0; alpha != 0 && l < k; l++) sum += float(a[i * lda + l]) * float(b[l * ldb + j]);\n"  \
  "  d[i * ldd + j] = alpha * sum + (beta == 0 ? 0 : beta * c[i * ldc + j]);\n"                          \
  "}\n"
#define LAUNCH "naive<<<(1ll * m * n + 63) / 64, 64"
#define PACKED_CALL "--call '" LAUNCH ">>>(m, n, k, SCALE, a, k, b, n, 0, c, n, c, n)' "

TEST(CheckCuda, finds_the_readmes_missing_barrier_and_passes_once_it_is_there) {
  need_nvcc();
  tb_shell_result result =
      tb_shell(CHECK_ON_SIMULATOR "--cuda " EXAMPLE "--call 'sgemm(m, n, k, a, b, c)' --level quick");
  EXPECT_EXIT(result, 1, "FAIL  sgemm");
  EXPECT_CONTAINS(result.output, "sgemm.cu:17");
  EXPECT_CONTAINS(result.output, "sgemm.cu:15");
  EXPECT_CONTAINS(result.output, "__syncthreads");
  result = tb_shell("sed 's|// Missing here: ||' " EXAMPLE ">mended.cu && " CHECK_ON_SIMULATOR
                    "--cuda mended.cu --call 'sgemm(m, n, k, a, b, c)' --level quick");
  EXPECT_EXIT(result, 0, "PASS  sgemm");
  EXPECT_CONTAINS(result.output, "alpha = 1, beta = 0, packed");
}

TEST(CheckCuda, a_call_is_asked_for_all_that_it_names) {
  need_nvcc();
  /* As Windows saves it, with macros for its own main function, which calls a library that is not linked. */
  tb_shell_write("my gemm.cu", "\xef\xbb\xbf#define M 4096\r\n#define N 4096\r\n" NAIVE_KERNEL
                               "void compare_with_cublas();\r\nint main() { compare_with_cublas(); }\r\n");
  const tb_shell_result result =
      tb_shell(CHECK_ON_SIMULATOR FEW "--cuda 'my gemm.cu' --types f16:f16:f32 --call '" LAUNCH
                                      ", 0, stream>>>(M, N, K, alpha, A, lda, B, ldb, beta, C, ldc, D, ldd)' "
                                      "-- -c -rdc=true -arch=sm_90a -Xcompiler -Wall,-Wextra,-Werror");
  EXPECT_EXIT(result, 0, "PASS  naive");
  EXPECT_CONTAINS(result.output,
                  "f16:f16:f32:f32, layouts ttt, declared for sizes to 2147483647, with separate C");
}

static int compilations(void) { return (int)strlen(tb_shell("cat runs").output); }

TEST(CheckCuda, compiles_again_only_when_an_input_changes) {
  need_nvcc();
  tb_shell_write("counting-nvcc", "#!/bin/sh\nprintf x >>runs\nexec " NVCC "\"$@\"\n");
  tb_shell_write("gemm.cu", "#include <scale.h>\n" NAIVE_KERNEL);
  tb_shell("chmod +x counting-nvcc; mkdir include; echo '#define SCALE 1' >include/scale.h");
  static const char command[] =
      "TILEBED_CACHE_DIR=$PWD/cache CUDACXX=$PWD/counting-nvcc " CHECK_ON_SIMULATOR FEW
      "--cuda gemm.cu " PACKED_CALL "-- -Iinclude -gencode arch=compute_80,code=sm_80";
  EXPECT_EXIT(tb_shell("%s", command), 0, "1 passed");
  EXPECT_EXIT(tb_shell("touch include/scale.h; %s", command), 0, "1 passed");
  EXPECT_EQ(compilations(), 1);

  /* The header keeps its size and its time. */
  tb_shell(
      "cp -p include/scale.h old.h; echo '#define SCALE 2' >include/scale.h; touch -r old.h include/scale.h");
  EXPECT_EXIT(tb_shell("%s >report", command), 1, "");
  EXPECT_EQ(compilations(), 2);
  EXPECT_EXIT(
      tb_shell("line=$(sed -n 's/^ *replay: //p' report | head -n 1); export TILEBED_CACHE_DIR=$PWD/cache "
               "CUDACXX=$PWD/counting-nvcc; cd / && eval \"$line\""),
      1, "FAIL  naive");
  EXPECT_EQ(compilations(), 2);
}

TEST(CheckCuda, a_refused_launch_says_why) {
  need_nvcc();
  tb_shell_write("gemm.cu", "#define SCALE 1\n" NAIVE_KERNEL);
  EXPECT_EXIT(tb_shell(CHECK_ON_SIMULATOR FEW "--cuda gemm.cu --call '" LAUNCH
                                              ", 60000>>>(m, n, k, 1, a, k, b, n, 0, c, n, c, n)'"),
              1, "cudaFuncAttributeMaxDynamicSharedMemorySize");
}

/* The grid's y counts tiles of 16 rows, and may be at most 65535. */
TEST(CheckCuda, a_grid_that_overflows_past_the_simulators_reach_fails_gate) {
  need_nvcc();
  tb_shell_write("gemm.cu",
                 "__global__ void tiled(int m, int n, int k, const float *a, const float *b, float *c) {\n"
                 "  const size_t i = blockIdx.y * 16 + threadIdx.y, j = blockIdx.x * 16 + threadIdx.x;\n"
                 "  if (i >= m || j >= n) return;\n"
                 "  float sum = 0;\n"
                 "  for (size_t l = 0; l < k; l++) sum += a[i * k + l] * b[l * n + j];\n"
                 "  c[i * n + j] = sum;\n"
                 "}\n");
  static const char command[] =
      CHECK_ON_SIMULATOR "--cuda gemm.cu --budget 0 --call "
                         "'tiled<<<dim3((n + 15) / 16, (m + 15) / 16), dim3(16, 16)>>>(m, n, k, a, b, c)'";
  const tb_shell_result result = tb_shell("%s", command);
  EXPECT_EXIT(result, 1, "at most 65535 along y and z");
  EXPECT_CONTAINS(result.output, "--max-size 1048560");
  EXPECT_EXIT(tb_shell("%s --max-size 1048560", command), 0, "PASS  tiled");
}

/* Two blocks each add half of an element's products to C, by ADD. */
TEST(CheckCuda, only_atomics_of_the_devices_scope_may_add_across_blocks) {
  need_nvcc();
  tb_shell_write(
      "gemm.cu",
      "__device__ void add_by_cas(float *to, float x) {\n"
      "  for (int seen = *(int *)to, guess = ~seen; seen != guess;)\n"
      "    guess = seen, seen = atomicCAS((int *)to, guess, __float_as_int(__int_as_float(guess) + x));\n"
      "}\n"
      "__device__ void add_volatile(volatile float *to, float x) { *to = *to + x; }\n"
      "__global__ void halves(int n, int k, const float *a, const float *b, float *c) {\n"
      "  float sum = 0;\n"
      "  for (int l = blockIdx.y; l < k; l += 2) sum += a[blockIdx.x / n * k + l] * b[l * n + blockIdx.x % "
      "n];\n"
      "  ADD(c + blockIdx.x, sum);\n"
      "}\n");
  static const char command[] = CHECK_ON_SIMULATOR
      "--cuda gemm.cu --replay m=2,n=3,k=9,layouts=ttt --call "
      "'cudaMemset(c, 0, 4 * m * n); halves<<<dim3(m * n, 2), 1>>>(n, k, a, b, c)' -- -DADD=";
  EXPECT_EXIT(tb_shell("%sadd_by_cas", command), 0, "PASS");
  EXPECT_EXIT(tb_shell("%sadd_volatile", command), 1, "global-race: gemm.cu:5");
  EXPECT_EXIT(tb_shell("%satomicAdd_block", command), 1, "a scope that is wider than the block");
}

/* Each block has two warps, which exchange sums through volatile shared memory. */
TEST(CheckCuda, finds_a_race_that_needs_more_tiles_than_a_gpu_has_multiprocessors) {
  need_nvcc();
  tb_shell_write(
      "gemm.cu",
      "__global__ void persistent(size_t m, size_t n, size_t k, const float *a, const float *b, float *c) {\n"
      "  __shared__ volatile float sums[64];\n"
      "  for (size_t first = blockIdx.x * 64; first < m * n; first += gridDim.x * 64) {\n"
      "    const size_t at = first + threadIdx.x, other = at ^ 32;\n"
      "    float sum = 0;\n"
      "    for (size_t l = 0; at < m * n && l < k; l++) sum += a[at / n * k + l] * b[l * n + at % n];\n"
      "    sums[threadIdx.x] = 2 * sum;\n"
      "    __syncthreads();\n"
      "    if (other < m * n) c[other] = sums[threadIdx.x ^ 32] / 2;\n"
      "    if (SYNCS || n > 1) __syncthreads();\n"
      "  }\n"
      "}\n");
  static const char command[] = CHECK_ON_SIMULATOR "--cuda gemm.cu --budget 0 --limits normal,finite --call "
                                                   "'persistent<<<148, 64>>>(m, n, k, a, b, c)' -- -DSYNCS=";
  EXPECT_EXIT(tb_shell("%s1", command), 0, "PASS");
  EXPECT_EXIT(tb_shell("%s0", command), 1, "race: gemm.cu:9");
}

TEST(CheckCuda, a_grid_of_large_clusters_can_have_more_multiprocessors) {
  need_nvcc();
  tb_shell_write("gemm.cu",
                 "__global__ __cluster_dims__(8) void one(const float *a, const float *b, float *c) {\n"
                 "  if (blockIdx.x == 7) *c = *a * *b;\n"
                 "}\n");
  static const char command[] =
      CHECK_ON_SIMULATOR "--cuda gemm.cu --replay m=1,n=1,k=1,layouts=ttt --call "
                         "'int sms; cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0); "
                         "one<<<sms / 8 * 8, 1>>>(a, b, c)'";
  EXPECT_EXIT(tb_shell("%s", command), 1, "TILEBED_SIM_MULTIPROCESSORS sets");
  EXPECT_EXIT(tb_shell("TILEBED_SIM_MULTIPROCESSORS=8 %s", command), 0, "PASS");
  EXPECT_CONTAINS(tb_shell("TILEBED_SIM_MULTIPROCESSORS=8x %s", command).output, "must be from 1 to 256");
}

/* The first kernel stores whole tiles, with junk from shared memory past the end of D. */
TEST(CheckCuda, junk_in_a_workspace_is_a_fault_only_where_it_reaches_d) {
  need_nvcc();
  tb_shell_write(
      "gemm.cu",
      "__global__ void stage(int m, int n, int k, const float *a, const float *b, float *tiles) {\n"
      "  __shared__ volatile float sums[64];\n"
      "  const size_t at = blockIdx.x * 64 + threadIdx.x, i = at / n, j = at % n;\n"
      "  if (i < m) sums[threadIdx.x] = 0;\n"
      "  for (size_t l = 0; i < m && l < k; l++) sums[threadIdx.x] += a[i * k + l] * b[l * n + j];\n"
      "  tiles[at] = sums[threadIdx.x];\n"
      "}\n"
      "__global__ void finish(int count, const float *tiles, float *c) {\n"
      "  const int at = blockIdx.x * 64 + threadIdx.x;\n"
      "  if (at < count) c[at] = tiles[at] + (LEAKS ? 0 * tiles[at | 63] : 0);\n"
      "}\n"
      "void gemm(int m, int n, int k, const float *a, const float *b, float *c) {\n"
      "  const int blocks = (m * n + 63) / 64;\n"
      "  float *tiles;\n"
      "  cudaMalloc(&tiles, blocks * 64 * sizeof(float));\n"
      "  stage<<<blocks, 64>>>(m, n, k, a, b, tiles);\n"
      "  finish<<<blocks, 64>>>(m * n, tiles, c);\n"
      "  cudaFree(tiles);\n"
      "}\n");
  static const char command[] = CHECK_ON_SIMULATOR FEW "--cuda gemm.cu --call 'gemm(m, n, k, a, b, c)'";
  EXPECT_EXIT(tb_shell("%s -- -DLEAKS=0", command), 0, "PASS  gemm");
  EXPECT_EXIT(tb_shell("%s -- -DLEAKS=1", command), 1, "poison");
}

TEST(CheckCuda, mistakes_get_their_causes) {
  need_nvcc();
  tb_shell_write("gemm.cu",
                 "void elsewhere(float *, float *, float *);\nvoid in_f64(double *, double *, double *);\n");
  EXPECT_EXIT(tb_shell(CHECK_ON_SIMULATOR "--cuda absent.cu"), 2, "cannot open absent.cu");
  EXPECT_EXIT(tb_shell(CHECK_ON_SIMULATOR "--call 'f(a, b, c)'"), 2, "--call needs --cuda");
  EXPECT_EXIT(tb_shell(CHECK_ON_SIMULATOR "--cuda gemm.cu --call 'f(x, y, z)'"), 2,
              "must use a, b, and c or d");
  EXPECT_EXIT(tb_shell("CUDACXX=/absent/nvcc " CHECK_ON_SIMULATOR "--cuda gemm.cu"), 3,
              "CUDACXX is /absent/nvcc");
  EXPECT_EXIT(tb_shell(CHECK_ON_SIMULATOR "--cuda gemm.cu"), 2, "give --call");
  EXPECT_EXIT(tb_shell(CHECK_ON_SIMULATOR "--cuda gemm.cu --call 'in_f64(a, b, c)'"), 2, "--types");
  EXPECT_EXIT(tb_shell(CHECK_ON_SIMULATOR "--cuda gemm.cu --call 'elsewhere(a, b, c)'"), 2,
              "undefined symbol");
}

TEST(CheckCuda, a_missing_call_gets_no_verdict_although_the_launcher_would_abort) {
  need_nvcc();
  tb_shell_write("gemm.cu", "void gemm(const float *, const float *, float *) {\n"
                            "  cudaGraph_t graph;\n"
                            "  if (cudaGraphCreate(&graph, 0) != cudaSuccess) abort();\n"
                            "}\n");
  EXPECT_EXIT(tb_shell(CHECK_ON_SIMULATOR FEW "--cuda gemm.cu --call 'gemm(a, b, c)'"), 3,
              "lacks cudaGraphCreate");
}

TEST(CheckCuda, a_library_that_cannot_be_simulated_is_told_the_flags) {
  need_nvcc();
  tb_shell_write("gemm.cu",
                 "#include <tilebed/subject.h>\n__global__ void kernel() {}\n"
                 "tilebed_status run(const tilebed_problem *, void *) { return TILEBED_OK; }\n"
                 "const tilebed_subject tilebed_subject_under_test = {1, \"mine\", run, 0, true};\n");
  EXPECT_EXIT(tb_shell(NVCC "-I'" TB_SOURCE_DIR "/lib/include' -Xcompiler -fPIC -gencode "
                            "arch=compute_80,code=sm_80 -c gemm.cu && " NVCC
                            "-shared gemm.o -o static.so && '" TB_CXX "' -shared gemm.o -o no_ptx.so"),
              0, "");
  EXPECT_EXIT(tb_shell(CHECK_ON_SIMULATOR "--subject static.so"), 3, "-cudart shared");
  EXPECT_EXIT(tb_shell(CHECK_ON_SIMULATOR "--subject no_ptx.so"), 3, "code=compute_90a");
}
