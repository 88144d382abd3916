/* Inputs that have broken real GEMM libraries, through the dispatcher. Those about caches, streams, graphs
 * and devices are in cache_test.c and streams_test.c. */
#include "api/handle.h"
#include "base/arithmetic.h"
#include "cli/command.h"
#include "common/shim.h"
#include "reference/numbers.h"
#include "testbed/harness/harness.h"

#include <stdlib.h>

static tilebed_handle *open_handle(void) {
  tilebed_handle *handle;
  ASSERT_OK(tilebed_create(&handle, &(tilebed_options){.device = tb_choose_device(NULL)}));
  return handle;
}

/* ---- Those that the testbed judges ---- */

typedef struct {
  const char *name, *problem;
  bool needs_gpu;
} hard_case;

static const hard_case hard_cases[] = {
    {"offset_wraps_at_32_bits", "m=175000,n=256,k=12288,types=bf16,layouts=tnt,projected=1", true},
    {"batch_stride_wraps", /* 3,221,225,472 elements */
     "m=16,n=16,k=16,types=bf16,batching=strided,count=2,a.gap=3221225216,b.gap=3221225216,d.gap=3221225216",
     false},
    {"batch_of_65536", "m=16,n=16,k=8,batching=strided,count=65536", true},
    {"batch_of_65537", "m=16,n=16,k=8,batching=strided,count=65537", true},
    /* Batches so long that a direct block takes several rounds, on the simulator and on a GPU. */
    {"batch_in_rounds", "m=5,n=7,k=5,types=f16,batching=strided,count=4099,beta=1", false},
    {"long_batch_in_rounds", "m=5,n=7,k=5,types=f16,batching=strided,count=600011,beta=1,projected=1", true},
    {"long_batch_in_rounds_on_tensor_cores",
     "m=33,n=31,k=35,types=f16,batching=strided,count=20011,beta=1,projected=1", true},
    {"n_beyond_the_grid", "m=2,n=16777217,k=2,data=ones", true},
    {"k_is_zero", "m=3,n=3,k=0,beta=1,separate_c=1", false},
    {"zero_times_nan", "m=1,n=1,k=1,data=ones", false},
    {"odd_width_and_wide_stride", "m=1024,n=1953,k=2048,layouts=ntn,b.pad=5967", true},
    {"misaligned_bias", "m=64,n=64,k=64,types=f16,bias=column,vector_offset=1", false},
    {"leading_dimension_is_not_the_shape", "m=4,n=384,k=256,types=e4m3:e4m3:bf16,layouts=tnt,a.pad=128",
     false},
    {"k_residue_is_masked", "m=128,n=128,k=8,types=f16,data=ones,a.pad=56", false},
    {"ragged_m", "m=1752,n=4720,k=584,types=bf16,layouts=nnn", true},
    {"bulk_store_spares_padding", "m=257,n=519,k=333,types=bf16,a.align=16,b.align=16,d.pad=1", false},
    {"bulk_store_is_fenced", "m=4096,n=4096,k=4096,types=bf16,layouts=tnt,projected=1,repeats=499", true},
    {"fused_odd_middle",
     "operation=fused,m=70,n=40,k=50,middle=33,types=f16,layouts=tnt,first.activation=relu", false},
    {"fused_wide_middle",
     "operation=fused,m=10,n=128,k=768,middle=256,types=f16,layouts=tnt,first.activation=relu", false},
    {"fused_too_wide_a_middle", "operation=fused,m=10,n=24,k=40,middle=257,types=s8,layouts=tnt", false},
    {"cube_of_28160", "m=28160,n=28160,k=28160,types=bf16,layouts=tnt,projected=1", true},
};

static void expect_passes(const tb_subject *subject, const tb_problem *problem) {
  static tb_verdict verdict;
  tb_harness *harness;
  ASSERT_OK(tb_harness_open(subject, &harness));
  EXPECT_OK(tb_harness_run(harness, problem, &verdict));
  EXPECT_THAT(verdict.check == TB_PASSED, "%s: %s", tb_check_name(verdict.check), verdict.message);
  tb_harness_close(harness);
}

static void check_hard_case(const void *context) {
  const hard_case *hard = context;
  tilebed_handle *handle = open_handle();
  const bool skipped = hard->needs_gpu && tb_handle_device(handle)->info.simulated;
  tb_subject subject;
  tb_problem problem;
  tb_subject_dispatcher(handle, &subject);
  ASSERT_OK(tb_problem_parse(&subject, hard->problem, &problem));
  if (!skipped) expect_passes(&subject, &problem);
  tilebed_destroy(handle);
  if (skipped) SKIP("too large for the simulator");
}

TEST_GENERATOR(hard_cases) {
  for (size_t i = 0; i < TB_COUNT(hard_cases); i++)
    tb_test_register(&(tb_test){"HardCase", hard_cases[i].name, NULL, NULL, check_hard_case, &hard_cases[i]});
}

/* Every count of k tiles up to past any pipeline's depth, with several tiles for each block. */
TEST(HardCase, stages_need_not_divide_k) {
  tilebed_handle *handle = open_handle();
  const bool simulated = tb_handle_device(handle)->info.simulated;
  tb_subject subject;
  tb_problem problem;
  tb_subject_dispatcher(handle, &subject);
  ASSERT_OK(tb_problem_parse(&subject,
                             simulated ? "m=1280,n=256,k=0,types=bf16,tiling=large,split_k=1"
                                       : "m=4096,n=4096,k=0,types=bf16,tiling=large,split_k=1,projected=1",
                             &problem));
  for (problem.k = 3 * 64; problem.k <= 9 * 64; problem.k += 64) expect_passes(&subject, &problem);
  tilebed_destroy(handle);
}

