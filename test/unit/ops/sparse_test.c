/* Sparse products: the library's own compression, which the testbed does not use, and mutants of the kernels.
 */
#include "base/arithmetic.h"
#include "base/types.h"
#include "common/random.h"
#include "reference/numbers.h"
#include "unit/api/fixture.h"
#include "unit/mutants/kernel_mutant.h"

#include <stdio.h>
#include <string.h>
#include <tilebed/sparse.h>

enum { M = 70, N = 3, K = 149, LD = 152 };

typedef struct {
  _Alignas(128) char compressed[1 << 16];
  float a[LD * LD], b[LD * N], d[M * N];
} memory;

typedef struct {
  tilebed_type type;
  tilebed_layout layout;
  const char *device;
} compression_case;

/* Groups have every pattern of up to two units, and floats have zeros of both signs. */
static void fill_sparse(tilebed_type type, double a[M][K]) {
  const int unit = tb_type_bits(type) == 4 ? 2 : 1, units = type == TILEBED_TF32 ? 2 : 4;
  tb_random random = tb_random_from(5, 0);
  for (int i = 0; i < M; i++)
    for (int64_t k = 0, kept = 0; k < K; k++) {
      if (k % (unit * units) == 0)
        kept = 1 << tb_random_between(&random, 0, units) | (units == 4) << tb_random_between(&random, 0, 4);
      a[i][k] = kept >> k / unit % units & 1 ? (double)tb_random_between(&random, -3, 3) : k % 2 ? -0.0 : 0.0;
    }
}

static void compresses_and_multiplies(const void *context) {
  const compression_case *t = context;
  static double a[M][K], b[N][K];
  static memory host;
  tilebed_handle *handle;
  void *allocation;
  if (tilebed_create(&handle, &(tilebed_options){.device = t->device}) == TILEBED_NO_DEVICE)
    SKIP("%s", tilebed_last_error());
  ASSERT_OK(tilebed_allocate(handle, &allocation, sizeof host));
  memory *on_device = allocation;
  const tilebed_input dense = {on_device->a, t->type, t->layout, .ld = LD};
  ASSERT(tilebed_sparse_bytes(t->type, M, K) <= (int64_t)sizeof host.compressed);

  memset(&host, 0xff, sizeof host);
  fill_sparse(t->type, a);
  for (int i = 0; i < N * K; i++) b[i / K][i % K] = i * i % 7 - 3;
  tb_write_matrix(tb_matrix_view(host.a, t->type, t->layout, LD), M, K, *a);
  tb_write_matrix(tb_matrix_view(host.b, t->type, TILEBED_ROW_MAJOR, LD), N, K, *b);
  ASSERT_OK(tilebed_copy(handle, on_device, &host, sizeof host));
  ASSERT_OK(tilebed_sparse_compress(handle, M, K, dense, on_device->compressed, NULL));
  ASSERT_OK(
      tilebed_sparse_gemm(handle, &(tilebed_problem){M,
                                                     N,
                                                     K,
                                                     {on_device->compressed, .type = t->type},
                                                     {on_device->b, t->type, TILEBED_COLUMN_MAJOR, .ld = LD},
                                                     .d = {on_device->d, .type = TILEBED_F32}}));
  ASSERT_OK(tilebed_copy(handle, host.d, on_device->d, sizeof host.d));
  for (int i = 0; i < M * N; i++) {
    double sum = 0;
    for (int k = 0; k < K; k++) sum += a[i / N][k] * b[i % N][k];
    ASSERT_THAT(host.d[i] == sum, "element %d is %g, not %g", i, host.d[i], sum);
  }

  for (int k = 0; k < 5; k++) a[66][80 + k] = a[67][k] = 1;
  tb_write_matrix(tb_matrix_view(host.a, t->type, t->layout, LD), M, K, *a);
  ASSERT_OK(tilebed_copy(handle, on_device, &host, sizeof host));
  EXPECT_ERROR(tilebed_sparse_compress(handle, M, K, dense, on_device->compressed, NULL),
               TILEBED_INVALID_ARGUMENT, "row 66 has more than");
  EXPECT(strstr(tilebed_last_error(), "columns 80 to 8"));
  tilebed_free(handle, allocation);
  tilebed_destroy(handle);
}

