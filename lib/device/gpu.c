#include "device/gpu.h"

#include "base/error.h"
#include "device/kernel.h"
#include "device/properties.h"

#include <stdlib.h>

const tb_driver *tb_gpu_driver(const tb_device *device) { return &tb_context_of(device)->gpu->driver; }
CUdevice tb_gpu_id(const tb_device *device) { return tb_context_of(device)->gpu->id; }

/* If the switch fails, so does the next call, which reports it. */
CUcontext tb_gpu_enter(const tb_device *device) {
  const tb_context *context = tb_context_of(device);
  CUcontext previous = NULL;
  context->gpu->driver.cuCtxGetCurrent(&previous);
  if (previous != context->handle) context->gpu->driver.cuCtxSetCurrent(context->handle);
  return previous;
}

void tb_gpu_leave(const tb_device *device, CUcontext previous) {
  const tb_context *context = tb_context_of(device);
  if (previous != context->handle) context->gpu->driver.cuCtxSetCurrent(previous);
}

static tilebed_status leave_with(const tb_device *device, CUcontext previous, tilebed_status status) {
  tb_gpu_leave(device, previous);
  return status;
}

/* ---- Memory ---- */

static tilebed_status allocate(tb_device *device, size_t bytes, void **memory) {
  const tb_driver *driver = tb_gpu_driver(device);
  CUcontext previous = tb_gpu_enter(device);
  const CUstreamCaptureMode mode = tb_driver_relax_capture(driver);
  CUdeviceptr address = 0;
  const tilebed_status status = TB_CUDA(driver, cuMemAlloc, &address, bytes ? bytes : 1);
  tb_driver_restore_capture(driver, mode);
  if (status != TILEBED_OK)
    tb_set_error("cannot allocate %zu bytes on %s: %s", bytes, device->info.name, tilebed_last_error());
  *memory = (void *)address;
  return leave_with(device, previous, status);
}

static void release(tb_device *device, void *memory) {
  const tb_driver *driver = tb_gpu_driver(device);
  if (!memory) return;
  CUcontext previous = tb_gpu_enter(device);
  const CUstreamCaptureMode mode = tb_driver_relax_capture(driver);
  driver->cuMemFree((CUdeviceptr)memory);
  tb_driver_restore_capture(driver, mode);
  tb_gpu_leave(device, previous);
}

static tilebed_status synchronize(tb_device *device, void *stream) {
  const tb_driver *driver = tb_gpu_driver(device);
  CUcontext previous = tb_gpu_enter(device);
  const CUstreamCaptureMode mode = tb_driver_relax_capture(driver);
  const tilebed_status status = TB_CUDA(driver, cuStreamSynchronize, stream);
  tb_driver_restore_capture(driver, mode);
  return leave_with(device, previous, status);
}

static tilebed_status copy(tb_device *device, void *to, const void *from, size_t bytes) {
  const tb_driver *driver = tb_gpu_driver(device);
  if (bytes == 0) return TILEBED_OK;
  CUcontext previous = tb_gpu_enter(device);
  const CUstreamCaptureMode mode = tb_driver_relax_capture(driver);
  tilebed_status status = TB_CUDA(driver, cuMemcpy, (CUdeviceptr)to, (CUdeviceptr)from, bytes);
  /* A copy into device memory may return before it has landed. */
  if (status == TILEBED_OK) status = TB_CUDA(driver, cuStreamSynchronize, NULL);
  tb_driver_restore_capture(driver, mode);
  return leave_with(device, previous, status);
}

static tilebed_status borrow_workspace(tb_device *device, void *stream, size_t bytes,
                                       tb_workspace *workspace) {
  tb_context *context = tb_context_of(device);
  CUcontext previous = tb_gpu_enter(device);
  tb_capture capture;
  tilebed_status status = tb_capture_of(&context->gpu->driver, stream, &capture);
  if (status == TILEBED_OK)
    status = capture.graph
                 ? tb_graph_workspaces_borrow(&context->graph_workspaces, stream, &capture, bytes, workspace)
                 : tb_stream_workspaces_borrow(&context->gpu->stream_workspaces, context->id, stream, bytes,
                                               workspace);
  if (status != TILEBED_OK) tb_set_error("no workspace of %zu bytes: %s", bytes, tilebed_last_error());
  return leave_with(device, previous, status);
}

static void return_workspace(tb_device *device, tb_workspace *workspace) {
  tb_context *context = tb_context_of(device);
  CUcontext previous = tb_gpu_enter(device);
  if (workspace->captured)
    tb_graph_workspaces_return(&context->graph_workspaces, workspace);
  else
    tb_stream_workspaces_return(&context->gpu->stream_workspaces, workspace);
  tb_gpu_leave(device, previous);
}

