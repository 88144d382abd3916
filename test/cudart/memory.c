/* Allocations, copies and fills. Device memory is host memory that the simulator lets kernels touch. */
#include "base/arithmetic.h"
#include "cudart/modules.h"
#include "simulator/simulator.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

enum { POISON = 0xff /* NaN in every floating type */, PITCH_ALIGNMENT = 512 };

/* ---- Allocations ---- */

typedef struct {
  void *start;
  enum cudaMemoryType type;
} allocation;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *allocations; /* a tsearch tree */

static int by_start(const void *x, const void *y) {
  const uintptr_t left = (uintptr_t)((const allocation *)x)->start,
                  right = (uintptr_t)((const allocation *)y)->start;
  return (left > right) - (left < right);
}

static cudaError_t allocate(void **memory, size_t bytes, enum cudaMemoryType type) {
  TB_CUDART_REQUIRE(memory, "the place for the address is NULL");
  *memory = NULL;
  if (!bytes) return cudaSuccess;
  tb_device *device = tb_cudart_device();
  size_t total;
  cudaMemGetInfo(NULL, &total);
  allocation *added = bytes < total ? malloc(sizeof *added) : NULL;
  if (added && device->calls->allocate(device, bytes, memory) == TILEBED_OK) {
    *added = (allocation){*memory, type};
    pthread_mutex_lock(&lock);
    const bool recorded = tsearch(added, &allocations, by_start);
    pthread_mutex_unlock(&lock);
    if (recorded) {
      memset(*memory, POISON, bytes);
      /* What a subject allocates is a workspace, since the testbed provides D. */
      if (tb_cudart_keeps_reports()) tb_simulator_allow_junk(device, *memory);
      return cudaSuccess;
    }
    device->calls->release(device, *memory);
  }
  free(added);
  return TB_REFUSE(cudaErrorMemoryAllocation, "the host has no room for %zu bytes", bytes);
}

/* The caller holds the lock. */
static allocation *find(void *start) {
  allocation **found = tfind(&(allocation){.start = start}, &allocations, by_start);
  return found ? *found : NULL;
}

static cudaError_t release(void *memory, bool pinned) {
  if (!memory) return cudaSuccess;
  pthread_mutex_lock(&lock);
  allocation *found = find(memory);
  const bool matches = found && (found->type == cudaMemoryTypeHost) == pinned;
  if (matches) tdelete(found, &allocations, by_start);
  pthread_mutex_unlock(&lock);
  TB_CUDART_REQUIRE(matches, "%p was freed already, or did not come from %s", memory,
                    pinned ? "cudaMallocHost" : "cudaMalloc");
  free(found);
  tb_cudart_device()->calls->release(tb_cudart_device(), memory);
  return cudaSuccess;
}

cudaError_t cudaMalloc(void **memory, size_t bytes) { return allocate(memory, bytes, cudaMemoryTypeDevice); }
cudaError_t cudaFree(void *memory) { return release(memory, false); }
cudaError_t cudaMallocHost(void **memory, size_t bytes) {
  return allocate(memory, bytes, cudaMemoryTypeHost);
}
cudaError_t cudaFreeHost(void *memory) { return release(memory, true); }

cudaError_t cudaMallocAsync(void **memory, size_t bytes, cudaStream_t stream) {
  (void)stream;
  return cudaMalloc(memory, bytes);
}
TB_ALSO_PER_THREAD(cudaMallocAsync);

/* Programs ask for it to tune it, so any handle serves. */
cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t *pool, int device) {
  TB_CUDART_REQUIRE(pool && device == 0, "there is one device, and `pool` must not be NULL");
  static char handle;
  *pool = (cudaMemPool_t)&handle;
  return cudaSuccess;
}

cudaError_t cudaFreeAsync(void *memory, cudaStream_t stream) {
  (void)stream;
  return cudaFree(memory);
}
TB_ALSO_PER_THREAD(cudaFreeAsync);

