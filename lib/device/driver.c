#include "device/driver.h"

#include "base/error.h"
#include "compile/compile.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

void tb_driver_explain(const tb_driver *driver, const char *call, CUresult result) {
  const char *name = NULL, *meaning = NULL;
  driver->cuGetErrorName(result, &name);
  driver->cuGetErrorString(result, &meaning);
  if (name && meaning)
    tb_set_error("%s failed: %s (%s)", call, meaning, name);
  else
    tb_set_error("%s failed with CUDA error %d", call, (int)result);
}

/* The loader starts its message with the file at fault, which may be one that the driver depends on. */
static tilebed_status explain_dlopen(const char *library, const char *message) {
  if (strstr(message, library) == message && strstr(message, strerror(ENOENT)))
    return TB_FAIL(
        TILEBED_NO_DEVICE,
        "no NVIDIA driver is installed (%s was not found); TILEBED_DEVICE=sim runs on the simulator",
        library);
  return TB_FAIL(TILEBED_DEVICE_ERROR, "the NVIDIA driver is installed but does not load: %s", message);
}

/* A driver runs the code of any toolkit up to its own major version. */
static tilebed_status check_version(void *handle, const char *library) {
  __typeof__(cuDriverGetVersion) *get_version = dlsym(handle, "cuDriverGetVersion");
  int version = 0;
  if (!get_version) return TB_FAIL(TILEBED_DEVICE_ERROR, "%s is not an NVIDIA driver", library);
  if (get_version(&version) == CUDA_ERROR_STUB_LIBRARY)
    return TB_FAIL(TILEBED_NO_DEVICE, "no NVIDIA driver is installed (%s is the Toolkit's stub)", library);
  if (version / 1000 < CUDA_VERSION / 1000)
    return TB_FAIL(TILEBED_DEVICE_ERROR,
                   "the NVIDIA driver supports CUDA %d.%d, but tilebed was built with CUDA %d: update the "
                   "driver, or build with an older Toolkit (12.0 or later)",
                   version / 1000, version % 1000 / 10, CUDA_VERSION / 1000);
  tb_compile_limit_to_driver(version / 1000);
  return TILEBED_OK;
}

/* Never closed: the driver starts threads of its own. */
static tilebed_status open_library(const char *library, void **handle) {
  *handle = dlopen(library, RTLD_NOW);
  return *handle ? check_version(*handle, library) : explain_dlopen(library, dlerror());
}

bool tb_driver_is_installed(void) {
  void *handle = NULL;
  return open_library(TB_DRIVER_LIBRARY, &handle) != TILEBED_NO_DEVICE;
}

tilebed_status tb_driver_load(const char *library, tb_driver *driver) {
  void *handle = NULL;
  TB_TRY(open_library(library, &handle));
  const char *missing =
      tb_bind_symbols(handle,
                      (const char *[]){TB_DRIVER_CALLS(TB_SYMBOL_NAME) "cuStreamGetCaptureInfo_v2",
                                       "cuGraphNodeGetDependencies", NULL},
                      driver);
  if (missing) return TB_FAIL(TILEBED_DEVICE_ERROR, "the NVIDIA driver is too old: it lacks %s", missing);
  driver->cuStreamGetCaptureInfo_v3 = dlsym(handle, "cuStreamGetCaptureInfo_v3");
  driver->cuGraphNodeGetDependencies_v2 = dlsym(handle, "cuGraphNodeGetDependencies_v2");
  driver->cuCtxGetDevResource = dlsym(handle, "cuCtxGetDevResource");
  if (TB_CUDA(driver, cuInit, 0) != TILEBED_OK)
    return TB_FAIL(TILEBED_DEVICE_ERROR, "the NVIDIA driver is installed, but %s", tilebed_last_error());
  return TILEBED_OK;
}
