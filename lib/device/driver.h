/* The CUDA driver, loaded at run time so that programs start on machines without one. */
#ifndef TB_DEVICE_DRIVER_H
#define TB_DEVICE_DRIVER_H

#include "base/symbols.h"

#include <cuda.h>
#include <tilebed/tilebed.h>

/* CUgraphEdgeData, which came with CUDA 12.3. We build with the headers of 12.0, and still have to be right
 * on a later driver. */
typedef struct {
  unsigned char from_port, to_port, type, reserved[5];
} tb_edge_data;
enum { TB_EDGE_PROGRAMMATIC = 1 };

/* Likewise, CUDA 12.4's CUdevResource, where it describes multiprocessors. */
typedef struct {
  _Alignas(8) int type;
  unsigned char internal[92];
  unsigned count, smallest_partition, coscheduled, reserved[9];
} tb_sm_resource;
enum { TB_SM_RESOURCE_TYPE = 1 };

#if CUDA_VERSION >= 12040
_Static_assert(sizeof(tb_edge_data) == sizeof(CUgraphEdgeData) &&
                   sizeof(tb_sm_resource) == sizeof(CUdevResource) &&
                   offsetof(tb_sm_resource, count) == offsetof(CUdevResource, sm.smCount),
               "cuda.h has other layouts");
#endif

// clang-format off
#define TB_DRIVER_CALLS(X)                                                                                   \
  X(cuInit) X(cuGetErrorName) X(cuGetErrorString)                                                            \
  X(cuDeviceGet) X(cuDeviceGetCount) X(cuDeviceGetName) X(cuDeviceGetAttribute)                              \
  X(cuDevicePrimaryCtxRetain) X(cuDevicePrimaryCtxRelease)                                                   \
  X(cuCtxGetCurrent) X(cuCtxSetCurrent) X(cuCtxGetDevice) X(cuCtxGetId) X(cuCtxSynchronize)                  \
  X(cuLibraryLoadData) X(cuLibraryUnload) X(cuLibraryGetKernel) X(cuKernelGetFunction)                       \
  X(cuFuncSetAttribute) X(cuPointerGetAttributes)                                                            \
  X(cuOccupancyMaxActiveBlocksPerMultiprocessor) X(cuOccupancyMaxActiveClusters)                             \
  X(cuTensorMapEncodeTiled) X(cuTensorMapEncodeIm2col) X(cuLaunchKernelEx)                                   \
  X(cuMemAlloc) X(cuMemFree) X(cuMemcpy) X(cuMemcpyAsync) X(cuMemsetD8Async) X(cuMemGetInfo)                 \
  X(cuMemPoolCreate) X(cuMemPoolDestroy) X(cuMemPoolSetAttribute)                                            \
  X(cuMemAllocFromPoolAsync) X(cuMemFreeAsync)                                                               \
  X(cuMemGetAllocationGranularity) X(cuMemAddressReserve) X(cuMemAddressFree)                                \
  X(cuMemCreate) X(cuMemRelease) X(cuMemMap) X(cuMemUnmap) X(cuMemSetAccess)                                 \
  X(cuStreamCreate) X(cuStreamDestroy) X(cuStreamGetId) X(cuStreamQuery) X(cuStreamSynchronize)              \
  X(cuEventCreate) X(cuEventDestroy) X(cuEventRecord) X(cuEventSynchronize) X(cuEventElapsedTime)            \
  X(cuStreamBeginCapture) X(cuStreamEndCapture) X(cuStreamGetCtx)                                            \
  X(cuThreadExchangeStreamCaptureMode) X(cuUserObjectCreate) X(cuUserObjectRelease)                          \
  X(cuGraphRetainUserObject) X(cuGraphInstantiateWithFlags) X(cuGraphLaunch)                                 \
  X(cuGraphDestroy) X(cuGraphExecDestroy) X(cuGraphNodeGetType) X(cuGraphKernelNodeGetParams)
// clang-format on

typedef struct {
  TB_DRIVER_CALLS(TB_SYMBOL_FIELD)
  /* Every driver has these two, but later headers no longer declare them. */
  CUresult (*cuStreamGetCaptureInfo_v2)(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                        CUgraph *graph, const CUgraphNode **dependencies, size_t *count);
  CUresult (*cuGraphNodeGetDependencies_v1)(CUgraphNode node, CUgraphNode *dependencies, size_t *count);
  /* These are NULL in a driver from before edge data or green contexts. */
  CUresult (*cuStreamGetCaptureInfo_v3)(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                        CUgraph *graph, const CUgraphNode **dependencies,
                                        const tb_edge_data **edges, size_t *count);
  CUresult (*cuGraphNodeGetDependencies_v2)(CUgraphNode node, CUgraphNode *dependencies, tb_edge_data *edges,
                                            size_t *count);
  CUresult (*cuCtxGetDevResource)(CUcontext context, tb_sm_resource *resource, int type);
} tb_driver;

#define TB_DRIVER_LIBRARY "libcuda.so.1"

/* Loads and initialises the driver in the file `library`. Fails with TILEBED_NO_DEVICE only where no driver
 * is installed; one that is too old, is broken or sees no GPU gives TILEBED_DEVICE_ERROR. */
tilebed_status tb_driver_load(const char *library, tb_driver *driver);
/* True of a broken driver too. Initialises nothing. */
bool tb_driver_is_installed(void);

/* Makes a driver call and turns its result into a status: TB_TRY(TB_CUDA(driver, cuStreamCreate, &stream,
 * 0)). */
#define TB_CUDA(driver, call, ...) tb_driver_status(driver, #call, (driver)->call(__VA_ARGS__))

/* Sets the message for a failed call. */
void tb_driver_explain(const tb_driver *driver, const char *call, CUresult result);

static inline tilebed_status tb_driver_status(const tb_driver *driver, const char *call, CUresult result) {
  if (result == CUDA_SUCCESS) return TILEBED_OK;
  tb_driver_explain(driver, call, result);
  return result == CUDA_ERROR_OUT_OF_MEMORY ? TILEBED_OUT_OF_MEMORY : TILEBED_DEVICE_ERROR;
}

/* While any thread captures a graph in the default mode, allocating, freeing or loading in any other would
 * invalidate that capture. Such calls go between these two, which exempt the calling thread. */
static inline CUstreamCaptureMode tb_driver_relax_capture(const tb_driver *driver) {
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  driver->cuThreadExchangeStreamCaptureMode(&mode);
  return mode;
}

static inline void tb_driver_restore_capture(const tb_driver *driver, CUstreamCaptureMode mode) {
  driver->cuThreadExchangeStreamCaptureMode(&mode);
}

#endif
