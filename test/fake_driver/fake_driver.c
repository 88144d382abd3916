#include "fake_driver.h"

#include "base/arithmetic.h"
#include "device/driver.h"

#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, misc-unused-parameters): cuda.h's
// prototypes
#pragma GCC diagnostic ignored "-Wunused-parameter"

enum { DEVICES = 2, ALIGNMENT = 256, SHARED_BYTES_WITHOUT_OPT_IN = 48 * 1024 };

tb_fake_state tb_fake = {.version = CUDA_VERSION};

static struct CUctx_st { CUdevice device; } contexts[DEVICES] = {{0}, {1}};

struct CUmod_st {
  struct CUfunc_st {
    CUcontext context;
    int shared_bytes;
  } function;
};

struct CUuserObject_st {
  void *data;
  CUhostFn destroy;
  unsigned references;
};

struct CUgraph_st {
  cuuint64_t capture_id;
  size_t object_count;
  CUuserObject objects[16];
};

static struct CUstream_st {
  unsigned long long id;
  CUgraph capture;
} default_stream;
static _Thread_local struct CUstream_st threads_stream;

static atomic_ullong last_id;
static atomic_int captures_under_way;
static _Thread_local CUcontext current;
static _Thread_local CUstreamCaptureMode capture_mode;

#define REQUIRE(condition, error) \
  if (!(condition)) return CUDA_ERROR_##error
#define SET(output, value) (*(output) = (value), CUDA_SUCCESS)

static bool spared(void) { return atomic_fetch_sub(&tb_fake.until_failure, 1) != 1; }
static bool spoils_no_capture(void) {
  return !captures_under_way || capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED;
}

static CUresult hold(void) {
  REQUIRE(spoils_no_capture(), STREAM_CAPTURE_UNSUPPORTED);
  REQUIRE(spared(), OUT_OF_MEMORY);
  tb_fake.held++;
  return CUDA_SUCCESS;
}

static CUstream resolve(CUstream stream) {
  if (stream != CU_STREAM_PER_THREAD) return stream ? stream : &default_stream;
  if (!threads_stream.id) threads_stream.id = ++last_id;
  return &threads_stream;
}

static CUresult drop(void *memory) {
  free(memory);
  tb_fake.held--;
  return CUDA_SUCCESS;
}

/* ---- Devices and contexts ---- */

CUresult cuDriverGetVersion(int *version) { return SET(version, tb_fake.version); }
CUresult cuInit(unsigned flags) { return tb_fake.init_result; }
CUresult cuGetErrorName(CUresult error, const char **name) { return SET(name, "CUDA_ERROR_FAKE"); }

CUresult cuGetErrorString(CUresult error, const char **text) {
  return SET(text, error == CUDA_ERROR_OUT_OF_MEMORY ? "out of memory" : "refused");
}

CUresult cuDeviceGetCount(int *count) { return SET(count, DEVICES); }
CUresult cuDeviceGet(CUdevice *device, int ordinal) { return SET(device, ordinal); }

CUresult cuDeviceGetName(char *name, int bytes, CUdevice device) {
  snprintf(name, (size_t)bytes, "fake %d", device);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  switch (attribute) {
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return SET(value, 9);
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return SET(value, 0);
  case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return SET(value, 132);
  case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return SET(value, 232448);
  case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: return SET(value, 50 << 20);
  default: return CUDA_ERROR_NOT_SUPPORTED;
  }
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  *context = &contexts[device];
  return hold();
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) { return drop(NULL); }
CUresult cuCtxGetCurrent(CUcontext *context) { return SET(context, current); }
CUresult cuCtxSetCurrent(CUcontext context) { return SET(&current, context); }
CUresult cuCtxGetDevice(CUdevice *device) {
  return current ? SET(device, current->device) : CUDA_ERROR_INVALID_CONTEXT;
}

/* ---- Memory: host memory that starts with its size ---- */

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
  REQUIRE(current, INVALID_CONTEXT);
  const CUresult result = hold();
  if (result != CUDA_SUCCESS) return result;
  size_t *header = aligned_alloc(ALIGNMENT, ALIGNMENT + (size_t)tb_round_up((int64_t)bytes, ALIGNMENT));
  tb_fake.bytes_held += *header = bytes;
  tb_fake.allocations_made++;
  return SET(address, (CUdeviceptr)header + ALIGNMENT);
}

CUresult cuMemFree(CUdeviceptr address) {
  REQUIRE(spoils_no_capture(), STREAM_CAPTURE_UNSUPPORTED);
  size_t *header = (size_t *)(address - ALIGNMENT);
  tb_fake.bytes_held -= *header;
  return drop(header);
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  memmove((void *)to, (void *)from, bytes);
  return CUDA_SUCCESS;
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties) { return hold(); }
CUresult cuMemPoolDestroy(CUmemoryPool pool) { return drop(NULL); }
CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) { return cuMemFree(address); }

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t bytes, CUmemoryPool pool, CUstream stream) {
  REQUIRE(!resolve(stream)->capture, NOT_SUPPORTED); /* it would add a memory node */
  return cuMemAlloc(address, bytes);
}

