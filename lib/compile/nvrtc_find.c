/* Choosing an NVRTC. One machine may need two: CUDA 13 dropped SM70, and early CUDA 12 lacks Blackwell. */
#include "compile/nvrtc.h"

#include "base/error.h"

#include <cuda.h>
#include <dlfcn.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { MOST_ARCHS = 128, OLDEST_MAJOR = 12, OLDEST_ARCH_OF_CUDA_13 = 75 };

/* A process has one driver. Until it is loaded, code may be for any machine. */
static atomic_int driver_major = INT_MAX;

void tb_compile_limit_to_driver(int cuda_major) { driver_major = cuda_major; }

bool tb_driver_takes_pack(int arch) {
  return CUDA_VERSION / 1000 <= driver_major || arch < OLDEST_ARCH_OF_CUDA_13;
}

/* The library stays loaded, so loading it again costs only the look-ups. */
static tilebed_status load(const char *file, tb_nvrtc *nvrtc) {
  void *library = dlopen(file, RTLD_NOW);
  if (!library) return TB_FAIL(TILEBED_COMPILE_ERROR, "%s", dlerror());
  const char *missing =
      tb_bind_symbols(library, (const char *[]){TB_NVRTC_CALLS(TB_SYMBOL_NAME) NULL}, &nvrtc->calls);
  if (missing) return TB_FAIL(TILEBED_COMPILE_ERROR, "%s lacks %s", file, missing);
  Dl_info origin;
  struct stat status;
  if (nvrtc->calls.nvrtcVersion(&nvrtc->major, &nvrtc->minor) != NVRTC_SUCCESS ||
      nvrtc->major < OLDEST_MAJOR || !dladdr((void *)nvrtc->calls.nvrtcVersion, &origin))
    return TB_FAIL(TILEBED_COMPILE_ERROR, "%s is older than CUDA %d", file, OLDEST_MAJOR);
  nvrtc->path = origin.dli_fname;
  nvrtc->file_bytes = stat(nvrtc->path, &status) == 0 ? status.st_size : 0;
  return TILEBED_OK;
}

static bool compiles_for(const tb_nvrtc *nvrtc, int arch) {
  int count = 0, archs[MOST_ARCHS];
  if (nvrtc->calls.nvrtcGetNumSupportedArchs(&count) != NVRTC_SUCCESS || count > MOST_ARCHS ||
      nvrtc->calls.nvrtcGetSupportedArchs(archs) != NVRTC_SUCCESS)
    return false;
  for (int i = 0; i < count; i++)
    if (archs[i] == arch) return true;
  return false;
}

#define WHERE "on the loader's path or named in TILEBED_NVRTC"

static tilebed_status check_fit(const tb_nvrtc *nvrtc, int arch, int oldest) {
  if (nvrtc->major > driver_major)
    return TB_FAIL(TILEBED_UNSUPPORTED,
                   "NVRTC %d.%d is newer than the driver, which takes the code of CUDA %d: update the "
                   "driver, or put a CUDA %d NVRTC " WHERE,
                   nvrtc->major, nvrtc->minor, driver_major, driver_major);
  if (!compiles_for(nvrtc, arch))
    return TB_FAIL(TILEBED_UNSUPPORTED, "NVRTC %d.%d does not compile for SM%d: that needs %s NVRTC, " WHERE,
                   nvrtc->major, nvrtc->minor, arch, arch < OLDEST_ARCH_OF_CUDA_13 ? "a CUDA 12" : "a newer");
  if (tb_nvrtc_version(nvrtc) < oldest)
    return TB_FAIL(TILEBED_UNSUPPORTED,
                   "NVRTC %d.%d lacks this kernel's instructions: they need NVRTC %d.%d or later, " WHERE,
                   nvrtc->major, nvrtc->minor, oldest / 100, oldest % 100);
  return TILEBED_OK;
}

tilebed_status tb_nvrtc_find(int arch, int oldest, tb_nvrtc *nvrtc) {
  const char *list = secure_getenv("TILEBED_NVRTC");
  if (!list || !*list) list = TB_NVRTC_LIBRARIES ":libnvrtc.so.13:libnvrtc.so.12";

  tb_nvrtc first = {0};
  tb_set_error("the list is empty");
  for (const char *rest = list; *(rest += strspn(rest, ":")); rest += strcspn(rest, ":")) {
    char file[PATH_MAX];
    snprintf(file, sizeof file, "%.*s", (int)strcspn(rest, ":"), rest);
    if (load(file, nvrtc) != TILEBED_OK) continue;
    if (check_fit(nvrtc, arch, oldest) == TILEBED_OK) return TILEBED_OK;
    if (!first.path) first = *nvrtc;
  }
  if (first.path) return check_fit(&first, arch, oldest);
  return TB_FAIL(TILEBED_COMPILE_ERROR,
                 "this kernel is not precompiled, and NVRTC is missing: install the CUDA Toolkit, or set "
                 "TILEBED_NVRTC to the path of libnvrtc.so (tried %s; %s)",
                 list, tilebed_last_error());
}
