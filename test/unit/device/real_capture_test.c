/* Graph captures on a GPU: workspace in parallel branches, PDL edges, and not disturbing other work. */
#include "api/handle.h"
#include "device/capture.h"
#include "unit/device/real_gpu.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { SIDE = 64, K = 16384, SLICES = 32 /* too many for a cluster, so they go through the workspace */ };

static void run(tilebed_problem problem, CUstream stream) {
  problem.stream = stream;
  ASSERT_OK(tilebed_gemm(tb_real_handle, &problem));
}

static CUstream begin_capture(CUstream stream) {
  MUST(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
  return stream;
}

static CUgraph end_capture(CUstream stream) {
  CUgraph graph;
  MUST(cuStreamEndCapture, stream, &graph);
  return graph;
}

static void finish(CUstream stream, const tilebed_problem *problems, int count) {
  MUST(cuStreamDestroy, stream);
  for (int i = 0; i < count; i++) tb_real_free(&problems[i]);
  tilebed_destroy(tb_real_handle);
}

/* ---- Parallel branches ---- */

typedef struct {
  tilebed_problem problem;
  CUstream origin;
  CUcontext context;
  CUevent fork, end;
} branch;

static void capture_on(const branch *b, CUstream stream) {
  __typeof__(cuStreamWaitEvent) *wait = tb_real_symbol("cuStreamWaitEvent");
  tilebed_problem problem = b->problem;
  problem.stream = stream;
  EXPECT_EQ(wait(stream, b->fork, 0), CUDA_SUCCESS);
  for (int i = 0; i < 2; i++) EXPECT_OK(tilebed_gemm(tb_real_handle, &problem));
  EXPECT_OK(TB_CUDA(&tb_real_driver, cuEventRecord, b->end, stream));
}

static void on_a_short_lived_stream(branch *b) {
  CUstream stream = tb_real_stream();
  capture_on(b, stream);
  MUST(cuStreamDestroy, stream);
}

static void *capture_in_thread(void *argument) {
  const branch *b = argument;
  tb_real_driver.cuCtxSetCurrent(b->context);
  capture_on(b, CU_STREAM_PER_THREAD);
  return NULL;
}

static void in_a_short_lived_thread(branch *b) {
  pthread_t thread;
  ASSERT_EQ(pthread_create(&thread, NULL, capture_in_thread, b), 0);
  pthread_join(thread, NULL);
}

static void on_the_origin_with_its_dependencies_cleared(branch *b) {
  CUresult (*update)(CUstream, CUgraphNode *, size_t, unsigned) =
      tb_real_symbol("cuStreamUpdateCaptureDependencies");
  ASSERT_EQ(update(b->origin, NULL, 0, CU_STREAM_SET_CAPTURE_DEPENDENCIES), CUDA_SUCCESS);
  capture_on(b, b->origin);
}

static void check_branches(void (*capture_branch)(branch *b)) {
  enum { BRANCHES = 3 };
  tb_real_open((tilebed_options){0});
  tilebed_problem problems[BRANCHES];
  CUevent ends[BRANCHES];
  for (int i = 0; i < BRANCHES; i++) problems[i] = tb_real_problem(SIDE, K, (float)(i + 1), SLICES);
  branch b = {.origin = begin_capture(tb_real_stream())};
  MUST(cuCtxGetCurrent, &b.context);
  MUST(cuEventCreate, &b.fork, CU_EVENT_DISABLE_TIMING);
  MUST(cuEventRecord, b.fork, b.origin);
  for (int i = 0; i < BRANCHES; i++) {
    MUST(cuEventCreate, &ends[i], CU_EVENT_DISABLE_TIMING);
    b.problem = problems[i], b.end = ends[i];
    capture_branch(&b);
  }
  for (int i = 0; i < BRANCHES; i++) MUST_ALSO(cuStreamWaitEvent, b.origin, ends[i], 0);
  CUgraph graph = end_capture(b.origin);
  CUgraphExec executable;
  MUST(cuGraphInstantiateWithFlags, &executable, graph, 0);
  for (int replay = 0; replay < 100; replay++) {
    MUST(cuGraphLaunch, executable, b.origin);
    MUST(cuStreamSynchronize, b.origin);
    for (int i = 0; i < BRANCHES; i++)
      ASSERT_THAT(tb_real_d_is(&problems[i], (float)((i + 1) * K)), "branch %d is wrong in replay %d", i,
                  replay);
  }
  for (int i = 0; i < BRANCHES; i++) MUST(cuEventDestroy, ends[i]);
  MUST(cuEventDestroy, b.fork);
  MUST(cuGraphExecDestroy, executable);
  MUST(cuGraphDestroy, graph);
  finish(b.origin, problems, BRANCHES);
}

TEST(Captures, on_streams_with_one_handle_share_no_workspace) { check_branches(on_a_short_lived_stream); }
TEST(Captures, in_threads_with_one_id_share_no_workspace) { check_branches(in_a_short_lived_thread); }
TEST(Captures, unordered_on_one_stream_share_no_workspace) {
  check_branches(on_the_origin_with_its_dependencies_cleared);
}

static tb_workspace borrow_around_a_call(const tilebed_problem *problem, CUstream stream) {
  tb_device *device = tb_handle_device(tb_real_handle);
  tb_workspace workspace;
  ASSERT_OK(device->calls->borrow_workspace(device, stream, 100, &workspace));
  const tb_workspace seen = workspace;
  run(*problem, stream);
  device->calls->return_workspace(device, &workspace);
  return seen;
}

static void expect_zero_flags(tb_workspace workspace) {
  static const char zeros[TB_WORKSPACE_FLAG_BYTES];
  char flags[TB_WORKSPACE_FLAG_BYTES];
  ASSERT_OK(tilebed_copy(tb_real_handle, flags, workspace.flags, sizeof flags));
  EXPECT(memcmp(flags, zeros, sizeof flags) == 0);
}

/* The calls in between have PDL edges, through which the search for a block's last user must go. */
TEST(Captures, of_serial_calls_share_one_block_with_zeroed_flags) {
  tb_real_open((tilebed_options){0});
  const tilebed_problem problem = tb_real_problem(SIDE, SIDE, 1, 1);
  CUstream stream = tb_real_stream();
  const tb_workspace eager = borrow_around_a_call(&problem, stream);
  MUST(cuStreamSynchronize, stream);
  const tb_workspace first = borrow_around_a_call(&problem, begin_capture(stream));
  for (int i = 0; i < 100; i++) {
    for (int j = 0; j < i % 4; j++) run(problem, stream);
    EXPECT(borrow_around_a_call(&problem, stream).memory == first.memory);
  }
  CUgraph graph = end_capture(stream);
  expect_zero_flags(eager);
  expect_zero_flags(first);
  MUST(cuGraphDestroy, graph);
  finish(stream, &problem, 1);
}

/* ---- PDL ---- */

static bool captures_a_programmatic_edge(tilebed_options options) {
  tb_real_open(options);
  if (tb_handle_device(tb_real_handle)->info.arch < 90 || !tb_real_driver.cuGraphNodeGetDependencies_v2) {
    tilebed_destroy(tb_real_handle);
    SKIP("PDL in graphs needs SM90 and CUDA 12.3");
  }
  const tilebed_problem problem = tb_real_problem(SIDE, SIDE, 1, 1);
  CUstream stream = begin_capture(tb_real_stream());
  for (int i = 0; i < 2; i++) run(problem, stream);
  tb_capture capture;
  CUgraphNode first;
  tb_edge_data edge;
  ASSERT_OK(tb_capture_of(&tb_real_driver, stream, &capture));
  MUST(cuGraphNodeGetDependencies_v2, capture.dependencies[0], &first, &edge, &(size_t){1});
  MUST(cuGraphDestroy, end_capture(stream));
  finish(stream, &problem, 1);
  return edge.type == TB_EDGE_PROGRAMMATIC;
}

TEST(Captures, have_plain_edges_only_with_pdl_off) {
  unsetenv("TILEBED_PDL");
  EXPECT(captures_a_programmatic_edge((tilebed_options){0}));
  EXPECT(!captures_a_programmatic_edge((tilebed_options){.disable_pdl = true}));
  setenv("TILEBED_PDL", "0", 1);
  EXPECT(!captures_a_programmatic_edge((tilebed_options){0}));
  unsetenv("TILEBED_PDL");
}

/* ---- Other work ---- */

/* The other stream's kernel ends only when we open its gate. Its time limit just keeps a failure from
 * hanging. */
TEST(Captures, and_calls_after_a_plan_do_not_wait_for_another_stream) {
  tb_real_open((tilebed_options){0});
  tilebed_problem problems[] = {tb_real_problem(SIDE, K, 1, SLICES), tb_real_problem(SIDE, 1, 1, 1)};
  CUstream stream = tb_real_stream(), other = tb_real_stream();
  tilebed_plan *plan;
  ASSERT_OK(tilebed_plan_create(tb_real_handle, &problems[0], &plan));
  volatile int *gate;
  MUST_ALSO(cuMemAllocHost, (void **)&gate, sizeof *gate);
  *gate = 0;
  tb_real_fill_late(other, &problems[1], 0, gate, 10000);

  run(problems[0], stream);
  EXPECT_THAT(tb_real_driver.cuStreamQuery(other) == CUDA_ERROR_NOT_READY, "the first call waited");
  for (int i = 0; i < 100; i++) {
    run(problems[0], begin_capture(stream));
    MUST(cuGraphDestroy, end_capture(stream));
  }
  EXPECT_THAT(tb_real_driver.cuStreamQuery(other) == CUDA_ERROR_NOT_READY, "a capture waited");
  *gate = 1;
  MUST(cuStreamSynchronize, other);
  MUST(cuStreamSynchronize, stream);
  EXPECT(tb_real_d_is(&problems[0], K));
  MUST_ALSO(cuMemFreeHost, (void *)gate);
  MUST(cuStreamDestroy, other);
  tilebed_plan_destroy(plan);
  finish(stream, problems, 2);
}

static void *use_and_destroy_a_handle(void *problem) {
  tilebed_handle *handle = NULL;
  if (EXPECT_OK(tilebed_create(&handle, &(tilebed_options){.device = tb_choose_device(NULL)})))
    EXPECT_OK(tilebed_gemm(handle, problem));
  tilebed_destroy(handle);
  return NULL;
}

TEST(Captures, survive_the_whole_life_of_another_handle) {
  tb_real_open((tilebed_options){0});
  tilebed_problem problem = tb_real_problem(SIDE, K, 1, SLICES);
  problem.stream = tb_real_stream();
  CUstream stream = begin_capture(tb_real_stream());
  run(problem, stream);
  pthread_t thread;
  ASSERT_EQ(pthread_create(&thread, NULL, use_and_destroy_a_handle, &problem), 0);
  pthread_join(thread, NULL);
  use_and_destroy_a_handle(&problem);
  MUST(cuGraphDestroy, end_capture(stream));
  EXPECT(tb_real_d_is(&problem, K));
  MUST(cuStreamDestroy, problem.stream);
  finish(stream, &problem, 1);
}
