#include "families/sm90/im2col.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "families/sm90/sm90.h"
#include "plan/fast_divisor.h"
#include "plan/parameters.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

static_assert(sizeof(phase_parameters) <= sizeof((gemm_parameters){0}.own), "a launch has no room for these");

/* The words of key.own. The first is the largest power of two that divides A's channels, or 0 if the mode
 * cannot follow the filter. */
enum { CHANNEL_UNIT, PHASES, PHASE_ROWS, LONGEST_PHASE_K };

static int reach_of(const conv_axis *axis) { return (axis->taps.divisor - 1) * axis->tap_step; }

/* With a spacing, this is of one phase, and starts no later than any phase's lowest pixel. */
static tb_im2col_axis im2col_axis(const conv_axis *axis) {
  const int lowest = axis->origin + TB_MIN(reach_of(axis), 0), spacing = axis->spacing.divisor;
  return (tb_im2col_axis){axis->extent, lowest < 0 ? -(-lowest / spacing) : lowest / spacing,
                          (int)tb_divide_up(axis->positions.divisor, spacing), axis->step};
}

static bool is_in_reach(int corner) { return corner >= -TB_IM2COL_REACH && corner < TB_IM2COL_REACH; }

static bool can_follow(const conv_axis *axis) {
  const tb_im2col_axis mapped = im2col_axis(axis);
  return axis->extent && (axis->spacing.divisor == 1 || axis->tap_step == -1) &&
         TB_MAX(axis->step, axis->spacing.divisor) <= TB_IM2COL_MOST_STEP &&
         abs(reach_of(axis)) < 2 * TB_IM2COL_REACH && is_in_reach(mapped.first) &&
         is_in_reach(tb_im2col_upper_corner(mapped));
}

void tb_im2col_finish_key(const conv_parameters *conv, tb_problem_key *key) {
  int32_t phases = 1, rows = conv->images, k = conv->channels.divisor;
  for (const conv_axis *axis = conv->axes; axis < conv->axes + 3; axis++) {
    if (!can_follow(axis)) return;
    phases *= axis->spacing.divisor;
    rows *= im2col_axis(axis).positions;
    k *= (int32_t)tb_divide_up(axis->taps.divisor, axis->spacing.divisor);
  }
  key->own[CHANNEL_UNIT] = tb_power_of_two_in(conv->channels.divisor);
  if (phases > 1) key->own[PHASES] = phases, key->own[PHASE_ROWS] = rows, key->own[LONGEST_PHASE_K] = k;
}

bool tb_scatters_rows(const tb_launch_plan *plan) {
  return plan->decision.config.family == &tb_sm90_im2col && plan->key.k > 0 && plan->key.own[PHASES];
}

/* Only a data gradient has a K-major A and an MN-major B. */
bool tb_is_gathered(const tb_launch_plan *plan, tb_side side) {
  const tb_tile_geometry *tiles = plan->decision.geometry.operands;
  return plan->key.operation->gathers && (side == TB_A || (tiles[TB_A].k_major && !tiles[TB_B].k_major));
}