static tilebed_status encode_tensor_map(tb_device *device, const tb_tensor_shape *shape, void *map) {
  const CUtensorMapDataType type = shape->rounds_to_tf32       ? CU_TENSOR_MAP_DATA_TYPE_TFLOAT32
                                   : shape->element_bytes == 1 ? CU_TENSOR_MAP_DATA_TYPE_UINT8
                                   : shape->element_bytes == 2 ? CU_TENSOR_MAP_DATA_TYPE_UINT16
                                   : shape->element_bytes == 4 ? CU_TENSOR_MAP_DATA_TYPE_UINT32
                                                               : CU_TENSOR_MAP_DATA_TYPE_UINT64;
  const CUtensorMapSwizzle swizzle = shape->swizzle_bytes == 32   ? CU_TENSOR_MAP_SWIZZLE_32B
                                     : shape->swizzle_bytes == 64 ? CU_TENSOR_MAP_SWIZZLE_64B
                                                                  : CU_TENSOR_MAP_SWIZZLE_128B;
  const CUtensorMapL2promotion promotion = shape->fetch_bytes == 64    ? CU_TENSOR_MAP_L2_PROMOTION_L2_64B
                                           : shape->fetch_bytes == 256 ? CU_TENSOR_MAP_L2_PROMOTION_L2_256B
                                                                       : CU_TENSOR_MAP_L2_PROMOTION_L2_128B;
  const tb_tensor_dimensions d = tb_dimensions_of(shape);
  const tb_driver *driver = tb_gpu_driver(device);
  CUcontext previous = tb_gpu_enter(device);
  if (!shape->axes->extent)
    return leave_with(device, previous,
                      TB_CUDA(driver, cuTensorMapEncodeTiled, map, type, d.rank, (void *)shape->base,
                              d.extents, d.stride_bytes, d.box, d.steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
                              swizzle, promotion, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
  return leave_with(device, previous,
                    TB_CUDA(driver, cuTensorMapEncodeIm2col, map, type, d.rank, (void *)shape->base,
                            d.extents, d.stride_bytes, d.lower_corner, d.upper_corner, d.box[0], d.box[1],
                            d.steps, CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle, promotion,
                            CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
}

/* ---- Contexts ---- */

static tb_context *find_context(const tb_gpu *gpu, CUcontext handle, unsigned long long id) {
  tb_context *context = atomic_load(&gpu->contexts);
  while (context && !(context->id == id && context->handle == handle)) context = context->next;
  return context;
}

static tilebed_status prepare_context(tb_context *context) {
  const tb_driver *driver = &context->gpu->driver;
  TB_TRY(TB_CUDA(driver, cuCtxGetDevice, &context->device));
  if (context->device != context->gpu->id) return TILEBED_OK;
  tb_describe_context(driver, context->handle, &context->base.info);
  return tb_graph_workspaces_create(&context->graph_workspaces, driver);
}

/* `whole` describes the whole GPU. */
static tilebed_status add_context(tb_gpu *gpu, const tb_device *whole, CUcontext handle,
                                  unsigned long long id, tb_context **result) {
  tb_context *context = malloc(sizeof *context);
  if (!context) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "out of host memory");
  *context = (tb_context){.base = *whole, .gpu = gpu, .next = gpu->contexts, .handle = handle, .id = id};
  CUcontext previous = tb_gpu_enter(&context->base);
  const CUstreamCaptureMode mode = tb_driver_relax_capture(&gpu->driver);
  const tilebed_status status = prepare_context(context);
  tb_driver_restore_capture(&gpu->driver, mode);
  tb_gpu_leave(&context->base, previous);
  if (status == TILEBED_OK)
    atomic_store(&gpu->contexts, *result = context);
  else
    free(context);
  return status;
}

static tilebed_status find_or_add_context(tb_gpu *gpu, CUcontext handle, tb_context **context) {
  unsigned long long id;
  TB_TRY(TB_CUDA(&gpu->driver, cuCtxGetId, handle, &id));
  *context = find_context(gpu, handle, id);
  if (*context) return TILEBED_OK;
  pthread_mutex_lock(&gpu->lock);
  *context = find_context(gpu, handle, id); /* another thread may have added it meanwhile */
  const tilebed_status status =
      *context ? TILEBED_OK : add_context(gpu, &gpu->primary->base, handle, id, context);
  pthread_mutex_unlock(&gpu->lock);
  return status;
}

static tilebed_status for_stream(tb_device *device, void *stream, tb_device **result) {
  tb_gpu *gpu = tb_context_of(device)->gpu;
  const bool is_default = !stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
  CUcontext handle = NULL;
  TB_TRY(is_default ? TB_CUDA(&gpu->driver, cuCtxGetCurrent, &handle)
                    : TB_CUDA(&gpu->driver, cuStreamGetCtx, stream, &handle));
  tb_context *context = gpu->primary;
  if (handle) TB_TRY(find_or_add_context(gpu, handle, &context));
  TB_REQUIRE(is_default || context->device == gpu->id, "stream belongs to gpu:%d, but the handle to gpu:%d",
             context->device, gpu->id);
  *result = context->device == gpu->id ? &context->base : &gpu->primary->base;
  return TILEBED_OK;
}

/* ---- Opening and closing ---- */

static void close_gpu(tb_device *device) {
  tb_gpu *gpu = tb_context_of(device)->gpu;
  CUcontext previous = tb_gpu_enter(&gpu->primary->base);
  const CUstreamCaptureMode mode = tb_driver_relax_capture(&gpu->driver);
  /* These come first, because each waits for its context's work. */
  for (tb_context *context = gpu->contexts; context; context = context->next)
    tb_graph_workspaces_destroy(&context->graph_workspaces);
  tb_stream_workspaces_destroy(&gpu->stream_workspaces);
  tb_gpu_unload_all(gpu);
  tb_gpu_leave(&gpu->primary->base, previous);
  gpu->driver.cuDevicePrimaryCtxRelease(gpu->id);
  tb_driver_restore_capture(&gpu->driver, mode);
  for (tb_context *context = gpu->contexts, *next; context; context = next) {
    next = context->next;
    free(context);
  }
  free(gpu);
}

static const tb_device_calls calls = {
    .close = close_gpu,
    .for_stream = for_stream,
    .allocate = allocate,
    .release = release,
    .copy = copy,
    .synchronize = synchronize,
    .load = tb_gpu_load,
    .needs_compiling = tb_gpu_needs_compiling,
    .resident_blocks = tb_gpu_resident_blocks,
    .encode_tensor_map = encode_tensor_map,
    .overlaps = tb_gpu_overlaps,
    .launch = tb_gpu_launch,
    .borrow_workspace = borrow_workspace,
    .return_workspace = return_workspace,
};

static tilebed_status find_gpu(const tb_driver *driver, int ordinal, CUdevice *id) {
  if (ordinal == TB_CURRENT_GPU) {
    CUcontext current; /* asked first, since compute-sanitizer counts every call that fails */
    TB_TRY(TB_CUDA(driver, cuCtxGetCurrent, &current));
    if (current) return TB_CUDA(driver, cuCtxGetDevice, id);
    ordinal = 0;
  }
  int count;
  TB_TRY(TB_CUDA(driver, cuDeviceGetCount, &count));
  if (ordinal >= count)
    return TB_FAIL(TILEBED_NO_DEVICE, "there is no gpu:%d: the driver sees %d, numbered from 0", ordinal,
                   count);
  return TB_CUDA(driver, cuDeviceGet, id, ordinal);
}

static tilebed_status attach(tb_gpu *gpu, int ordinal) {
  const tb_driver *driver = &gpu->driver;
  tb_device whole = {.calls = &calls};
  CUcontext primary;
  unsigned long long id;
  TB_TRY(find_gpu(driver, ordinal, &gpu->id));
  TB_TRY(tb_describe_gpu(driver, gpu->id, &whole.info));
  TB_TRY(TB_CUDA(driver, cuDevicePrimaryCtxRetain, &primary, gpu->id));
  tilebed_status status = TB_CUDA(driver, cuCtxGetId, primary, &id);
  if (status == TILEBED_OK) status = add_context(gpu, &whole, primary, id, &gpu->primary);
  if (status != TILEBED_OK) {
    driver->cuDevicePrimaryCtxRelease(gpu->id);
    return status;
  }
  CUcontext previous = tb_gpu_enter(&gpu->primary->base);
  tb_stream_workspaces_create(&gpu->stream_workspaces, driver, gpu->id);
  return leave_with(&gpu->primary->base, previous, TILEBED_OK);
}

tilebed_status tb_gpu_open(const tb_driver *driver, int ordinal, tb_device **device) {
  tb_gpu *gpu = malloc(sizeof *gpu);
  if (!gpu) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "out of host memory");
  *gpu = (tb_gpu){.driver = *driver, .lock = PTHREAD_MUTEX_INITIALIZER};
  const CUstreamCaptureMode mode = tb_driver_relax_capture(driver);
  const tilebed_status status = attach(gpu, ordinal);
  tb_driver_restore_capture(driver, mode);
  if (status == TILEBED_OK)
    *device = &gpu->primary->base;
  else
    free(gpu);
  return status;
}
