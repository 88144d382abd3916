/* Faults planted in the kernels of tilebed_linear. */
#include "base/arithmetic.h"
#include "common/shim.h"
#include "unit/mutants/kernel_mutant.h"

#define NARROW "SM90_Device_Linear_bf16t_u4n_bf16t_tensor_op_gmma_f32_32x128x128_1x1x1"
#define MXFP4 "SM90_Device_Linear_bf16t_e2m1n_f32t_tensor_op_gmma_f32_16x64x128_1x1x1"
#define SCALED "SM90_Device_Linear_e4m3t_e4m3n_e4m3t_tensor_op_gmma_f32_32x256x128_1x1x1"
#define PINGPONG "SM90_Device_Linear_bf16t_bf16n_bf16t_tensor_op_gmma_f32_160x128x64_1x2x1"
#define AMPERE "SM80_Device_Linear_f16t_f16n_f32t_tensor_op_f32_32x128x64"

static const tb_kernel_mutant mutants[] = {
    {"linear_weights_are_rounded_twice", "exact", NARROW, "linear/dequantize.h",
     "return fma_bf16x2(numbers, scale, offset);",
     "return fma_bf16x2(fma_bf16x2(numbers, scale, BOTH(SIGN)), BOTH(PAIR_ONE), offset);"},
    {"linear_group_takes_the_first_scale", "exact", MXFP4, "linear/dequantize.h", "step * GROUPS / K_STEPS",
     "0"},
    {"linear_e8m0_loses_nan", "special", MXFP4, "linear/weights.h",
     "exponent << 7 | (exponent == 0 || exponent == 255 ? 0x40 : 0)",
     "(exponent == 255 ? 127 : exponent) << 7"},
    {"linear_gate_and_up_are_exchanged", "bound", AMPERE, "linear/weights.h", "half * w->half_rows",
     "(w->half_rows > 1 && HALVES == 2 ? 1 - half : half) * w->half_rows"},
    {"linear_experts_share_a_bias", "bound", AMPERE, "linear/epilogue.h", "(s64)expert * HALVES * p->n +",
     ""},
    {"linear_token_scales_restart_in_each_expert", "bound", SCALED, "linear/producer.h",
     "scale_index(s, work->expert, first, work->k_begin * TILE_K)",
     "scale_index(s, work->expert, HAS_EXPERTS && !p->capacity ? 0 : first, work->k_begin * TILE_K)"},
    {"linear_output_scale_sees_half_its_block", "bound", SCALED, "linear/reduction.h", "int gap = 16",
     "int gap = 8"},
    {"linear_store_overruns_its_rows", "simulator: out-of-range", AMPERE, "linear/reduction.h",
     "work->tokens * SEGMENTS", "(work->tokens + 1) * SEGMENTS"},
    {"linear_sum_drops_a_part", "exact", NARROW, "linear/reduction.h", "slot + s < from->count &&",
     "slot + s < MAX(from->count - 1, 1) &&"},
    {"linear_sums_are_not_awaited", "simulator: global-race", AMPERE, "linear/reduction.h",
     "while (load_acquire(counter) < (u32)tile.sums.count) {}", ""},
    {"linear_counter_is_left_set", "simulator: flags-left-set", AMPERE, "linear/reduction.h",
     "red_inc(counter, (u32)(2 * tile.sums.count - 1));", "red_inc(counter, 99);"},
    {"linear_stage_is_released_before_its_products", "simulator: early-reuse", NARROW, "linear/mainloop.h",
     "previous >= 0) release_stage(p, s, previous);", "batch == 0) release_stage(p, s, s->stage);"},
    {"linear_teams_share_their_buffers", "simulator: early-reuse", PINGPONG, "linear/epilogue.h",
     "(warpgroup * STORE_BUFFERS", "(consumer * STORE_BUFFERS"},
};

TEST_GENERATOR(linear_mutants) { tb_register_kernel_mutants(mutants, TB_COUNT(mutants)); }