cudaError_t cudaMallocManaged(void **memory, size_t bytes, unsigned flags) {
  (void)flags;
  return allocate(memory, bytes, cudaMemoryTypeManaged);
}

cudaError_t cudaHostAlloc(void **memory, size_t bytes, unsigned flags) {
  (void)flags;
  return cudaMallocHost(memory, bytes);
}

cudaError_t cudaMallocPitch(void **memory, size_t *pitch, size_t width, size_t height) {
  size_t bytes;
  *pitch = (width + PITCH_ALIGNMENT - 1) / PITCH_ALIGNMENT * PITCH_ALIGNMENT;
  return cudaMalloc(memory, __builtin_mul_overflow(*pitch, height, &bytes) ? SIZE_MAX : bytes);
}

cudaError_t cudaHostRegister(void *memory, size_t bytes, unsigned flags) {
  TB_CUDART_REQUIRE(tb_simulator_expose(tb_cudart_device(), memory, bytes,
                                        !(flags & cudaHostRegisterReadOnly)) == TILEBED_OK,
                    "%s", tilebed_last_error());
  return cudaSuccess;
}

cudaError_t cudaHostUnregister(void *memory) {
  tb_simulator_hide(tb_cudart_device(), memory);
  return cudaSuccess;
}

cudaError_t cudaHostGetDevicePointer(void **on_device, void *on_host, unsigned flags) {
  (void)flags;
  TB_CUDART_REQUIRE(tb_ptx_find_buffer(tb_cudart_device(), on_host, NULL, NULL), "%p is not pinned", on_host);
  *on_device = on_host;
  return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *attributes, const void *pointer) {
  void *start;
  enum cudaMemoryType type = cudaMemoryTypeUnregistered;
  if (tb_ptx_find_buffer(tb_cudart_device(), pointer, &start, NULL)) {
    pthread_mutex_lock(&lock);
    const allocation *found = find(start);
    type = found ? found->type : cudaMemoryTypeDevice;
    pthread_mutex_unlock(&lock);
  }
  attributes->type = type;
  attributes->device = type == cudaMemoryTypeUnregistered ? cudaInvalidDeviceId : 0;
  attributes->devicePointer = type == cudaMemoryTypeUnregistered ? NULL : (void *)pointer;
  attributes->hostPointer = type == cudaMemoryTypeDevice ? NULL : (void *)pointer;
  return cudaSuccess;
}

/* ---- Copies and fills ---- */

cudaError_t tb_cudart_check_range(const char *role, const void *memory, size_t bytes,
                                  bool must_be_on_device) {
  void *start;
  size_t size;
  if (!tb_ptx_find_buffer(tb_cudart_device(), memory, &start, &size)) {
    TB_CUDART_REQUIRE(memory && !must_be_on_device, "the %s, %p, is not %s memory", role, memory,
                      must_be_on_device ? "device" : "valid");
    return cudaSuccess;
  }
  const size_t room = size - (size_t)((const char *)memory - (const char *)start);
  TB_CUDART_REQUIRE(bytes <= room, "%zu bytes are asked for, and the %s has %zu", bytes, role, room);
  return cudaSuccess;
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind) {
  if (!bytes) return cudaSuccess;
  const bool within = kind == cudaMemcpyDeviceToDevice;
  TB_CUDART_TRY(tb_cudart_check_range("destination", to, bytes, within || kind == cudaMemcpyHostToDevice));
  TB_CUDART_TRY(tb_cudart_check_range("source", from, bytes, within || kind == cudaMemcpyDeviceToHost));
  tb_cudart_await_kernels();
  memmove(to, from, bytes);
  return cudaSuccess;
}
TB_ALSO_PER_THREAD(cudaMemcpy);

