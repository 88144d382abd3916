/* What the dispatcher chooses for made-up devices. Nothing is compiled or run. */
#include "base/arithmetic.h"
#include "common/shim.h"
#include "config/instructions.h"
#include "config/operation.h"
#include "dispatch/catalogue.h"
#include "dispatch/choose.h"
#include "unit/dispatch/fake_handle.h"

#include <stdlib.h>
#include <string.h>

static tb_device_info device_of(int arch) {
  const int known = tb_arch_shared_bytes(arch);
  return (tb_device_info){.name = "a device",
                          .arch = arch,
                          .multiprocessors = 132,
                          .l2_bytes = 50 << 20,
                          TB_H100_RATES,
                          .shared_bytes_per_block = known ? known : tb_arch_shared_bytes(89)};
}

static tb_problem_key key_of(tilebed_type input, int64_t m, int64_t n, int64_t k) {
  const tb_matrix_key aligned = {.alignment = 128};
  return (tb_problem_key){.operation = &tb_gemm,
                          .m = m,
                          .n = n,
                          .k = k,
                          .count = 1,
                          .types = tb_types_with_defaults((tb_types){.a = input}),
                          .batching = TILEBED_STRIDED,
                          .inputs = {aligned, aligned},
                          .d = aligned};
}

static tb_launch_plan plan_of(const tb_problem_key *key, int arch) {
  const tb_device_info device = device_of(arch);
  tb_winner winner;
  ASSERT_OK(tb_choose(key, NULL, &device, NULL, &winner));
  return winner.plan;
}

enum { USUAL_TYPES = TILEBED_S32 }; /* those that every architecture multiplies, in every layout */

static tb_problem_key random_key(unsigned *state) {
  int64_t sizes[3];
  for (int i = 0; i < 3; i++) sizes[i] = 1 + rand_r(state) % (1 << rand_r(state) % 17);
  tb_problem_key key =
      key_of((tilebed_type)(TB_FIRST_TYPE + rand_r(state) % USUAL_TYPES), sizes[0], sizes[1], sizes[2]);
  key.batching = (tilebed_batching)(TILEBED_STRIDED + rand_r(state) % 6 % 4 % 3);
  key.count = rand_r(state) % 2 ? 1 : 1 + rand_r(state) % 100;
  key.tiling = (tilebed_tiling)(rand_r(state) % 2 ? 0 : rand_r(state) % (TILEBED_TILING_WIDE + 1));
  tb_matrix_key *matrices[] = {&key.inputs[TB_A], &key.inputs[TB_B], &key.d};
  for (size_t i = 0; i < TB_COUNT(matrices); i++) {
    matrices[i]->layout = (tilebed_layout)(rand_r(state) % 2);
    matrices[i]->alignment = rand_r(state) % 2 ? 16 : (uint8_t)tb_type_bytes(key.types.a);
  }
  return key;
}

TEST(Dispatcher, has_a_shipped_kernel_and_a_modest_workspace_for_anything) {
  const int archs[] = {70, 75, 80, 86, 89, 90, 90, 100, 120};
  unsigned state = 3;
  for (size_t round = 0; round < 3000; round++) {
    const tb_problem_key t = random_key(&state);
    const tb_launch_plan plan = plan_of(&t, archs[round % TB_COUNT(archs)]);
    const int64_t operands =
        t.count * ((t.m + t.n) * t.k * tb_type_bytes(t.types.a) + t.m * t.n * tb_type_bytes(t.types.d));
    ASSERT_THAT(tb_catalogue_contains(&plan.decision.config), "round %zu: the kernel is not shipped", round);
    ASSERT_THAT((int64_t)plan.workspace_bytes < operands + (64 << 20), "round %zu: too much workspace",
                round);
  }
}

/* An operation that can be swapped takes any layouts, and what its own tiles offer on SM70 it owes
 * everywhere. */