tilebed_status tb_encode_gathered(const tb_binding *binding, tb_side side, const gemm_parameters *gemm,
                                  tb_tensor_shape shape, tensor_map *map) {
  conv_parameters conv;
  memcpy(&conv, binding->args->own, sizeof conv);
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
  return binding->device->calls->encode_tensor_map(binding->device, &shape, map);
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

/* The product becomes that of the phases, with the longest one's k. Only the register epilogue can put their
 * rows in place. */
static tilebed_status plan_phases(tb_launch_plan *plan) {
  tb_problem_key *key = &plan->key;
  const tb_config *c = &plan->decision.config;
  key->m = key->own[PHASES] * tb_round_up(key->own[PHASE_ROWS], (int64_t)c->tile.m * c->cluster.m);
  key->k = key->own[LONGEST_PHASE_K];
  if (!tb_key_fits_32_bits(key) || key->epilogue.reads_c || key->epilogue.has_vectors ||
      !tb_is_aligned(key->d) || key->n * tb_type_bytes(key->types.d) % 16 ||
      !tb_sm90_register_epilogue(plan) || plan->decision.split > TB_SPLIT_IN_CLUSTER ||
      tb_decision_cluster(&plan->decision, key) != plan->cluster)
    return TB_FAIL(
        TILEBED_UNSUPPORTED,
        "with the option im2col, a strided data gradient needs dx and its channels aligned to 16 bytes, "
        "no epilogue but alpha and ReLU, and no split of k through the workspace");
  return tb_plan_schedule(plan);
}

/* No box may straddle two taps. */
static tilebed_status make_plan(tb_launch_plan *plan) {
  const tb_problem_key *key = &plan->key;
  const tb_tile_geometry *a = &plan->decision.geometry.operands[TB_A];
  const int channels = a->k_major ? plan->decision.config.tile.k : a->pitch / tb_type_bytes(a->type);
  if (key->k > 0 && (key->count > 1 || !key->own[CHANNEL_UNIT] || key->own[CHANNEL_UNIT] % channels ||
                     !tb_is_aligned(key->inputs[TB_A]) || !tb_is_aligned(key->inputs[TB_B])))
    return TB_FAIL(TILEBED_UNSUPPORTED,
                   "TMA's im2col mode needs one group, channels of A in multiples of %d, A and B aligned to "
                   "16 bytes, strides up to %d (in a data "
                   "gradient without dilation), and padding and a dilated filter of at most about %d pixels; "
                   "leave out the "
                   "option im2col",
                   channels, TB_IM2COL_MOST_STEP, TB_IM2COL_REACH);
  return tb_scatters_rows(plan) ? plan_phases(plan) : tb_plan_schedule(plan);
}

static bool program_of(const tb_config *c, tb_phase phase, tb_program *program, tb_block_shape *block) {
  return tb_sm90.program(c, phase, program, block);
}

static void bind_phases(const tb_launch_plan *plan, gemm_parameters *gemm) {
  conv_parameters conv;
  memcpy(&conv, gemm->own, sizeof conv);
  phase_parameters p = {.filters = conv.channels,
                        .images = conv.images,
                        .phases = tb_scatters_rows(plan) ? plan->key.own[PHASES] : 1};
  /* A lone phase takes in the rows past m too, which a cluster's last tiles may have. */
  p.phase_rows = tb_fast_divisor(p.phases > 1 ? (int)plan->key.m / p.phases : INT32_MAX);
  for (int i = 0; i < 3; i++) {
    const conv_axis *a = &conv.axes[i];
    const tb_im2col_axis mapped = im2col_axis(a);
    p.axes[i] = (phase_axis){tb_fast_divisor(mapped.positions),
                             a->spacing,
                             a->positions.divisor,
                             a->taps.divisor,
                             a->origin,
                             -a->tap_step,
                             mapped.first};
  }
  memcpy(gemm->own, &p, sizeof p);
  gemm->m = plan->key.m;
}

static tilebed_status lower(const tb_binding *binding, tb_launch_list *list) {
  sm90_parameters p;
  p.gemm[0] = tb_gemm_parameters(binding, 0);
  if (binding->args->operation == &tb_dgrad) bind_phases(&binding->loaded->plan, p.gemm);
  TB_TRY(tb_sm90_add_mainloop(binding, &p, list));
  tb_add_reduction(binding, p.gemm, list);
  return TILEBED_OK;
}

const tb_family tb_sm90_im2col = {.option = "im2col",
                                  .tiles = tiles,
                                  .tile_count = TB_COUNT(tiles),
                                  .takes_no_batches = true,
                                  .complete = complete,
                                  .geometry = tb_sm90_common_geometry,
                                  .program = program_of,
                                  .plan = make_plan,
                                  .describe = tb_sm90_describe,
                                  .lower = lower};
