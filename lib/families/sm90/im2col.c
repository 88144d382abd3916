#include "families/sm90/im2col.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "families/sm90/sm90.h"

#include <stdlib.h>
#include <string.h>

static int reach_of(const conv_axis *axis) { return (axis->taps.divisor - 1) * axis->tap_step; }

static tb_im2col_axis im2col_axis(const conv_axis *axis) {
  return (tb_im2col_axis){axis->extent, axis->origin + TB_MIN(reach_of(axis), 0), axis->positions.divisor,
                          axis->step};
}

static bool is_in_reach(int corner) { return corner >= -TB_IM2COL_REACH && corner < TB_IM2COL_REACH; }

int32_t tb_im2col_channel_unit(const conv_parameters *conv) {
  for (const conv_axis *axis = conv->axes; axis < conv->axes + 3; axis++) {
    const tb_im2col_axis mapped = im2col_axis(axis);
    if (!axis->extent || axis->spacing.divisor > 1 || axis->step > TB_IM2COL_MOST_STEP ||
        abs(reach_of(axis)) >= 2 * TB_IM2COL_REACH || !is_in_reach(mapped.first) ||
        !is_in_reach(tb_im2col_upper_corner(mapped)))
      return 0;
  }
  return tb_power_of_two_in(conv->channels.divisor);
}

/* Only a data gradient has a K-major A and an MN-major B. */
bool tb_is_gathered(const tb_launch_plan *plan, tb_side side) {
  const tb_tile_geometry *tiles = plan->decision.geometry.operands;
  return plan->key.operation->gathers && (side == TB_A || (tiles[TB_A].k_major && !tiles[TB_B].k_major));
}

tilebed_status tb_encode_gathered(tb_device *device, tb_side side, const gemm_parameters *gemm,
                                  tb_tensor_shape shape, tensor_map *map) {
  conv_parameters conv;
  memcpy(&conv, gemm->own, sizeof conv);
  const matrix_parameters *x = side == TB_A ? &gemm->a : &gemm->b;
  shape.base = x->data;
  shape.line_stride_bytes = shape.matrix_stride_bytes = x->ld * shape.element_bytes;
  if (side == TB_B) {
    shape.lines = conv.channels.divisor, shape.matrices = conv.taps;
    shape.line_stride_bytes *= conv.taps;
  } else {
    shape.line_length = conv.channels.divisor, shape.matrices = conv.images;
    for (int i = 0; i < 3; i++) {
      shape.axes[i] = im2col_axis(&conv.axes[i]);
      shape.matrix_stride_bytes *= conv.axes[i].extent;
    }
  }
  return device->calls->encode_tensor_map(device, &shape, map);
}

/* ---- The family ---- */

extern const tb_operation tb_fprop, tb_dgrad, tb_wgrad;

enum { BY_COLUMNS = TB_STRIDED | TB_COLUMN_MAJOR };

