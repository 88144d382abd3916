/* tilebed_gemm from many threads, streams, graphs and devices. Elements are 0 or 1, so each result is exact,
 * and each caller has data of its own, so memory that two of them share by mistake shows as a wrong result.
 */
#include "api/handle.h"
#include "base/arithmetic.h"
#include "base/types.h"
#include "cli/command.h"
#include "common/shim.h"
#include "device/gpu.h"

#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* D is row-major, and f32 or s32. */
typedef struct {
  int m, n, k;
  tilebed_type type;
  tilebed_layout a_layout, b_layout;
  tilebed_choice choice;
} product;

#define ROWS TILEBED_ROW_MAJOR
#define COLUMNS TILEBED_COLUMN_MAJOR

/* Plain, repacked and split. More slices than a cluster holds go through the workspace. The simulator gets
 * the first two, which both need it. */
static const product mixed[] = {
    {33, 20, 40, TILEBED_S8, COLUMNS, ROWS, {0}},
    {20, 33, 256, TILEBED_F32, ROWS, ROWS, {.split_k = 32}},
    {64, 64, 8192, TILEBED_BF16, ROWS, COLUMNS, {.split_k = 32}},
    {64, 96, 4096, TILEBED_BF16, ROWS, COLUMNS, {.stream_k = true}},
    {128, 64, 128, TILEBED_BF16, COLUMNS, ROWS, {0}},
    {65, 71, 333, TILEBED_F16, ROWS, ROWS, {0}},
    {1, 512, 1024, TILEBED_F16, ROWS, COLUMNS, {0}},
    {80, 48, 512, TILEBED_F32, COLUMNS, ROWS, {.split_k = 2}},
    {64, 64, 256, TILEBED_E4M3, ROWS, COLUMNS, {0}},
    {50, 60, 700, TILEBED_TF32, COLUMNS, COLUMNS, {0}},
};
static const product *const long_split = &mixed[2];

enum {
  CALLS_PER_ROUND = 50,
  MOST_CALLERS = 8,
  RESULT_ELEMENTS = 128 * 64,
  RESULT_BYTES = 4 * RESULT_ELEMENTS
};

/* One thread's operands. Call i of a round does product i % count, and writes result i. */
typedef struct {
  tilebed_handle *handle;
  CUstream stream;
  int count, calls_per_round, rounds;
  tilebed_problem problems[TB_COUNT(mixed)];
  uint32_t expected[TB_COUNT(mixed)][RESULT_ELEMENTS];
  uint32_t seen[CALLS_PER_ROUND][RESULT_ELEMENTS];
  void *results;
} caller;

static uint32_t bits_of_one(tilebed_type type) {
  switch (type) {
  case TILEBED_F16: return 0x3c00;
  case TILEBED_BF16: return 0x3f80;
  case TILEBED_E4M3: return 0x38;
  case TILEBED_S8: return 1;
  default: return 0x3f800000;
  }
}

/* Makes a random operand on the device, and returns which of its elements are 1. */
static bool *make_operand(tilebed_handle *handle, size_t elements, tilebed_input *operand) {
  static unsigned seed = 1;
  const size_t width = (size_t)tb_type_bytes(operand->type);
  bool *ones = calloc(elements, sizeof *ones);
  char *bytes = calloc(elements, width);
  ASSERT(ones && bytes);
  for (size_t i = 0; i < elements; i++) {
    ones[i] = rand_r(&seed) % 2;
    if (ones[i]) memcpy(bytes + i * width, &(uint32_t){bits_of_one(operand->type)}, width);
  }
  void *memory = NULL;
  ASSERT_OK(tilebed_allocate(handle, &memory, elements * width));
  ASSERT_OK(tilebed_copy(handle, memory, bytes, elements * width));
  operand->data = memory;
  free(bytes);
  return ones;
}

