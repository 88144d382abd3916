/* Mutants of the plain product's kernels. */
#include "base/arithmetic.h"
#include "common/shim.h"
#include "unit/mutants/kernel_mutant.h"

#define SIMT "SM80_Device_Gemm_f32n_f32t_f32t_simt_f32_64x64x8_32x64x1"
#define SIMT_SM70 "SM70_Device_Gemm_f32n_f32t_f32t_simt_f32_64x64x8_32x64x1"
#define SIMT_S8 "SM80_Device_Gemm_s8t_s8n_s8t_simt_s32_64x64x16_32x64x1"
#define SIMT_S32 "SM80_Device_Gemm_s32n_s32t_s32t_simt_s32_64x64x8_32x64x1"
#define SIMT_ARRAY "SM80_Device_GemmArray_f32n_f32t_f32t_simt_f32_64x64x8_32x64x1"
#define SIMT_BATCHED "SM80_Device_GemmBatched_f32n_f32t_f32t_simt_f32_64x64x8_32x64x1"
#define SIMT_GROUPED "SM80_Device_GemmGrouped_f32n_f32t_f32t_simt_f32_64x64x8_32x64x1"
#define MMA "SM80_Device_Gemm_f16t_f16t_f16t_tensor_op_f32_64x64x32_32x32x32"
#define MMA_SM90 "SM90_Device_Gemm_f32t_f32t_f32t_tensor_op_f32_32x32x16_16x32x16"
#define MMA_S8 "SM80_Device_Gemm_s8n_s8t_s32t_tensor_op_s32_64x64x64_32x32x64"
#define WMMA "SM75_Device_Gemm_f16t_f16n_f32t_wmma_tensor_op_f32_64x64x32_32x32x32_16x16x16"
#define HOPPER "SM90_Device_Gemm_bf16t_bf16t_bf16t_tensor_op_gmma_f32_64x128x64_1x1x1"
#define HOPPER_TALL "SM90_Device_Gemm_bf16t_bf16t_bf16t_tensor_op_gmma_f32_128x64x64_1x1x1"
#define HOPPER_CLUSTER "SM90_Device_Gemm_bf16t_bf16n_bf16t_tensor_op_gmma_f32_64x64x64_2x1x1"
#define HOPPER_LARGE "SM90_Device_Gemm_bf16t_bf16n_bf16t_tensor_op_gmma_f32_128x256x64_1x1x1"
#define HOPPER_FP8 "SM90_Device_Gemm_e4m3t_e4m3n_f32t_tensor_op_gmma_f32_64x64x128_1x1x1"
#define HOPPER_S8 "SM90_Device_Gemm_s8n_s8n_s32t_tensor_op_gmma_s32_64x32x128_1x1x1"
#define HOPPER_ARRAY "SM90_Device_GemmArray_f16t_f16n_f32t_tensor_op_gmma_f32_64x64x64_1x1x1"
#define SPLIT "SM90_Device_Gemm_f32t_f32n_f32t_tensor_op_gmma_f32_64x64x64_1x1x1_split"
#define DIRECT_MMA "SM80_Device_GemmBatched_f16t_f16t_f16t_tensor_op_f32_16x24x16_direct"
#define DIRECT "SM80_Device_GemmBatched_f32n_f32n_f32n_simt_f32_4x4x4_direct"

