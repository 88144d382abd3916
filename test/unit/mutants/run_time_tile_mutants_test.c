/* Mutants of the kernels whose tile is a run-time value. */
#include "base/arithmetic.h"
#include "common/shim.h"
#include "unit/mutants/kernel_mutant.h"

#define DYNAMIC "SM90_Device_Gemm_bf16t_bf16n_bf16t_tensor_op_gmma_f32_64x72x64_2x1x1_dynamic"
#define SKINNY "SM90_Device_Gemm_f16n_f16n_f16n_tensor_op_f32_32x16x256_skinny"

static const tb_kernel_mutant mutants[] = {
    {"dynamic_stage_released_while_read", "simulator: early-reuse", DYNAMIC, "sm90_dynamic/gemm.c",
     "wgmma_wait_group(1);", "wgmma_wait_group(2);"},
    {"dynamic_blocks_load_out_of_turn", "simulator: deadlock", DYNAMIC, "sm90_dynamic/producer.h",
     "(multicast_blocks - 1)) != turn", "(multicast_blocks - 1)) != 2 * turn"},
    {"dynamic_store_not_clipped_to_its_tile", "simulator: global-race", DYNAMIC,
     "sm90_dynamic/store_buffers.h", "must_clip = place.column", "must_clip = false && place.column"},
    {"stream_k_flag_set_before_all_have_written", "simulator: global-race", DYNAMIC,
     "sm90_dynamic/stream_k.h", "sync_warpgroup(warpgroup);\n if (thread_in_warpgroup() == 0)",
     "if (thread_in_warpgroup() == 0)"},
    {"stream_k_flag_not_cleared", "simulator: flags-left-set", DYNAMIC, "sm90_dynamic/stream_k.h",
     "*flag = 0;", ";"},
    {"skinny_sums_read_before_they_arrive", "simulator: missing-wait", SKINNY, "skinny/epilogue.h",
     "mbarrier_wait(barrier, 0);", ";"},
    {"skinny_lanes_read_past_k", "simulator: out-of-range", SKINNY, "skinny/mainloop.h",
     "k_left - modulo(lane_index(), 4) * 8", "k_left"},
};

TEST_GENERATOR(run_time_tile_mutants) { tb_register_kernel_mutants(mutants, TB_COUNT(mutants)); }