/* clang-format off */
static const tb_tile tiles[] = {
  /* operation, devices, class, inputs, m, n, k bytes, second shape, stages, uses, presets, intermediate n */
  {&tb_fprop, 90, 90, TB_WGMMA, TB_HALVES,                     128, 256, 128, {2, 1, 1}, 0, TB_STRIDED, 0, 0},
  {&tb_fprop, 90, 90, TB_WGMMA, TB_HALVES,                     192, 128, 128, {1, 1, 1}, 0, TB_STRIDED, 0, 0},
  {&tb_fprop, 90, 90, TB_WGMMA, TB_HALVES | TB_TF32 | TB_INT8, 128, 128, 128, {1, 1, 1}, 0, TB_STRIDED, 0, 0},
  {&tb_fprop, 90, 90, TB_WGMMA, TB_HALVES,                     256,  64, 128, {1, 1, 1}, 0, TB_STRIDED, 0, 0},
  {&tb_fprop, 90, 90, TB_WGMMA, TB_HALVES | TB_TF32,            64,  64, 128, {1, 1, 1}, 6, TB_STRIDED, 0, 0},
  {&tb_fprop, 90, 90, TB_WGMMA, TB_HALVES,                      64,  32, 128, {1, 1, 1}, 8, TB_STRIDED, 0, 0},
  {&tb_dgrad, 90, 90, TB_WGMMA, TB_HALVES,                     128, 256, 128, {2, 1, 1}, 0, TB_STRIDED, 0, 0},
  {&tb_dgrad, 90, 90, TB_WGMMA, TB_HALVES,                     128, 128, 128, {1, 1, 1}, 0, TB_STRIDED, 0, 0},
  {&tb_dgrad, 90, 90, TB_WGMMA, TB_HALVES,                     256,  64, 128, {1, 1, 1}, 0, TB_STRIDED, 0, 0},
  {&tb_dgrad, 90, 90, TB_WGMMA, TB_HALVES,                      64,  64, 128, {1, 1, 1}, 6, TB_STRIDED, 0, 0},
  {&tb_wgrad, 90, 90, TB_WGMMA, TB_HALVES,                     128, 256, 128, {1, 1, 1}, 0, BY_COLUMNS, 0, 0},
  {&tb_wgrad, 90, 90, TB_WGMMA, TB_HALVES,                     128, 128, 128, {1, 1, 1}, 0, BY_COLUMNS, 0, 0},
  {&tb_wgrad, 90, 90, TB_WGMMA, TB_HALVES,                     192,  64, 128, {1, 1, 1}, 0, BY_COLUMNS, 0, 0},
  {&tb_wgrad, 90, 90, TB_WGMMA, TB_HALVES,                      64,  64, 128, {1, 1, 1}, 6, BY_COLUMNS, 0, 0},
};
/* clang-format on */

static tilebed_status complete(tb_config *c) {
  TB_REQUIRE(c->operation->gathers && c->kind == TB_WGMMA,
             "the option im2col is for convolutions on tensor_op_gmma");
  TB_REQUIRE(tb_power_of_two_in(c->tile.k) == c->tile.k,
             "with the option im2col, the tile's k must be a power of two");
  TB_TRY(tb_sm90_complete(c));
  TB_REQUIRE(tb_geometry_of(c).operands[TB_B].k_major == tb_is_k_major(TB_B, c->b_layout),
             "wgmma reads a gradient's B only in 16 bits, and in a tile whose n is a multiple of 16");
  return TILEBED_OK;
}

/* No box may straddle two taps. */
static tilebed_status make_plan(tb_launch_plan *plan) {
  const tb_problem_key *key = &plan->key;
  const tb_tile_geometry *a = &plan->decision.geometry.operands[TB_A];
  const int channels = a->k_major ? plan->decision.config.tile.k : a->pitch / tb_type_bytes(a->type);
  if (key->k > 0 && (key->count > 1 || !key->own[0] || key->own[0] % channels ||
                     !tb_is_aligned(key->inputs[TB_A]) || !tb_is_aligned(key->inputs[TB_B])))
    return TB_FAIL(TILEBED_UNSUPPORTED,
                   "TMA's im2col mode needs one group, channels of A in multiples of %d, A and B aligned to "
                   "16 bytes, strides up to %d (in a data "
                   "gradient 1), and a filter that reaches under %d pixels from its position; leave out the "
                   "option im2col",
                   channels, TB_IM2COL_MOST_STEP, TB_IM2COL_REACH);
  return tb_plan_schedule(plan);
}

static bool program_of(const tb_config *c, tb_phase phase, tb_program *program, tb_block_shape *block) {
  return tb_sm90.program(c, phase, program, block);
}
static double estimate_us(const tb_launch_plan *plan, const tb_device_info *device) {
  return tb_sm90.estimate_us(plan, device);
}
static tilebed_status lower(const tb_binding *binding, tb_launch_list *list) {
  return tb_sm90.lower(binding, list);
}

const tb_family tb_sm90_im2col = {.option = "im2col",
                                  .tiles = tiles,
                                  .tile_count = TB_COUNT(tiles),
                                  .takes_no_batches = true,
                                  .complete = complete,
                                  .geometry = tb_sm90_common_geometry,
                                  .program = program_of,
                                  .plan = make_plan,
                                  .estimate_us = estimate_us,
                                  .lower = lower};
