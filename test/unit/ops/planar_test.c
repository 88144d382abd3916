/* Planar complex products: the public calls, the references, and mutants. */
#include "reference/planar.h"
#include "unit/api/fixture.h"
#include "unit/mutants/kernel_mutant.h"
#include "unit/ops/host_op.h"
#include "unit/project/example.h"
#include "unit/reference/stage.h"
#include "unit/testbed/rejection.h"

#include <complex.h>
#include <string.h>

TEST(Api, multiplies_planes_and_names_the_bad_one) {
  fixture f = start("sim");
  const tilebed_planar_input x = {.real.data = f.a, .imaginary.data = f.b}; /* 1 + 2i */
  tilebed_planar_problem p = {SIDE,   SIDE,   SIDE,
                              .a = x, .b = x, .d = {.real.data = f.d, .imaginary.data = f.d}};
  EXPECT_ERROR(tilebed_planar_gemm(f.handle, &p), TILEBED_INVALID_ARGUMENT, "overlaps");
  p.d.imaginary.data = NULL;
  EXPECT_ERROR(tilebed_planar_gemm(f.handle, &p), TILEBED_INVALID_ARGUMENT,
               "the imaginary plane's d.data is NULL");
  expect_all(f.d, UNTOUCHED);
  p.d.imaginary.data = f.spare;
  ASSERT_OK(tilebed_planar_gemm(f.handle, &p));
  expect_all(f.d, -3 * SIDE);
  expect_all(f.spare, 4 * SIDE);
  p.a.conjugate = true;
  ASSERT_OK(tilebed_planar_gemm(f.handle, &p));
  expect_all(f.d, 5 * SIDE);
  expect_all(f.spare, 0);
  finish(&f);
}

TEST(Example, planar) {
  EXPECT_EXIT(
      tb_run_example("planar --m=70 --n 33 --k 50 --batch 3 --alpha 0.3 --alpha_i -2 --beta 1 --beta_i 0.7"),
      0, "passed");
  EXPECT_EXIT(tb_run_example("planar --m -1"), 2, "--m");
  EXPECT_EXIT(tb_run_example("planar --alpha two"), 2, "--alpha");
}

/* ---- The references ---- */

/* The planes of an operand lie side by side in one buffer: the imaginary one starts `apart` elements later.
 */
static void run_both_planar(tb_stage *s, tb_reference_planar p, int64_t count, const int64_t apart[4]) {
  tb_send_stage(s);
  for (int on_host = 0; on_host < 2; on_host++) {
    tb_planes *planes[] = {&p.a, &p.b, &p.c, &p.d};
    for (int i = 0; i < 4; i++) {
      planes[i]->real.data = on_host ? s->host[i] : s->device[i];
      planes[i]->imaginary = planes[i]->real;
      planes[i]->imaginary.data =
          (char *)planes[i]->real.data + apart[i] * tb_type_bytes(planes[i]->real.type);
    }
    ASSERT(on_host ? tb_host_planar(&p, count) : tb_device_planar(&s->reference, &p, count) == TILEBED_OK);
  }
  tb_expect_agreement(s, p.a.real.type, p.d.real.type);
}

TEST(Reference, planar_products_are_those_of_complex_numbers) {
  const double _Complex a[] = {1 + 2 * I, 3 - 5 * I}, b[] = {7 + 11 * I, -13 + 17 * I}, c = 19 - 23 * I;
  const tb_planes pairs = {.real = {.type = TILEBED_F64, 2, 2}};
  tb_stage *s = tb_open_stage();
  for (int conjugates = 0; conjugates < 4; conjugates++) {
    memcpy(s->host[0], a, sizeof a);
    memcpy(s->host[1], b, sizeof b);
    memcpy(s->host[2], &c, sizeof c);
    run_both_planar(
        s,
        (tb_reference_planar){
            1, 1, 2, pairs, pairs, pairs, pairs, conjugates & 1, conjugates >> 1, {2, -3}, {0.5, 4}},
        1, (int64_t[]){1, 1, 1, 1});
    double _Complex sum = 0;
    for (int l = 0; l < 2; l++)
      sum += (conjugates & 1 ? conj(a[l]) : a[l]) * (conjugates >> 1 ? conj(b[l]) : b[l]);
    EXPECT(s->host[3][0] + s->host[3][1] * I == (2 - 3 * I) * sum + (0.5 + 4 * I) * c);
  }
}

