/* The harness's checks on a device, for the types and features that a host SGEMM lacks. The subject is the
 * dispatcher, with its problem falsified or its result damaged. */
#include "base/arithmetic.h"
#include "cli/command.h"
#include "common/shim.h"
#include "testbed/harness/harness.h"

typedef struct {
  const char *name, *problem;
  void (*before)(tilebed_problem *args);
  void (*after)(const tilebed_problem *args);
  tb_check check;
  const char *message;
} sabotage;

static tilebed_handle *handle;
static void *truncated; /* a copy of A */

static void flip_bit(const void *memory, int64_t byte) {
  unsigned char value;
  EXPECT_OK(tilebed_copy(handle, &value, (const char *)memory + byte, 1));
  value ^= 1;
  EXPECT_OK(tilebed_copy(handle, (char *)memory + byte, &value, 1));
}

/* The problems that use this have a row-major D. */
static void nudge_last_element(const tilebed_problem *p) {
  const int64_t last = TB_MAX(p->batch.count - 1, 0) * p->d.batch_stride + (p->m - 1) * p->d.ld + p->n - 1;
  flip_bit(p->d.data, last * tb_type_bytes(p->d.type) + (p->d.type == TILEBED_F32 ? 2 : 0));
}

static void nudge_on_third_run(const tilebed_problem *p) {
  static int runs;
  if (++runs % 3 == 0) nudge_last_element(p);
}

static void write_padding(const tilebed_problem *p) {
  flip_bit(p->d.data, (p->d.ld + p->n) * tb_type_bytes(p->d.type));
}
static void write_bias(const tilebed_problem *p) { flip_bit(p->bias.data, 0); }
static void write_past_workspace(const tilebed_problem *p) {
  flip_bit(p->workspace, (int64_t)p->workspace_bytes);
}
static void drop_last_product(tilebed_problem *p) { p->batch.count--; }
static void drop_last_k(tilebed_problem *p) { p->k--; }
/* Without a preset, a small problem may get a direct kernel, which sums in f32 all the same. */
static void sum_in_f16(tilebed_problem *p) {
  p->accumulator = TILEBED_F16, p->choice.tiling = TILEBED_TILING_SMALL;
}
static void use_tf32(tilebed_problem *p) { p->a.type = p->b.type = TILEBED_TF32; }
/* The problem that uses this has a packed A. */
static void truncate_a(tilebed_problem *p) {
  uint32_t bits[20 * 40];
  void *copy = NULL;
  EXPECT_OK(tilebed_copy(handle, bits, p->a.data, sizeof bits));
  for (size_t i = 0; i < TB_COUNT(bits); i++) bits[i] &= ~0x1fffu;
  ASSERT_OK(tilebed_allocate(handle, &copy, sizeof bits));
  EXPECT_OK(tilebed_copy(handle, copy, bits, sizeof bits));
  p->a.data = truncated = copy;
}

static void read_as_unsigned(tilebed_problem *p) { p->b.type = TILEBED_U8; }
static void bias_by_column(tilebed_problem *p) { p->bias.axis = TILEBED_PER_COLUMN; }
static void one_scale_for_all(tilebed_problem *p) { p->scale_b.axis = TILEBED_PER_TENSOR; }
static void use_erf(tilebed_problem *p) { p->activation = TILEBED_GELU; }
static void use_silu(tilebed_problem *p) { p->activation = TILEBED_SILU; }
static void alpha_for_beta(tilebed_problem *p) { p->device_beta = p->device_alpha; }

static void alpha_in_f32(tilebed_problem *p) {
  static double alpha;
  alpha = (float)*p->alpha;
  p->alpha = &alpha;
}