TEST_GENERATOR(sparse_compression) {
  static compression_case cases[][2] = {{{TILEBED_BF16, TILEBED_COLUMN_MAJOR, "sim"}},
                                        {{TILEBED_TF32, TILEBED_ROW_MAJOR, "sim"}},
                                        {{TILEBED_E4M3, TILEBED_ROW_MAJOR, "sim"}},
                                        {{TILEBED_S4, TILEBED_ROW_MAJOR, "sim"}}};
  for (size_t i = 0; i < TB_COUNT(cases); i++) {
    const char *name = tb_type_name(cases[i][0].type);
    cases[i][1] = (compression_case){cases[i][0].type, cases[i][0].layout, "gpu"};
    tb_test_register(&(tb_test){
        .suite = "SparseCompression", .name = name, .run = compresses_and_multiplies, .context = cases[i]});
    tb_test_register(&(tb_test){.suite = "SparseCompressionOnGpu",
                                .name = name,
                                .labels = "unit;gpu",
                                .run = compresses_and_multiplies,
                                .context = cases[i] + 1});
  }
}

TEST(Sparse, a_bad_field_is_named_and_nothing_is_written) {
  fixture f = start("sim:90");
  tilebed_problem p = f.problem;
  EXPECT_EQ(tilebed_sparse_bytes(TILEBED_F32, 1, 1), -1);
  EXPECT_EQ(tilebed_sparse_bytes(TILEBED_F16, INT64_MAX, 1), -1);
  EXPECT_ERROR(tilebed_sparse_gemm(f.handle, &p), TILEBED_INVALID_ARGUMENT, "a.type is f32");
  p.a.type = TILEBED_F16;
  EXPECT_ERROR(tilebed_sparse_gemm(f.handle, &p), TILEBED_INVALID_ARGUMENT, "overlaps a.data");
  EXPECT_ERROR(tilebed_sparse_compress(f.handle, SIDE, SIDE, p.a, f.a, NULL), TILEBED_INVALID_ARGUMENT,
               "compressed overlaps");
  EXPECT_ERROR(tilebed_sparse_compress(f.handle, SIDE, SIDE, p.a, f.d + 4, NULL), TILEBED_INVALID_ARGUMENT,
               "multiple of 64");
  p.a.ld = SIDE;
  EXPECT_ERROR(tilebed_sparse_gemm(f.handle, &p), TILEBED_INVALID_ARGUMENT, "a.ld is set");
  expect_all(f.d, UNTOUCHED);
  finish(&f);
}

#define MMA "SM80_Device_Sparse_Gemm_f16t_f16n_f32t_tensor_op_f32_32x16x64_32x16x64"
#define WGMMA "SM90_Device_Sparse_Gemm_s8t_s8n_s32t_tensor_op_gmma_s32_64x16x128_1x1x1"
#define NIBBLES "SM80_Device_Gemm_s4t_u4n_s4t_tensor_op_s32_16x16x128_16x16x128"

static const tb_kernel_mutant mutants[] = {
    {"sparse_lanes_swap_their_metadata", "exact", MMA, "loader/metadata.h", "lane / 4 * 2 + lane % 2",
     "lane / 4 * 2 + 1 - lane % 2"},
    {"sparse_metadata_is_malformed", "simulator: bad-operand", MMA, "loader/metadata.h", "return metadata;",
     "return metadata >> 2;"},
    {"sparse_metadata_is_not_waited_for", "simulator: mbarrier", WGMMA, "sm90/tma_load.h",
     "{ return TILE_METADATA_BYTES; }", "{ return 0; }"},
    {"sparse_metadata_is_reloaded_in_flight", "simulator: accumulator-in-flight", WGMMA, "sm90/mainloop.h",
     "wgmma_wait_group(0);\n    const stage_metadata metadata = load_stage_metadata(stage_address(r), "
     "self->row);",
     "const stage_metadata metadata = load_stage_metadata(stage_address(r), self->row);\n    "
     "wgmma_wait_group(0);"},
    {"bits_past_the_end_of_k_count", "exact", NIBBLES, "loader/loader.h",
     "keep_low_bits(&elements[i], spare_bits)", "(void)0"},
};

TEST_GENERATOR(sparse_mutants) { tb_register_kernel_mutants(mutants, TB_COUNT(mutants)); }