static void make_problem(tilebed_handle *handle, product p, tilebed_problem *problem, uint32_t *expected) {
  const bool integer = tb_type_is_integer(p.type);
  *problem = (tilebed_problem){.m = p.m,
                               .n = p.n,
                               .k = p.k,
                               .a = {.type = p.type, .layout = p.a_layout},
                               .b = {.type = p.type, .layout = p.b_layout},
                               .d.type = integer ? TILEBED_S32 : TILEBED_F32,
                               .choice = p.choice};
  bool *a = make_operand(handle, (size_t)p.m * (size_t)p.k, &problem->a);
  bool *b = make_operand(handle, (size_t)p.k * (size_t)p.n, &problem->b);
  for (int at = 0; at < p.m * p.n; at++) {
    const int row = at / p.n, column = at % p.n;
    uint32_t sum = 0;
    for (int i = 0; i < p.k; i++)
      sum += a[p.a_layout == ROWS ? row * p.k + i : i * p.m + row] &
             b[p.b_layout == ROWS ? i * p.n + column : column * p.k + i];
    memcpy(&expected[at], integer ? (void *)&sum : (void *)&(float){(float)sum}, sizeof sum);
  }
  free(a);
  free(b);
}

static void wipe_results(caller *self) {
  const size_t bytes = (size_t)self->calls_per_round * RESULT_BYTES;
  memset(self->seen, 0, bytes);
  EXPECT_OK(tilebed_copy(self->handle, self->results, self->seen, bytes));
}

static caller *new_caller(tilebed_handle *handle, CUstream stream, const product *products, int count,
                          int calls_per_round) {
  caller *self = calloc(1, sizeof *self);
  ASSERT(self);
  self->handle = handle;
  self->stream = stream;
  self->count = count;
  self->calls_per_round = calls_per_round;
  for (int i = 0; i < count; i++) make_problem(handle, products[i], &self->problems[i], self->expected[i]);
  ASSERT_OK(tilebed_allocate(handle, &self->results, sizeof self->seen));
  wipe_results(self);
  return self;
}

static void free_caller(caller *self) {
  for (int i = 0; i < self->count; i++) {
    tilebed_free(self->handle, (void *)self->problems[i].a.data);
    tilebed_free(self->handle, (void *)self->problems[i].b.data);
  }
  tilebed_free(self->handle, self->results);
  free(self);
}

static bool queue_round(const caller *self) {
  for (int i = 0; i < self->calls_per_round; i++) {
    tilebed_problem problem = self->problems[i % self->count];
    problem.d.data = (char *)self->results + (size_t)i * RESULT_BYTES;
    problem.stream = self->stream;
    if (!EXPECT_OK(tilebed_gemm(self->handle, &problem))) return false;
  }
  return true;
}

static bool check_round(caller *self) {
  if (!EXPECT_OK(tilebed_synchronize(self->handle, self->stream)) ||
      !EXPECT_OK(tilebed_copy(self->handle, self->seen, self->results,
                              (size_t)self->calls_per_round * RESULT_BYTES)))
    return false;
  bool right = true;
  for (int i = 0; right && i < self->calls_per_round; i++)
    right = EXPECT_THAT(memcmp(self->seen[i], self->expected[i % self->count], RESULT_BYTES) == 0,
                        "call %d of a round (product %d) is wrong", i, i % self->count);
  wipe_results(self);
  return right;
}

static void *run_rounds(void *argument) {
  caller *self = argument;
  for (int round = 0; round < self->rounds && queue_round(self) && check_round(self);) round++;
  return NULL;
}

static void run_together(caller *const *callers, int count, int rounds) {
  pthread_t threads[MOST_CALLERS];
  for (int i = 0; i < count; i++) {
    callers[i]->rounds = rounds;
    ASSERT_EQ(pthread_create(&threads[i], NULL, run_rounds, callers[i]), 0);
  }
  for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
}

static tilebed_handle *open_handle(void) {
  tilebed_handle *handle = NULL;
  ASSERT_OK(tilebed_create(&handle, &(tilebed_options){.device = tb_choose_device(NULL)}));
  return handle;
}

