/* Finds cuBLAS's own functions. */
#include "cublas/call.h"

#include <dlfcn.h>
#include <stdatomic.h>

/* Where the program loaded cuBLAS by dlopen, as Python's extension modules do, RTLD_NEXT does not see it. */
static void *look_up(const char *name) {
  static const char *const libraries[] = {"libcublas.so.13", "libcublas.so.12"};
  void *function = dlsym(RTLD_NEXT, name);
  for (size_t i = 0; !function && i < sizeof libraries / sizeof *libraries; i++) {
    void *library = dlopen(libraries[i], RTLD_LAZY | RTLD_NOLOAD);
    if (library) function = dlsym(library, name);
  }
  return function;
}

void *tb_cublas_next(const char *name, _Atomic(void *) *kept) {
  void *function = atomic_load_explicit(kept, memory_order_acquire);
  if (!function) atomic_store_explicit(kept, function = look_up(name), memory_order_release);
  return function;
}
