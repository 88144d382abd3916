#include "cudart/modules.h"

#include "base/arithmetic.h"
#include "base/text_file.h"
#include "cudart/fatbin.h"

#include <cuda.h>
#include <err.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_ARCH = 90, MOST_PTX_BYTES = 256 << 20 };

/* A kernel or a variable. */
typedef struct symbol {
  tb_cudart_kernel kernel; /* first, so that the two share their address */
  enum { KERNEL, VARIABLE, MANAGED } kind;
  void *host; /* what the program knows it by. A managed variable's is a pointer that we fill in. */
  const char *name;
  struct symbol *next;
} symbol;

typedef struct CUmod_st {
  const void *fatbin;
  tb_ptx_module *ptx; /* NULL until it is first used */
  symbol *symbols;
  struct CUmod_st *next;
} module;

/* Recursive, because opening the device looks at the modules. */
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static module *modules;

/* Registration has no way to fail. */
static void *new_record(size_t bytes) {
  void *record = calloc(1, bytes);
  if (!record) err(EXIT_FAILURE, "cannot register device code");
  return record;
}

static module *add_module(const void *fatbin, tb_ptx_module *ptx) {
  module *added = new_record(sizeof *added);
  pthread_mutex_lock(&lock);
  *added = (module){.fatbin = fatbin, .ptx = ptx, .next = modules};
  modules = added;
  pthread_mutex_unlock(&lock);
  return added;
}

static symbol *add_symbol(void *handle, symbol contents) {
  module *owner = handle;
  symbol *added = new_record(sizeof *added);
  pthread_mutex_lock(&lock);
  *added = contents;
  added->next = owner->symbols;
  owner->symbols = added;
  pthread_mutex_unlock(&lock);
  return added;
}

static void remove_module(module *removed) {
  pthread_mutex_lock(&lock);
  module **link = &modules;
  while (*link && *link != removed) link = &(*link)->next;
  const bool found = *link;
  if (found) *link = removed->next;
  pthread_mutex_unlock(&lock);
  if (!found) return;
  for (symbol *each = removed->symbols, *next; each; each = next) {
    next = each->next;
    free(each);
  }
  if (removed->ptx) tb_ptx_unload(removed->ptx);
  free(removed);
}

/* `image` is a fat binary or the text of PTX. */
static tilebed_status load_image(const void *image, tb_ptx_module **loaded) {
  tb_device *device = tb_cudart_device();
  if (strncmp(image, "\177ELF", 4) == 0)
    return TB_FAIL(TILEBED_UNSUPPORTED, "the simulator runs PTX, and the program loads a cubin");
  if (!tb_is_fatbin(image)) return tb_ptx_load(device, image, strlen(image), loaded);
  char *text;
  TB_TRY(tb_fatbin_read_ptx(image, device->info.arch, &text));
  const tilebed_status status = tb_ptx_load(device, text, strlen(text), loaded);
  free(text);
  return status;
}

/* Code that the simulator cannot read is no fault of the program's, so the program is not asked to cope. */
static cudaError_t halt_unless_ok(tilebed_status status) {
  if (status == TILEBED_OK) return cudaSuccess;
  tb_cudart_halt(TILEBED_UNSUPPORTED);
  tb_cudart_set_last_error(cudaErrorNotSupported);
  return cudaErrorNotSupported;
}

/* ---- Looking up. The callers of these static functions hold the lock. ---- */

static cudaError_t load(module *owner) {
  return owner->ptx ? cudaSuccess : halt_unless_ok(load_image(owner->fatbin, &owner->ptx));
}

static symbol *find(const void *address, module **owner) {
  for (*owner = modules; *owner && address; *owner = (*owner)->next)
    for (symbol *each = (*owner)->symbols; each; each = each->next)
      if (each->host == address || each == address) return each;
  return NULL;
}

static void adopt(tb_cudart_kernel *kernel, const tb_ptx_kernel *ptx) {
  kernel->ptx = ptx;
  kernel->cluster = ptx->required_cluster;
  kernel->max_dynamic_shared_bytes =
      TB_DEFAULT_SHARED_BYTES - TB_MIN(ptx->static_shared_bytes, (uint32_t)TB_DEFAULT_SHARED_BYTES);
}

static cudaError_t find_kernel(const void *function, tb_cudart_kernel **kernel) {
  module *owner;
  symbol *found = find(function, &owner);
  if (!found || found->kind != KERNEL)
    return TB_REFUSE(cudaErrorInvalidDeviceFunction, "%p is not a __global__ function", function);
  *kernel = &found->kernel;
  if (found->kernel.ptx) return cudaSuccess;
  const tb_ptx_kernel *ptx;
  TB_CUDART_TRY(load(owner));
  TB_CUDART_TRY(halt_unless_ok(tb_ptx_find_kernel(owner->ptx, found->name, &ptx)));
  adopt(*kernel, ptx);
  (*kernel)->registers = tb_fatbin_registers(owner->fatbin, tb_cudart_device()->info.arch, found->name);
  return cudaSuccess;
}

static cudaError_t find_variable(const void *host, void **address, size_t *bytes) {
  module *owner;
  const symbol *found = find(host, &owner);
  if (!found || found->kind == KERNEL)
    return TB_REFUSE(cudaErrorInvalidSymbol, "%p is not a __device__ or __constant__ variable", host);
  TB_CUDART_TRY(load(owner));
  return halt_unless_ok(tb_ptx_find_variable(owner->ptx, found->name, address, bytes));
}