TEST(Reference, host_and_device_agree_on_planar_products) {
  static const tilebed_type types[] = {TILEBED_F16, TILEBED_BF16, TILEBED_F32, TILEBED_F64};
  tb_stage *s = tb_open_stage();
  tb_random random = tb_random_from(3, 0);
  for (int round = 0; round < 16; round++) {
    const int64_t m = tb_random_between(&random, 1, 9), n = tb_random_between(&random, 1, 50);
    const int64_t k = tb_random_between(&random, 0, 20), shapes[4][2] = {{m, k}, {k, n}, {m, n}, {m, n}};
    tb_reference_planar p = {m,
                             n,
                             k,
                             .conjugate_a = round & 4,
                             .conjugate_b = round & 8,
                             .alpha = {0.3, round % 3},
                             .beta = {round % 2, -0.7}};
    tb_planes *planes[] = {&p.a, &p.b, &p.c, &p.d};
    int64_t apart[4];
    for (int i = 0; i < 4; i++) {
      planes[i]->real = tb_random_operand(&random, s->host[i], types[round % 4], shapes[i][0], shapes[i][1]);
      apart[i] = planes[i]->real.batch_stride;
      planes[i]->real.batch_stride *= 2;
    }
    run_both_planar(s, p, 2, apart);
  }
}

/* ---- Mutants ---- */

#define PLANAR "SM80_Device_GemmPlanarComplexArray_f16c_f16h_f32t_tensor_op_f32_32x32x32_16x32x32"

static const tb_kernel_mutant kernel_mutants[] = {
    {"conjugate_of_a_flipped", "exact", PLANAR, "operand.h", "CONJUGATE_A == CONJUGATE_B",
     "CONJUGATE_A != CONJUGATE_B"},
    {"conjugate_of_b_forgotten", "exact", PLANAR, "epilogue/epilogue.h", "totals[i] = -totals[i];", ";"},
    {"own_sizes_ignored", "guard", PLANAR, "batch.h", "x.m = own_size(p->sizes[0], index, x.m);", ""},
};

/* Each fault, the subject that has it, and the check that must reject it. */
// clang-format off
#define FAULTS(X) \
  X(flips_the_conjugate_of_a, strided, EXACT) X(flips_the_conjugate_of_b, array, EXACT) \
  X(conjugates_beta, strided, EXACT) X(takes_an_imaginary_beta_for_zero, strided, EXACT) \
  X(takes_the_real_ld_for_the_imaginary, array, POISON) X(reads_c_after_writing_a_plane, strided, EXACT) \
  X(ignores_own_sizes, array, GUARD) X(takes_own_sizes_as_32_bits, array, UNWRITTEN) \
  X(skips_a_product_without_k, array, UNWRITTEN)
// clang-format on
#define AS_ENUMERATOR(fault, subject, check) fault,
#define AS_MUTANT(fault, subject, check) {#fault, subject, fault, TB_CHECK_##check},

enum { faultless, FAULTS(AS_ENUMERATOR) };

static int64_t own_size(int mutation, const int64_t *sizes, int64_t batch, int64_t limit) {
  if (!sizes || IS(ignores_own_sizes)) return limit;
  const int64_t size = IS(takes_own_sizes_as_32_bits) && sizes[batch] > INT32_MAX ? 0 : sizes[batch];
  return TB_MAX(0, TB_MIN(size, limit));
}

typedef struct {
  tb_view a, b, c, d;
  float alpha, beta;
} plane;