/* ---- Kernels ---- */

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
  REQUIRE(current, INVALID_CONTEXT);
  REQUIRE(memcmp(image, ELFMAG, SELFMAG) == 0, INVALID_IMAGE);
  const CUresult result = hold();
  if (result != CUDA_SUCCESS) return result;
  *module = malloc(sizeof **module);
  (*module)->function = (struct CUfunc_st){current, SHARED_BYTES_WITHOUT_OPT_IN};
  tb_fake.modules_loaded++;
  return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module) { return drop(module); }

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  return spared() ? SET(function, &module->function) : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) function->shared_bytes = value;
  return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction function, int threads,
                                                     size_t bytes) {
  const size_t fitting = 228 * 1024 / (bytes + 1024);
  return SET(blocks, fitting < 4 ? (int)fitting : 4);
}

CUresult cuOccupancyMaxActiveClusters(int *clusters, CUfunction function, const CUlaunchConfig *config) {
  return SET(clusters, 120 / (int)config->attrs[0].value.clusterDim.x);
}

CUresult cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank, void *base,
                                const cuuint64_t *extents, const cuuint64_t *strides, const cuuint32_t *box,
                                const cuuint32_t *steps, CUtensorMapInterleave interleave,
                                CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion,
                                CUtensorMapFloatOOBfill fill) {
  return current ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **parameters,
                          void **extra) {
  REQUIRE(function->context == current, INVALID_CONTEXT);
  REQUIRE((int)config->sharedMemBytes <= function->shared_bytes, INVALID_VALUE);
  tb_fake.last_cluster = tb_fake.last_overlap = 0;
  for (const CUlaunchAttribute *a = config->attrs; a < config->attrs + config->numAttrs; a++) {
    if (a->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) tb_fake.last_cluster = a->value.clusterDim.x;
    if (a->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION) tb_fake.last_overlap = 1;
  }
  tb_fake.last_shared_bytes = config->sharedMemBytes;
  tb_fake.launches++;
  return CUDA_SUCCESS;
}

/* ---- Streams and graphs ---- */

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
  *stream = malloc(sizeof **stream);
  return SET(*stream, ((struct CUstream_st){.id = ++last_id}));
}

CUresult cuStreamDestroy(CUstream stream) {
  free(stream);
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) { return CUDA_SUCCESS; }
CUresult cuStreamGetId(CUstream stream, unsigned long long *id) {
  REQUIRE(!resolve(stream)->capture, STREAM_CAPTURE_UNSUPPORTED); /* in every capture mode */
  return SET(id, resolve(stream)->id);
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
  const CUstreamCaptureMode previous = capture_mode;
  capture_mode = *mode;
  return SET(mode, previous);
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  captures_under_way++;
  stream->capture = malloc(sizeof *stream->capture);
  return SET(stream->capture, (struct CUgraph_st){.capture_id = ++last_id});
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
  captures_under_way--;
  *graph = stream->capture;
  return SET(&stream->capture, NULL);
}

CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                   CUgraph *graph, const CUgraphNode **dependencies, size_t *count) {
  CUgraph capture = resolve(stream)->capture;
  if (!capture) return SET(status, CU_STREAM_CAPTURE_STATUS_NONE);
  *graph = capture;
  *id = capture->capture_id;
  return SET(status, CU_STREAM_CAPTURE_STATUS_ACTIVE);
}

void tb_fake_join_capture(CUstream stream, CUstream origin) { resolve(stream)->capture = origin->capture; }

CUresult cuUserObjectCreate(CUuserObject *object, void *data, CUhostFn destroy, unsigned references,
                            unsigned flags) {
  const CUresult result = hold();
  if (result != CUDA_SUCCESS) return result;
  *object = malloc(sizeof **object);
  return SET(*object, ((struct CUuserObject_st){data, destroy, references}));
}

CUresult cuUserObjectRelease(CUuserObject object, unsigned count) {
  if ((object->references -= count) > 0) return CUDA_SUCCESS;
  object->destroy(object->data);
  return drop(object);
}

CUresult cuGraphRetainUserObject(CUgraph graph, CUuserObject object, unsigned count, unsigned flags) {
  REQUIRE(spared() && graph->object_count < TB_COUNT(graph->objects), OUT_OF_MEMORY);
  object->references++;
  return SET(&graph->objects[graph->object_count++], object);
}

CUresult cuGraphDestroy(CUgraph graph) {
  for (size_t i = 0; i < graph->object_count; i++) cuUserObjectRelease(graph->objects[i], 1);
  free(graph);
  return CUDA_SUCCESS;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name, misc-unused-parameters)
