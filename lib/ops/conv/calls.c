/* The public calls of a convolution, which check its shape and restate it as a GEMM. */
#include "ops/conv/conv.h"

#include "api/plan.h"
#include "base/arithmetic.h"
#include "base/error.h"
#include "dispatch/op_plan.h"
#include "kernels/conv_parameters.h"
#include "plan/fast_divisor.h"

#include <inttypes.h>
#include <string.h>

/* Kernels work out coordinates, and number pixels and taps, in 32 bits. */
static const int64_t LONGEST_AXIS = 1 << 30, MOST_COUNT = TB_LONGEST_32_BIT_SIDE;

static tilebed_conv_axis with_defaults(tilebed_conv_axis a) {
  return (tilebed_conv_axis){a.size ? a.size : 1,     a.filter ? a.filter : 1,     a.padding,
                             a.stride ? a.stride : 1, a.dilation ? a.dilation : 1, a.extra_padding};
}

static int64_t padded_size(tilebed_conv_axis a) { return a.size + 2 * a.padding + a.extra_padding; }
static int64_t filter_span(tilebed_conv_axis a) { return (a.filter - 1) * a.dilation + 1; }

static tilebed_status check_fields(const char *name, tilebed_conv_axis a) {
  static const char *const fields[] = {"size", "filter", "padding", "stride", "dilation", "extra_padding"};
  const int64_t values[] = {a.size, a.filter, a.padding, a.stride, a.dilation, a.extra_padding};
  for (size_t i = 0; i < TB_COUNT(values); i++)
    TB_REQUIRE(values[i] >= 0 && values[i] < LONGEST_AXIS,
               "shape.%s.%s is %" PRId64 ", but must be from 0 to 2^30 - 1", name, fields[i], values[i]);
  return TILEBED_OK;
}

int64_t tilebed_conv_output_size(tilebed_conv_axis axis) {
  if (check_fields("axis", axis) != TILEBED_OK) return -1;
  axis = with_defaults(axis);
  return padded_size(axis) < filter_span(axis) ? 0
                                               : (padded_size(axis) - filter_span(axis)) / axis.stride + 1;
}

static tilebed_status take_axis(const char *name, tilebed_conv_axis a, bool backward, conv_axis *axis) {
  TB_TRY(check_fields(name, a));
  a = with_defaults(a);
  TB_REQUIRE(padded_size(a) < LONGEST_AXIS,
             "shape.%s is %" PRId64 " long with its padding, but must be below 2^30", name, padded_size(a));
  const int size = (int)a.size, outputs = (int)tilebed_conv_output_size(a), stride = (int)a.stride;
  TB_REQUIRE(outputs > 0,
             "shape.%s has a filter that spans %" PRId64 " pixels, but only %" PRId64
             " pixels with its padding",
             name, filter_span(a), padded_size(a));
  const fast_divisor taps = tb_fast_divisor((int)a.filter);
  *axis = backward ? (conv_axis){tb_fast_divisor(size), taps,          tb_fast_divisor(stride), outputs, 1,
                                 -(int)a.dilation,      (int)a.padding}
                   : (conv_axis){tb_fast_divisor(outputs), taps,           tb_fast_divisor(1), size, stride,
                                 (int)a.dilation,          -(int)a.padding};
  return TILEBED_OK;
}

/* Of A: its images' pixels and channels, and the im2col matrix's rows and columns; and B's other side. */
typedef struct {
  int64_t pixels, channels, rows, columns, n;
  bool is_plain; /* the im2col matrix is the images themselves */
} conv_sizes;

static tilebed_status take_shape(const tilebed_conv_problem *problem, conv_parameters *conv,
                                 conv_sizes *sizes) {
  static const char *const axis_names[] = {"width", "height", "depth"}, *const count_names[] = {
                                                                            "images", "channels", "filters"};
  const tilebed_conv_shape *s = &problem->shape;
  const tilebed_conv_axis axes[] = {s->width, s->height, s->depth};
  const int64_t counts[] = {s->images, s->channels, s->filters};
  const bool backward = problem->pass == TILEBED_CONV_DATA_GRADIENT;
  double pixels = (double)s->images, rows = pixels, taps = 1;
  bool is_plain = true;
  for (int i = 0; i < 3; i++) {
    TB_REQUIRE(counts[i] >= 0 && counts[i] <= MOST_COUNT,
               "shape.%s is %" PRId64 ", but must be from 0 to 2^31 - 8193", count_names[i], counts[i]);
    conv_axis *axis = &conv->axes[i];
    TB_TRY(take_axis(axis_names[i], axes[i], backward, axis));
    pixels *= axis->extent, rows *= axis->positions.divisor, taps *= axis->taps.divisor;
    is_plain &= axis->taps.divisor == 1 && axis->step == 1 && axis->spacing.divisor == 1 &&
                axis->extent == axis->positions.divisor;
  }
  TB_REQUIRE(TB_MAX(pixels, rows) <= (double)MOST_COUNT,
             "shape gives x or y %.0f pixels in all, but the limit is 2^31 - 8193", TB_MAX(pixels, rows));
  const int64_t channels = backward ? s->filters : s->channels;
  TB_REQUIRE(taps * (double)TB_MAX(channels, 1) <= (double)MOST_COUNT,
             "shape has %.0f taps of %" PRId64 " %s, but their product may be at most 2^31 - 8193", taps,
             channels, count_names[1 + backward]);
  conv->channels = tb_fast_divisor((int)TB_MAX(channels, 1));
  conv->taps = (int)taps, conv->images = (int)s->images;
  *sizes = (conv_sizes){
      (int64_t)pixels, channels, (int64_t)rows, conv->taps * channels, backward ? s->channels : s->filters,
      is_plain};
  return TILEBED_OK;
}

