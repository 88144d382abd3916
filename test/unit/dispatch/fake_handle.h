/* A handle on the fake driver's first GPU. It runs nothing, so any addresses will do. */
#ifndef TB_UNIT_FAKE_HANDLE_H
#define TB_UNIT_FAKE_HANDLE_H

#include "common/shim.h"
#include "device/gpu.h"
#include "dispatch/plan_cache.h"
#include "fake_driver/fake_driver.h"

#include <dlfcn.h>

static inline tilebed_handle *tb_fake_handle(tb_fake_state **fake) {
  tb_driver driver;
  tilebed_handle *handle;
  *fake = dlsym(dlopen(TB_FAKE_DRIVER, RTLD_NOW), "tb_fake");
  ASSERT(*fake);
  **fake = (tb_fake_state){.version = CUDA_VERSION};
  ASSERT_OK(tb_driver_load(TB_FAKE_DRIVER, &driver));
  ASSERT_OK(tilebed_create(&handle, &(tilebed_options){.device = "sim"}));
  handle->device->calls->close(handle->device);
  ASSERT_OK(tb_gpu_open(&driver, 0, &handle->device));
  return handle;
}

static inline tilebed_problem tb_fake_problem(int64_t m, int64_t n, int64_t k) {
  return (tilebed_problem){
      m, n, k, .a.data = (void *)(1L << 32), .b.data = (void *)(2L << 32), .d.data = (void *)(3L << 32)};
}

#endif