cudaError_t tb_cudart_find_kernel(const void *function, tb_cudart_kernel **kernel) {
  pthread_mutex_lock(&lock);
  const cudaError_t error = find_kernel(function, kernel);
  pthread_mutex_unlock(&lock);
  return error;
}

cudaError_t tb_cudart_find_variable(const void *symbol, void **address, size_t *bytes) {
  pthread_mutex_lock(&lock);
  const cudaError_t error = find_variable(symbol, address, bytes);
  pthread_mutex_unlock(&lock);
  return error;
}

int tb_cudart_suitable_arch(void) {
  int arch = DEFAULT_ARCH;
  pthread_mutex_lock(&lock);
  for (const module *each = modules; each; each = each->next)
    if (each->fatbin && each->symbols) arch = TB_MAX(arch, tb_fatbin_oldest_arch(each->fatbin, DEFAULT_ARCH));
  pthread_mutex_unlock(&lock);
  return arch;
}

bool tb_cudart_has_code(void) {
  pthread_mutex_lock(&lock);
  const bool any = modules;
  pthread_mutex_unlock(&lock);
  return any;
}

tilebed_status tb_cudart_check_for_ptx(int arch) {
  const void *unfit = NULL;
  bool some_fit = false;
  pthread_mutex_lock(&lock);
  for (const module *each = modules; each; each = each->next) {
    if (!each->fatbin || !each->symbols) continue;
    if (tb_fatbin_oldest_arch(each->fatbin, arch) == arch)
      some_fit = true;
    else
      unfit = each->fatbin;
  }
  pthread_mutex_unlock(&lock);
  char *none;
  return some_fit || !unfit ? TILEBED_OK : tb_fatbin_read_ptx(unfit, arch, &none);
}

/* ---- What nvcc's generated code calls. It passes more arguments than these need. ---- */

typedef struct {
  int magic, version;
  const void *fatbin;
} fatbin_wrapper;

void *__cudaRegisterFatBinary(const fatbin_wrapper *wrapper) { return add_module(wrapper->fatbin, NULL); }
void __cudaRegisterFatBinaryEnd(void) {}
void __cudaUnregisterFatBinary(void *handle) { remove_module(handle); }

void __cudaRegisterFunction(void *handle, void *host, const char *device, const char *name) {
  (void)device;
  add_symbol(handle, (symbol){.kind = KERNEL, .host = host, .name = name});
}

void __cudaRegisterVar(void *handle, void *host, const char *device, const char *name) {
  (void)device;
  add_symbol(handle, (symbol){.kind = VARIABLE, .host = host, .name = name});
}

void __cudaRegisterManagedVar(void *handle, void *host, const char *device, const char *name) {
  (void)device;
  add_symbol(handle, (symbol){.kind = MANAGED, .host = host, .name = name});
}

/* Called before the host first touches a __managed__ variable. */
char __cudaInitModule(const module *owner) {
  size_t bytes;
  for (const symbol *each = owner->symbols; each; each = each->next)
    if (each->kind == MANAGED && tb_cudart_find_variable(each, each->host, &bytes) != cudaSuccess) return 0;
  return 1;
}

/* Launches look a kernel up again, and so take the host function's address for a handle. */
cudaError_t __cudaGetKernel(const void **kernel, const void *function) {
  *kernel = function;
  return cudaSuccess;
}

/* ---- The driver's modules, through which a program runs PTX from elsewhere, such as Triton's ---- */

CUresult cuModuleLoadData(CUmodule *loaded, const void *image) {
  if (!loaded || !image) return CUDA_ERROR_INVALID_VALUE;
  tb_ptx_module *ptx;
  if (halt_unless_ok(load_image(image, &ptx)) != cudaSuccess) return CUDA_ERROR_NOT_SUPPORTED;
  *loaded = add_module(NULL, ptx);
  return CUDA_SUCCESS;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the prototype is CUDA's. */
CUresult cuModuleLoadDataEx(CUmodule *loaded, const void *image, unsigned count, CUjit_option *options,
                            void **values) {
  (void)count, (void)options, (void)values;
  return cuModuleLoadData(loaded, image);
}

CUresult cuModuleLoad(CUmodule *loaded, const char *path) {
  char *text;
  if (tb_read_text_file(path, MOST_PTX_BYTES, &text) != TILEBED_OK) {
    tb_cudart_explain(cudaErrorFileNotFound);
    return CUDA_ERROR_FILE_NOT_FOUND;
  }
  const CUresult result = cuModuleLoadData(loaded, text);
  free(text);
  return result;
}

CUresult cuModuleUnload(CUmodule loaded) {
  remove_module(loaded);
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule owner, const char *name) {
  if (!function || !owner || !name) return CUDA_ERROR_INVALID_VALUE;
  const tb_ptx_kernel *ptx;
  const tilebed_status status = tb_ptx_find_kernel(owner->ptx, name, &ptx);
  if (status == TILEBED_INVALID_ARGUMENT) {
    tb_cudart_explain(cudaErrorSymbolNotFound);
    return CUDA_ERROR_NOT_FOUND;
  }
  if (halt_unless_ok(status) != cudaSuccess) return CUDA_ERROR_NOT_SUPPORTED;

  pthread_mutex_lock(&lock);
  symbol *found = owner->symbols;
  while (found && found->kernel.ptx != ptx) found = found->next;
  if (!found) {
    found = add_symbol(owner, (symbol){.kind = KERNEL, .name = ptx->name});
    adopt(&found->kernel, ptx);
  }
  pthread_mutex_unlock(&lock);
  *function = (CUfunction)found;
  return CUDA_SUCCESS;
}