TEST(Threads, share_a_new_handle_and_the_default_stream) {
  tilebed_handle *handle = open_handle();
  const bool simulated = tb_handle_device(handle)->info.simulated;
  caller *callers[4];
  for (int i = 0; i < 4; i++)
    callers[i] = new_caller(handle, NULL, mixed, simulated ? 2 : 4, simulated ? 2 : CALLS_PER_ROUND);
  run_together(callers, 4, simulated ? 2 : 20);
  for (int i = 0; i < 4; i++) free_caller(callers[i]);
  tilebed_destroy(handle);
}

/* ---- What needs a GPU ---- */

static const tb_driver *driver;

/* Leaves the context current in the test's thread. The other threads have none, as a user's may not. */
static tilebed_handle *open_gpu(void) {
  if (strncmp(tb_choose_device(NULL), "gpu", 3) != 0) SKIP("streams and graphs need a GPU");
  tilebed_handle *handle = open_handle();
  driver = tb_gpu_driver(tb_handle_device(handle));
  tb_gpu_enter(tb_handle_device(handle));
  return handle;
}

static CUstream new_stream(void) {
  CUstream stream = NULL;
  ASSERT_OK(TB_CUDA(driver, cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING));
  return stream;
}

static void free_callers_and_streams(caller **callers, int count) {
  for (int i = 0; i < count; i++) {
    if (callers[i]->stream != CU_STREAM_PER_THREAD) driver->cuStreamDestroy(callers[i]->stream);
    free_caller(callers[i]);
  }
}

TEST(Streams, share_no_split_k_state) {
  tilebed_handle *handle = open_gpu();
  caller *callers[4];
  for (int i = 0; i < 4; i++)
    callers[i] =
        new_caller(handle, i < 2 ? new_stream() : CU_STREAM_PER_THREAD, long_split, 1, CALLS_PER_ROUND);
  run_together(callers, 4, 60);
  free_callers_and_streams(callers, 4);
  tilebed_destroy(handle);
}

TEST(Streams, may_outnumber_the_workspaces_that_are_kept) {
  tilebed_handle *handle = open_gpu();
  caller *pair[2];
  for (int i = 0; i < 2; i++) pair[i] = new_caller(handle, new_stream(), long_split, 1, 4);
  for (int round = 0; round < 100; round++) {
    ASSERT(queue_round(pair[0]) && queue_round(pair[1]) && check_round(pair[0]) && check_round(pair[1]));
    driver->cuStreamDestroy(pair[round % 2]->stream);
    pair[round % 2]->stream = new_stream();
  }
  free_callers_and_streams(pair, 2);
  tilebed_destroy(handle);
}

/* Free device memory also moves with other processes, so the test counts this handle's own requests. */
static tb_driver real_driver;
static atomic_int device_requests;

static CUresult count_allocation(CUdeviceptr *address, size_t bytes) {
  device_requests++;
  return real_driver.cuMemAlloc(address, bytes);
}

static CUresult count_pool_allocation(CUdeviceptr *address, size_t bytes, CUmemoryPool pool,
                                      CUstream stream) {
  device_requests++;
  return real_driver.cuMemAllocFromPoolAsync(address, bytes, pool, stream);
}

static CUresult count_module(CUfunction *function, CUkernel kernel) {
  device_requests++;
  return real_driver.cuKernelGetFunction(function, kernel);
}

static void count_device_requests(tb_driver *calls) {
  real_driver = *calls;
  calls->cuMemAlloc = count_allocation;
  calls->cuMemAllocFromPoolAsync = count_pool_allocation;
  calls->cuKernelGetFunction = count_module;
}

static int64_t host_bytes_in_use(void) { return (int64_t)(mallinfo2().uordblks + mallinfo2().hblkhd); }

TEST(Streams, eight_threads_make_100000_calls_and_memory_does_not_grow) {
  tilebed_handle *handle = open_gpu();
  count_device_requests((tb_driver *)driver);
  caller *callers[MOST_CALLERS];
  for (int i = 0; i < MOST_CALLERS; i++)
    callers[i] = new_caller(handle, new_stream(), mixed, TB_COUNT(mixed), CALLS_PER_ROUND);
  run_together(callers, 1, 1); /* one thread compiles */
  run_together(callers, MOST_CALLERS, 20);
  EXPECT(atomic_exchange(&device_requests, 0) > 0);
  const int64_t before = host_bytes_in_use();

  run_together(callers, MOST_CALLERS, 100000 / (MOST_CALLERS * CALLS_PER_ROUND));
  const int64_t growth = host_bytes_in_use() - before;
  EXPECT_EQ(device_requests, 0);
  /* The smallest allocation, leaked once a call, would come to 3.2 MB. */
  EXPECT_THAT(growth < 1 << 20, "host memory grew by %lld bytes", (long long)growth);
  free_callers_and_streams(callers, MOST_CALLERS);
  tilebed_destroy(handle);
}