static const tb_kernel_mutant mutants[] = {
    /* The multistage pipeline */
    {"no_barrier_after_the_wait", "simulator: race", SIMT, "multistage/gemm.c", "  }\n block_sync();\n}",
     "  }\n}"},
    {"wait_leaves_one_group_too_many", "simulator: missing-wait", SIMT, "multistage/gemm.c",
     "cp_async_wait_group(STAGES - 2)", "cp_async_wait_group(STAGES - 1)"},
    {"copies_never_committed", "simulator: missing-wait", SIMT, "multistage/gemm.c",
     "cp_async_commit_group();", ";"},
    {"refills_the_stage_being_read", "simulator: missing-wait", SIMT, "multistage/gemm.c",
     "fetch_tile(l, filling,", "fetch_tile(l, reading,"},
    {"pipeline_never_wraps", "simulator: unwritten", SIMT, "multistage/gemm.c", "reading == last ? first",
     "0 ? first"},
    {"epilogue_overwrites_stages_in_use", "simulator: race", SIMT, "multistage/gemm.c",
     "block_sync(); /* the epilogue", "/* the epilogue"},
    {"next_tile_overwrites_the_epilogue_tile", "simulator: early-reuse", SIMT_GROUPED, "multistage/gemm.c",
     "acc);\n block_sync();", "acc);"},
    {"accumulators_kept_from_the_last_tile", "simulator: global-race", SIMT_GROUPED, "multistage/gemm.c",
     "accumulators acc[PLANES] = {0};",
     "static accumulators kept[THREADS];\naccumulators *acc = kept + thread_index();"},
    {"held_tile_never_deposited", "simulator: unwritten", SIMT_SM70, "loader/loader.h", "l->tiles_left + 1",
     "l->tiles_left"},

    /* Loaders and fragments */
    {"k_residue_not_masked", "simulator: out-of-range", SIMT, "loader/loader.h", "TILE_K : l->last_depth",
     "TILE_K : TILE_K"},
    {"ragged_rows_not_masked", "simulator: out-of-range", SIMT, "loader/loader.h",
     "clamp(rows - row, x.extent)", "x.extent"},
    {"cut_chunk_read_whole", "simulator: out-of-range", MMA, "loader/loader.h", "chunk_bytes(x)) != 0;",
     "chunk_bytes(x)) < 0;"},
    {"alignment_ignores_the_stride", "simulator: misaligned", SIMT, "loader/loader.h",
     "alignment_of(matrix, l->stride)", "alignment_of(matrix, 0)"},
    {"stride_wraps_at_32_bits", "simulator: out-of-range", SIMT, "loader/loader.h", "s64 stride; ",
     "int stride; "},
    {"edge_filled_with_ones", "exact", MMA, "loader/loader.h", "[ACCESSES_AT_ONCE] = {0};",
     "[ACCESSES_AT_ONCE] = {0x3c00, 0x3c00, 0x3c00, 0x3c00};"},
    {"ldmatrix_not_transposed", "exact", MMA, "multistage/warp_mma.h", "if (!x.k_major) ldmatrix_trans",
     "if (!x.k_major) ldmatrix"},
    {"interleaved_rows_swapped", "exact", MMA_S8, "multistage/warp_mma.h", "0x7531 : 0x6420",
     "0x6420 : 0x7531"},
    {"wmma_stride_in_bytes", "exact", WMMA, "multistage/warp_wmma.h", "a.pitch / element_bytes(a)",
     "a.pitch"},
    {"signed_bytes_taken_as_unsigned", "exact", SIMT_S8, "multistage/warp_simt.h",
     "(a, FORMAT(A_TYPE) == FORMAT_s8", "(a, false"},
    {"f32_inputs_cut_to_tf32", "bound", SIMT, "numbers.h", "widen_f32(f32 x) { return x; }",
     "widen_f32(f32 x) { return f32_from_bits(bits_of_f32(x) & ~0x1fffu); }"},

    /* The SM90 pipeline */
    {"no_wait_for_a_full_stage", "simulator: missing-wait", HOPPER, "sm90/mainloop.h",
     "consumer_wait(r);\n    start_products", "start_products"},
    {"no_wait_for_an_empty_stage", "simulator: early-reuse", HOPPER, "sm90/pipeline.h",
     "mbarrier_wait(empty_barrier(r), r->parity ^ 1);", ""},
    {"stage_released_under_its_wgmma", "simulator: early-reuse", HOPPER, "sm90/mainloop.h",
     "wgmma_wait_group(1);", "wgmma_wait_group(2);"},
    {"last_stage_never_released", "simulator: deadlock", HOPPER, "sm90/mainloop.h",
     "peer);\n  consumer_release(*r, 1, self->peer);", "peer);"},
    {"parity_never_flips", "simulator: early-reuse", HOPPER, "sm90/pipeline.h", "r->parity ^= 1;", ""},
    {"one_warp_releases_for_all", "simulator: deadlock", HOPPER, "sm90/pipeline.h",
     "CONSUMER_WARPS * (CLUSTER_M + CLUSTER_N - 1)", "1"},
    {"only_a_is_announced", "simulator: mbarrier", HOPPER, "sm90/mainloop.h", "0) + b->bytes", "0)"},
    {"spare_rows_announced", "simulator: deadlock", HOPPER, "sm90/tma_load.h", "? spare * x.contiguous_bytes",
     "? 0"},
    {"barriers_not_fenced", "simulator: mbarrier", HOPPER, "sm90/pipeline.h", "fence_mbarrier_init();", ""},
    {"cluster_starts_with_a_block_barrier", "simulator: absent-peer", HOPPER_CLUSTER, "sm90/pipeline.h",
     "cluster_sync();", "block_sync();"},
    {"block_exits_before_its_peer_releases", "simulator: absent-peer", HOPPER_CLUSTER, "sm90/mainloop.h",
     "stage++, pipeline_advance(&r)) producer_acquire(&r);", "stage++) {}"},
    {"share_not_multicast", "simulator: deadlock", HOPPER_CLUSTER, "sm90/tma_load.h",
     "else if (s.blocks > 1)", "else if (false)"},
    {"copies_reach_wgmma_unfenced", "simulator: proxy-fence", HOPPER_ARRAY, "sm90/pipeline.h",
     "fence_proxy_async_acquire();", ";"},
    {"stores_reach_wgmma_unfenced", "simulator: proxy-fence", HOPPER_ARRAY, "sm90/cp_async_producer.h",
     "plane)) fence_proxy_async();", "plane)) {}"},
    {"stage_announced_before_it_lands", "simulator: missing-wait", HOPPER_ARRAY, "sm90/cp_async_producer.h",
     "cp_async_mbarrier_arrive(", "mbarrier_arrive("},
    {"registers_over_budget", "simulator: register-budget", HOPPER_LARGE, "sm90/mainloop.h",
     "(CONSUMER_REGISTERS)", "(CONSUMER_REGISTERS + 8)"},

    /* Hopper's products and stores */
    {"no_wgmma_fence", "simulator: wgmma-fence", HOPPER, "sm90/mma.h", "{\n  wgmma_fence();", "{"},
    {"epilogue_before_the_last_wgmma", "simulator: accumulator-in-flight", HOPPER, "sm90/mainloop.h",
     "fetch_next_work_tile(self); wgmma_wait_group(0);", "fetch_next_work_tile(self);"},
    {"accumulators_cleared_in_flight", "exact", HOPPER, "sm90/mainloop.h",
     "fetch_next_work_tile(self); wgmma_wait_group(0);",
     "fetch_next_work_tile(self); acc->at[0][0] = 0; fence_accumulators(acc); wgmma_wait_group(0);"},
    {"chain_restarts_on_its_second_step", "exact", HOPPER_FP8, "sm90/mma.h", "number > first, false",
     "number > first + 1, false"},
    {"descriptor_steps_over_four_rows", "exact", HOPPER, "sm90/mma.h", "x.pitch * 8 / 16",
     "x.pitch * 4 / 16"},
    {"fp8_accumulators_not_promoted", "bound", HOPPER_FP8, "sm90/gemm.c", "/* For a warpgroup",
     "#undef PROMOTES_ACCUMULATORS\n#define PROMOTES_ACCUMULATORS 0\n/* For a warpgroup"},
    {"fragments_refilled_in_flight", "simulator: accumulator-in-flight", HOPPER_S8, "sm90/a_in_registers.h",
     "wgmma_wait_group(STEP_GROUPS - 1)", "wgmma_wait_group(STEP_GROUPS + 0)"},
    {"fragment_rows_not_interleaved", "exact", HOPPER_S8, "sm90/mma.h", "A_IN_REGISTERS ? 2 * row",
     "0 ? 2 * row"},
    {"source_read_before_it_lands", "simulator: missing-wait", HOPPER, "sm90/register_epilogue.h",
     "cp_async_wait_group(1)", "cp_async_wait_group(2)"},
    {"register_bias_taken_for_a_scale", "exact", HOPPER, "sm90/register_epilogue.h", "applies && !is_bias",
     "applies"},
    {"no_proxy_fence_before_the_store", "simulator: proxy-fence", HOPPER, "sm90/store_pipeline.h",
     "fence_proxy_async();", ""},
    {"no_warp_sync_before_the_store", "simulator: store-before-sync", HOPPER, "sm90/store_pipeline.h",
     "fence_proxy_async();\n  warp_sync();", "fence_proxy_async();"},
    {"box_refilled_during_its_store", "simulator: early-reuse", HOPPER, "sm90/store_pipeline.h",
     "bulk_wait_group_read(1)", "bulk_wait_group_read(2)"},
    {"exit_during_the_last_store", "simulator: exit-in-flight", HOPPER, "sm90/store_pipeline.h",
     "bulk_wait_group_read(0)", "(void)0"},

    /* Scheduling and batches */
    {"no_grid_dependency_wait", "simulator: overlap", HOPPER, "sm90/mainloop.h",
     "k_begin) grid_dependency_wait();", "k_begin) {}"},
    {"a_and_b_read_when_alpha_is_zero", "simulator: out-of-range", SIMT, "scheduler/scheduler.h",
     "work->k_end = work->k_begin;", ";"},
    {"last_raster_group_taken_as_full", "unwritten", SIMT, "scheduler/work_tile.h",
     "MIN(raster_group, tiles_m - group_index * raster_group)", "raster_group + 1"},
    {"batch_stride_wraps_at_32_bits", "simulator: out-of-range", SIMT_BATCHED, "batch.h",
     "bytes_for(index * operand->batch_stride, bits)", "(int)bytes_for(index * operand->batch_stride, bits)"},
    {"every_matrix_is_the_first", "unwritten", SIMT_ARRAY, "batch.h", "operand->data + index, sizeof",
     "operand->data, sizeof"},
    {"group_depth_rounded_down", "exact", SIMT_GROUPED, "scheduler/grouped.h",
     "tiles_across(group.k, TILE_K)", "(int)(group.k / TILE_K)"},
    {"last_partial_sum_added_again", "exact", SIMT, "epilogue/reduce.c",
     "worker + j, shared, rank, cluster_blocks);\n     if (worker + j <= last) ",
     "MIN(worker + j, last), shared, rank, cluster_blocks);\n"},
    {"reduction_starts_too_soon", "simulator: early-trigger", HOPPER, "epilogue/reduce.c",
     "grid_dependency_wait(); /* inside", "/* inside"},
    {"repack_reads_past_the_matrix", "simulator: out-of-range", HOPPER, "prepass/repack.c",
     "(words_stay_inside)", "(true)"},

    /* The epilogue */
    {"epilogue_tile_read_without_warp_sync", "simulator: race", SIMT, "epilogue/epilogue.h",
     "break;\n   warp_sync();", "break;\n   warp_shuffle(0, 0);"},
    {"block_exits_while_its_split_is_read", "simulator: absent-peer", MMA_SM90, "epilogue/epilogue.h",
     "if (cluster_splits > 1) cluster_sync();", ""},
    {"last_split_left_out", "exact", MMA_SM90, "epilogue/on_chip_reduction.h", "part < cluster_splits)",
     "part < cluster_splits - 1)"},
    {"block_exits_while_its_accumulators_are_gathered", "simulator: absent-peer", HOPPER, "sm90/epilogue.h",
     "if (is_cluster_split(p)) cluster_sync();", ""},
    {"accumulators_left_over_stages_in_use", "simulator: early-reuse", HOPPER_TALL,
     "sm90/cluster_reduction.h", "  sync_epilogue_warps();", ""},
    {"own_split_gathered", "exact", HOPPER, "sm90/cluster_reduction.h", "(other + i >= own)",
     "(other + i > own)"},
    {"c_read_when_beta_is_zero", "poison", SIMT, "epilogue/output_tile.h", "  to.matrix = place.matrix;",
     "  if (!to.c) to.c = to.d, to.ldc = to.ldd;\n to.matrix = place.matrix;"},
    {"c_takes_the_stride_of_d", "poison", SIMT, "epilogue/output_tile.h", "ld_or_packed(x.ldc,",
     "ld_or_packed(MIN(x.ldc, x.ldd),"},
    {"vector_stored_over_padding", "simulator: out-of-range", SIMT, "epilogue/output_tile.h",
     "modulo(to->contiguous_extent, VECTOR) == 0", "(!to->c && to->ldd % 8 == 0)"},
    {"relu_swallows_nan", "special", SIMT, "numbers.h", "x < 0 ? 0 : x", "x > 0 ? x : 0"},
    {"bf16_truncated", "exact", HOPPER, "numbers.h", "pack_bf16(x, y)",
     "bits_of_f32(x) >> 16 | (bits_of_f32(y) & 0xffff0000u)"},
    {"s8_wraps", "exact", SIMT_S8, "numbers.h", "pack_bytes(x, y, FORMAT(D_TYPE) == FORMAT_s8)",
     "(u8)round_to_s32(x) | (u32)(u8)round_to_s32(y) << 8"},
    {"s32_through_a_float", "exact", SIMT_S32, "numbers.h", "widen_s32(s32 x) { return x; }",
     "widen_s32(s32 x) { return round_to_s32((f32)x); }"},

    /* Split and direct kernels */
    {"low_limbs_dropped", "rms", SPLIT, "sm90/emulated.c", "(wide_accumulator)power_of_two(-LOW_LIMB_SHIFT)",
     "0"},
    {"wide_rows_not_flagged", "bound", SPLIT, "prepass/limbs.c", "top - bottom > p->widest_range",
     "top - bottom > 300"},
    {"staged_matrices_read_too_soon", "simulator: missing-wait", DIRECT, "direct/gemm.c", "  await_runs();",
     ""},
    {"lanes_read_past_k", "simulator: out-of-range", DIRECT_MMA, "direct/warp_mma.h", "left - first_k",
     "left"},
    {"each_warp_takes_one_tile", "unwritten", DIRECT_MMA, "direct/gemm.c", "(SEVERAL_TILES &&", "(false &&"},
    {"held_stages_never_sent", "unwritten", HOPPER_LARGE, "sm90/mainloop.h",
     "drain_stores(&self.epilogue, p);", "await_stores();"},
};

TEST_GENERATOR(kernel_mutants) { tb_register_kernel_mutants(mutants, TB_COUNT(mutants)); }
