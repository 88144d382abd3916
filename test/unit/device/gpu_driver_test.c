/* The GPU device against the fake driver: finding it, describing it, contexts, kernels and faults. */
#include "api/open_device.h"
#include "common/scratch.h"
#include "unit/device/fake_gpu.h"
#include "unit/support/faults.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

static const tb_source idle_source = {"idle.c", "extern \"C\" __global__ void idle(int unused) {}"};
static const tb_program idle_program = {.file = "idle.c", .entry = "idle", .overlay = {&idle_source, 1}};
static const tb_block_shape large_block = {.threads = 128, .shared_bytes = 100 * 1024};

/* ---- Finding the driver and the device ---- */

TEST(Driver, a_missing_one_differs_from_a_broken_one) {
  EXPECT_ERROR(tb_driver_load("libcuda-absent.so.1", &driver), TILEBED_NO_DEVICE,
               "no NVIDIA driver is installed");
  EXPECT_ERROR(tb_driver_load("libm.so.6", &driver), TILEBED_DEVICE_ERROR, "is not an NVIDIA driver");
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/libcuda.so.1", tb_scratch_folder());
  FILE *empty = fopen(path, "w");
  ASSERT(empty && fclose(empty) == 0);
  EXPECT_ERROR(tb_driver_load(path, &driver), TILEBED_DEVICE_ERROR, "is installed but does not load");
}

TEST(Driver, an_old_or_failing_one_is_an_error) {
  load_fake_driver();
  fake->init_result = CUDA_ERROR_NO_DEVICE;
  EXPECT_ERROR(tb_driver_load(TB_FAKE_DRIVER, &driver), TILEBED_DEVICE_ERROR,
               "is installed, but cuInit failed");
  fake->version = 11040;
  EXPECT_ERROR(tb_driver_load(TB_FAKE_DRIVER, &driver), TILEBED_DEVICE_ERROR, "supports CUDA 11.4");
}

TEST(Device, refuses_a_malformed_name) {
  static const char *const names[] = {"cpu", "gpu:", "gpu:-1", "gpu0", "gpu:1x", "sim:99999999999", " sim"};
  tb_device *device;
  for (size_t i = 0; i < sizeof names / sizeof *names; i++)
    EXPECT_ERROR(tb_device_open(names[i], &device), TILEBED_INVALID_ARGUMENT, names[i]);
}

TEST(Device, is_the_threads_current_one_by_default) {
  load_fake_driver();
  tb_device *first = open_gpu(TB_CURRENT_GPU), *second = open_gpu(1), *none;
  EXPECT_STREQ(first->info.name, "fake H100 0");
  tb_gpu_enter(second);
  tb_device *current = open_gpu(TB_CURRENT_GPU);
  EXPECT_STREQ(current->info.name, "fake H100 1");
  EXPECT_ERROR(tb_gpu_open(&driver, 2, &none), TILEBED_NO_DEVICE, "there is no gpu:2");
  first->calls->close(first);
  second->calls->close(second);
  close_last_gpu(current);
}

TEST(Device, knows_its_rates_and_that_an_h800_is_slow_in_f64_whatever_the_driver_says) {
  static const struct {
    const char *name;
    int ratio;
  } gpus[] = {{"NVIDIA H100 80GB HBM3", 2},
              {"NVIDIA GH200 480GB", 2},
              {"NVIDIA H800 PCIe", 64},
              {"NVIDIA H20", 64},
              {"NVIDIA H20-3e", 64}};
  load_fake_driver();
  for (size_t i = 0; i < sizeof gpus / sizeof *gpus; i++) {
    fake->name = gpus[i].name;
    tb_device *device = open_gpu(0);
    EXPECT_EQ(device->info.f64_ratio, gpus[i].ratio);
    EXPECT(device->info.clock_hz == 1.98e9 && device->info.memory_bytes_per_s == 3352.32e9);
    close_last_gpu(device);
  }
}

/* ---- Kernels ---- */

static tilebed_status load_and_launch(tb_device *device, tb_launch launch) {
  TB_TRY(device->calls->load(device, &idle_program, large_block, &launch.kernel));
  launch.parameters = &(int){0};
  return device->calls->launch(device, &launch);
}

TEST(Device, each_grants_its_own_shared_memory_and_restores_the_context) {
  load_fake_driver();
  tb_device *first = open_gpu(0), *second = open_gpu(1);
  CUcontext before, after;
  tb_gpu_enter(first);
  driver.cuCtxGetCurrent(&before);
  for (int round = 0; round < 2; round++) {
    EXPECT_OK(load_and_launch(first, (tb_launch){.blocks = 1}));
    EXPECT(fake->last_cluster == 0 && !fake->last_overlap);
    EXPECT_OK(load_and_launch(second, (tb_launch){.blocks = 16, .cluster = 16, .pdl = true}));
    EXPECT(fake->last_cluster == 16 && fake->last_overlap);
  }
  EXPECT_EQ(fake->modules_loaded, 2);
  EXPECT_ERROR(load_and_launch(first, (tb_launch){.blocks = (1LL << 32) + 1}), TILEBED_INVALID_ARGUMENT,
               "4294967297");
  second->calls->close(second);
  driver.cuCtxGetCurrent(&after);
  EXPECT(after == before);
  close_last_gpu(first);
}

/* ---- Contexts ---- */

static tb_device *device_for(tb_device *device, CUstream stream) {
  tb_device *found = NULL;
  ASSERT_OK(tb_device_for_stream(device, stream, &found));
  return found;
}

