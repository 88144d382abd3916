/* Two products back to back: the public calls, the references, and mutants. */
#include "reference/b2b.h"
#include "unit/api/fixture.h"
#include "unit/mutants/kernel_mutant.h"
#include "unit/ops/host_op.h"
#include "unit/project/example.h"
#include "unit/reference/stage.h"
#include "unit/testbed/rejection.h"

#include <string.h>

static void expect_b2b_launches(tilebed_handle *handle, const tilebed_b2b_problem *problem, int launches) {
  tilebed_plan *plan;
  ASSERT_OK(tilebed_b2b_plan_create(handle, problem, &plan));
  const tilebed_plan_info info = tilebed_plan_describe(plan);
  EXPECT_EQ(info.launches, launches);
  EXPECT_EQ(strstr(info.kernel, "B2bGemm") != NULL, launches == 1);
  EXPECT_EQ(strstr(info.reason, "two launches") != NULL, launches == 2);
  tilebed_plan_destroy(plan);
}

TEST(Api, fuses_a_middle_of_up_to_256_and_says_when_it_does_not) {
  fixture f = start("sim");
  void *weights;
  ASSERT_OK(tilebed_allocate(f.handle, &weights, sizeof(uint16_t[264][SIDE])));
  const tilebed_input b = {.data = weights, .layout = TILEBED_COLUMN_MAJOR};
  tilebed_b2b_problem p = {
      .first = {.m = SIDE, .n = 256, .k = SIDE, .a = {.data = f.a, .type = TILEBED_F16}, .b = b},
      .second = {.n = SIDE, .b = b, .d.data = f.d}};
  expect_b2b_launches(f.handle, &p, 1);
  p.first.n = 264;
  expect_b2b_launches(f.handle, &p, 2);
  p.second.b.ld = 3;
  EXPECT_ERROR(tilebed_b2b_gemm(f.handle, &p), TILEBED_INVALID_ARGUMENT, "second.b.ld is 3");
  p.second.b.ld = 0, p.first.d.data = f.spare;
  EXPECT_ERROR(tilebed_b2b_gemm(f.handle, &p), TILEBED_INVALID_ARGUMENT, "first.d.data is set");
  p.first.d.data = NULL, p.second.d.data = f.a;
  EXPECT_ERROR(tilebed_b2b_gemm(f.handle, &p), TILEBED_INVALID_ARGUMENT, "overlaps first.a.data");
  tilebed_free(f.handle, weights);
  finish(&f);
}

TEST(Example, fused) {
  const tb_shell_result result = tb_run_example("fused");
  EXPECT_EXIT(result, 0, "passed  SM");
  EXPECT_CONTAINS(result.output, "B2bGemm_f16t");
  EXPECT_CONTAINS(result.output, "B2bGemm_s8t");
}

/* ---- The references ---- */

/* The two Bs lie in host[1] and host[2], and the second product adds beta D. */
static void run_both_b2b(tb_stage *s, tb_reference_b2b p) {
  tb_send_stage(s);
  for (int on_host = 0; on_host < 2; on_host++) {
    tb_view *views[] = {&p.first.a, &p.first.b, &p.second.b, &p.second.d};
    for (int i = 0; i < 4; i++) views[i]->data = on_host ? s->host[i] : s->device[i];
    p.first.c = p.second.c = p.second.d;
    ASSERT(on_host ? tb_host_b2b(&p) : tb_device_b2b(&s->reference, &p) == TILEBED_OK);
  }
  tb_expect_agreement(s, p.first.a.type, p.second.d.type);
}

/* The middle is (2049, 2048, -7) before ReLU and rounding, and the second product takes differences. */
TEST(Reference, back_to_back_rounds_and_rectifies_the_middle) {
  tb_stage *s = tb_open_stage();
  const tb_view a = {s->host[0], TILEBED_F16, 2, .column_stride = 1},
                first = {s->host[1], TILEBED_F16, 3, .column_stride = 1};
  const tb_view second = {s->host[2], TILEBED_F16, 3, .column_stride = 1},
                d = tb_view_of_doubles(s->host[3], 3);
  tb_write_matrix(a, 1, 2, (double[]){2048, 1});
  tb_write_matrix(first, 2, 3, (double[]){1, 1, 0, 1, 0, -7});
  tb_write_matrix(second, 3, 3, (double[]){1, 0, 2, -1, -1, -1, 5, 5, 5});
  run_both_b2b(s, (tb_reference_b2b){{1, 3, 2, a, first, .alpha = 1, .relu = true},
                                     {.n = 3, .b = second, .d = d, .alpha = 0.5, .relu = true}});
  EXPECT(s->host[3][0] == 0 && s->host[3][1] == 0 && s->host[3][2] == 1024);
}

