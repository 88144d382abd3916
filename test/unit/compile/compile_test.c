/* From a program to machine code: options, the assembler's report, keys and failures. */
#include "common/scratch.h"
#include "common/shim.h"
#include "compile/nvrtc.h"
#include "compile/parallel.h"
#include "compile/report.h"
#include "config/config.h"
#include "unit/support/faults.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const tb_source sources[] = {
    {"probe.c", "#include \"isa/scalars.h\"\n"
                "static_assert(TARGET_ARCH == ARCH, \"the wrong architecture\");\n"
                "extern \"C\" __global__ void probe(f32 *x, s32 i) {\n"
                "  f32 table[LENGTH];\n"
                "#pragma unroll 1\n"
                "  for (int j = 0; j < LENGTH; j++) table[j] = x[j] * x[j + 1];\n"
                "  x[0] = table[LENGTH > 1 ? i : 0];\n"
                "}\n"},
    {"isa/scalars.h", "#error the overlay's header was read\n"},
};

static tb_program probe(int arch, int length) {
  tb_program program = {.file = "probe.c", .entry = "probe", .overlay = {sources, 1}};
  snprintf(program.defines, sizeof program.defines, " ARCH=%d  LENGTH=%d", arch, length);
  return program;
}

static tilebed_status compile_and_free(tb_program program, int arch) {
  tb_binary binary;
  TB_TRY(tb_compile(&program, arch, &binary));
  tb_binary_free(&binary);
  return TILEBED_OK;
}

TEST(Compile, gives_the_same_binary_and_report_from_the_cache) {
  setenv("TILEBED_CACHE_DIR", tb_scratch_folder(), 1);
  for (int length = 1; length <= 64; length *= 64) {
    const tb_program program = probe(90, length);
    tb_binary fresh, cached;
    ASSERT_OK(tb_compile(&program, 90, &fresh));
    ASSERT_OK(tb_compile(&program, 90, &cached));
    EXPECT(fresh.bytes == cached.bytes && memcmp(fresh.cubin, cached.cubin, fresh.bytes) == 0);
    EXPECT(cached.registers > 0 && cached.registers == fresh.registers && !cached.serialised);
    EXPECT_EQ(cached.spill_bytes, length == 1 ? 0 : 4 * length); /* an indexed array lives on the stack */
    tb_binary_free(&fresh);
    tb_binary_free(&cached);
  }
}

TEST(Compile, gives_the_same_ptx_with_and_without_the_assembler) {
  const tb_program program = probe(90, 3);
  char *alone, *by_product, folder[1024];
  setenv("TILEBED_CACHE_DIR", tb_scratch_folder(), 1);
  ASSERT_OK(tb_compile_ptx(&program, 90, &alone));
  EXPECT(strstr(alone, ".target sm_90a") && strstr(alone, ".loc") && strstr(alone, "probe.c"));
  snprintf(folder, sizeof folder, "%s/other", tb_scratch_folder());
  setenv("TILEBED_CACHE_DIR", folder, 1);
  ASSERT_OK(compile_and_free(program, 90));
  ASSERT_OK(tb_compile_ptx(&program, 90, &by_product));
  EXPECT(strcmp(alone, by_product) == 0);
  free(alone);
  free(by_product);
}

TEST(Compile, runs_jobs_side_by_side_and_passes_on_the_error_of_any_thread) {
  tb_compile_job jobs[] = {{.program = probe(90, 1), .arch = 90},
                           {.program = probe(80, 64), .arch = 80},
                           {.program = probe(90, 2), .arch = 90, .ptx_only = true},
                           {.program = probe(90, 1), .arch = 80}};
  EXPECT_OK(tb_compile_all(jobs, 3, 0));
  EXPECT(jobs[0].binary.cubin && jobs[1].binary.spill_bytes == 256 && !jobs[2].binary.cubin);
  for (int i = 0; i < 3; i++) tb_binary_free(&jobs[i].binary);
  EXPECT_ERROR(tb_compile_all(jobs, 4, 4), TILEBED_COMPILE_ERROR, "the wrong architecture");
  for (int i = 0; i < 4; i++) tb_binary_free(&jobs[i].binary);
}

