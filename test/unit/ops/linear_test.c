/* tilebed_linear's arguments and choices, and other people's layers as subjects. */
#include "common/shim.h"
#include "linear/args.h"
#include "testbed/harness/harness.h"
#include "testbed/sweep/sweep.h"

#include <stdio.h>
#include <string.h>

/* Nothing here launches a kernel, so the addresses are made up. */
static void *address(uintptr_t number) { return (void *)(number << 36); }

static tilebed_linear_problem narrow_layer(void) {
  return (tilebed_linear_problem){.m = 8,
                                  .n = 256,
                                  .k = 512,
                                  .x.data = address(1),
                                  .w = {address(2), TILEBED_U4, .scales = {address(3), 1, 128}},
                                  .y.data = address(4)};
}

static tilebed_status describe(const char *device, const tilebed_linear_problem *problem,
                               tilebed_plan_info *info) {
  tilebed_handle *handle;
  ASSERT_OK(tilebed_create(&handle, &(tilebed_options){.device = device}));
  const tilebed_status status = tilebed_linear_describe(handle, problem, info);
  tilebed_destroy(handle);
  return status;
}

#define EXPECT_REFUSAL(change, part)                                                             \
  do {                                                                                           \
    tilebed_linear_problem p = narrow_layer();                                                   \
    change;                                                                                      \
    EXPECT_ERROR(tb_linear_args_make(&p, &(tb_linear_args){0}), TILEBED_INVALID_ARGUMENT, part); \
  } while (0)

TEST(Linear, a_bad_argument_is_named) {
  EXPECT_REFUSAL(p.k = 0, "k is 0");
  EXPECT_REFUSAL(p.m = INT64_MAX, "m is");
  EXPECT_REFUSAL(p.k = 511, "must be even");
  EXPECT_REFUSAL(p.k = 520, "must be a multiple of 16: pad the rows");
  EXPECT_REFUSAL(p.x.type = (tilebed_type)99, "x.type is no type");
  EXPECT_REFUSAL(p.x.type = TILEBED_E4M3, "w.type is u4, but must be x's");
  EXPECT_REFUSAL(p.x.data = (char *)address(1) + 2, "x.data is");
  EXPECT_REFUSAL(p.x.scales.data = address(5), "only an e4m3 x takes scales");
  EXPECT_REFUSAL(p.x.indices = address(5), "x.rows is 0");
  EXPECT_REFUSAL(p.w.data = NULL, "w.data is NULL");
  EXPECT_REFUSAL(p.w.scales.block_columns = 48, "blocks of 1 x 48");
  EXPECT_REFUSAL(p.w.scales.ld = 3, "w.scales.ld is 3");
  EXPECT_REFUSAL(p.w.scales.ld = INT32_MAX, "less than 2^31");
  EXPECT_REFUSAL(p.w.zero_point = 16, "w.zero_point is 16");
  EXPECT_REFUSAL(p.w.type = TILEBED_E2M1, "1 x 32 for e2m1");
  EXPECT_REFUSAL(p.w.format = TILEBED_WEIGHTS_AWQ, "w.zeros");
  EXPECT_REFUSAL(p.w.format = TILEBED_WEIGHTS_COMPRESSED_TENSORS, "through tilebed_linear_pack");
  EXPECT_REFUSAL(p.y.data = address(1), "y.data overlaps x.data");
  EXPECT_REFUSAL(p.y.amax = address(5), "y.type is not e4m3");
  EXPECT_REFUSAL(p.experts.count = 3, "exactly one of");
  EXPECT_REFUSAL(p.experts = ((tilebed_experts){3, .counts = address(5)}), "multiple of experts.count");
  EXPECT_REFUSAL(p.experts.count = TILEBED_MOST_EXPERTS + 1, "experts.count is");
}

TEST(Linear, an_empty_layer_needs_no_memory) {
  tilebed_plan_info info;
  ASSERT_OK(describe("sim", &(tilebed_linear_problem){.n = 8, .k = 8}, &info));
  EXPECT_EQ(info.launches, 0);
}

TEST(Linear, a_device_or_a_named_kernel_that_cannot_serve_says_why) {
  tilebed_linear_problem p = narrow_layer();
  tilebed_plan_info info;
  EXPECT_ERROR(describe("sim:75", &p, &info), TILEBED_UNSUPPORTED, "needs SM80");
  p.kernel = "SM90_Device_Linear_bf16t_s4n_bf16t_tensor_op_gmma_f32_16x64x128";
  EXPECT_ERROR(describe("sim", &p, &info), TILEBED_UNSUPPORTED, "a W of u4");
  p.kernel = "SM90_Device_Linear_bf16t_u4n_bf16t_tensor_op_gmma_f32_16x64x128";
  p.gating = TILEBED_GATE_STACKED;
  EXPECT_ERROR(describe("sim", &p, &info), TILEBED_UNSUPPORTED, "a gated layer needs");
  p.kernel = "SM90_Device_Linear_bf16t_s8n_bf16t_tensor_op_gmma_f32_16x64x64";
  EXPECT_ERROR(describe("sim", &p, &info), TILEBED_INVALID_ARGUMENT, "the nearest legal name");
}

