/* Which calls share a block of workspace, and what that costs, on the fake driver. */
#include "device/capture.h"
#include "device/stream_workspace.h"
#include "unit/device/fake_gpu.h"

#include <stdlib.h>
#include <string.h>

enum { MEGABYTE = 1 << 20 };

static tb_device *device;

/* The counts start after the device's own allocations. */
static void start(void) {
  device = open_gpu(0);
  fake->allocations_made = fake->memsets = 0;
}

static void *workspace_of(CUstream stream, size_t bytes) {
  tb_workspace seen;
  ASSERT_OK(try_workspace(device, stream, bytes, &seen));
  return seen.memory;
}

static size_t megabytes_held(void) { return fake->bytes_held / MEGABYTE; }

/* ---- Eager calls ---- */

TEST(Workspace, is_kept_per_stream_and_grows_with_and_without_memory_pools) {
  for (int lacks_pools = 0; lacks_pools < 2; lacks_pools++) {
    load_fake_driver();
    fake->lacks_pools = lacks_pools;
    start();
    CUstream stream = new_stream();
    void *memory = workspace_of(stream, 4 * MEGABYTE);
    EXPECT(workspace_of(NULL, 4 * MEGABYTE) != memory);
    EXPECT(workspace_of(stream, 100) == memory);
    EXPECT(fake->allocations_made == 2 && fake->memsets == 2);
    workspace_of(stream, 9 * MEGABYTE);
    EXPECT_EQ(megabytes_held(), 4 + 9);
    EXPECT_EQ(fake->device_waits, lacks_pools);
    driver.cuStreamDestroy(stream);
    close_last_gpu(device);
  }
}

TEST(Workspace, is_bounded_however_many_streams_come_and_go) {
  load_fake_driver();
  for (size_t megabytes = 1; megabytes <= 100; megabytes *= 100) {
    start();
    for (int i = 0; i < 200; i++) {
      CUstream stream = new_stream(); /* often with the last one's handle, whose work may still be running */
      workspace_of(stream, megabytes * MEGABYTE);
      driver.cuStreamDestroy(stream);
    }
    EXPECT_EQ(fake->allocations_made, 200);
    EXPECT(megabytes_held() <= TB_MOST_KEPT_BLOCKS * megabytes && fake->bytes_held <= TB_MOST_KEPT_BYTES);
    close_last_gpu(device);
  }
}

static void *scribble_in_workspaces(void *unused) {
  for (size_t i = 1; i <= 500; i++) {
    tb_workspace workspace;
    if (!EXPECT_OK(device->calls->borrow_workspace(device, NULL, i * 4000, &workspace))) break;
    volatile pthread_t *mark = workspace.memory;
    *mark = pthread_self();
    sched_yield();
    EXPECT(pthread_equal(*mark, pthread_self()));
    device->calls->return_workspace(device, &workspace);
  }
  return unused;
}

TEST(Workspace, is_never_shared_by_threads_on_one_stream) {
  load_fake_driver();
  start();
  pthread_t threads[4];
  for (int i = 0; i < 4; i++) ASSERT_EQ(pthread_create(&threads[i], NULL, scribble_in_workspaces, NULL), 0);
  for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
  close_last_gpu(device);
}

/* ---- Captured calls ---- */

static CUstream begin_capture(void) {
  CUstream stream = new_stream();
  driver.cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
  return stream;
}

static CUgraph end_capture(CUstream stream) {
  CUgraph graph;
  driver.cuStreamEndCapture(stream, &graph);
  driver.cuStreamDestroy(stream);
  return graph;
}

static CUgraph capture_one_call(size_t bytes, void **memory) {
  CUstream stream = begin_capture();
  *memory = workspace_of(stream, bytes);
  return end_capture(stream);
}

TEST(Workspace, of_a_destroyed_graph_serves_the_next_with_no_wait) {
  load_fake_driver();
  start();
  void *eager = workspace_of(NULL, 8 * MEGABYTE), *memory[4];
  CUgraph first = capture_one_call(4 * MEGABYTE, &memory[0]);
  CUgraph second = capture_one_call(2 * MEGABYTE, &memory[1]);
  EXPECT(memory[0] != eager && memory[1] != eager && memory[0] != memory[1]);
  driver.cuGraphDestroy(first);
  CUgraph tiny = capture_one_call(100, &memory[2]), third = capture_one_call(3 * MEGABYTE, &memory[3]);
  EXPECT(memory[2] != memory[0] && memory[3] == memory[0]);
  EXPECT(fake->device_waits == 0 && fake->memsets == 1);
  driver.cuGraphDestroy(second);
  driver.cuGraphDestroy(tiny);
  device->calls->close(device);
  driver.cuGraphDestroy(third); /* the driver may run a destructor this late */
  EXPECT_EQ(fake->held, 0);
}

