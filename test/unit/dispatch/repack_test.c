/* The repack prepass on its own, for pairs of widths that no one mainloop takes. It runs on the simulator,
 * whose memory the host can read. */
#include "base/arithmetic.h"
#include "common/shim.h"
#include "config/program.h"
#include "plan/repack.h"
#include "reference/numbers.h"
#include "simulator/simulator.h"

enum { M = 37, N = 21, K = 75, ROOM = 1 << 16 };

static void expect_same(tb_view copy, tb_view original, int64_t rows, int64_t columns) {
  static double values[2][M * K];
  tb_read_matrix(copy, rows, columns, values[0]);
  tb_read_matrix(original, rows, columns, values[1]);
  for (int64_t i = 0; i < rows * columns; i++)
    ASSERT_THAT(values[0][i] == values[1][i], "element %d of the %s operand differs", (int)i,
                tb_type_name(copy.type));
}

/* A and B end up K-major and aligned. Each starts one element, or one byte, into its memory. */
static void expect_repacked(tb_device *device, unsigned char *memory, tilebed_input a, tilebed_input b) {
  tb_op_args args = {.operation = &tb_gemm,
                     .products = {{{M, N, K, a, b, .d.type = TILEBED_F32, .batch.count = 1}}}};
  tilebed_problem *p = &args.products->problem;
  p->a.data = memory + tb_type_bytes(a.type), p->b.data = memory + ROOM + tb_type_bytes(b.type);
  const tb_view views[] = {tb_matrix_view((void *)p->a.data, a.type, a.layout, a.ld),
                           tb_matrix_view((void *)p->b.data, b.type, b.layout, b.ld)};
  tb_host_fill(views[TB_A], M, K, 1, (tb_device_pattern){1, .lowest = -8, .choices = 16});
  tb_host_fill(views[TB_B], K, N, 1, (tb_device_pattern){2, .lowest = -8, .choices = 16});

  tb_loaded_plan loaded = {.plan = {.decision = {.config = {&tb_gemm, .types = {.a = a.type, .b = b.type}},
                                                 .geometry.operands = {{.k_major = true}, {.k_major = true}},
                                                 .realign = {true, true}},
                                    .key = tb_key_of(&args)}};
  tb_program program;
  tb_block_shape block;
  ASSERT_OK(tb_plan_repack(&loaded.plan));
  ASSERT(tb_helper_program(&loaded.plan.decision.config, TB_PREPASS, &program, &block));
  ASSERT_OK(device->calls->load(device, &program, block, &loaded.kernels[TB_PREPASS]));
  gemm_parameters gemm = {.a = {p->a.data, a.ld, 0}, .b = {p->b.data, b.ld, 0}};
  tb_launch_list list = {.count = 0};
  tb_add_repack(&(tb_binding){device, &loaded, &args, memory + 2 * ROOM}, &gemm, &list);
  ASSERT_OK(tb_queue_launches(device, list.items, list.count));

  EXPECT(tb_bytes_of(a.type, gemm.a.ld) % 16 == 0 && tb_bytes_of(b.type, gemm.b.ld) % 16 == 0);
  expect_same(tb_matrix_view((void *)gemm.a.data, a.type, TILEBED_ROW_MAJOR, gemm.a.ld), views[TB_A], M, K);
  expect_same(tb_matrix_view((void *)gemm.b.data, b.type, TILEBED_COLUMN_MAJOR, gemm.b.ld), views[TB_B], K,
              N);
}

TEST(Repack, gives_each_operand_its_own_width) {
  static const tilebed_input pairs[][2] = {
      {{NULL, TILEBED_F16, TILEBED_COLUMN_MAJOR, .ld = M},
       {NULL, TILEBED_S8, TILEBED_ROW_MAJOR, .ld = N + 2}},
      {{NULL, TILEBED_F16, TILEBED_ROW_MAJOR, .ld = K},
       {NULL, TILEBED_S4, TILEBED_COLUMN_MAJOR, .ld = K + 3}},
      {{NULL, TILEBED_B1, TILEBED_ROW_MAJOR, .ld = 88}, {NULL, TILEBED_F32, TILEBED_ROW_MAJOR, .ld = N}}};
  tb_device *device;
  void *memory;
  ASSERT_OK(tb_simulator_open(90, &device));
  ASSERT_OK(device->calls->allocate(device, 3 * ROOM, &memory));
  for (size_t i = 0; i < TB_COUNT(pairs); i++)
    expect_repacked(device, memory, pairs[i][TB_A], pairs[i][TB_B]);
  device->calls->release(device, memory);
  device->calls->close(device);
}