TEST(Reference, host_and_device_agree_back_to_back) {
  static const tilebed_type types[] = {TILEBED_F16, TILEBED_BF16, TILEBED_S8};
  tb_stage *s = tb_open_stage();
  tb_random random = tb_random_from(2, 0);
  for (int round = 0; round < 9; round++) {
    const tilebed_type type = types[round % 3];
    const int64_t m = tb_random_between(&random, 1, 9), n = tb_random_between(&random, 1, 70);
    const int64_t k = tb_random_between(&random, 0, 20), middle = tb_random_between(&random, 0, 70);
    const double alpha = type == TILEBED_S8 ? 0x1p-8 : 0.3;
    tb_reference_b2b p = {{m, middle, k, .alpha = alpha, .relu = round % 2},
                          {.n = n, .alpha = alpha, .beta = -1, .relu = true}};
    p.first.a = tb_random_operand(&random, s->host[0], type, m, k);
    p.first.b = tb_random_operand(&random, s->host[1], type, k, middle);
    p.second.b = tb_random_operand(&random, s->host[2], type, middle, n);
    p.second.d = tb_random_operand(&random, s->host[3], type, m, n);
    run_both_b2b(s, p);
  }
}

/* ---- Mutants ---- */

#define FUSED "SM90_Device_B2bGemm_f16t_f16n_f16t_tensor_op_gmma_f32_64x32x32_1x1x1_middle64"

static const tb_kernel_mutant kernel_mutants[] = {
    {"intermediate_not_cleared", "simulator: unwritten", FUSED, "epilogue/intermediate.h",
     "at < INTERMEDIATE_BYTES", "at < 0"},
    {"intermediate_reaches_wgmma_unfenced", "simulator: proxy-fence", FUSED, "sm90/b2b.c",
     "if (writes_intermediate(&work)) fence_proxy_async();", ""},
    {"first_relu_forgotten", "exact", FUSED, "sm90/register_epilogue.h", "INTERMEDIATE_N && p->activation",
     "p->d.data && p->activation"},
};

/* Each fault, the subject that has it, and the check that must reject it. */
// clang-format off
#define FAULTS(X) \
  X(skips_the_middle_rounding, in_f16, BOUND) X(keeps_a_wide_middle, in_bf16, EXACT) \
  X(keeps_fractions_of_the_middle, in_s8, BOUND) X(truncates_the_middle, in_f16, BOUND) \
  X(wraps_the_middle, in_s8, EXACT) X(forgets_the_first_relu, in_f16, EXACT) \
  X(loses_nan_in_the_first_relu, in_bf16, SPECIAL) X(drops_the_last_of_a_wide_middle, in_f16, EXACT) \
  X(takes_the_second_bias_for_the_first, in_f16, EXACT) X(spreads_nan_through_a_padded_middle, in_f16, SPECIAL) \
  X(fills_the_holes_of_the_last_group, interleaved, GUARD) X(takes_interleaved_b_for_packed, interleaved, EXACT)
// clang-format on
#define AS_ENUMERATOR(fault, subject, check) fault,
#define AS_MUTANT(fault, subject, check) {#fault, subject, fault, TB_CHECK_##check},

enum { faultless, FAULTS(AS_ENUMERATOR) };

static float vector_at(tilebed_vector vector, int64_t i, int64_t j, float absent) {
  const tb_view view = {(void *)vector.data, vector.type, vector.axis == TILEBED_PER_ROW,
                        .column_stride = vector.axis == TILEBED_PER_COLUMN};
  return vector.data ? get(view, i, j) : absent;
}

static float apply_epilogue(const tilebed_problem *p, float sum, int64_t i, int64_t j) {
  float x = (float)*p->alpha * vector_at(p->scale_a, i, j, 1) * vector_at(p->scale_b, i, j, 1) * sum;
  if (*p->beta != 0) x += (float)*p->beta * get(output_view(p, true, 0), i, j);
  x += vector_at(p->bias, i, j, 0);
  if (p->activation == TILEBED_GELU) return x * erfcf(-x * (float)M_SQRT1_2) / 2;
  if (p->activation == TILEBED_SILU) return x / (1 + expf(-x));
  return p->activation == TILEBED_RELU && x < 0 ? 0 : x;
}