TEST(Workspace, of_destroyed_graphs_is_bounded_and_freed_when_memory_runs_out) {
  load_fake_driver();
  start();
  void *memory;
  for (size_t megabytes = 1; megabytes <= 64; megabytes++)
    driver.cuGraphDestroy(capture_one_call(megabytes * MEGABYTE, &memory));
  EXPECT(megabytes_held() < 2 * 64);
  fake->until_failure = 1;
  driver.cuGraphDestroy(capture_one_call(65 * MEGABYTE, &memory));
  EXPECT_EQ(megabytes_held(), 65);
  close_last_gpu(device);
}

TEST(Workspace, has_flags_of_its_own_in_each_of_300_graphs) {
  load_fake_driver();
  start();
  CUgraph graphs[300];
  for (int i = 0; i < 300; i++) {
    CUstream stream = begin_capture();
    tb_workspace seen;
    ASSERT_OK(try_workspace(device, stream, 0, &seen));
    memset(seen.flags, 1, TB_WORKSPACE_FLAG_BYTES); /* no later graph may see this */
    graphs[i] = end_capture(stream);
  }
  for (int i = 0; i < 300; i++) driver.cuGraphDestroy(graphs[i]);
  close_last_gpu(device);
}

TEST(Workspace, is_one_block_for_serial_calls_with_other_kernels_between_them) {
  load_fake_driver();
  start();
  CUstream stream = begin_capture();
  void *memory = workspace_of(stream, MEGABYTE);
  for (int i = 0; i < 1000; i++) {
    for (int j = 0; j < i % 4; j++) user->capture_kernel(stream, j % 2);
    ASSERT(workspace_of(stream, MEGABYTE) == memory);
  }
  user->capture_kernel(stream, 2); /* it waits only for the launch of the last call */
  EXPECT(workspace_of(stream, MEGABYTE) != memory);
  driver.cuGraphDestroy(end_capture(stream));
  close_last_gpu(device);
}

static CUgraphNode last_node(CUstream stream) {
  tb_capture capture;
  ASSERT_OK(tb_capture_of(&driver, stream, &capture));
  return capture.dependencies[0];
}

/* Each call goes on a stream whose handle the last call had, after up to two random earlier nodes. */
static void check_random_graph(unsigned seed) {
  enum { NODES = 14 };
  CUgraphNode nodes[NODES];
  void *memory[NODES] = {0};
  unsigned ancestors[NODES] = {0};
  CUstream origin = begin_capture();
  for (int i = 0; i < NODES; i++) {
    CUgraphNode parents[2];
    const size_t count = i ? (size_t)rand_r(&seed) % 3 : 0;
    for (size_t j = 0; j < count; j++) {
      const int parent = rand_r(&seed) % i;
      parents[j] = nodes[parent];
      ancestors[i] |= ancestors[parent] | 1u << parent;
    }
    CUstream stream = seed % 2 ? origin : new_stream();
    user->join_capture(stream, origin, parents, count);
    if (rand_r(&seed) % 4) memory[i] = workspace_of(stream, MEGABYTE);
    nodes[i] = memory[i] ? last_node(stream) : user->capture_kernel(stream, 0);
    for (int j = 0; memory[i] && j < i; j++)
      EXPECT_THAT(memory[i] != memory[j] || ancestors[i] >> j & 1,
                  "the unordered calls %d and %d share a block", j, i);
    if (stream != origin) driver.cuStreamDestroy(stream);
  }
  driver.cuGraphDestroy(end_capture(origin));
}

TEST(Workspace, is_never_shared_by_unordered_calls_of_a_graph) {
  load_fake_driver();
  for (int old_driver = 0; old_driver < 2; old_driver++) {
    if (old_driver) driver.cuStreamGetCaptureInfo_v3 = NULL, driver.cuGraphNodeGetDependencies_v2 = NULL;
    start();
    for (unsigned seed = 1; seed <= 200; seed++) check_random_graph(seed);
    close_last_gpu(device);
  }
}

TEST(Workspace, is_two_blocks_for_a_graph_that_forks_and_joins_100_times) {
  load_fake_driver();
  start();
  CUstream origin = begin_capture();
  for (int layer = 0; layer < 100; layer++) {
    CUgraphNode fork = user->capture_kernel(origin, 0), ends[2];
    for (int branch = 0; branch < 2; branch++) {
      user->join_capture(origin, origin, &fork, 1);
      workspace_of(origin, MEGABYTE);
      ends[branch] = last_node(origin);
    }
    user->join_capture(origin, origin, ends, 2);
  }
  EXPECT_EQ(fake->allocations_made, 2);
  driver.cuGraphDestroy(end_capture(origin));
  close_last_gpu(device);
}
