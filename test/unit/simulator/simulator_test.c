/* The simulator as a device: its limits, its memory, its kernels, and use from many threads. */
#include "common/shim.h"
#include "simulator/simulator.h"
#include "unit/simulator/probe.h"
#include "unit/support/faults.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { THREADS = 64 };

/* Thread t copies word t. The last thread to write the word after them all tells the order that they ran in.
 */
static const tb_source source = {"copy.c", "#include \"isa/isa.h\"\n"
                                           "typedef struct { const u32 *from; u32 *to; } pair;\n"
                                           "DEVICE void body(const pair *p) {\n"
                                           "  u32 word;\n"
                                           "  load_global(&word, p->from + thread_index(), 4);\n"
                                           "  store_global(p->to + thread_index(), &word, 4);\n"
                                           "  atomicExch(p->to + 64, word);\n"
                                           "}\n"
                                           "KERNEL(copy, body, pair, 64, 2)\n"};
static const tb_program program = {.file = "copy.c", .entry = "copy", .overlay = {&source, 1}};
static const tb_block_shape shape = {.threads = THREADS};

typedef struct {
  tb_device *device;
  const tb_kernel *kernel;
  u32 from[THREADS], to[THREADS + 1];
} copier;

static tilebed_status launch_with(copier *c, tb_launch launch) {
  const void *pointers[] = {c->from, c->to};
  launch.kernel = c->kernel;
  launch.parameters = pointers;
  if (!launch.parameter_bytes) launch.parameter_bytes = sizeof pointers;
  return c->device->calls->launch(c->device, &launch);
}

static tilebed_status copy(copier *c) { return launch_with(c, (tb_launch){.blocks = 1}); }

static tilebed_status prepare(copier *c, tb_device *device) {
  *c = (copier){.device = device};
  for (u32 i = 0; i < THREADS; i++) c->from[i] = i;
  TB_TRY(tb_simulator_expose(device, c->from, sizeof c->from, false));
  TB_TRY(tb_simulator_expose(device, c->to, sizeof c->to, true));
  return device->calls->load(device, &program, shape, &c->kernel);
}

static void open_copier(copier *c) { ASSERT_OK(prepare(c, tb_open_simulator())); }
static void close_copier(copier *c) { c->device->calls->close(c->device); }

TEST(Simulator, has_the_limits_of_its_architecture) {
  tb_device *device = NULL;
  const tb_kernel *kernel = NULL;
  EXPECT_ERROR(tb_simulator_open(91, &device), TILEBED_NO_DEVICE, "no architecture 91");
  ASSERT_OK(tb_simulator_open(75, &device));
  EXPECT_ERROR(device->calls->load(device, &program, (tb_block_shape){THREADS, 65537}, &kernel),
               TILEBED_UNSUPPORTED, "SM75 has 65536");
  EXPECT_ERROR(device->calls->load(device, &program, (tb_block_shape){33, 0}, &kernel), TILEBED_UNSUPPORTED,
               "whole warps");
  ASSERT_OK(device->calls->load(device, &program, (tb_block_shape){THREADS, 65536}, &kernel));
  int blocks = 0;
  EXPECT_OK(device->calls->resident_blocks(device, &(tb_launch){.kernel = kernel}, &blocks));
  EXPECT_EQ(blocks, device->info.multiprocessors);
  EXPECT_ERROR(device->calls->resident_blocks(device, &(tb_launch){.kernel = kernel, .cluster = 2}, &blocks),
               TILEBED_UNSUPPORTED, "SM75 allows 1");
  device->calls->close(device);
}

TEST(Simulator, holds_at_least_one_cluster) {
  copier c;
  open_copier(&c);
  static const int expected[][2] = {{0, 4}, {3, 3}, {16, 16}};
  for (int i = 0, blocks = 0; i < 3; i++) {
    EXPECT_OK(c.device->calls->resident_blocks(
        c.device, &(tb_launch){.kernel = c.kernel, .cluster = expected[i][0]}, &blocks));
    EXPECT_EQ(blocks, expected[i][1]);
  }
  close_copier(&c);
}

TEST(Simulator, refuses_an_unsound_launch) {
  copier c;
  open_copier(&c);
  EXPECT_ERROR(launch_with(&c, (tb_launch){.blocks = 0}), TILEBED_INVALID_ARGUMENT, "0 blocks");
  EXPECT_ERROR(launch_with(&c, (tb_launch){.blocks = 3, .cluster = 2}), TILEBED_INVALID_ARGUMENT,
               "whole clusters");
  EXPECT_ERROR(launch_with(&c, (tb_launch){.blocks = 17, .cluster = 17}), TILEBED_UNSUPPORTED, "allows 16");
  EXPECT_ERROR(launch_with(&c, (tb_launch){.blocks = 1, .parameter_bytes = 8}), TILEBED_INVALID_ARGUMENT,
               "takes 16");
  ASSERT_OK(c.device->calls->load(c.device, &program, (tb_block_shape){2 * THREADS, 0}, &c.kernel));
  EXPECT_ERROR(copy(&c), TILEBED_INVALID_ARGUMENT, "copy allows 64");
  close_copier(&c);
}