TEST(Compile, never_takes_one_program_for_another) {
  tb_program program = probe(80, 1);
  ASSERT_OK(compile_and_free(program, 80));
  EXPECT_ERROR(compile_and_free(program, 75), TILEBED_COMPILE_ERROR, "the wrong architecture");
  EXPECT_ERROR(compile_and_free(probe(75, 1), 80), TILEBED_COMPILE_ERROR, "ARCH=75");
  program.entry = "prob";
  EXPECT_ERROR(compile_and_free(program, 80), TILEBED_COMPILE_ERROR, "no kernel named prob");
  program = probe(80, 1);
  program.file = "absent.c";
  EXPECT_ERROR(compile_and_free(program, 80), TILEBED_COMPILE_ERROR, "no kernel source named absent.c");
  program = probe(80, 1);
  program.overlay.count = 2;
  EXPECT_ERROR(compile_and_free(program, 80), TILEBED_COMPILE_ERROR, "header was read");
}

TEST(Compile, succeeds_in_eight_processes_on_one_empty_cache) {
  setenv("TILEBED_CACHE_DIR", tb_scratch_folder(), 1);
  for (int i = 0; i < 8; i++)
    if (fork() == 0) _exit((int)compile_and_free(probe(90, 2), 90));
  for (int i = 0, status = -1; i < 8; i++) EXPECT(wait(&status) > 0 && status == 0);
}

TEST(Compile, says_what_an_architecture_needs) {
  EXPECT_ERROR(compile_and_free(probe(990, 1), 990), TILEBED_UNSUPPORTED, "SM990: that needs a newer NVRTC");
  tb_nvrtc nvrtc;
  ASSERT_OK(tb_nvrtc_find(90, 0, &nvrtc));
  setenv("TILEBED_NVRTC", nvrtc.path, 1);
  if (nvrtc.major >= 13)
    EXPECT_ERROR(compile_and_free(probe(70, 1), 70), TILEBED_UNSUPPORTED, "needs a CUDA 12 NVRTC");
  unsetenv("TILEBED_NVRTC");
}

TEST(Compile, gives_a_gpu_that_nvrtc_does_not_know_its_familys_code) {
  if (tb_nvrtc_find(100, 0, &(tb_nvrtc){0}) != TILEBED_OK) SKIP("%s", tilebed_last_error());
  const tb_program program = probe(100, 1); /* it asserts that it is compiled for SM100 */
  EXPECT_OK(compile_and_free(program, 109));
  EXPECT(tb_is_compiled(&program, 109));
}

static int oldest_nvrtc_for(const char *kernel) {
  tb_config config;
  tb_program program;
  ASSERT_OK(tb_config_parse(kernel, &config));
  tb_config_program(&config, &program);
  return program.oldest_nvrtc;
}

TEST(Compile, names_the_nvrtc_that_a_kernels_instructions_need) {
  EXPECT_EQ(oldest_nvrtc_for("SM89_Device_Gemm_e4m3t_e4m3n_f32t_tensor_op_f32_64x32x64_32x32x64"), 1204);
  EXPECT_EQ(oldest_nvrtc_for("SM90_Device_Gemm_s8t_u8n_s32t_tensor_op_gmma_s32_128x128x128"), 1204);
  EXPECT_EQ(oldest_nvrtc_for("SM90_Device_Gemm_s8t_s8n_s32t_tensor_op_gmma_s32_128x128x128"), 0);
  tb_program program = probe(90, 1);
  program.oldest_nvrtc = 9904;
  EXPECT_ERROR(compile_and_free(program, 90), TILEBED_UNSUPPORTED, "they need NVRTC 99.4 or later");
}

TEST(Compile, never_takes_an_nvrtc_that_is_newer_than_the_driver) {
  tb_nvrtc nvrtc;
  tb_compile_limit_to_driver(12);
  if (tb_nvrtc_find(90, 0, &nvrtc) == TILEBED_OK) EXPECT_EQ(nvrtc.major, 12);
  tb_compile_limit_to_driver(11);
  EXPECT_ERROR(compile_and_free(probe(90, 1), 90), TILEBED_UNSUPPORTED, "is newer than the driver");
  tb_compile_limit_to_driver(INT_MAX);
}