/* ---- Those with a known answer ---- */

/* A device array of `count` elements. Past `given` they are `rest`. */
static void *upload(tilebed_handle *handle, tilebed_type type, int64_t count, const double *given,
                    int64_t given_count, double rest) {
  double *values = calloc((size_t)count, 2 * sizeof(double)), *stored = values + count;
  ASSERT(values);
  for (int64_t i = 0; i < count; i++) values[i] = i < given_count ? given[i] : rest;
  tb_write_matrix((tb_view){stored, type, .column_stride = 1}, 1, count, values);
  const size_t bytes = (size_t)(count * tb_type_bytes(type));
  void *memory = NULL;
  EXPECT_OK(tilebed_allocate(handle, &memory, bytes));
  EXPECT_OK(tilebed_copy(handle, memory, stored, bytes));
  free(values);
  return memory;
}

static double download(tilebed_handle *handle, tilebed_type type, const void *memory, int64_t index) {
  const int64_t bytes = tb_type_bytes(type);
  double stored, value;
  ASSERT_OK(tilebed_copy(handle, &stored, (const char *)memory + index * bytes, (size_t)bytes));
  tb_read_matrix((tb_view){.data = &stored, .type = type}, 1, 1, &value);
  return value;
}

typedef struct {
  tilebed_type input, output;
  int64_t side, k;
  const double *start; /* of A's first row */
  int64_t start_count;
  double rest;
  int32_t split_k;
} gram;

/* Element (0, 0) of A times its transpose. */
static double first_element(gram g) {
  tilebed_handle *handle = open_handle();
  void *a = upload(handle, g.input, g.side * g.k, g.start, g.start_count, g.rest);
  void *d = upload(handle, g.output, g.side * g.side, NULL, 0, 99);
  EXPECT_OK(tilebed_gemm(handle, &(tilebed_problem){g.side, g.side, g.k, .a = {.data = a, .type = g.input},
                                                    .b = {.data = a, .layout = TILEBED_COLUMN_MAJOR},
                                                    .d = {.data = d, .type = g.output},
                                                    .choice.split_k = g.split_k}));
  const double value = download(handle, g.output, d, 0);
  tilebed_free(handle, a);
  tilebed_free(handle, d);
  tilebed_destroy(handle);
  return value;
}

TEST(HardCase, split_k_sums_in_the_accumulators_type) {
  enum { SLICE = 1024 };
  static const double row[3 * SLICE] = {[0] = 16, [SLICE] = 1, [2 * SLICE] = 1};
  EXPECT(first_element((gram){TILEBED_BF16, TILEBED_BF16, 16, 3 * SLICE, row, 3 * SLICE, .split_k = 3}) ==
         258);
}

TEST(HardCase, s32_never_passes_through_a_float) {
  EXPECT(first_element((gram){TILEBED_U8, TILEBED_S32, 16, 259, .rest = 255}) == 16841475);
}

/* Only the 127 ones that share the large product's chain may be lost. */
TEST(HardCase, fp8_sums_are_promoted) {
  const double sum = first_element((gram){TILEBED_E4M3, TILEBED_F32, 64, 4096, (double[]){256}, 1, 1, 1});
  EXPECT_THAT(sum >= 69631 - 127 && sum <= 69631, "the sum is %g", sum);
}

TEST(HardCase, f16_does_not_overflow_inside_an_f32_sum) {
  EXPECT(first_element((gram){TILEBED_F16, TILEBED_F32, 8, 8, .rest = 128}) == 131072);
}

TEST(HardCase, f32_is_not_tf32) {
  const double sum =
      first_element((gram){TILEBED_F32, TILEBED_F32, 2, 2, (double[]){1.1111111, 2.2222222}, 2, .rest = 1});
  EXPECT_THAT(sum > 6.172838 && sum < 6.172841, "the sum is %.9g", sum);
}

TEST(HardCase, an_empty_group_keeps_no_old_sums) {
  enum { SIDE = 16, ELEMENTS = SIDE * SIDE };
  static const int64_t depths[] = {0, 8, 8, 0, 16};
  tilebed_handle *handle = open_handle();
  void *ones = upload(handle, TILEBED_BF16, ELEMENTS, NULL, 0, 1), *table;
  uint16_t *d = upload(handle, TILEBED_BF16, TB_COUNT(depths) * ELEMENTS, NULL, 0, 99);
  tilebed_group groups[TB_COUNT(depths)];
  for (size_t i = 0; i < TB_COUNT(depths); i++)
    groups[i] = (tilebed_group){ones, ones, .d = d + i * ELEMENTS, .m = SIDE, .n = SIDE, .k = depths[i]};
  ASSERT_OK(tilebed_allocate(handle, &table, sizeof groups));
  ASSERT_OK(tilebed_copy(handle, table, groups, sizeof groups));
  ASSERT_OK(tilebed_gemm(handle, &(tilebed_problem){.a.type = TILEBED_BF16,
                                                    .batch = {TILEBED_GROUPED, TB_COUNT(groups), table}}));
  for (int64_t i = 0; i < (int64_t)TB_COUNT(depths) * ELEMENTS; i++) {
    const int64_t depth = depths[i / ELEMENTS];
    ASSERT(download(handle, TILEBED_BF16, d, i) == (double)depth);
  }
  tilebed_free(handle, ones);
  tilebed_free(handle, d);
  tilebed_free(handle, table);
  tilebed_destroy(handle);
}
