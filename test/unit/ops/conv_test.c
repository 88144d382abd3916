/* Convolution: the public call against the definition, what it refuses, and mutants of its loaders. */
#include "base/arithmetic.h"
#include "testbed/core/subject.h"
#include "unit/api/fixture.h"
#include "unit/mutants/kernel_mutant.h"

#include <string.h>
#include <tilebed/conv.h>

/* Two groups, each of two images of 5 x 4 pixels. */
enum { GROUPS = 2, IMAGES = 2, CHANNELS = 3, FILTERS = 2, H = 5, W = 4, R = 2, S = 3, P = 3, Q = 3 };

static const tilebed_conv_shape shape = {
    IMAGES, CHANNELS, FILTERS, {H, R, .padding = 1, .stride = 2, .dilation = 2}, {W, S, .extra_padding = 1},
    {0}};

typedef struct {
  float x[IMAGES][H][W][GROUPS][CHANNELS], w[GROUPS][FILTERS][R][S][CHANNELS],
      y[IMAGES][P][Q][GROUPS][FILTERS];
} tensors;

static int take_digit(int *number, int base) {
  const int digit = *number % base;
  *number /= base;
  return digit;
}

/* Each product of the definition joins an element of x, of w and of y. A pass sums the products of two of
 * them. */
static void add_products(const tensors *in, tensors *out) {
  for (int product = 0; product < IMAGES * P * Q * GROUPS * FILTERS * R * S * CHANNELS; product++) {
    int rest = product;
    const int n = take_digit(&rest, IMAGES), p = take_digit(&rest, P), q = take_digit(&rest, Q),
              g = take_digit(&rest, GROUPS), f = take_digit(&rest, FILTERS), r = take_digit(&rest, R),
              s = take_digit(&rest, S), c = rest;
    const int h = 2 * p + 2 * r - 1, v = q + s;
    if (h < 0 || h >= H || v >= W) continue;
    const float x = in->x[n][h][v][g][c], w = in->w[g][f][r][s][c], y = in->y[n][p][q][g][f];
    out->y[n][p][q][g][f] += x * w, out->x[n][h][v][g][c] += y * w, out->w[g][f][r][s][c] += x * y;
  }
}

TEST(Conv, every_pass_of_a_grouped_convolution_follows_the_definition) {
  fixture f = start("sim:80");
  void *memory;
  ASSERT_OK(tilebed_allocate(f.handle, &memory, 2 * sizeof(tensors)));
  tensors *in = memory, *out = in + 1, expected = {0};
  for (size_t i = 0; i < sizeof *in / sizeof(float); i++) ((float *)memory)[i] = (float)(i * i % 13) - 6;
  add_products(in, &expected);
  EXPECT_EQ(tilebed_conv_output_size(shape.height), P);
  EXPECT_EQ(tilebed_conv_output_size(shape.width), Q);

  const tilebed_input x = {in->x, .ld = GROUPS * CHANNELS, .batch_stride = CHANNELS},
                      w = {in->w, .batch_stride = FILTERS * R * S * CHANNELS},
                      y = {in->y, .ld = GROUPS * FILTERS, .batch_stride = FILTERS};
  const tilebed_problem products[] = {
      {.a = x, .b = w, .d = {out->y, .ld = y.ld, .batch_stride = y.batch_stride}},
      {.a = y, .b = w, .d = {out->x, .ld = x.ld, .batch_stride = x.batch_stride}},
      {.a = x, .b = y, .d = {out->w, .batch_stride = w.batch_stride}}};
  for (tilebed_conv_pass pass = 0; pass < TB_COUNT(products); pass++) {
    tilebed_conv_problem problem = {pass, shape, products[pass]};
    problem.product.batch = (tilebed_batch){TILEBED_STRIDED, .count = GROUPS};
    ASSERT_OK(tilebed_conv(f.handle, &problem));
  }
  for (size_t i = 0; i < sizeof *out / sizeof(float); i++)
    ASSERT_THAT(((float *)out)[i] == ((float *)&expected)[i], "element %zu differs", i);
  tilebed_free(f.handle, memory);
  finish(&f);
}

static tilebed_conv_problem pointwise(const fixture *f) {
  return (tilebed_conv_problem){.shape = {1, SIDE, SIDE, .width.size = SIDE},
                                .product = {.a.data = f->a, .b.data = f->b, .d.data = f->d}};
}

TEST(Conv, a_pointwise_convolution_is_a_plain_product) {
  fixture f = start("sim:80");
  const tilebed_conv_problem problem = pointwise(&f);
  tilebed_plan *plan;
  ASSERT_OK(tilebed_conv_plan_create(f.handle, &problem, &plan));
  EXPECT(strstr(tilebed_plan_describe(plan).kernel, "_Gemm_"));
  ASSERT_OK(tilebed_plan_run(plan, NULL));
  expect_all(f.d, 2 * SIDE);
  tilebed_plan_destroy(plan);
  finish(&f);
}