static tilebed_status check_product(const tilebed_problem *p) {
  TB_REQUIRE(!p->m && !p->n && !p->k, "%c is set, but must be left at zero: `shape` gives the sizes",
             p->m   ? 'm'
             : p->n ? 'n'
                    : 'k');
  TB_REQUIRE(!p->a.layout && !p->b.layout && !p->d.layout,
             "%c.layout is set, but must be left at zero: channels always come last",
             p->a.layout   ? 'a'
             : p->b.layout ? 'b'
                           : 'd');
  TB_REQUIRE(!p->math, "math is set, but a convolution has only plain math");
  TB_REQUIRE(tb_is_strided(p->batch.kind),
             "batch.kind must be TILEBED_SINGLE, or for groups of channels TILEBED_STRIDED");
  return TILEBED_OK;
}

/* A's memory is a matrix of pixels by channels, and not the m x k that the product multiplies. */
static tilebed_status add_accesses(tb_accesses *all, tb_gemm_args *args, conv_sizes sizes) {
  tilebed_input *a = &args->problem.a;
  tb_gemm_args images = {.problem = {.m = sizes.pixels,
                                     .k = sizes.channels,
                                     .a = {a->data, a->type, TILEBED_ROW_MAJOR, a->ld, a->batch_stride},
                                     .b.type = a->type,
                                     .d.type = a->type,
                                     .batch = args->problem.batch},
                         .reads_a = args->reads_a};
  TB_TRY(tb_op_args_add(all, "product.", &images));
  a->ld = 0, args->reads_a = false;
  TB_TRY(tb_op_args_add(all, "product.", args));
  a->ld = images.problem.a.ld, args->reads_a = images.reads_a;
  return TILEBED_OK;
}

static tilebed_status make_args(const tilebed_conv_problem *problem, tb_op_args *op) {
  TB_REQUIRE(problem, "problem is NULL");
  TB_REQUIRE_ENUM(problem, pass, TB_COUNT(tb_conv_forms) - 1);
  conv_parameters conv;
  conv_sizes sizes;
  TB_TRY(take_shape(problem, &conv, &sizes));
  TB_TRY(tb_in_part("product.", check_product(&problem->product)));

  const tb_conv_form *form = &tb_conv_forms[problem->pass];
  const bool transposed = form->a == TILEBED_COLUMN_MAJOR;
  tilebed_problem p = problem->product;
  p.m = transposed ? sizes.columns : sizes.rows, p.n = sizes.n, p.k = transposed ? sizes.rows : sizes.columns;
  p.a.layout = form->a, p.b.layout = form->b, p.d.layout = form->d;
  tb_accesses all;
  /* A pointwise convolution is a plain product, which has many more kernels to choose from. */
  tb_op_args_start(op, sizes.is_plain && !p.choice.kernel ? &tb_gemm : form->operation, &all);
  memcpy(op->own, &conv, sizeof conv);
  TB_TRY(tb_in_part("product.", tb_gemm_args_make(&p, op->products)));
  TB_TRY(tb_in_part("product.", tb_conv_check_types(problem->pass, tb_types_of(&op->products->problem))));
  TB_TRY(add_accesses(&all, op->products, sizes));
  return tb_op_args_check_writes(&all, op);
}

tilebed_status tilebed_conv(tilebed_handle *handle, const tilebed_conv_problem *problem) {
  tb_op_plan plan;
  return tb_op_call(handle, make_args(problem, &plan.args), &plan);
}

tilebed_status tilebed_conv_plan_create(tilebed_handle *handle, const tilebed_conv_problem *problem,
                                        tilebed_plan **plan) {
  tb_op_args args;
  return tb_create_plan(handle, make_args(problem, &args), &args, NULL, plan);
}