#define SMALL "m=20,n=20,k=40,"
static const sabotage sabotages[] = {
    {"one_unit_in_a_bf16_result", SMALL "types=bf16,data=uniform", NULL, nudge_last_element, TB_CHECK_BOUND,
     "D(19, 19)"},
    {"one_unit_in_the_last_product", SMALL "types=s8,batching=strided,count=5", NULL, nudge_last_element,
     TB_CHECK_EXACT, "of product 4"},
    {"a_later_run", SMALL "repeats=2", NULL, nudge_on_third_run, TB_CHECK_REPEAT, "1 of 400"},
    {"padding", SMALL "d.pad=1", NULL, write_padding, TB_CHECK_GUARD, "1 * ld + 20"},
    {"padding_far_away", "m=3,n=20,k=8,d.pad=3000000000", NULL, write_padding, TB_CHECK_GUARD,
     "padding of D"},
    {"the_bias", SMALL "bias=row", NULL, write_bias, TB_CHECK_INPUT, "the bias"},
    {"past_the_workspace", "m=20,n=20,k=4999,split_k=24,workspace=1", NULL, write_past_workspace,
     TB_CHECK_GUARD, "after the workspace"},
    {"a_missing_group", SMALL "batching=grouped,count=1", drop_last_product, NULL, TB_CHECK_UNWRITTEN,
     "400 of 400"},
    {"a_missing_pointer", SMALL "batching=array,count=4", drop_last_product, NULL, TB_CHECK_UNWRITTEN,
     "of product 3"},
    {"a_missing_term_in_fp8", SMALL "types=e4m3", drop_last_k, NULL, TB_CHECK_EXACT, ""},
    {"f16_sums_behind_an_f16_result", SMALL "types=f16,data=uniform", sum_in_f16, NULL, TB_CHECK_BOUND, ""},
    {"tf32_for_f32", SMALL "data=wide_a", use_tf32, NULL, TB_CHECK_EXACT, ""},
    {"truncated_tf32", SMALL "types=tf32", truncate_a, NULL, TB_CHECK_EXACT, ""},
    {"u8_for_s8", SMALL "types=s8:s8:s32", read_as_unsigned, NULL, TB_CHECK_EXACT, ""},
    {"f32_alpha_for_f64", SMALL "types=f64,alpha=0.1", alpha_in_f32, NULL, TB_CHECK_BOUND, ""},
    {"the_wrong_axis", SMALL "bias=row", bias_by_column, NULL, TB_CHECK_EXACT, ""},
    {"the_wrong_scale", SMALL "scale_b=column", one_scale_for_all, NULL, TB_CHECK_EXACT, ""},
    {"the_wrong_activation", SMALL "activation=gelu", use_silu, NULL, TB_CHECK_BOUND, ""},
    {"the_wrong_gelu", SMALL "activation=gelu_tanh,data=uniform", use_erf, NULL, TB_CHECK_BOUND, ""},
    {"the_wrong_device_scalar", SMALL "beta=2,device_scalars=1", alpha_for_beta, NULL, TB_CHECK_EXACT, ""},
    {"one_element_by_projection", "m=70,n=333,k=700,types=bf16,beta=1,projected=1", NULL, nudge_last_element,
     TB_CHECK_PROJECTION, "1 of D's 70 rows"},
    {"the_last_product_by_projection", SMALL "types=u8,batching=strided,count=9,b.spacing=shared,projected=1",
     NULL, nudge_last_element, TB_CHECK_PROJECTION, "row 19 of product 8"},
    {"a_later_run_by_projection", SMALL "beta=-1,separate_c=1,repeats=4,projected=1", NULL,
     nudge_on_third_run, TB_CHECK_PROJECTION, "after run 3"},
    {"a_missing_term_by_projection", "m=300,n=9,k=500,types=e5m2,projected=1", drop_last_k, NULL,
     TB_CHECK_PROJECTION, ""},
};

static tilebed_status run_sabotaged(const tilebed_problem *given, void *context) {
  const sabotage *s = context;
  tilebed_problem args = *given;
  if (s->before) s->before(&args);
  TB_TRY(tilebed_gemm(handle, &args));
  if (s->after) s->after(&args);
  return TILEBED_OK;
}

static const tb_verdict *verdict_on(const tb_subject *subject, const char *text) {
  static tb_verdict verdict;
  tb_problem problem;
  tb_harness *harness;
  ASSERT_OK(tb_problem_parse(subject, text, &problem));
  ASSERT_OK(tb_harness_open(subject, &harness));
  EXPECT_OK(tb_harness_run(harness, &problem, &verdict));
  tb_harness_close(harness);
  return &verdict;
}

static void expect_noticed(const void *context) {
  const sabotage *s = context;
  ASSERT_OK(tilebed_create(&handle, &(tilebed_options){.device = tb_choose_device(NULL)}));
  tb_subject subject;
  tb_subject_dispatcher(handle, &subject);
  EXPECT_STREQ(verdict_on(&subject, s->problem)->message, "");
  subject.declared.run = run_sabotaged;
  subject.declared.context = (void *)s;
  const tb_verdict *verdict = verdict_on(&subject, s->problem);
  EXPECT_STREQ(tb_check_name(verdict->check), tb_check_name(s->check));
  EXPECT_CONTAINS(verdict->message, s->message);
  if (truncated) tilebed_free(handle, truncated);
  truncated = NULL;
  tilebed_destroy(handle);
}

TEST_GENERATOR(sabotages) {
  for (size_t i = 0; i < TB_COUNT(sabotages); i++)
    tb_test_register(
        &(tb_test){"HarnessNotices", sabotages[i].name, NULL, "mutant", expect_noticed, &sabotages[i]});
}
