/* The descriptors of a convolution's passes: their kernels, and what those are given. */
#include "ops/conv/conv.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "config/tiles.h"
#include "dispatch/op_plan.h"
#include "families/sm90/im2col.h"

#include <assert.h>
#include <string.h>

static_assert(sizeof(conv_parameters) <= sizeof((gemm_parameters){0}.own), "a launch has no room for these");

enum { FLOATS = TB_HALVES | TB_TF32, BY_COLUMNS = TB_STRIDED | TB_COLUMN_MAJOR };

/* clang-format off */
#define OLDER_TILES(pass, tensor_inputs, uses)                                                      \
  {pass, 80, TB_LATER, TB_MMA,  tensor_inputs,      128, 128,  64, {64, 32, 1}, 3, uses, 0, 0},    \
  {pass, 80, TB_LATER, TB_MMA,  tensor_inputs,       64,  64, 128, {32, 32, 1}, 3, uses, 0, 0},    \
  {pass, 80, TB_LATER, TB_SIMT, TB_F32,             128,  64,  64, {32, 64, 1}, 3, uses, 0, 0},    \
  {pass, 75, 75,       TB_MMA,  (tensor_inputs) & (TB_F16 | TB_INT8), 64, 64, 64, {32, 32, 1}, 0, uses, 0, 0}, \
  {pass, 70, 72,       TB_WMMA, TB_F16,              64,  64,  64, {32, 32, 1}, 0, uses, 0, 0},    \
  {pass, 70, 75,       TB_SIMT, ((tensor_inputs) & ~TB_F16) | TB_F32, 64, 64, 32, {32, 32, 1}, 0, uses, 0, 0}

/* SM90's own tiles are in families/sm90/im2col.c. Where those cannot run, a block whose warps all gather keeps
 * more loads in flight than one producer warpgroup does.
 *
 * operation, devices, class, inputs, m, n, k bytes, second shape, stages, uses, presets, intermediate n */
static const tb_tile fprop_tiles[] = {
  OLDER_TILES(&tb_fprop, FLOATS | TB_INT8, TB_STRIDED),
  {&tb_fprop, 80, TB_LATER, TB_MMA, TB_HALVES,   128,  64,  64, {32, 64, 1}, 2, TB_STRIDED, 0, 0},
};
static const tb_tile dgrad_tiles[] = {
  OLDER_TILES(&tb_dgrad, FLOATS, TB_STRIDED),
};
static const tb_tile wgrad_tiles[] = {
  OLDER_TILES(&tb_wgrad, FLOATS, BY_COLUMNS),
};
/* clang-format on */

const tb_conv_form tb_conv_forms[3] = {
    {&tb_fprop, TILEBED_ROW_MAJOR, TILEBED_COLUMN_MAJOR, TILEBED_ROW_MAJOR},
    {&tb_dgrad, TILEBED_ROW_MAJOR, TILEBED_ROW_MAJOR, TILEBED_ROW_MAJOR},
    {&tb_wgrad, TILEBED_COLUMN_MAJOR, TILEBED_ROW_MAJOR, TILEBED_COLUMN_MAJOR}};

static tilebed_conv_pass pass_of(const tb_operation *operation) {
  return operation == &tb_fprop   ? TILEBED_CONV_FORWARD
         : operation == &tb_dgrad ? TILEBED_CONV_DATA_GRADIENT
                                  : TILEBED_CONV_WEIGHT_GRADIENT;
}

tilebed_status tb_conv_check_types(tilebed_conv_pass pass, tb_types types) {
  const unsigned inputs = FLOATS | TB_F32 | (pass == TILEBED_CONV_FORWARD ? TB_INT8 : 0);
  TB_REQUIRE(inputs >> types.a & inputs >> types.b & 1,
             "%c.type is %s, but a convolution takes f32, tf32, f16 or bf16, or in the forward pass s8 or u8",
             inputs >> types.a & 1 ? 'b' : 'a', tb_type_name(inputs >> types.a & 1 ? types.b : types.a));
  return TILEBED_OK;
}

static tilebed_status complete(tb_config *c) {
  const tb_conv_form *form = &tb_conv_forms[pass_of(c->operation)];
  TB_REQUIRE(c->a_layout == form->a && c->b_layout == form->b && c->d_layout == form->d,
             "%s's layouts are %c, %c, %c", c->operation->words[TILEBED_SINGLE], "tn"[form->a], "tn"[form->b],
             "tn"[form->d]);
  TB_REQUIRE(c->family == tb_default_family(c->kind) || c->family == &tb_sm90_im2col,
             "a convolution's kernel has no option %s", c->family->option);
  return tb_conv_check_types(pass_of(c->operation), c->types);
}

static void define(const tb_config *config, tb_program *program) {
  tb_program_define_number(program, "CONVOLUTION", CONV_FORWARD + (int)pass_of(config->operation));
}

/* A's runs of channels are only as aligned as their length. */
static void finish_key(const tb_op_args *args, tb_problem_key *key) {
  conv_parameters conv;
  memcpy(&conv, args->own, sizeof conv);
  const int run = tb_power_of_two_in(conv.channels.divisor | 128) * tb_type_bytes(key->types.a);
  key->inputs[TB_A].alignment = (uint8_t)TB_MIN(key->inputs[TB_A].alignment, run);
  /* A tensor map's strides, up to that between images or filters, must be below 2^40 bytes. */
  const tilebed_problem *p = &args->products->problem;
  const double pixels = (double)conv.axes[0].extent * conv.axes[1].extent * conv.axes[2].extent;
  const bool near = (double)p->a.ld * pixels < 0x1p37 && (double)p->b.ld * conv.taps < 0x1p37;
  const double bytes = pixels * conv.images * conv.channels.divisor * (double)tb_key_matrices(key, TB_A) *
                       tb_type_bytes(key->types.a);
  key->stored_a_bytes = (int64_t)TB_MIN(TB_MIN(bytes, tb_key_bytes(key, TB_A)), 0x1p62);
  if (near) tb_im2col_finish_key(&conv, key);
}

static void bind_shape(const tb_binding *binding, void *own) {
  memcpy(own, binding->args->own, sizeof(conv_parameters));
}

#define PASS(pass, word)                                                \
  const tb_operation tb_##pass = {.name = #pass,                        \
                                  .words = {[TILEBED_SINGLE] = (word)}, \
                                  .tiles = pass##_tiles,                \
                                  .tile_count = TB_COUNT(pass##_tiles), \
                                  .planes = 1,                          \
                                  .products = 1,                        \
                                  .splits_k = true,                     \
                                  .gathers = true,                      \
                                  .complete = complete,                 \
                                  .define = define,                     \
                                  .finish_key = finish_key,             \
                                  .bind = bind_shape,                   \
                                  .plan = tb_plan_whole,                \
                                  .lower = tb_lower_whole,              \
                                  .explain = tb_explain_whole}

PASS(fprop, "ConvFprop");
PASS(dgrad, "ConvDgrad");
PASS(wgrad, "ConvWgrad");