TEST(Context, is_the_streams_or_for_a_default_stream_the_threads) {
  load_fake_driver();
  tb_device *primary = open_gpu(0);
  CUstream primary_stream = new_stream();
  EXPECT(device_for(primary, NULL) == primary);
  CUcontext green = user->create_context(0, 16);
  driver.cuCtxSetCurrent(green);
  CUstream green_stream = new_stream();
  tb_device *part = device_for(primary, NULL);
  EXPECT(part != primary && part->info.multiprocessors == 16 && part->info.max_cluster_blocks == 4);
  EXPECT(device_for(primary, CU_STREAM_PER_THREAD) == part && device_for(primary, primary_stream) == primary);
  driver.cuCtxSetCurrent(NULL);
  EXPECT(device_for(primary, green_stream) == part);
  EXPECT_OK(load_and_launch(part, (tb_launch){.blocks = 1, .stream = green_stream}));
  EXPECT(fake->last_context == green);

  tb_launch launch = {.cluster = 4};
  int blocks;
  ASSERT_OK(part->calls->load(part, &idle_program, large_block, &launch.kernel));
  ASSERT_OK(part->calls->resident_blocks(part, &launch, &blocks));
  EXPECT_EQ(blocks, 2 * 16);
  driver.cuStreamDestroy(primary_stream);
  driver.cuStreamDestroy(green_stream);
  user->destroy_context(green);
  close_last_gpu(primary);
}

TEST(Context, of_another_gpu_is_refused_for_a_stream_and_passed_over_for_a_thread) {
  load_fake_driver();
  tb_device *device = open_gpu(0), *found;
  CUcontext other = user->create_context(1, 132);
  driver.cuCtxSetCurrent(other);
  CUstream stream = new_stream();
  EXPECT(device_for(device, NULL) == device);
  EXPECT_ERROR(tb_device_for_stream(device, stream, &found), TILEBED_INVALID_ARGUMENT,
               "stream belongs to gpu:1, but the handle to gpu:0");
  driver.cuStreamDestroy(stream);
  user->destroy_context(other);
  close_last_gpu(device);
}

TEST(Context, may_be_destroyed_before_the_device_and_its_handle_reused) {
  for (int lacks_pools = 0; lacks_pools < 2; lacks_pools++) {
    load_fake_driver();
    fake->lacks_pools = lacks_pools;
    tb_device *primary = open_gpu(0);
    tb_workspace seen[3];
    for (int round = 0; round < 3; round++) {
      CUcontext own = user->create_context(0, 132);
      driver.cuCtxSetCurrent(own);
      EXPECT_OK(load_and_launch(device_for(primary, NULL), (tb_launch){.blocks = 1}));
      EXPECT_OK(try_workspace(device_for(primary, NULL), NULL, 100, &seen[round]));
      EXPECT(!round || seen[round].owner != seen[round - 1].owner); /* that block's memory may be gone */
      user->destroy_context(own);
    }
    EXPECT_EQ(fake->modules_loaded, 3);
    close_last_gpu(primary);
  }
}

TEST(Device, closes_after_its_work_and_invalidates_no_capture) {
  load_fake_driver();
  tb_device *device = open_gpu(0);
  CUstream stream = new_stream();
  CUgraph graph;
  EXPECT_OK(load_and_launch(device, (tb_launch){.blocks = 1}));
  EXPECT_OK(try_workspace(device, NULL, 100, &(tb_workspace){0}));
  driver.cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
  fake->device_waits = 0;
  close_last_gpu(device);
  EXPECT(fake->device_waits > 0);
  driver.cuStreamEndCapture(stream, &graph);
  driver.cuGraphDestroy(graph);
  driver.cuStreamDestroy(stream);
}

/* ---- Faults ---- */

/* Everything that takes a resource, done during a capture, where most such calls are forbidden by default. */
static tilebed_status use_during_capture(tb_device *device, CUstream capturing) {
  void *memory;
  TB_TRY(device->calls->allocate(device, 100, &memory));
  device->calls->release(device, memory);
  TB_TRY(try_workspace(device, NULL, 100, &(tb_workspace){0}));
  for (int i = 0; i < 2; i++) {
    TB_TRY(try_workspace(device, capturing, 100, &(tb_workspace){0}));
    user->capture_kernel(capturing, 0);
  }
  return load_and_launch(device, (tb_launch){.blocks = 1, .stream = capturing});
}

static tilebed_status open_use_and_close(void *unused) {
  (void)unused;
  CUstream stream = new_stream();
  CUgraph graph;
  tb_device *device = NULL;
  driver.cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
  tilebed_status status = tb_gpu_open(&driver, 0, &device);
  if (status == TILEBED_OK) status = use_during_capture(device, stream);
  driver.cuStreamEndCapture(stream, &graph);
  driver.cuGraphDestroy(graph);
  driver.cuStreamDestroy(stream);
  if (device) device->calls->close(device);
  EXPECT_EQ(fake->held, 0);
  return status;
}

TEST(Device, leaks_nothing_when_a_host_allocation_fails) {
  load_fake_driver();
  EXPECT(tb_fail_each_allocation(open_use_and_close, NULL) >= 4);
}

TEST(Device, leaks_nothing_when_the_driver_runs_out_of_memory) {
  load_fake_driver();
  for (int victim = 1;; victim++) {
    fake->until_failure = victim;
    const tilebed_status status = open_use_and_close(NULL);
    if (fake->until_failure > 0) {
      EXPECT_OK(status);
      EXPECT(victim > 8);
      return;
    }
    EXPECT_ERROR(status, TILEBED_OUT_OF_MEMORY, "out of memory");
  }
}
