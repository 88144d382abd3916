/* The public calls: arguments, choices and plans. */
#include "base/arithmetic.h"
#include "config/config.h"
#include "unit/api/fixture.h"

#include <string.h>
#include <tilebed/sparse.h>

/* The fixture's problem with the given assignments to `p` is refused with `message`. */
#define EXPECT_REFUSED(message, ...)                                             \
  do {                                                                           \
    tilebed_problem p = f.problem;                                               \
    __VA_ARGS__;                                                                 \
    EXPECT_ERROR(tilebed_gemm(f.handle, &p), TILEBED_INVALID_ARGUMENT, message); \
  } while (0)

TEST(Api, names_the_bad_field_and_leaves_d_alone) {
  fixture f = start("sim");
  const double half = 0.5;
  EXPECT_ERROR(tilebed_gemm(NULL, &f.problem), TILEBED_INVALID_ARGUMENT, "handle is NULL");
  EXPECT_ERROR(tilebed_gemm(f.handle, NULL), TILEBED_INVALID_ARGUMENT, "problem is NULL");
  EXPECT_REFUSED("a.data is NULL", p.a.data = NULL);
  EXPECT_REFUSED("d.data is NULL", p.d.data = NULL);
  EXPECT_REFUSED("c.data is NULL", p.beta = &half);
  EXPECT_REFUSED("multiple of 4 bytes", p.b.data = (char *)f.b + 2);
  EXPECT_REFUSED("n is -1", p.n = -1);
  EXPECT_REFUSED("b.ld is 7, but must be at least 8", p.b.ld = 7);
  EXPECT_REFUSED("d.ld is -8", p.d.ld = -8);
  EXPECT_REFUSED("d.data would overflow", p.m = INT64_MAX / 2);
  EXPECT_REFUSED("a.data would overflow", p.a.ld = INT64_MAX);
  EXPECT_REFUSED("d.data overlaps a.data", p.a.data = f.d - 1);
  EXPECT_REFUSED("d.data overlaps c.data", p.beta = &half, p.c.data = f.d + 1);
  EXPECT_REFUSED("d.data overlaps bias", p.bias.data = f.d);
  EXPECT_REFUSED("workspace overlaps", p.workspace = f.a, p.workspace_bytes = 256);
  EXPECT_REFUSED("workspace is NULL", p.workspace_bytes = 256);
  EXPECT_REFUSED("a.type is 99", p.a.type = (tilebed_type)99);
  EXPECT_REFUSED("b.type is f16", p.b.type = TILEBED_F16);
  EXPECT_REFUSED("d.type is s8", p.d.type = TILEBED_S8);
  EXPECT_REFUSED("accumulator is f16", p.accumulator = TILEBED_F16);
  EXPECT_REFUSED("bias.type is f16", p.bias = (tilebed_vector){.data = f.spare, .type = TILEBED_F16});
  EXPECT_REFUSED("alpha and device_alpha", p.alpha = &half, p.device_alpha = f.spare);
  EXPECT_REFUSED("alpha is 0.5", p.a.type = TILEBED_S32, p.alpha = &half);
  EXPECT_REFUSED("scale_a is set", p.a.type = TILEBED_S32, p.scale_a.data = f.spare);
  EXPECT_REFUSED("activation is GELU", p.a.type = TILEBED_S32, p.activation = TILEBED_GELU);
  EXPECT_REFUSED("batch.count is 2", p.batch.count = 2);
  EXPECT_REFUSED("d.batch_stride", p.batch = (tilebed_batch){.kind = TILEBED_STRIDED, .count = 2});
  EXPECT_REFUSED("batch.groups is NULL", p.batch = (tilebed_batch){.kind = TILEBED_GROUPED, .count = 2});
  EXPECT_REFUSED("nearest legal name",
                 p.choice.kernel = "SM80_Device_Gemm_f32n_f32t_f32t_simt_f32_64x64x8_48x32x1");
  EXPECT_REFUSED("multiplies f64", p.choice.kernel = "SM80_Device_Gemm_f64n_f64t_f64t_simt_f64_32x32x8");
  EXPECT_REFUSED("batch.kind", p.choice.kernel = "SM80_Device_GemmArray_f32n_f32t_f32t_simt_f32_32x32x8");
  EXPECT_REFUSED("workspace_bytes is 256, but the problem needs", p.choice.stream_k = true,
                 p.workspace = f.spare, p.workspace_bytes = 256,
                 p.choice.kernel = "SM80_Device_Gemm_f32t_f32t_f32t_simt_f32_32x32x4");
  expect_all(f.d, UNTOUCHED);
  finish(&f);
}

