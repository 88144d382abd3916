/* The public calls when the host runs out of memory at each point in turn. */
#include "common/shim.h"
#include "unit/support/faults.h"

enum { M = 8, N = 8, K = 256 };

static tilebed_status multiply_both_ways(tilebed_handle *handle, float *memory) {
  const tilebed_problem problem = {.m = M,
                                   .n = N,
                                   .k = K,
                                   .a.data = memory,
                                   .b.data = memory,
                                   .d.data = memory + M * K,
                                   .choice.split_k = 32};
  TB_TRY(tilebed_copy(handle, memory, (float[M * K]){0}, M * K * sizeof(float)));
  TB_TRY(tilebed_gemm(handle, &problem));
  tilebed_plan *plan;
  TB_TRY(tilebed_plan_create(handle, &problem, &plan));
  const tilebed_status status = tilebed_plan_run(plan, NULL);
  tilebed_plan_destroy(plan);
  return status;
}

static tilebed_status use_the_simulator(void *unused) {
  (void)unused;
  tilebed_handle *handle;
  TB_TRY(tilebed_create(&handle, &(tilebed_options){.device = "sim"}));
  void *memory = NULL;
  tilebed_status status = tilebed_allocate(handle, &memory, (M * K + M * N) * sizeof(float));
  if (status == TILEBED_OK) status = multiply_both_ways(handle, memory);
  tilebed_free(handle, memory);
  tilebed_destroy(handle);
  return status;
}

TEST(OutOfMemory, gives_a_message_and_leaks_nothing) {
  ASSERT_OK(use_the_simulator(NULL)); /* fills the cache, so that no later run compiles */
  EXPECT(tb_fail_each_allocation(use_the_simulator, NULL) >= 4);
}
