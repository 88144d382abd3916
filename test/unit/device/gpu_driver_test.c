/* The GPU device against the fake driver: contexts, faults and the bookkeeping of workspaces. */
#include "common/scratch.h"
#include "common/shim.h"
#include "device/gpu.h"
#include "device/workspace.h"
#include "fake_driver/fake_driver.h"
#include "unit/support/faults.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

enum { MEGABYTE = 1 << 20 };

static tb_driver driver;
static tb_fake_state *fake;

static const tb_source idle_source = {"idle.c", "extern \"C\" __global__ void idle(int unused) {}"};
static const tb_program idle_program = {.file = "idle.c", .entry = "idle", .overlay = {&idle_source, 1}};
static const tb_block_shape large_block = {.threads = 128, .shared_bytes = 100 * 1024};

static void load_fake_driver(void) {
  fake = dlsym(dlopen(TB_FAKE_DRIVER, RTLD_NOW), "tb_fake");
  ASSERT(fake);
  *fake = (tb_fake_state){.version = CUDA_VERSION};
  ASSERT_OK(tb_driver_load(TB_FAKE_DRIVER, &driver));
  driver.cuCtxSetCurrent(NULL);
}

static tb_device *open_gpu(int ordinal) {
  tb_device *device = NULL;
  ASSERT_OK(tb_gpu_open(&driver, ordinal, &device));
  return device;
}

static void close_last_gpu(tb_device *device) {
  device->calls->close(device);
  EXPECT_EQ(fake->held, 0);
}

static CUstream new_stream(void) {
  CUstream stream;
  driver.cuStreamCreate(&stream, 0);
  return stream;
}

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
  EXPECT_STREQ(first->info.name, "fake 0");
  tb_gpu_enter(second);
  tb_device *current = open_gpu(TB_CURRENT_GPU);
  EXPECT_STREQ(current->info.name, "fake 1");
  EXPECT_ERROR(tb_gpu_open(&driver, 2, &none), TILEBED_NO_DEVICE, "there is no gpu:2");
  first->calls->close(first);
  second->calls->close(second);
  close_last_gpu(current);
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
    EXPECT_OK(load_and_launch(second, (tb_launch){.blocks = 16, .cluster = 16, .overlap = true}));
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

/* ---- Workspaces ---- */

static tilebed_status try_workspace(tb_device *device, CUstream stream, size_t bytes, void **memory) {
  tb_workspace workspace;
  TB_TRY(device->calls->borrow_workspace(device, stream, bytes, &workspace));
  *memory = workspace.memory;
  device->calls->return_workspace(device, &workspace);
  return TILEBED_OK;
}

static void *workspace_of(tb_device *device, CUstream stream, size_t bytes) {
  void *memory = NULL;
  EXPECT_OK(try_workspace(device, stream, bytes, &memory));
  return memory;
}

TEST(Workspace, is_kept_per_stream_and_grows) {
  load_fake_driver();
  tb_device *device = open_gpu(0);
  CUstream stream = new_stream();
  void *memory = workspace_of(device, stream, 4 * MEGABYTE);
  EXPECT(workspace_of(device, NULL, 4 * MEGABYTE) != memory);
  EXPECT(workspace_of(device, stream, 100) == memory);
  EXPECT_EQ(fake->allocations_made, 2);
  workspace_of(device, stream, 9 * MEGABYTE);
  EXPECT_EQ(fake->bytes_held, (4 + 9) * MEGABYTE);
  driver.cuStreamDestroy(stream);
  close_last_gpu(device);
}

TEST(Workspace, is_bounded_however_many_streams_come_and_go) {
  load_fake_driver();
  for (size_t bytes = MEGABYTE; bytes <= 100 * MEGABYTE; bytes *= 100) {
    tb_device *device = open_gpu(0);
    fake->allocations_made = 0;
    for (int i = 0; i < 200; i++) {
      CUstream stream = new_stream(); /* often with the last one's handle, whose work may still be running */
      workspace_of(device, stream, bytes);
      driver.cuStreamDestroy(stream);
    }
    EXPECT_EQ(fake->allocations_made, 200);
    EXPECT(fake->bytes_held <= TB_MOST_KEPT_BLOCKS * bytes && fake->bytes_held <= TB_MOST_KEPT_BYTES);
    close_last_gpu(device);
  }
}