static CUgraphExec capture_round(const caller *self) {
  CUgraph graph = NULL;
  CUgraphExec executable = NULL;
  ASSERT_OK(TB_CUDA(driver, cuStreamBeginCapture, self->stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  ASSERT(queue_round(self));
  ASSERT_OK(TB_CUDA(driver, cuStreamEndCapture, self->stream, &graph));
  ASSERT_OK(TB_CUDA(driver, cuGraphInstantiateWithFlags, &executable, graph, 0));
  driver->cuGraphDestroy(graph); /* the executable alone must keep the workspace */
  return executable;
}

/* The first capture also compiles and loads. Each later one frees a dead graph's workspace, and takes a new
 * one. */
TEST(Graphs, keep_their_workspace_when_others_are_destroyed) {
  tilebed_handle *handle = open_gpu();
  caller *pair[2];
  for (int i = 0; i < 2; i++) pair[i] = new_caller(handle, new_stream(), mixed, 6, 24);
  CUgraphExec survivor = capture_round(pair[0]);
  for (int round = 0; round < 10; round++) {
    CUgraphExec brief = capture_round(pair[1]);
    ASSERT_OK(TB_CUDA(driver, cuGraphLaunch, brief, pair[1]->stream));
    ASSERT_OK(TB_CUDA(driver, cuGraphLaunch, survivor, pair[0]->stream));
    ASSERT(check_round(pair[0]) && check_round(pair[1]));
    driver->cuGraphExecDestroy(brief);
    ASSERT_OK(TB_CUDA(driver, cuGraphLaunch, survivor, pair[0]->stream));
    ASSERT(queue_round(pair[1]) && check_round(pair[0]) && check_round(pair[1]));
  }
  driver->cuGraphExecDestroy(survivor);
  free_callers_and_streams(pair, 2);
  tilebed_destroy(handle);
}

/* In the default mode, a capture is spoiled by most calls that take a resource, on any stream. */
TEST(Graphs, survive_a_first_call_on_another_stream) {
  tilebed_handle *handle = open_gpu();
  caller *pair[2];
  for (int i = 0; i < 2; i++) pair[i] = new_caller(handle, new_stream(), long_split, 1, 2);
  CUgraph graph = NULL;
  ASSERT_OK(TB_CUDA(driver, cuStreamBeginCapture, pair[0]->stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  EXPECT(queue_round(pair[1]) && queue_round(pair[0]));
  ASSERT_OK(TB_CUDA(driver, cuStreamEndCapture, pair[0]->stream, &graph));
  EXPECT(check_round(pair[1]));
  driver->cuGraphDestroy(graph);
  free_callers_and_streams(pair, 2);
  tilebed_destroy(handle);
}

/* The split product's kernel takes more than 48 KiB of shared memory. */
TEST(Devices, each_runs_a_kernel_that_another_has_loaded) {
  tilebed_handle *first = open_gpu();
  int count = 0;
  ASSERT_OK(TB_CUDA(driver, cuDeviceGetCount, &count));
  for (int i = 0; i <= count; i++) {
    char name[32];
    snprintf(name, sizeof name, "gpu:%d", i % count);
    tilebed_handle *handle = NULL;
    ASSERT_OK(tilebed_create(&handle, &(tilebed_options){.device = name}));
    caller *one = new_caller(handle, NULL, long_split, 1, 1);
    EXPECT(queue_round(one) && check_round(one));
    free_caller(one);
    tilebed_destroy(handle);
  }
  tilebed_destroy(first);
}