static bool is_owed(const tb_problem_key *key) {
  const tb_operation *operation = key->operation;
  if (operation->names_own_word) return false; /* it is several routines, and has a test of its own */
  const unsigned use = key->batching == TILEBED_STRIDED ? TB_STRIDED
                       : key->batching == TILEBED_ARRAY ? TB_ARRAYS
                                                        : TB_GROUPS;
  for (const tb_tile *tile = operation->tiles;
       operation->swaps && tile < operation->tiles + operation->tile_count; tile++)
    if (tile->first_arch == 70 && tile->inputs >> key->types.a & 1 && tile->uses & use) return true;
  return operation == &tb_gemm;
}

TEST(Dispatcher, has_a_kernel_for_every_operation_and_type_on_every_architecture) {
  const int archs[] = {70, 72, 75, 80, 86, 87, 89, 90, 100, 103, 110, 120, 121};
  for (size_t i = 0; i < TB_COUNT(archs) * USUAL_TYPES * 8; i++) {
    const int arch = archs[i / 8 / USUAL_TYPES];
    tb_problem_key key = key_of((tilebed_type)(TB_FIRST_TYPE + i / 8 % USUAL_TYPES), 300, 200, 100);
    key.inputs[TB_A].layout = i & 1, key.inputs[TB_B].layout = i >> 1 & 1, key.d.layout = i >> 2 & 1;
    for (key.batching = TILEBED_STRIDED; key.batching <= TILEBED_GROUPED; key.batching++)
      for (const tb_operation *const *operation = tb_operations; (key.operation = *operation); operation++)
        if (is_owed(&key)) plan_of(&key, arch);
    key = key_of(TILEBED_S8, 300, 200, 100);
    key.inputs[TB_A].layout = key.inputs[TB_B].layout = key.d.layout = TILEBED_INTERLEAVED_32;
    plan_of(&key, arch);
  }
}

extern const tb_operation tb_sparse;

TEST(Dispatcher, has_a_sparse_kernel_for_every_layout_of_b_and_d) {
  const tilebed_type types[] = {TILEBED_BF16, TILEBED_TF32, TILEBED_U8, TILEBED_E5M2};
  const int archs[] = {89, 90, 120};
  for (size_t i = 0; i < TB_COUNT(archs) * TB_COUNT(types) * 4; i++) {
    tb_problem_key key = key_of(types[i / 4 % TB_COUNT(types)], 300, 200, 128);
    key.operation = &tb_sparse;
    key.inputs[TB_A].layout = TILEBED_ROW_MAJOR, key.inputs[TB_B].layout = i & 1, key.d.layout = i >> 1 & 1;
    plan_of(&key, archs[i / 4 / TB_COUNT(types)]);
  }
}

TEST(Dispatcher, keeps_f32_off_slow_f64_units) {
  const tb_problem_key key = key_of(TILEBED_F32, 4096, 4096, 4096);
  tb_device_info device = device_of(90);
  tb_winner winner;
  ASSERT_OK(tb_choose(&key, NULL, &device, NULL, &winner));
  EXPECT_EQ(winner.plan.decision.config.kind, TB_MMA);
  device.f64_ratio = 64;
  ASSERT_OK(tb_choose(&key, NULL, &device, NULL, &winner));
  EXPECT_EQ(winner.plan.decision.config.kind, TB_SIMT);
}

TEST(Dispatcher, uses_tensor_cores_in_every_layout_and_alignment) {
  const tilebed_type types[] = {TILEBED_F16, TILEBED_BF16, TILEBED_TF32,
                                TILEBED_F64, TILEBED_E5M2, TILEBED_U8};
  for (size_t i = 0; i < TB_COUNT(types) * 8; i++) {
    tb_problem_key key = key_of(types[i / 8], 2049, 2047, 2051);
    key.inputs[TB_A] = (tb_matrix_key){.layout = i & 1, .alignment = (uint8_t)tb_type_bytes(key.types.a)};
    key.inputs[TB_B].layout = i >> 1 & 1;
    key.d.layout = i >> 2 & 1;
    EXPECT_EQ(plan_of(&key, 90).decision.config.kind, key.types.a == TILEBED_F64 ? TB_MMA : TB_WGMMA);
  }
}

