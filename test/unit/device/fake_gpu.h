/* A GPU device on the fake driver. */
#ifndef TB_UNIT_DEVICE_FAKE_GPU_H
#define TB_UNIT_DEVICE_FAKE_GPU_H

#include "base/error.h"
#include "common/shim.h"
#include "device/gpu.h"
#include "fake_driver/fake_driver.h"

#include <dlfcn.h>
#include <string.h>

static tb_driver driver;
static tb_fake_state *fake;
static const tb_fake_user_calls *user;

static inline void load_fake_driver(void) {
  void *library = dlopen(TB_FAKE_DRIVER, RTLD_NOW);
  fake = dlsym(library, "tb_fake");
  user = dlsym(library, "tb_fake_user");
  ASSERT(fake && user);
  *fake = (tb_fake_state){.version = CUDA_VERSION};
  ASSERT_OK(tb_driver_load(TB_FAKE_DRIVER, &driver));
  driver.cuCtxSetCurrent(NULL);
}

static inline tb_device *open_gpu(int ordinal) {
  tb_device *device = NULL;
  ASSERT_OK(tb_gpu_open(&driver, ordinal, &device));
  return device;
}

static inline void close_last_gpu(tb_device *device) {
  device->calls->close(device);
  EXPECT_EQ(fake->held, 0);
  EXPECT_EQ(fake->violations, 0);
}

static inline CUstream new_stream(void) {
  CUstream stream;
  driver.cuStreamCreate(&stream, 0);
  return stream;
}

/* Does as a product does: borrows, launches a kernel if the stream is capturing, and gives back. */
static inline tilebed_status try_workspace(tb_device *device, CUstream stream, size_t bytes,
                                           tb_workspace *seen) {
  TB_TRY(device->calls->borrow_workspace(device, stream, bytes, seen));
  tb_workspace borrowed = *seen;
  static const char zeros[TB_WORKSPACE_FLAG_BYTES];
  EXPECT(memcmp(borrowed.flags, zeros, sizeof zeros) == 0);
  memset(borrowed.memory, 1, 100);
  if (borrowed.captured) user->capture_kernel(stream, 0);
  device->calls->return_workspace(device, &borrowed);
  return TILEBED_OK;
}

#endif