static double narrow_middle(int mutation, const tilebed_problem *first, float x) {
  double rounded = x;
  tb_round_to(first->a.type, &rounded, 1);
  if (IS(skips_the_middle_rounding) || IS(keeps_a_wide_middle)) return x;
  if (IS(keeps_fractions_of_the_middle)) return fmin(fmax(x, INT8_MIN), INT8_MAX);
  if (IS(truncates_the_middle) && isnormal(x)) return ldexp(trunc(ldexp(x, 10 - ilogbf(x))), ilogbf(x) - 10);
  if (IS(wraps_the_middle)) return (int8_t)llrintf(x);
  return IS(loses_nan_in_the_first_relu) && first->activation == TILEBED_RELU ? fmax(rounded, 0) : rounded;
}

static void multiply_fused(int mutation, tilebed_problem first, tilebed_problem second, double *middle) {
  if (IS(forgets_the_first_relu) && first.activation == TILEBED_RELU) first.activation = TILEBED_IDENTITY;
  if (IS(takes_the_second_bias_for_the_first) && first.bias.axis == TILEBED_PER_ROW &&
      second.bias.axis == TILEBED_PER_ROW)
    first.bias = second.bias;
  if (IS(takes_interleaved_b_for_packed)) second.b.ld = TB_INTERLEAVE * second.n;
  const tb_view a = view_of(first.a, TILEBED_ROW_MAJOR, TILEBED_SINGLE, 0),
                d = output_view(&second, false, 0);
  const tb_view b0 = view_of(first.b, TILEBED_COLUMN_MAJOR, TILEBED_SINGLE, 0);
  const tb_view b1 = view_of(second.b, TILEBED_COLUMN_MAJOR, TILEBED_SINGLE, 0);
  const int64_t k = *first.alpha == 0 ? 0 : first.k;
  const int64_t width =
      *second.alpha == 0 ? 0 : first.n - (IS(drops_the_last_of_a_wide_middle) && first.n > 128);
  for (int64_t i = 0; i < first.m; i++) {
    float padding = 0;
    for (int64_t l = 0; IS(spreads_nan_through_a_padded_middle) && width % 8 && l < k; l++)
      padding += 0 * get(a, i, l);
    for (int64_t j = 0; j < width; j++)
      middle[j] = narrow_middle(mutation, &first, apply_epilogue(&first, sum_of(a, b0, i, j, k), i, j));
    for (int64_t j = 0; j < second.n; j++)
      set(d, i, j,
          apply_epilogue(&second, padding + sum_of(tb_view_of_doubles(middle, 0), b1, 0, j, width), i, j));
    if (IS(fills_the_holes_of_the_last_group) && second.n % 4) set(d, i, second.n, 0);
  }
}

static tilebed_status run(const tb_call *call, void *mutation) {
  double middle[256];
  multiply_fused((int)(intptr_t)mutation, call->parts[TB_OTHER], call->parts[TB_MAIN], middle);
  return TILEBED_OK;
}

static tb_subject subject_of(tilebed_type type, bool is_interleaved, int mutation) {
  const uint32_t layouts = TILEBED_LAYOUTS(TILEBED_ROW_MAJOR, TILEBED_COLUMN_MAJOR, TILEBED_ROW_MAJOR);
  tb_subject subject =
      tb_op_subject("fused", (tilebed_subject){.a = type, .layouts = layouts}, mutation, run);
  subject.interleaved = is_interleaved;
  subject.widest_intermediate = 256;
  return subject;
}

static tb_subject in_f16(int mutation) { return subject_of(TILEBED_F16, false, mutation); }
static tb_subject in_bf16(int mutation) { return subject_of(TILEBED_BF16, false, mutation); }
static tb_subject in_s8(int mutation) { return subject_of(TILEBED_S8, false, mutation); }
static tb_subject interleaved(int mutation) { return subject_of(TILEBED_S8, true, mutation); }

TEST_GENERATOR(fused_mutants) {
  static const tb_op_mutant on_host[] = {FAULTS(AS_MUTANT)};
  tb_register_op_mutants(on_host, TB_COUNT(on_host));
  tb_register_kernel_mutants(kernel_mutants, TB_COUNT(kernel_mutants));
}

TEST(HostGemm, passes_fused) {
  const tb_subject subjects[] = {in_f16(faultless), in_bf16(faultless), in_s8(faultless),
                                 interleaved(faultless)};
  for (size_t i = 0; i < TB_COUNT(subjects); i++) tb_expect_accepted(subjects[i], TB_QUICK, 1, 3e5);
}