TEST(Api, needs_no_pointer_that_it_will_not_use) {
  fixture f = start("sim");
  EXPECT_OK(tilebed_gemm(f.handle, &(tilebed_problem){.m = 0, .n = SIDE, .k = SIDE}));
  EXPECT_OK(tilebed_gemm(f.handle,
                         &(tilebed_problem){.m = SIDE, .n = SIDE, .k = SIDE, .batch.kind = TILEBED_ARRAY}));
  EXPECT_OK(tilebed_gemm(
      f.handle, &(tilebed_problem){.m = SIDE, .n = SIDE, .k = SIDE, .alpha = &(double){0}, .d.data = f.d}));
  expect_all(f.d, 0);
  finish(&f);
}

TEST(Api, multiplies_blocks_of_one_matrix) {
  fixture f = start("sim");
  const int half = SIDE / 2; /* the trailing update of an LU factorisation, on a matrix of ones */
  const tilebed_problem p = {.m = half,
                             .n = half,
                             .k = half,
                             .alpha = &(double){-1},
                             .beta = &(double){1},
                             .a = {.data = f.a + half * SIDE, .ld = SIDE},
                             .b = {.data = f.a + half, .ld = SIDE},
                             .c = {.data = f.a + half * SIDE + half, .ld = SIDE},
                             .d = {.data = f.a + half * SIDE + half, .ld = SIDE}};
  ASSERT_OK(tilebed_gemm(f.handle, &p));
  for (int i = 0; i < AREA; i++) EXPECT_EQ(f.a[i], i / SIDE >= half && i % SIDE >= half ? 1 - half : 1);
  finish(&f);
}

TEST(Api, runs_a_forced_kernel_or_fails) {
  fixture f = start("sim:75");
  tilebed_plan *plan;
  f.problem.choice.kernel = "SM80_Device_Gemm_f32t_f32t_f32t_simt_f32_32x32x8_16x32x1";
  EXPECT_ERROR(tilebed_gemm(f.handle, &f.problem), TILEBED_UNSUPPORTED, "needs SM80");
  f.problem.choice.kernel = "SM70_Device_Gemm_f32t_f32n_f32n_simt_f32_32x32x8_16x32x1"; /* in other layouts */
  ASSERT_OK(tilebed_plan_create(f.handle, &f.problem, &plan));
  const tilebed_plan_info info = tilebed_plan_describe(plan);
  EXPECT_STREQ(info.kernel, f.problem.choice.kernel);
  EXPECT_CONTAINS(info.reason, "A is read in place and B is transposed first");
  EXPECT_EQ(info.launches, 2);
  ASSERT_OK(tilebed_plan_run(plan, NULL));
  expect_all(f.d, 2 * SIDE);
  tilebed_plan_destroy(plan);
  finish(&f);
}

TEST(Api, a_plan_keeps_its_scalars_and_takes_new_pointers) {
  fixture f = start("sim");
  double alpha = 3;
  tilebed_plan *plan;
  f.problem.alpha = &alpha;
  ASSERT_OK(tilebed_plan_create(f.handle, &f.problem, &plan));
  expect_all(f.d, UNTOUCHED);
  alpha = 100;
  ASSERT_OK(tilebed_plan_run(plan, &(tilebed_operands){.a = f.b, .b = f.b, .d = f.spare + 1}));
  expect_all(f.spare + 1, 3 * 4 * SIDE);
  EXPECT_ERROR(tilebed_plan_run(plan, &(tilebed_operands){.a = f.a, .b = f.b, .d = f.a}),
               TILEBED_INVALID_ARGUMENT, "overlaps");
  tilebed_plan_destroy(plan);
  finish(&f);
}

