/* The public calls follow the caller's context and the PDL switch, whatever the handle has cached. On the
 * fake driver. */
#include "unit/dispatch/fake_handle.h"

#include <stdlib.h>

TEST(Context, decides_where_a_repeated_call_and_a_plan_run) {
  tb_fake_state *fake;
  tilebed_handle *handle = tb_fake_handle(&fake);
  const tb_fake_user_calls *user = dlsym(dlopen(TB_FAKE_DRIVER, RTLD_NOW), "tb_fake_user");
  const tb_driver *driver = tb_gpu_driver(handle->device);
  CUcontext contexts[] = {NULL, user->create_context(0, 132), user->create_context(0, 16)};
  tb_gpu_enter(handle->device);
  driver->cuCtxGetCurrent(&contexts[0]);

  /* The first fits a cluster except in the green context, and the second always needs workspace. */
  for (int split_k = 8; split_k <= 32; split_k *= 4) {
    tilebed_problem problem = tb_fake_problem(64, 64, 16384);
    problem.choice = (tilebed_choice){.split_k = split_k};
    tilebed_plan *plan;
    ASSERT_OK(tilebed_plan_create(handle, &problem, &plan));
    for (int round = 0; round < 6; round++) {
      driver->cuCtxSetCurrent(contexts[round % 3]);
      EXPECT_OK(tilebed_plan_run(plan, NULL));
      EXPECT(atomic_exchange(&fake->last_context, NULL) == contexts[round % 3]);
      EXPECT_OK(tilebed_gemm(handle, &problem));
      EXPECT(atomic_exchange(&fake->last_context, NULL) == contexts[round % 3]);
    }
    tilebed_plan_destroy(plan);
  }
  user->destroy_context(contexts[1]);
  user->destroy_context(contexts[2]);
  tilebed_destroy(handle);
  EXPECT(fake->held == 0 && fake->violations == 0);
}

TEST(Context, has_its_kernels_loaded_by_a_plan_so_that_no_call_waits) {
  tb_fake_state *fake;
  tilebed_handle *handle = tb_fake_handle(&fake);
  const tb_fake_user_calls *user = dlsym(dlopen(TB_FAKE_DRIVER, RTLD_NOW), "tb_fake_user");
  tilebed_problem problem = tb_fake_problem(64, 64, 16384);
  problem.choice.split_k = 32;
  for (int round = 0; round < 2; round++) {
    CUcontext own = user->create_context(0, 132);
    tb_gpu_driver(handle->device)->cuCtxSetCurrent(own);
    tilebed_plan *plan;
    ASSERT_OK(tilebed_plan_create(handle, &problem, &plan));
    EXPECT(atomic_exchange(&fake->device_waits, 0) > 0);
    EXPECT_OK(tilebed_gemm(handle, &problem));
    EXPECT_EQ(fake->device_waits, 0);
    tilebed_plan_destroy(plan);
    user->destroy_context(own);
  }
  tilebed_destroy(handle);
}

static bool is_pdl_disabled(bool option) {
  tilebed_handle *handle;
  ASSERT_OK(tilebed_create(&handle, &(tilebed_options){.device = "sim", .disable_pdl = option}));
  const bool disabled = handle->device->pdl_disabled;
  tilebed_destroy(handle);
  return disabled;
}

TEST(Pdl, is_turned_off_by_the_option_or_the_environment) {
  unsetenv("TILEBED_PDL");
  EXPECT(!is_pdl_disabled(false) && is_pdl_disabled(true));
  setenv("TILEBED_PDL", "0", 1);
  EXPECT(is_pdl_disabled(false));
  setenv("TILEBED_PDL", "off", 1);
  EXPECT_ERROR(tilebed_create(&(tilebed_handle *){NULL}, &(tilebed_options){.device = "sim"}),
               TILEBED_INVALID_ARGUMENT, "must be 0 or 1");
  unsetenv("TILEBED_PDL");

  for (int disabled = 0; disabled < 2; disabled++) {
    tb_fake_state *fake;
    tilebed_handle *handle = tb_fake_handle(&fake);
    tilebed_problem problem = tb_fake_problem(64, 64, 16384);
    problem.choice.split_k = 8;
    handle->device->pdl_disabled = disabled;
    EXPECT_OK(tilebed_gemm(handle, &problem));
    EXPECT_EQ(fake->last_overlap, !disabled);
    tilebed_destroy(handle);
  }
}

TEST(Pdl, is_used_in_a_graph_only_after_a_kernel_that_takes_part_in_it) {
  tb_fake_state *fake;
  tilebed_handle *handle = tb_fake_handle(&fake);
  const tb_fake_user_calls *user = dlsym(dlopen(TB_FAKE_DRIVER, RTLD_NOW), "tb_fake_user");
  const tb_driver *driver = tb_gpu_driver(handle->device);
  tilebed_problem problem = tb_fake_problem(64, 64, 64);
  CUstream stream;
  CUgraph graph;
  driver->cuStreamCreate(&stream, 0);
  problem.stream = stream;
  driver->cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
  enum { NO_KERNEL = -1, ORDINARY_KERNEL, KERNEL_WITH_PDL }; /* the ports of capture_kernel */
  static const struct {
    int before;
    bool has_pdl;
  } calls[] = {{NO_KERNEL, false},
               {NO_KERNEL, true},
               {ORDINARY_KERNEL, false},
               {NO_KERNEL, true},
               {KERNEL_WITH_PDL, true}};
  for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
    if (calls[i].before != NO_KERNEL) user->capture_kernel(stream, calls[i].before);
    EXPECT_OK(tilebed_gemm(handle, &problem));
    EXPECT_THAT(fake->last_overlap == calls[i].has_pdl, "call %zu", i);
  }
  driver->cuStreamEndCapture(stream, &graph);
  driver->cuGraphDestroy(graph);
  driver->cuStreamDestroy(stream);
  tilebed_destroy(handle);
}
