/* Loading cuBLAS. */
#include "testbed/cublas/present/library.h"

#include "base/error.h"
#include "testbed/cublas/cublas.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

tilebed_status tb_cublas_library_load(tb_cublas_library *library) {
  /* The toolkit that we were built with comes first, then the system's search path. cuBLAS loads cuBLASLt,
   * and dlsym looks in both. */
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/libcublas.so.%d", TB_CUDA_LIBRARY_DIR, CUBLAS_VER_MAJOR);
  void *loaded = dlopen(path, RTLD_LAZY);
  if (!loaded) loaded = dlopen(strrchr(path, '/') + 1, RTLD_LAZY);
  if (!loaded) return TB_FAIL(TILEBED_UNSUPPORTED, "cannot load cuBLAS: %s", dlerror());
  library->loaded = loaded;
  const char *missing =
      tb_bind_symbols(loaded, (const char *[]){TB_CUBLAS_FUNCTIONS(TB_SYMBOL_NAME) NULL}, library);
  return missing ? TB_FAIL(TILEBED_UNSUPPORTED, "the installed cuBLAS lacks %s", missing) : TILEBED_OK;
}

tilebed_status tb_cublas_available(void) { return tb_cublas_library_load(&(tb_cublas_library){0}); }

tilebed_status tb_cublas_status(const tb_cublas_library *library, const char *what, cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return TILEBED_OK;
  const bool declined = status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_INVALID_VALUE;
  return TB_FAIL(declined ? TILEBED_UNSUPPORTED : TILEBED_DEVICE_ERROR, "%s gave %s", what,
                 library->cublasGetStatusName(status));
}