TEST(Compile, uses_a_cuda_12_nvrtc_for_sm70_beside_the_usual_one) {
  tb_nvrtc nvrtc;
  if (tb_nvrtc_find(70, 0, &nvrtc) != TILEBED_OK) SKIP("%s", tilebed_last_error());
  setenv("TILEBED_CACHE_DIR", tb_scratch_folder(), 1);
  EXPECT_OK(compile_and_free(probe(90, 1), 90));
  EXPECT_OK(compile_and_free(probe(70, 1), 70));
  EXPECT_OK(compile_and_free(probe(80, 1), 80));
}

TEST(Compile, says_that_nvrtc_is_missing) {
  static const char *const lists[][2] = {{"/absent/libnvrtc.so", "/absent/libnvrtc.so: cannot open"},
                                         {"libm.so.6", "libm.so.6 lacks nvrtcVersion"},
                                         {":::", "NVRTC is missing"}};
  for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
    setenv("TILEBED_NVRTC", lists[i][0], 1);
    EXPECT_ERROR(compile_and_free(probe(90, 1), 90), TILEBED_COMPILE_ERROR, lists[i][1]);
  }
  unsetenv("TILEBED_NVRTC");
}

static tilebed_status compile_another(void *length) {
  return compile_and_free(probe(90, ++*(int *)length), 90);
}

TEST(Compile, leaks_nothing_when_an_allocation_fails) {
  setenv("TILEBED_CACHE_DIR", tb_scratch_folder(), 1);
  EXPECT(tb_fail_each_allocation(compile_another, &(int){0}) >= 4);
}

TEST(Compile, reads_the_report_on_the_right_kernel) {
  static const char log[] =
      "ptxas info    : Function properties for gemm_small\n"
      "ptxas         .     0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads\n"
      "ptxas info    : Used 10 registers, used 0 barriers\n"
      "ptxas info    : (C7510) Potential Performance Loss: wgmma.mma_async instructions\n"
      "ptxas info    : Function properties for gemm\n"
      "ptxas         .     24 bytes stack frame, 20 bytes spill stores, 8 bytes spill loads\n"
      "ptxas info    : Used 168 registers, used 2 barriers\n"
      "ptxas info    : Function properties for cut_short\n";
  tb_binary binary = {0};
  ASSERT_OK(tb_read_report(log, "gemm", &binary));
  EXPECT(binary.registers == 168 && binary.spill_bytes == 44 && binary.serialised);
  EXPECT_ERROR(tb_read_report(log, "cut_short", &binary), TILEBED_COMPILE_ERROR, "unknown form");
  EXPECT_ERROR(tb_read_report("", "gemm", &binary), TILEBED_COMPILE_ERROR, "no kernel named gemm");
}

static bool may_include(const tb_program *program, const char *name) {
  const tb_source_set set = tb_program_embedded_sources(program);
  for (size_t i = 0; i < tb_kernel_sources.count; i++)
    if (strcmp(tb_kernel_sources.files[i].name, name) == 0) return tb_has_source(&set, i);
  return false;
}

TEST(Digest, covers_the_headers_that_a_program_reaches_and_no_others) {
  tb_program program = {.file = "prepass/repack.c"};
  EXPECT(may_include(&program, "isa/gpu/memory.h"));
  EXPECT(!may_include(&program, "sm90/mma.h"));
  tb_program_define(&program, "MMA_HEADER", "sm90/mma.h");
  EXPECT(may_include(&program, "sm90/mma.h"));
}

TEST(Digest, changes_with_every_bit_and_every_boundary) {
  enum { BYTES = 21, BITS = 8 * BYTES, COUNT = BITS + BYTES + 1 };
  tb_digest digests[COUNT] = {0};
  for (size_t i = 0; i < COUNT; i++) {
    unsigned char bytes[BYTES] = {0};
    if (i < BITS) bytes[i / 8] = (unsigned char)(1 << i % 8);
    const size_t boundary = i < BITS ? 0 : i - BITS;
    tb_digest_add(&digests[i], bytes, boundary);
    tb_digest_add(&digests[i], bytes + boundary, BYTES - boundary);
    for (size_t j = 0; j < i; j++)
      ASSERT_THAT(digests[i].low != digests[j].low && digests[i].high != digests[j].high,
                  "inputs %zu and %zu share half a digest", i, j);
  }
}