cudaError_t cudaMemcpy2D(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width,
                         size_t height, enum cudaMemcpyKind kind) {
  TB_CUDART_REQUIRE(width <= TB_MIN(to_pitch, from_pitch), "the width, %zu, is more than a pitch", width);
  for (size_t row = 0; row < height; row++)
    TB_CUDART_TRY(
        cudaMemcpy((char *)to + row * to_pitch, (const char *)from + row * from_pitch, width, kind));
  return cudaSuccess;
}
TB_ALSO_PER_THREAD(cudaMemcpy2D);

cudaError_t tb_cudart_fill(void *memory, uint32_t value, size_t width, size_t count) {
  if (!count) return cudaSuccess;
  TB_CUDART_TRY(tb_cudart_check_range("destination", memory,
                                      count > SIZE_MAX / width ? SIZE_MAX : width * count, true));
  tb_cudart_await_kernels();
  if (width == 1)
    memset(memory, (int)value, count);
  else
    for (size_t i = 0; i < count; i++) memcpy((char *)memory + i * width, &value, width);
  return cudaSuccess;
}

cudaError_t cudaMemset(void *memory, int value, size_t bytes) {
  return tb_cudart_fill(memory, (uint32_t)value, 1, bytes);
}
TB_ALSO_PER_THREAD(cudaMemset);

cudaError_t cudaMemset2D(void *memory, size_t pitch, int value, size_t width, size_t height) {
  TB_CUDART_REQUIRE(width <= pitch || height <= 1, "the width, %zu, is more than the pitch", width);
  for (size_t row = 0; row < height; row++)
    TB_CUDART_TRY(cudaMemset((char *)memory + row * pitch, value, width));
  return cudaSuccess;
}
TB_ALSO_PER_THREAD(cudaMemset2D);

/* ---- Variables ---- */

cudaError_t cudaGetSymbolAddress(void **address, const void *symbol) {
  size_t bytes;
  return tb_cudart_find_variable(symbol, address, &bytes);
}

cudaError_t cudaGetSymbolSize(size_t *bytes, const void *symbol) {
  void *address;
  return tb_cudart_find_variable(symbol, &address, bytes);
}

static cudaError_t find_part(const void *symbol, size_t offset, size_t bytes, void **part) {
  size_t size;
  TB_CUDART_TRY(tb_cudart_find_variable(symbol, part, &size));
  TB_CUDART_REQUIRE(offset <= size && bytes <= size - offset,
                    "%zu bytes from offset %zu are asked for, and the variable has %zu", bytes, offset, size);
  *part = (char *)*part + offset;
  return cudaSuccess;
}

cudaError_t cudaMemcpyToSymbol(const void *symbol, const void *from, size_t bytes, size_t offset,
                               enum cudaMemcpyKind kind) {
  (void)kind;
  void *part;
  TB_CUDART_TRY(find_part(symbol, offset, bytes, &part));
  return cudaMemcpy(part, from, bytes, cudaMemcpyDefault);
}
TB_ALSO_PER_THREAD(cudaMemcpyToSymbol);

cudaError_t cudaMemcpyFromSymbol(void *to, const void *symbol, size_t bytes, size_t offset,
                                 enum cudaMemcpyKind kind) {
  (void)kind;
  void *part;
  TB_CUDART_TRY(find_part(symbol, offset, bytes, &part));
  return cudaMemcpy(to, part, bytes, cudaMemcpyDefault);
}
TB_ALSO_PER_THREAD(cudaMemcpyFromSymbol);

/* ---- The asynchronous forms ---- */

/* Each differs from the plain form only by a last argument, the stream, which the plain form can ignore. */
#define ALSO_ASYNC(name)                                                                     \
  extern __typeof__(name) name##_async __asm__(#name "Async") __attribute__((alias(#name))); \
  extern __typeof__(name) name##Async_ptsz __attribute__((alias(#name)))

ALSO_ASYNC(cudaMemcpy);
ALSO_ASYNC(cudaMemcpy2D);
ALSO_ASYNC(cudaMemset);
ALSO_ASYNC(cudaMemset2D);
ALSO_ASYNC(cudaMemcpyToSymbol);
ALSO_ASYNC(cudaMemcpyFromSymbol);