/* The most demanding layers, on the devices with the least shared memory. */
TEST(Linear, every_architecture_has_a_kernel_and_its_name_can_be_forced) {
  static const char *const devices[] = {"sim:80", "sim:86", "sim:89", "sim:90", "sim:120"};
  for (size_t i = 0; i < sizeof devices / sizeof *devices; i++) {
    tilebed_linear_problem p = narrow_layer();
    tilebed_plan_info chosen, forced;
    char name[TB_NAME_BYTES];
    p.m = 4096, p.gating = TILEBED_GATE_INTERLEAVED, p.x.indices = address(5), p.x.rows = 9;
    p.w.type = TILEBED_U8, p.w.scales.block_columns = 32, p.w.zeros = address(6);
    p.y.type = TILEBED_E4M3, p.y.scales = (tilebed_scales){address(7), 1, .block_columns = 128};
    p.experts = (tilebed_experts){TILEBED_MOST_EXPERTS, .ends = address(8)};
    ASSERT_OK(describe(devices[i], &p, &chosen));
    snprintf(name, sizeof name, "%s", chosen.kernel);
    p.kernel = name;
    ASSERT_OK(describe(devices[i], &p, &forced));
    EXPECT_STREQ(forced.kernel, name);
  }
}

TEST(Linear, packing_takes_the_codes_and_the_scales_and_no_more) {
  const tilebed_linear_problem p = narrow_layer();
  size_t bytes;
  ASSERT_OK(tilebed_linear_packed_bytes(&p, &bytes));
  EXPECT_EQ(bytes, p.n * p.k / 2 + p.n * p.k / 128 * 2);
}

TEST(Linear, packing_overwrites_nothing_that_it_reads) {
  tilebed_handle *handle;
  ASSERT_OK(tilebed_create(&handle, &(tilebed_options){.device = "sim"}));
  tilebed_linear_problem p = narrow_layer();
  p.w.zeros = address(5), p.w.expert_stride = 2; /* which one matrix ignores */
  static const char *const names[] = {[2] = "w.data", [3] = "w.scales.data", [5] = "w.zeros"};
  for (uintptr_t i = 0; i < sizeof names / sizeof *names; i++)
    if (names[i])
      EXPECT_ERROR(tilebed_linear_pack(handle, &p, (char *)address(i) + 64, &p.w), TILEBED_INVALID_ARGUMENT,
                   names[i]);
  tilebed_destroy(handle);
}

TEST(Linear, packed_weights_serve_only_the_layer_that_they_were_packed_for) {
  tilebed_handle *handle;
  ASSERT_OK(tilebed_create(&handle, &(tilebed_options){.device = "sim"}));
  tilebed_linear_problem layer = narrow_layer();
  layer.n = 0; /* so that nothing is read */
  tilebed_weights packed;
  ASSERT_OK(tilebed_linear_pack(handle, &layer, NULL, &packed));
  layer.w = packed;
  ASSERT_OK(tilebed_linear(handle, &layer));
  tilebed_destroy(handle);
  EXPECT_REFUSAL((p = layer, p.n = 64), "packed for another");
  EXPECT_REFUSAL((p = layer, p.x.type = TILEBED_F16), "packed for another");
  EXPECT_REFUSAL((p = layer, p.w.scales.block_columns = 64), "packed for another");
}

/* ---- A subject on the host: bf16 times s8, with a scale for each row ---- */

static float widened(uint16_t bf16) {
  float value;
  memcpy(&value, &(uint32_t){(uint32_t)bf16 << 16}, sizeof value);
  return value;
}

/* With a context, it takes each row's scale from the row before. */
static tilebed_status run_on_host(const tilebed_linear_problem *p, void *is_faulty) {
  const uint16_t *x = p->x.data, *scales = p->w.scales.data;
  const int8_t *w = p->w.data;
  for (int64_t i = 0; i < p->m; i++)
    for (int64_t j = 0; j < p->n; j++) {
      float sum = 0;
      for (int64_t l = 0; l < p->k; l++) sum += widened(x[i * p->x.ld + l]) * (float)w[j * p->w.ld + l];
      ((float *)p->y.data)[i * p->y.ld + j] = sum * widened(scales[(j - (is_faulty && j)) * p->w.scales.ld]);
    }
  return TILEBED_OK;
}

static tb_check first_failure(void *context) {
  const tilebed_linear_subject layer = {run_on_host, .w_scaling = TILEBED_SCALED_BY_ROW};
  const tilebed_subject declared = {
      TILEBED_SUBJECT_VERSION, .context = context, .a = TILEBED_BF16, .b = TILEBED_S8,
      .d = TILEBED_F32,        .tile_m = 8,        .tile_n = 16,      .tile_k = 32,
      .linear = &layer};
  static tb_verdict verdict;
  tb_subject subject;
  tb_harness *harness;
  ASSERT_OK(tb_subject_foreign(&declared, NULL, &subject));
  ASSERT_OK(tb_harness_open(&subject, &harness));
  verdict.check = TB_PASSED;
  for (int64_t i = 0; i < tb_sweep_length(&subject, TB_QUICK) && verdict.check == TB_PASSED; i++) {
    const tb_problem problem = tb_sweep_problem(&subject, TB_QUICK, 1, i);
    ASSERT_OK(tb_problem_check(&subject, &problem));
    ASSERT_OK(tb_harness_run(harness, &problem, &verdict));
  }
  tb_harness_close(harness);
  return verdict.check;
}

TEST(Linear, a_subject_that_scales_its_sums_passes_and_one_with_the_wrong_scales_fails) {
  EXPECT_EQ(first_failure(NULL), TB_PASSED);
  EXPECT_EQ(first_failure(&(int){1}), TB_CHECK_EXACT);
}
