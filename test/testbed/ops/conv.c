/* The three passes of a convolution. A is the im2col matrix, which only the references and a GEMM peer see.
 * The subject gets the images that it was made from. */
#include "testbed/ops/conv.h"

#include "reference/conv.h"
#include "reference/numbers.h"
#include "testbed/harness/fixture.h"
#include "testbed/harness/product.h"
#include "testbed/sweep/builder.h"

#include <string.h>

extern const tb_op_module tb_fprop_module, tb_dgrad_module, tb_wgrad_module;

/* By pass. */
static const char *const layouts[] = {"tnt", "ttt", "ntn"};

tilebed_conv_pass tb_conv_pass_of(int op) {
  return tb_op_modules[op] == &tb_fprop_module   ? TILEBED_CONV_FORWARD
         : tb_op_modules[op] == &tb_dgrad_module ? TILEBED_CONV_DATA_GRADIENT
                                                 : TILEBED_CONV_WEIGHT_GRADIENT;
}

bool tb_conv_has_phases(int op, const tilebed_conv_shape *s) {
  return tb_conv_pass_of(op) == TILEBED_CONV_DATA_GRADIENT &&
         (s->width.stride > 1 || s->height.stride > 1 || s->depth.stride > 1);
}

/* ---- Fields ---- */

_Static_assert(sizeof(tb_conv_fields) <= sizeof((tb_problem){0}.op_fields), "the fields fit");

static tb_conv_fields fields_of(const char *op_fields) {
  tb_conv_fields fields;
  memcpy(&fields, op_fields, sizeof fields);
  return fields;
}

// clang-format off
#define FIELD(name, member, words) \
  {name, TB_FIELD_WHOLE, offsetof(tb_problem, op_fields) + offsetof(tb_conv_fields, member), .condition = (words)}