#define EXPECT_REFUSED(change, words)                                          \
  do {                                                                         \
    tilebed_conv_problem p = pointwise(&f);                                    \
    change;                                                                    \
    EXPECT_ERROR(tilebed_conv(f.handle, &p), TILEBED_INVALID_ARGUMENT, words); \
  } while (0)

TEST(Conv, a_bad_field_is_named_and_nothing_is_written) {
  fixture f = start("sim:90");
  EXPECT_REFUSED(p.pass = 3, "pass is 3");
  EXPECT_REFUSED(p.shape.images = -1, "shape.images is -1");
  EXPECT_REFUSED(p.shape.depth.stride = -2, "shape.depth.stride is -2");
  EXPECT_REFUSED(p.shape.height.padding = INT64_MAX, "shape.height.padding is");
  EXPECT_REFUSED(p.shape.width.filter = SIDE + 1, "spans 9 pixels");
  EXPECT_REFUSED(p.shape.height.size = 1 << 29, "pixels in all");
  EXPECT_REFUSED(p.product.k = SIDE, "product.k is set");
  EXPECT_REFUSED(p.product.b.layout = TILEBED_COLUMN_MAJOR, "product.b.layout is set");
  EXPECT_REFUSED(p.product.a.ld = SIDE - 1, "product.a.ld is 7");
  EXPECT_REFUSED(p.product.a.type = TILEBED_F64, "a convolution takes");
  EXPECT_REFUSED((p.product.a.type = TILEBED_S8, p.pass = TILEBED_CONV_DATA_GRADIENT), "a convolution takes");
  EXPECT_REFUSED(p.product.a.data = f.d + AREA - 1, "overlaps product.a.data");
  expect_all(f.d, UNTOUCHED);
  finish(&f);
}

static tilebed_status run_nothing(const tilebed_conv_problem *problem, void *context) {
  (void)problem, (void)context;
  return TILEBED_OK;
}

TEST(Conv, a_subjects_bad_declaration_is_named) {
  tilebed_conv_subject conv = {.pass = (tilebed_conv_pass)3};
  tilebed_subject declared = {TILEBED_SUBJECT_VERSION, .m_multiple = 8, .conv = &conv};
  tb_subject subject;
  EXPECT_ERROR(tb_subject_foreign(&declared, NULL, &subject), TILEBED_INVALID_ARGUMENT, "conv->run is NULL");
  conv.run = run_nothing;
  EXPECT_ERROR(tb_subject_foreign(&declared, NULL, &subject), TILEBED_INVALID_ARGUMENT, "conv->pass is 3");
  conv.pass = TILEBED_CONV_DATA_GRADIENT;
  EXPECT_ERROR(tb_subject_foreign(&declared, NULL, &subject), TILEBED_INVALID_ARGUMENT, "conv->axes is 0");
  conv.axes = 2;
  EXPECT_ERROR(tb_subject_foreign(&declared, NULL, &subject), TILEBED_INVALID_ARGUMENT, "no multiples");
  declared.m_multiple = 0;
  ASSERT_OK(tb_subject_foreign(&declared, NULL, &subject));
  EXPECT(strcmp(tb_op_names[subject.op], "dgrad") == 0);
}

#define SIMT "SM80_Device_ConvFprop_f16t_f16n_f32t_simt_f32_16x32x8_16x32x1"
#define DGRAD "SM80_Device_ConvDgrad_f16t_f16t_f32t_tensor_op_f32_32x32x32_32x32x32"
#define TMA "SM90_Device_ConvDgrad_f16t_f16t_f32t_tensor_op_gmma_f32_64x16x32_1x1x1_im2col"

static const tb_kernel_mutant mutants[] = {
    {"conv_takes_padding_from_the_row_before", "exact", SIMT, "loader/im2col.h",
     "inside &= (u32)at < (u32)c->axes[i].extent;",
     "inside &= (u32)at < (u32)c->axes[i].extent || (i == 0 && at == -1 && *pixel > 0);"},
    {"conv_gradient_ignores_the_gaps_of_a_stride", "exact", DGRAD, "loader/im2col.h",
     "c->axes[i].spacing) == 0;", "c->axes[i].spacing) >= 0;"},
    {"conv_copies_chunks_across_taps", "simulator: misaligned", DGRAD, "loader/gather.h",
     "if (chunk_bytes(x) == element || g->in_chunks)", "if (true)"},
    {"conv_box_starts_at_the_first_tap", "simulator: bad-operand", TMA, "loader/im2col_tma.h",
     "g->phase.shift[i] - a->corner -", "-"},
    {"conv_phases_share_their_first_tap", "exact", TMA, "loader/im2col_tma.h", "+ g->phase.first_tap[i] +",
     "+"},
};

TEST_GENERATOR(conv_mutants) { tb_register_kernel_mutants(mutants, TB_COUNT(mutants)); }
