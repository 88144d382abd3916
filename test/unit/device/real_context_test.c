/* Calls in the user's own and green contexts, on a GPU. */
#include "api/handle.h"
#include "unit/device/real_gpu.h"

enum { SIDE = 64, K = 4096, DELAY_MILLISECONDS = 50 };

/* A is filled late on the stream, so D is right only if the product is ordered after that. */
static void expect_order(tilebed_problem *problem, CUstream stream) {
  static float value = 1;
  value = value < 100 ? value + 1 : 2;
  problem->stream = stream;
  /* A first call may wait for the device, which would hide a fault. */
  ASSERT_THAT(tilebed_gemm(tb_real_handle, problem) == TILEBED_OK, "on stream %p, with split_k = %d: %s",
              (void *)stream, problem->choice.split_k, tilebed_last_error());
  tb_real_fill_late(stream, problem, value, NULL, DELAY_MILLISECONDS);
  ASSERT_OK(tilebed_gemm(tb_real_handle, problem));
  ASSERT_OK(tilebed_synchronize(tb_real_handle, stream));
  EXPECT_THAT(tb_real_d_is(problem, value * K), "split_k = %d is wrong", problem->choice.split_k);
}

/* Leaves the context current. CUDA has no per-thread stream in a green context. */
static void check_context(CUcontext context, CUstream stream, bool green) {
  for (int split_k = 0; split_k <= 32; split_k = split_k ? 4 * split_k : 2) {
    MUST(cuCtxSetCurrent, context);
    tilebed_problem problem = tb_real_problem(SIDE, K, 1, split_k);
    expect_order(&problem, NULL);
    if (!green) expect_order(&problem, CU_STREAM_PER_THREAD);
    expect_order(&problem, stream);

    /* A stream says which context is meant, whatever is current. */
    CUcontext before, after;
    tb_real_fill(problem.a.data, SIDE * K, 1);
    MUST(cuCtxSetCurrent, NULL); /* this pops the thread's stack of contexts */
    MUST(cuCtxGetCurrent, &before);
    ASSERT_OK(tilebed_gemm(tb_real_handle, &problem));
    ASSERT_OK(tilebed_synchronize(tb_real_handle, stream));
    MUST(cuCtxGetCurrent, &after);
    EXPECT(before != context && after == before);
    MUST(cuCtxSetCurrent, context);
    EXPECT(tb_real_d_is(&problem, K));
    tb_real_free(&problem);
  }
}

static CUcontext new_context(void) {
  CUresult (*create)(CUcontext *, unsigned, CUdevice) = tb_real_symbol("cuCtxCreate_v2");
  CUcontext context;
  ASSERT_EQ(create(&context, 0, tb_gpu_id(tb_handle_device(tb_real_handle))), CUDA_SUCCESS);
  return context;
}

TEST(Contexts, of_the_users_own_get_the_work_and_may_be_destroyed_before_the_handle) {
  tb_real_open((tilebed_options){0});
  for (int round = 0; round < 2; round++) {
    CUcontext context = new_context();
    check_context(context, tb_real_stream(), false);
    MUST_ALSO(cuCtxDestroy, context);
  }
  tilebed_destroy(tb_real_handle);
}

static void expect_destroy_to_wait(CUstream stream) {
  tilebed_problem problem = tb_real_problem(SIDE, K, 1, 32);
  problem.stream = stream;
  ASSERT_OK(tilebed_gemm(tb_real_handle, &problem));
  tb_real_fill_late(stream, &problem, 2, NULL, 4 * DELAY_MILLISECONDS);
  ASSERT_OK(tilebed_gemm(tb_real_handle, &problem));
  tilebed_destroy(tb_real_handle);
  MUST(cuStreamQuery, stream);
  float last;
  MUST(cuMemcpy, (CUdeviceptr)&last, (CUdeviceptr)((float *)problem.d.data + SIDE * SIDE - 1), sizeof last);
  EXPECT(last == 2 * K);
  tb_real_free(&problem);
  MUST(cuStreamDestroy, stream);
}

TEST(Contexts, are_each_waited_for_when_the_handle_is_destroyed) {
  tb_real_open((tilebed_options){0});
  const CUdevice id = tb_gpu_id(tb_handle_device(tb_real_handle));
  MUST(cuDevicePrimaryCtxRetain, &(CUcontext){NULL}, id); /* so that it outlives the handle */
  expect_destroy_to_wait(tb_real_stream());
  tb_real_open((tilebed_options){0});
  CUcontext context = new_context();
  expect_destroy_to_wait(tb_real_stream());
  MUST_ALSO(cuCtxDestroy, context);
  MUST(cuDevicePrimaryCtxRelease, id);
}

#if CUDA_VERSION >= 12050
static CUgreenCtx new_green_context(unsigned least, unsigned flags, int *multiprocessors) {
  const CUdevice id = tb_gpu_id(tb_handle_device(tb_real_handle));
  CUdevResource whole, part;
  CUdevResourceDesc description;
  CUgreenCtx green;
  MUST_ALSO(cuDeviceGetDevResource, id, &whole, CU_DEV_RESOURCE_TYPE_SM);
  MUST_ALSO(cuDevSmResourceSplitByCount, &part, &(unsigned){1}, &whole, NULL, flags, least);
  MUST_ALSO(cuDevResourceGenerateDesc, &description, &part, 1);
  MUST_ALSO(cuGreenCtxCreate, &green, description, id, CU_GREEN_CTX_DEFAULT_STREAM);
  *multiprocessors = (int)part.sm.smCount;
  return green;
}

/* One follows the other, perhaps with the same handle. The last has its multiprocessors in scattered pairs.
 */
TEST(Contexts, that_are_green_get_the_work_in_grids_and_clusters_that_fit) {
  tb_real_open((tilebed_options){0});
  static const unsigned partitions[][2] = {{16, 0}, {8, 0}, {4, 1 /* ignore co-scheduling */}};
  for (size_t i = 0; i < sizeof partitions / sizeof *partitions; i++) {
    int multiprocessors;
    CUgreenCtx green = new_green_context(partitions[i][0], partitions[i][1], &multiprocessors);
    CUcontext context;
    CUstream stream;
    tb_device *device;
    MUST_ALSO(cuCtxFromGreenCtx, &context, green);
    MUST_ALSO(cuGreenCtxStreamCreate, &stream, green, CU_STREAM_NON_BLOCKING, 0);
    ASSERT_OK(tb_device_for_stream(tb_handle_device(tb_real_handle), stream, &device));
    EXPECT_EQ(device->info.multiprocessors, multiprocessors);
    check_context(context, stream, true);
    tilebed_problem large = tb_real_problem(1024, K, 1, 0);
    large.a.type = device->info.arch >= 80 ? TILEBED_TF32 : TILEBED_F32;
    expect_order(&large, stream);
    tb_real_free(&large);
    MUST(cuStreamDestroy, stream);
    tb_gpu_enter(tb_handle_device(tb_real_handle));
    MUST_ALSO(cuGreenCtxDestroy, green);
  }
  tilebed_destroy(tb_real_handle);
}
#endif