#define AXIS(axis, letter)                                                                     \
  FIELD(#axis, shape.axis.size, NULL),                                                         \
  FIELD("filter_" letter, shape.axis.filter, NULL),                                            \
  FIELD("padding_" letter, shape.axis.padding, "with padding along the " #axis),               \
  FIELD("stride_" letter, shape.axis.stride, "with a stride along the " #axis),                \
  FIELD("dilation_" letter, shape.axis.dilation, "with dilation along the " #axis),            \
  FIELD("extra_padding_" letter, shape.axis.extra_padding, "with uneven padding along the " #axis)

static const tb_field fields[] = {
    FIELD("images", shape.images, NULL),
    FIELD("channels", shape.channels, NULL),
    FIELD("filters", shape.filters, NULL),
    AXIS(depth, "d"), AXIS(height, "h"), AXIS(width, "w"),
    FIELD("images.pad", pad, "with padding between pixels"),
    FIELD("images.offset", offset, "when the images are misaligned"),
    {0}};
// clang-format on

/* So that no size overflows. */
static bool is_bounded(const tilebed_conv_shape *s) {
  double volume = ((double)s->images + 1) * ((double)TB_MAX(s->channels, s->filters) + 1);
  const tilebed_conv_axis axes[] = {s->width, s->height, s->depth};
  for (const tilebed_conv_axis *a = axes; a < axes + 3; a++) {
    if (tilebed_conv_output_size(*a) < 0) return false;
    volume *= (double)(a->size + 2 * a->padding + a->extra_padding + 1) * (double)(a->filter + 1);
  }
  return volume < 0x1p60;
}

static tb_im2col_sizes sizes_of(int op, const tb_conv_fields *f) {
  return is_bounded(&f->shape)
             ? tb_im2col_sizes_of(&f->shape, tb_conv_pass_of(op) == TILEBED_CONV_DATA_GRADIENT)
             : (tb_im2col_sizes){0};
}

static void derive(tb_problem *problem) {
  const tb_conv_fields f = fields_of(problem->op_fields);
  const tilebed_conv_pass pass = tb_conv_pass_of(problem->op);
  const tb_im2col_sizes sizes = sizes_of(problem->op, &f);
  problem->m = pass == TILEBED_CONV_WEIGHT_GRADIENT ? sizes.columns : sizes.rows;
  problem->k = pass == TILEBED_CONV_WEIGHT_GRADIENT ? sizes.rows : sizes.columns;
  problem->n = pass == TILEBED_CONV_DATA_GRADIENT ? f.shape.channels : f.shape.filters;
}

static bool is_absent(tilebed_conv_axis a) {
  return a.size <= 1 && a.filter <= 1 && !a.padding && !a.extra_padding;
}

static tilebed_status check_declared(const tb_subject *subject, const tb_problem *problem) {
  const tilebed_subject *declared = &subject->declared;
  const tb_conv_fields f = fields_of(problem->op_fields);
  const tilebed_conv_axis axes[] = {f.shape.width, f.shape.height, f.shape.depth};
  for (int i = 0; i < 3; i++) {
    TB_REQUIRE(i < declared->conv->axes || is_absent(axes[i]), "%s takes only %d axes", subject->name,
               declared->conv->axes);
    TB_REQUIRE(declared->conv->extra_padding || !axes[i].extra_padding, "%s does not take extra_padding",
               subject->name);
  }
  TB_REQUIRE(!(declared->limits & TILEBED_ONLY_PACKED) || !f.pad, "the subject takes only packed images");
  const int64_t unit = tb_alignment_in_elements(declared->a, declared->alignment);
  TB_REQUIRE((f.shape.channels | f.shape.filters | f.pad | f.offset) % unit == 0,
             "the images lack the subject's alignment");
  return TILEBED_OK;
}

static tilebed_status check(const tb_subject *subject, const tb_problem *problem) {
  if (subject && subject->declared.conv) TB_TRY(check_declared(subject, problem));
  const tb_conv_fields f = fields_of(problem->op_fields);
  const char *wanted = layouts[tb_conv_pass_of(problem->op)];
  const tb_data data = problem->data;
  TB_REQUIRE((int)(problem->a_layout << 2 | problem->b_layout << 1 | problem->d_layout) ==
                     tb_layouts_parse(wanted) &&
                 !problem->interleaved,
             "a %s problem has layouts=%s", tb_op_names[problem->op], wanted);
  TB_REQUIRE(is_bounded(&f.shape) && f.pad <= 1 << 20 && f.offset <= 256,
             "the convolution, images.pad or images.offset is too large");
  const tb_im2col_sizes sizes = sizes_of(problem->op, &f);
  TB_REQUIRE((double)sizes.pixels * (double)(sizes.channels + f.pad) <=
                 (problem->projected ? 0x1p35 : 0x1p27),
             "the images are too large");
  TB_REQUIRE(tilebed_conv_output_size(f.shape.width) && tilebed_conv_output_size(f.shape.height) &&
                 tilebed_conv_output_size(f.shape.depth),
             "the filter must fit inside the padded image");
  TB_REQUIRE(data != TB_DATA_SPECIAL || !tb_conv_has_phases(problem->op, &f.shape),
             "a strided data gradient has no special data, since it may skip zeros or multiply them");
  TB_REQUIRE(!problem->b_is_a && problem->place[TB_A].spacing == TB_APART,
             "a convolution has no b_is_a or a.spacing");
  TB_REQUIRE(
      data != TB_DATA_WIDE_B && data != TB_DATA_CANCEL && data != TB_DATA_SCALED && data != TB_DATA_SPREAD,
      "a convolution has no wide_b, cancel, scaled or spread data, which need control of each row of A");
  return TILEBED_OK;
}

/* ---- Tensors ---- */

static void own_tensors(const tb_problem *problem, tb_own_tensor tensors[TB_OWN_TENSORS]) {
  const tb_conv_fields f = fields_of(problem->op_fields);
  const tb_im2col_sizes sizes = sizes_of(problem->op, &f);
  const int64_t elements = sizes.pixels ? sizes.pixels * (sizes.channels + f.pad) - f.pad : 0;
  tensors[0] =
      (tb_own_tensor){"the images", problem->types.a, elements, problem->place[TB_A].align, f.offset};
}

/* A's rows overlap, so it is B that must be thinned out to keep the sums exact. */
static tilebed_status prepare(tb_fixture *fixture, tb_oracle *oracle, tb_verdict *verdict) {
  (void)oracle, (void)verdict;
  tb_data_plan *plan = &fixture->parts[TB_MAIN].plan;
  plan->b_period = plan->period;
  plan->period = 1;
  return TILEBED_OK;
}

static tilebed_input images_of(const tb_call *call) {
  const tb_conv_fields f = fields_of(call->op_fields);
  return (tilebed_input){call->own->data, call->parts->a.type, TILEBED_ROW_MAJOR,
                         sizes_of(call->op, &f).channels + f.pad, call->own->batch_stride};
}

static tilebed_status encode(tb_device_reference *reference, const tb_call *call, uint64_t seed) {
  (void)seed;
  const tilebed_input a = call->parts->a, images = images_of(call);
  tb_im2col im2col = {fields_of(call->op_fields).shape,
                      tb_conv_pass_of(call->op) == TILEBED_CONV_DATA_GRADIENT,
                      tb_matrix_view((void *)a.data, a.type, TILEBED_ROW_MAJOR, a.ld),
                      tb_matrix_view((void *)images.data, a.type, TILEBED_ROW_MAJOR, images.ld),
                      call->parts->batch.kind ? call->parts->batch.count : 1};
  im2col.matrix.batch_stride = a.batch_stride, im2col.images.batch_stride = images.batch_stride;
  return tb_make_im2col(reference, &im2col);
}

/* ---- Running ---- */

static tilebed_conv_problem arguments_of(const tb_call *call) {
  tilebed_conv_problem args = {tb_conv_pass_of(call->op), fields_of(call->op_fields).shape,
                               call->parts[TB_MAIN]};
  args.product.m = args.product.n = args.product.k = 0;
  args.product.a = images_of(call);
  args.product.b.layout = args.product.d.layout = TILEBED_ROW_MAJOR;
  return args;
}

static tilebed_status run(tilebed_handle *handle, const tb_call *call, tilebed_plan **plan) {
  const tilebed_conv_problem args = arguments_of(call);
  return plan ? tilebed_conv_plan_create(handle, &args, plan) : tilebed_conv(handle, &args);
}

/* ---- Other people's convolutions ---- */

static bool declares(const tilebed_subject *declared, tilebed_conv_pass pass) {
  return declared->conv && TB_MIN((unsigned)declared->conv->pass, TILEBED_CONV_WEIGHT_GRADIENT) == pass;
}

static tilebed_status run_declared(const tb_call *call, void *context) {
  const tilebed_conv_subject *conv = context;
  const tilebed_conv_problem args = arguments_of(call);
  return conv->run(&args, conv->context);
}

static tilebed_status adopt(tb_subject *subject) {
  tilebed_subject *declared = &subject->declared;
  const tilebed_conv_subject *conv = declared->conv;
  TB_REQUIRE(conv->run, "conv->run is NULL");
  TB_REQUIRE(conv->pass == tb_conv_pass_of(subject->op), "conv->pass is %d, but must be a tilebed_conv_pass",
             conv->pass);
  TB_REQUIRE(conv->axes >= 1 && conv->axes <= 3, "conv->axes is %d, but must be 1, 2 or 3", conv->axes);
  TB_REQUIRE(declared->m_multiple == 1 && declared->n_multiple == 1 && declared->k_multiple == 1 &&
                 declared->max_size == INT64_MAX,
             "a convolution has no multiples or max_size; `alignment` makes its channels multiples");
  TB_TRY(tb_domain_check_types(tb_domain_types(declared)));
  declared->layouts = 1u << tb_layouts_parse(layouts[conv->pass]);
  declared->features &= tb_op_of(subject)->features;
  /* To skip the padding is as right as to multiply it, and the two differ where w has an infinity. */
  declared->limits |= TILEBED_ONLY_FINITE;
  declared->context = (void *)conv;
  subject->run_call = run_declared;
  return TILEBED_OK;
}

/* ---- Sweep ---- */

static void choose(tb_problem *problem, tb_random *random, int64_t run) {
  static const tilebed_type inputs[] = {TILEBED_BF16, TILEBED_F32, TILEBED_F16, TILEBED_TF32, TILEBED_S8};
  const tilebed_conv_pass pass = tb_conv_pass_of(problem->op);
  const tilebed_type input = inputs[run % (pass == TILEBED_CONV_FORWARD ? 5 : 4)];
  problem->types = tb_types_with_defaults(
      (tb_types){.a = input, .d = tb_random_chance(random, 40) ? TILEBED_F32 : TILEBED_DEFAULT_TYPE});
  tb_set_layouts(problem, tb_layouts_parse(layouts[pass]));
  problem->batching = tb_random_chance(random, 25) ? TILEBED_STRIDED : TILEBED_SINGLE;
}

#define MODULE(name, pass)                                                                                \
  static bool name##_is_declared_by(const tilebed_subject *declared) { return declares(declared, pass); } \
  const tb_op_module name = {.fields = fields,                                                            \
                             .features = ~(uint32_t)(TILEBED_HAS_ARRAY | TILEBED_HAS_GROUPED),            \
                             .takes_workspace = true,                                                     \
                             .splits_k = true,                                                            \
                             .derive = derive,                                                            \
                             .check = check,                                                              \
                             TB_ONE_PRODUCT,                                                              \
                             .own_tensors = own_tensors,                                                  \
                             .encode = encode,                                                            \
                             .run = run,                                                                  \
                             .prepare = prepare,                                                          \
                             .sum = tb_sum_real,                                                          \
                             .choose = choose,                                                            \
                             .recipes = tb_conv_recipes,                                                  \
                             .add_part = tb_conv_choose_shape,                                            \
                             .is_declared_by = name##_is_declared_by,                                     \
                             .adopt = adopt}

MODULE(tb_fprop_module, TILEBED_CONV_FORWARD);
MODULE(tb_dgrad_module, TILEBED_CONV_DATA_GRADIENT);
MODULE(tb_wgrad_module, TILEBED_CONV_WEIGHT_GRADIENT);