static plane plane_of(const tilebed_problem *p, int64_t batch) {
  return (plane){view_of(p->a, TILEBED_ROW_MAJOR, p->batch.kind, batch),
                 view_of(p->b, TILEBED_ROW_MAJOR, p->batch.kind, batch),
                 output_view(p, true, batch),
                 output_view(p, false, batch),
                 (float)*p->alpha,
                 (float)*p->beta};
}

static void multiply_planar(int mutation, tb_call call, int64_t batch) {
  const tilebed_problem *p = &call.parts[TB_MAIN];
  if (IS(takes_the_real_ld_for_the_imaginary))
    call.parts[TB_OTHER].b.ld = TB_MIN(p->b.ld, call.parts[TB_OTHER].b.ld);
  const plane x = plane_of(p, batch), y = plane_of(&call.parts[TB_OTHER], batch);
  const float a_sign = call.conjugate_a != IS(flips_the_conjugate_of_a) ? -1 : 1;
  const float b_sign = call.conjugate_b != IS(flips_the_conjugate_of_b) ? -1 : 1;
  const float beta_i = IS(conjugates_beta) ? -y.beta : y.beta;
  const bool adds = x.beta != 0 || (y.beta != 0 && !IS(takes_an_imaginary_beta_for_zero));
  const int64_t m = own_size(mutation, call.sizes.m, batch, p->m),
                n = own_size(mutation, call.sizes.n, batch, p->n);
  const int64_t k = x.alpha == 0 && y.alpha == 0 ? 0 : own_size(mutation, call.sizes.k, batch, p->k);
  if (IS(skips_a_product_without_k) && call.sizes.k && call.sizes.k[batch] == 0) return;
  for (int64_t i = 0; i < m; i++)
    for (int64_t j = 0; j < n; j++) {
      const float real = sum_of(x.a, x.b, i, j, k) - a_sign * b_sign * sum_of(y.a, y.b, i, j, k);
      const float imaginary = b_sign * sum_of(x.a, y.b, i, j, k) + a_sign * sum_of(y.a, x.b, i, j, k);
      float u = adds ? get(x.c, i, j) : 0;
      const float v = adds ? get(y.c, i, j) : 0;
      set(x.d, i, j, x.alpha * real - y.alpha * imaginary + x.beta * u - beta_i * v);
      if (adds && IS(reads_c_after_writing_a_plane)) u = get(x.c, i, j);
      set(y.d, i, j, x.alpha * imaginary + y.alpha * real + x.beta * v + beta_i * u);
    }
}

static tilebed_status run(const tb_call *call, void *mutation) {
  const tilebed_batch batch = call->parts[TB_MAIN].batch;
  for (int64_t i = 0; i < (batch.kind ? batch.count : 1); i++)
    multiply_planar((int)(intptr_t)mutation, *call, i);
  return TILEBED_OK;
}

static tb_subject strided(int mutation) {
  tb_subject subject = tb_op_subject(
      "planar", (tilebed_subject){.a = TILEBED_F16, .features = TILEBED_HAS_STRIDED}, mutation, run);
  subject.conjugate_a = true;
  return subject;
}

static tb_subject array(int mutation) {
  tb_subject subject =
      tb_op_subject("planar", (tilebed_subject){.features = TILEBED_HAS_ARRAY}, mutation, run);
  subject.batching = TILEBED_ARRAY;
  subject.conjugate_b = true;
  return subject;
}

TEST_GENERATOR(planar_mutants) {
  static const tb_op_mutant on_host[] = {FAULTS(AS_MUTANT)};
  tb_register_op_mutants(on_host, TB_COUNT(on_host));
  tb_register_kernel_mutants(kernel_mutants, TB_COUNT(kernel_mutants));
}

TEST(HostGemm, passes_planar) {
  const tb_subject subjects[] = {strided(faultless), array(faultless)};
  for (size_t i = 0; i < TB_COUNT(subjects); i++) tb_expect_accepted(subjects[i], TB_QUICK, 1, 3e5);
}