TEST(Dispatcher, splits_k_only_where_it_may_and_tiles_are_few) {
  tb_problem_key thin = key_of(TILEBED_F16, 512, 8, 500000);
  const tb_problem_key square = key_of(TILEBED_F16, 8192, 8192, 256);
  EXPECT(plan_of(&thin, 90).blocks[TB_MAINLOOP] >= 100);
  EXPECT_EQ(plan_of(&square, 90).decision.split, TB_SPLIT_NONE);
  thin.split_k = 1;
  EXPECT_EQ(plan_of(&thin, 90).decision.split, TB_SPLIT_NONE);
}

TEST(Dispatcher, chooses_again_where_fewer_blocks_fit_than_it_expected) {
  const tb_device_info device = device_of(90);
  const tb_problem_key key = key_of(TILEBED_F64, 256, 512, 2048);
  tb_winner first, second;
  ASSERT_OK(tb_choose(&key, NULL, &device, NULL, &first));
  const int cluster = first.plan.cluster,
            blocks = (int)TB_MIN(first.plan.blocks[TB_MAINLOOP], first.plan.resident);
  const tb_occupancies measured = {{{first.plan.decision.config, cluster, blocks / 2}}, 1};
  ASSERT_OK(tb_choose(&key, NULL, &device, &measured, &second));
  EXPECT(second.estimated_us >= first.estimated_us);
  EXPECT(second.plan.cluster != cluster ||
         memcmp(&first.plan.decision.config, &second.plan.decision.config, sizeof(tb_config)) != 0);
}

/* The kernel's own shared memory lets four blocks onto each of the 132 multiprocessors. */
TEST(Dispatcher, keeps_each_multiprocessor_to_its_share_of_a_grid) {
  static const unsigned cases[][2] = {{100, 1}, {132, 1}, {133, 2}, {390, 3}, {400, 4}, {5000, 4}};
  tb_fake_state *fake;
  tilebed_handle *handle = tb_fake_handle(&fake);
  for (size_t i = 0; i < TB_COUNT(cases); i++) {
    tilebed_problem problem = tb_fake_problem(64 * (int64_t)cases[i][0], 64, 4096);
    problem.choice =
        (tilebed_choice){"SM90_Device_Gemm_f32t_f32t_f32t_tensor_op_f32_64x64x32_32x32x32", .split_k = 1};
    ASSERT_OK(tilebed_gemm(handle, &problem));
    EXPECT_EQ(228 * 1024 / (fake->last_shared_bytes + 1024), cases[i][1]);
  }
  tilebed_destroy(handle);
}

TEST(Dispatcher, presets_decide_the_tile) {
  tb_problem_key key = key_of(TILEBED_BF16, 1024, 1024, 1024);
  int area = 0;
  for (key.tiling = TILEBED_TILING_SMALL; key.tiling <= TILEBED_TILING_HUGE; key.tiling++) {
    const tb_config config = plan_of(&key, 90).decision.config;
    const int covered = config.tile.m * config.tile.n * config.cluster.m * config.cluster.n;
    EXPECT_THAT(covered > area, "preset %d covers %d elements, and the one before %d", key.tiling, covered,
                area);
    area = covered;
  }
}

TEST(Dispatcher, leaves_tma_where_a_size_passes_its_32_bits) {
  const tb_problem_key key = key_of(TILEBED_F16, (int64_t)1 << 32, 16, 16);
  EXPECT_EQ(plan_of(&key, 90).decision.config.kind, TB_MMA);
}

TEST(Dispatcher, splits_through_the_workspace_where_stream_k_comes_with_split_k) {
  const tb_device_info device = device_of(90);
  tb_problem_key key = key_of(TILEBED_BF16, 512, 512, 4096);
  tb_config config;
  ASSERT_OK(
      tb_config_parse("SM90_Device_Gemm_bf16t_bf16t_bf16t_tensor_op_gmma_f32_128x128x64_dynamic", &config));
  key.split_k = 3;
  for (key.stream_k = 0; key.stream_k <= 1; key.stream_k++) {
    tb_winner winner;
    ASSERT_OK(tb_choose(&key, &config, &device, NULL, &winner));
    EXPECT_EQ(winner.plan.blocks[TB_MAINLOOP], 16 * 3);
    EXPECT_EQ(winner.plan.cluster, key.stream_k ? 1 : 3);
    EXPECT_EQ(winner.plan.workspace_bytes > 0, key.stream_k);
  }
}