TEST(Api, a_grouped_plan_refuses_new_matrices_and_takes_a_new_stream) {
  fixture f = start("sim");
  tilebed_group *group = (tilebed_group *)f.spare;
  *group = (tilebed_group){f.a, f.b, NULL, f.d, SIDE, SIDE, SIDE, 0, 0, 0, 0};
  f.problem.batch = (tilebed_batch){TILEBED_GROUPED, 1, group};
  tilebed_plan *plan;
  ASSERT_OK(tilebed_plan_create(f.handle, &f.problem, &plan));
  EXPECT_ERROR(tilebed_plan_run(plan, &(tilebed_operands){.a = f.a, .b = f.a, .d = f.b}),
               TILEBED_INVALID_ARGUMENT, "batch.groups");
  expect_all(f.d, UNTOUCHED);
  ASSERT_OK(tilebed_plan_run(plan, &(tilebed_operands){.stream = NULL}));
  expect_all(f.d, 2 * SIDE);
  tilebed_plan_destroy(plan);
  finish(&f);
}

TEST(Api, reports_a_mistake_in_an_epilogue_at_the_callers_line) {
  fixture f = start("sim");
  f.problem.epilogue.source = "const scalar y = x + 1;\nreturn y + missing;";
  EXPECT_ERROR(tilebed_gemm(f.handle, &f.problem), TILEBED_COMPILE_ERROR, "epilogue(2)");
  expect_all(f.d, UNTOUCHED);
  f.problem.epilogue = (tilebed_epilogue){"return x + ((const float *)data)[row * 8 + column];", f.b};
  ASSERT_OK(tilebed_gemm(f.handle, &f.problem));
  expect_all(f.d, 2 * SIDE + 2);
  finish(&f);
}

TEST(Api, never_exchanges_a_and_b_for_an_operation_that_cannot) {
  fixture f = start("sim:80");
  f.problem.m = f.problem.n = 1;
  f.problem.a = (tilebed_input){.data = f.spare, .type = TILEBED_F16};
  f.problem.d = (tilebed_output){.data = f.a, .layout = TILEBED_COLUMN_MAJOR};
  f.problem.alpha = &(double){0};
  f.problem.choice.kernel = "SM80_Device_Sparse_Gemm_f16t_f16n_f16t_tensor_op_f32_64x64x64_32x32x64";
  EXPECT_ERROR(tilebed_sparse_gemm(f.handle, &f.problem), TILEBED_UNSUPPORTED, "must have the layout of D");
  finish(&f);
}

TEST(Api, a_copy_stays_inside_a_simulated_allocation) {
  fixture f = start("sim");
  char host[2048] = {0}, *memory;
  ASSERT_OK(tilebed_allocate(f.handle, (void **)&memory, 1024));
  EXPECT_OK(tilebed_copy(f.handle, memory + 24, host, 1000));
  EXPECT_ERROR(tilebed_copy(f.handle, memory + 24, host, 1001), TILEBED_INVALID_ARGUMENT,
               "`to` has only 1000");
  EXPECT_ERROR(tilebed_copy(f.handle, host, memory, 2048), TILEBED_INVALID_ARGUMENT, "`from` has only 1024");
  tilebed_free(f.handle, memory);
  finish(&f);
}

static void count_name(const char *name, void *count) {
  EXPECT_THAT(strncmp(name, "SM70", 4) == 0 || strncmp(name, "SM75", 4) == 0, "%s is listed for SM75", name);
  ++*(int *)count;
}

TEST(Api, lists_the_kernels_of_its_own_device) {
  fixture f = start("sim:75");
  int count = 0;
  tilebed_list_kernels(f.handle, count_name, &count);
  EXPECT(count > 100);
  finish(&f);
}
