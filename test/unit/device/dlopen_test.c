/* The library as Python and plugins use it: opened with dlopen, and closed again. */
#include "unit/device/real_gpu.h"

#include <dlfcn.h>
#include <pthread.h>

#define CALLS(X)    \
  X(tilebed_create) \
  X(tilebed_destroy) X(tilebed_gemm) X(tilebed_allocate) X(tilebed_free) X(tilebed_copy) X(tilebed_last_error)

typedef struct {
  CALLS(TB_SYMBOL_FIELD)
} api;

/* The second is a shared object that links the static library. */
static const char *const libraries[] = {TB_SHARED_LIBRARY, TB_PLUGIN};

static void *open_library(const char *path, api *calls) {
  void *library = dlopen(path, RTLD_NOW);
  ASSERT_THAT(library, "%s", dlerror());
  ASSERT(!tb_bind_symbols(library, (const char *[]){CALLS(TB_SYMBOL_NAME) NULL}, calls));
  return library;
}

static void *multiply(void *argument) {
  const api *calls = argument;
  tilebed_handle *handle = NULL;
  float *memory = NULL, numbers[] = {2, 3, 0};
  EXPECT_THAT(
      !calls->tilebed_create(&handle, &(tilebed_options){.device = tb_choose_device(NULL)}) &&
          !calls->tilebed_allocate(handle, (void **)&memory, sizeof numbers) &&
          !calls->tilebed_copy(handle, memory, numbers, sizeof numbers) &&
          !calls->tilebed_gemm(handle, &(tilebed_problem){1, 1, 1, .a.data = memory, .b.data = memory + 1,
                                                          .d.data = memory + 2}) &&
          !calls->tilebed_copy(handle, numbers, memory, sizeof numbers),
      "%s", calls->tilebed_last_error());
  EXPECT(numbers[2] == 6);
  calls->tilebed_free(handle, memory);
  calls->tilebed_destroy(handle);
  return NULL;
}

TEST(Dlopen, multiplies_in_two_threads_and_unloads_twice_over) {
  for (int round = 0; round < 4; round++) {
    api calls;
    pthread_t thread;
    void *library = open_library(libraries[round % 2], &calls);
    multiply(&calls);
    ASSERT_EQ(pthread_create(&thread, NULL, multiply, &calls), 0);
    pthread_join(thread, NULL);
    EXPECT_EQ(dlclose(library), 0);
  }
}

/* The driver calls the library back when a graph that holds workspace is destroyed. */
TEST(Dlopen, stays_mapped_for_a_graph_that_outlives_dlclose) {
  tb_real_open((tilebed_options){0});
  tilebed_problem problem = tb_real_problem(64, 16384, 1, 32);
  problem.stream = tb_real_stream();
  for (int i = 0; i < 2; i++) {
    api calls;
    tilebed_handle *handle;
    CUgraph graph;
    void *library = open_library(libraries[i], &calls);
    ASSERT_EQ(calls.tilebed_create(&handle, &(tilebed_options){.device = tb_choose_device(NULL)}),
              TILEBED_OK);
    MUST(cuStreamBeginCapture, problem.stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    EXPECT_EQ(calls.tilebed_gemm(handle, &problem), TILEBED_OK);
    MUST(cuStreamEndCapture, problem.stream, &graph);
    calls.tilebed_destroy(handle);
    EXPECT_EQ(dlclose(library), 0);
    ASSERT(dlopen(libraries[i], RTLD_NOW | RTLD_NOLOAD));
    MUST(cuGraphDestroy, graph);
  }
  MUST(cuStreamDestroy, problem.stream);
  tb_real_free(&problem);
  tilebed_destroy(tb_real_handle);
}