static void *scribble_in_workspaces(void *argument) {
  tb_device *device = argument;
  for (size_t i = 1; i <= 2000; i++) {
    tb_workspace workspace;
    if (!EXPECT_OK(device->calls->borrow_workspace(device, NULL, i * 2000, &workspace))) break;
    volatile pthread_t *mark = workspace.memory;
    *mark = pthread_self();
    sched_yield();
    EXPECT(pthread_equal(*mark, pthread_self()));
    device->calls->return_workspace(device, &workspace);
  }
  return NULL;
}

TEST(Workspace, is_never_shared_by_threads_on_one_stream) {
  load_fake_driver();
  tb_device *device = open_gpu(0);
  pthread_t threads[4];
  for (int i = 0; i < 4; i++) ASSERT_EQ(pthread_create(&threads[i], NULL, scribble_in_workspaces, device), 0);
  for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
  close_last_gpu(device);
}

static CUgraph capture_workspace(tb_device *device, CUstream stream, size_t bytes, void **memory) {
  CUgraph graph;
  driver.cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
  *memory = workspace_of(device, stream, bytes);
  EXPECT(workspace_of(device, stream, bytes) == *memory);
  driver.cuStreamEndCapture(stream, &graph);
  return graph;
}

TEST(Workspace, of_a_capture_lasts_as_long_as_its_graph) {
  load_fake_driver();
  tb_device *device = open_gpu(0);
  CUstream stream = new_stream();
  void *eager = workspace_of(device, stream, 8 * MEGABYTE), *memory[3];
  CUgraph first = capture_workspace(device, stream, 4 * MEGABYTE, &memory[0]);
  CUgraph second = capture_workspace(device, stream, 2 * MEGABYTE, &memory[1]);
  EXPECT(memory[0] != eager && memory[1] != eager && memory[0] != memory[1]);
  driver.cuGraphDestroy(first);
  CUgraph third = capture_workspace(device, stream, MEGABYTE, &memory[2]);
  EXPECT_EQ(fake->bytes_held, (8 + 2 + 1) * MEGABYTE);
  driver.cuGraphDestroy(second);
  device->calls->close(device);
  driver.cuGraphDestroy(third); /* the driver may run a destructor this late */
  driver.cuStreamDestroy(stream);
  EXPECT_EQ(fake->held, 0);
}

typedef struct {
  tb_device *device;
  CUstream stream, origin;
  void *memory;
} branch;

static void *borrow_in_branch(void *argument) {
  branch *self = argument;
  __typeof__(tb_fake_join_capture) *join = dlsym(dlopen(TB_FAKE_DRIVER, RTLD_NOW), "tb_fake_join_capture");
  join(self->stream, self->origin);
  self->memory = workspace_of(self->device, self->stream, MEGABYTE);
  return NULL;
}

/* The branches of a graph run at the same time. Two of these have one handle: each thread's default stream.
 */
TEST(Workspace, differs_between_the_branches_of_a_capture) {
  load_fake_driver();
  tb_device *device = open_gpu(0);
  CUstream origin = new_stream(), forked = new_stream();
  driver.cuStreamBeginCapture(origin, CU_STREAM_CAPTURE_MODE_GLOBAL);
  branch branches[] = {{device, origin, origin, NULL},
                       {device, forked, origin, NULL},
                       {device, CU_STREAM_PER_THREAD, origin, NULL},
                       {device, CU_STREAM_PER_THREAD, origin, NULL}};
  for (int i = 0; i < 3; i++) borrow_in_branch(&branches[i]);
  pthread_t other;
  ASSERT_EQ(pthread_create(&other, NULL, borrow_in_branch, &branches[3]), 0);
  pthread_join(other, NULL);
  for (int i = 0; i < 4; i++)
    for (int j = 0; j < i; j++)
      EXPECT_THAT(branches[i].memory != branches[j].memory, "%d and %d share", j, i);
  CUgraph graph;
  driver.cuStreamEndCapture(origin, &graph);
  driver.cuGraphDestroy(graph);
  driver.cuStreamDestroy(origin);
  driver.cuStreamDestroy(forked);
  close_last_gpu(device);
}

/* ---- Faults ---- */

/* Everything that takes a resource, done during a capture, where most such calls are forbidden by default. */
static tilebed_status use_during_capture(tb_device *device, CUstream capturing) {
  void *memory;
  TB_TRY(device->calls->allocate(device, 100, &memory));
  device->calls->release(device, memory);
  TB_TRY(try_workspace(device, NULL, 100, &memory));
  TB_TRY(try_workspace(device, capturing, 100, &memory));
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