TEST(Simulator, refuses_a_tensor_map_that_the_driver_would) {
  tb_device *device = tb_open_simulator();
  tensor_map map;
  const tb_tensor_shape good = {&map, 2, false, 64, 8, 1, 128, 0, 128, .box_lines = 8};
  EXPECT_OK(device->calls->encode_tensor_map(device, &good, &map));
  tb_tensor_shape bad[] = {good, good, good, good, good};
  const char *fields[] = {"base", "stride", "extent", "box", "swizzle_bytes"};
  bad[0].base = (const u8 *)&map + 8;
  bad[1].line_stride_bytes = 136;
  bad[2].lines = 0;
  bad[3].box_lines = 257;
  bad[4].swizzle_bytes = 16;
  for (int i = 0; i < 5; i++)
    EXPECT_ERROR(device->calls->encode_tensor_map(device, &bad[i], &map), TILEBED_INVALID_ARGUMENT,
                 fields[i]);
  device->calls->close(device);
}

TEST(Simulator, knows_exposed_memory_to_the_byte) {
  copier c;
  open_copier(&c);
  tb_simulator_hide(c.device, c.from);
  ASSERT_OK(tb_simulator_expose(c.device, c.from, sizeof c.from - 1, false));
  EXPECT_ERROR(copy(&c), TILEBED_DEVICE_ERROR,
               "simulator: out-of-range: copy.c:5 (from copy.c:9): thread 63 of block 0 reads 4 bytes");

  /* Of two regions at one address, the newer is hidden first. */
  ASSERT_OK(tb_simulator_expose(c.device, c.from, sizeof c.from, false));
  EXPECT_OK(copy(&c));
  EXPECT(memcmp(c.from, c.to, sizeof c.from) == 0);
  tb_simulator_hide(c.device, c.from);
  EXPECT_ERROR(copy(&c), TILEBED_DEVICE_ERROR, "thread 63");
  close_copier(&c);
}

TEST(Simulator, poisons_each_workspace) {
  tb_device *device = tb_open_simulator();
  for (int round = 0; round < 2; round++) {
    tb_workspace workspace;
    ASSERT_OK(device->calls->borrow_workspace(device, NULL, 64 * sizeof(float), &workspace));
    float *values = workspace.memory;
    EXPECT_EQ((uintptr_t)values % 256, 0);
    EXPECT(values[0] != values[0] && values[63] != values[63]);
    values[0] = values[63] = 0;
    device->calls->return_workspace(device, &workspace);
  }
  device->calls->close(device);
}

TEST(Simulator, the_seed_decides_the_order_of_warps) {
  copier c;
  open_copier(&c);
  u64 last_threads = 0;
  for (uint64_t seed = 0; seed < 64; seed++) {
    tb_simulator_set_schedule(c.device, seed);
    ASSERT_OK(copy(&c));
    const u32 last = c.to[THREADS];
    ASSERT_OK(copy(&c));
    EXPECT_EQ(c.to[THREADS], last);
    last_threads |= 1ull << last;
  }
  EXPECT_EQ(__builtin_popcountll(last_threads), THREADS / 32);
  close_copier(&c);
}

static void *copy_often(void *device) {
  copier c;
  if (!EXPECT_OK(prepare(&c, device))) return NULL;
  for (u32 round = 0; round < 200; round++) {
    c.from[round % THREADS] = round;
    EXPECT_OK(copy(&c));
    EXPECT(memcmp(c.from, c.to, sizeof c.from) == 0);
  }
  return NULL;
}

TEST(Simulator, serves_many_threads_and_devices) {
  tb_device *devices[] = {tb_open_simulator(), tb_open_simulator()};
  pthread_t threads[4];
  for (int i = 0; i < 4; i++) ASSERT_EQ(pthread_create(&threads[i], NULL, copy_often, devices[i % 2]), 0);
  for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
  for (int i = 0; i < 2; i++) devices[i]->calls->close(devices[i]);
}

static tilebed_status open_and_copy(void *context) {
  tb_device *device = NULL;
  TB_TRY(tb_simulator_open(90, &device));
  tilebed_status status = prepare(context, device);
  if (status == TILEBED_OK) status = copy(context);
  device->calls->close(device);
  return status;
}

TEST(Simulator, survives_each_failed_allocation) {
  copier c;
  EXPECT(tb_fail_each_allocation(open_and_copy, &c) > 5);
}

TEST(Simulator, explains_a_failed_compilation) {
  tb_device *device = tb_open_simulator();
  const tb_kernel *kernel = NULL;
  tb_program changed = program;
  changed.entry = "absent";
  EXPECT_ERROR(device->calls->load(device, &changed, shape, &kernel), TILEBED_COMPILE_ERROR,
               "no kernel named absent");
  strcpy(changed.defines, "word=");
  EXPECT_ERROR(device->calls->load(device, &changed, shape, &kernel), TILEBED_COMPILE_ERROR, "copy.c(5)");
  device->calls->close(device);
}

TEST(Simulator, loads_a_program_once) {
  copier c;
  open_copier(&c);
  const tb_kernel *again = NULL;
  EXPECT_OK(c.device->calls->load(c.device, &program, shape, &again));
  EXPECT(again == c.kernel);
  close_copier(&c);
}

TEST(Simulator, fails_a_kernel_that_leaves_its_flags_set) {
  copier c;
  open_copier(&c);
  tb_workspace workspace;
  ASSERT_OK(c.device->calls->borrow_workspace(c.device, NULL, 0, &workspace));
  EXPECT_OK(copy(&c));
  const void *pointers[] = {c.from, workspace.flags};
  const tb_launch launch = {
      .kernel = c.kernel, .blocks = 1, .parameters = pointers, .parameter_bytes = sizeof pointers};
  EXPECT_ERROR(c.device->calls->launch(c.device, &launch), TILEBED_DEVICE_ERROR, "flags-left-set");
  c.device->calls->return_workspace(c.device, &workspace);
  close_copier(&c);
}
