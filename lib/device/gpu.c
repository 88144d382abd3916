#include "device/gpu.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "compile/compile.h"
#include "device/workspace.h"

#include <inttypes.h>
#include <stdlib.h>

struct tb_kernel {
  tb_kernel *next;
  tb_digest digest; /* of its program and shape */
  tb_block_shape shape;
  CUmodule module;
  CUfunction function;
};

typedef struct {
  tb_device base;
  tb_driver driver;
  CUdevice id;
  CUcontext context;
  tb_workspaces workspaces;
  pthread_mutex_t lock; /* guards `kernels` */
  tb_kernel *kernels;
} gpu;

static gpu *as_gpu(const tb_device *device) { return (gpu *)device; }

const tb_driver *tb_gpu_driver(const tb_device *device) { return &as_gpu(device)->driver; }
CUdevice tb_gpu_id(const tb_device *device) { return as_gpu(device)->id; }

/* If the switch fails, so does the next call, which reports it. */
CUcontext tb_gpu_enter(const tb_device *device) {
  const gpu *self = as_gpu(device);
  CUcontext previous = NULL;
  self->driver.cuCtxGetCurrent(&previous);
  if (previous != self->context) self->driver.cuCtxSetCurrent(self->context);
  return previous;
}

void tb_gpu_leave(const tb_device *device, CUcontext previous) {
  const gpu *self = as_gpu(device);
  if (previous != self->context) self->driver.cuCtxSetCurrent(previous);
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
  if (bytes == 0) return TILEBED_OK;
  CUcontext previous = tb_gpu_enter(device);
  tilebed_status status = TB_CUDA(tb_gpu_driver(device), cuMemcpy, (CUdeviceptr)to, (CUdeviceptr)from, bytes);
  /* A copy into device memory may return before it has landed. */
  if (status == TILEBED_OK) status = synchronize(device, NULL);
  return leave_with(device, previous, status);
}

static tilebed_status borrow_workspace(tb_device *device, void *stream, size_t bytes,
                                       tb_workspace *workspace) {
  CUcontext previous = tb_gpu_enter(device);
  return leave_with(device, previous,
                    tb_workspaces_borrow(&as_gpu(device)->workspaces, stream, bytes, workspace));
}

static void return_workspace(tb_device *device, tb_workspace *workspace) {
  CUcontext previous = tb_gpu_enter(device);
  tb_workspaces_return(&as_gpu(device)->workspaces, workspace);
  tb_gpu_leave(device, previous);
}

/* ---- Loading kernels ---- */

/* The permissions belong to the function in this context, so each device grants its own. */
static tilebed_status prepare_function(const gpu *self, const char *entry, tb_kernel *kernel) {
  const tb_driver *driver = &self->driver;
  TB_TRY(TB_CUDA(driver, cuModuleGetFunction, &kernel->function, kernel->module, entry));
  TB_TRY(TB_CUDA(driver, cuFuncSetAttribute, kernel->function,
                 CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                 TB_MAX(kernel->shape.shared_bytes, self->base.info.shared_bytes_per_block / 2)));
  if (self->base.info.arch < 90) return TILEBED_OK;
  return TB_CUDA(driver, cuFuncSetAttribute, kernel->function,
                 CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
}

static tilebed_status load_module(const gpu *self, const tb_program *program, tb_kernel *kernel) {
  tb_binary binary;
  TB_TRY(tb_compile(program, self->base.info.arch, &binary));
  CUcontext previous = tb_gpu_enter(&self->base);
  const CUstreamCaptureMode mode = tb_driver_relax_capture(&self->driver);
  tilebed_status status = TB_CUDA(&self->driver, cuModuleLoadData, &kernel->module, binary.cubin);
  if (status == TILEBED_OK) {
    status = prepare_function(self, program->entry, kernel);
    if (status != TILEBED_OK) self->driver.cuModuleUnload(kernel->module);
  }
  if (status != TILEBED_OK) tb_set_error("cannot load %s: %s", program->entry, tilebed_last_error());
  tb_driver_restore_capture(&self->driver, mode);
  tb_binary_free(&binary);
  return leave_with(&self->base, previous, status);
}

static const tb_kernel *find_kernel(gpu *self, tb_digest digest) {
  pthread_mutex_lock(&self->lock);
  const tb_kernel *kernel = self->kernels;
  while (kernel && !tb_digest_equal(kernel->digest, digest)) kernel = kernel->next;
  pthread_mutex_unlock(&self->lock);
  return kernel;
}

/* Compiles outside the lock. Threads that race for one program each load a copy, which does no harm. */
static tilebed_status load(tb_device *device, const tb_program *program, tb_block_shape shape,
                           const tb_kernel **result) {
  gpu *self = as_gpu(device);
  tb_digest digest = tb_program_digest(program);
  tb_digest_add(&digest, &shape, sizeof shape);
  *result = find_kernel(self, digest);
  if (*result) return TILEBED_OK;

  tb_kernel *kernel = malloc(sizeof *kernel);
  if (!kernel) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "out of host memory");
  *kernel = (tb_kernel){.digest = digest, .shape = shape};
  const tilebed_status status = load_module(self, program, kernel);
  if (status != TILEBED_OK) {
    free(kernel);
    return status;
  }
  pthread_mutex_lock(&self->lock);
  kernel->next = self->kernels;
  *result = self->kernels = kernel;
  pthread_mutex_unlock(&self->lock);
  return TILEBED_OK;
}

/* ---- Launching ---- */

static CUlaunchConfig configure(const tb_device *device, const tb_launch *launch,
                                CUlaunchAttribute attributes[2]) {
  unsigned count = 0;
  if (launch->cluster > 1)
    attributes[count++] = (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                              .value.clusterDim = {(unsigned)launch->cluster, 1, 1}};
  if (launch->overlap && device->info.arch >= 90)
    attributes[count++] = (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                              .value.programmaticStreamSerializationAllowed = 1};
  return (CUlaunchConfig){.gridDimX = (unsigned)launch->blocks,
                          .gridDimY = 1,
                          .gridDimZ = 1,
                          .blockDimX = (unsigned)launch->kernel->shape.threads,
                          .blockDimY = 1,
                          .blockDimZ = 1,
                          .sharedMemBytes =
                              (unsigned)(launch->kernel->shape.shared_bytes + launch->extra_shared_bytes),
                          .hStream = launch->stream,
                          .attrs = attributes,
                          .numAttrs = count};
}

static tilebed_status launch_kernel(tb_device *device, const tb_launch *launch) {
  if (launch->blocks < 1 || launch->blocks > INT32_MAX)
    return TB_FAIL(TILEBED_INVALID_ARGUMENT, "a grid has 1 to 2^31 - 1 blocks, not %" PRId64, launch->blocks);
  CUlaunchAttribute attributes[2];
  const CUlaunchConfig config = configure(device, launch, attributes);
  void *parameters = (void *)launch->parameters;
  CUcontext previous = tb_gpu_enter(device);
  return leave_with(
      device, previous,
      TB_CUDA(tb_gpu_driver(device), cuLaunchKernelEx, &config, launch->kernel->function, &parameters, NULL));
}

static tilebed_status resident_blocks(tb_device *device, const tb_launch *launch, int *blocks) {
  const tb_driver *driver = tb_gpu_driver(device);
  CUlaunchAttribute attributes[2];
  CUlaunchConfig config = configure(device, launch, attributes);
  CUfunction function = launch->kernel->function;
  CUcontext previous = tb_gpu_enter(device);
  int count = 0;
  config.gridDimX = (unsigned)launch->cluster;
  const tilebed_status status = launch->cluster > 1
                                    ? TB_CUDA(driver, cuOccupancyMaxActiveClusters, &count, function, &config)
                                    : TB_CUDA(driver, cuOccupancyMaxActiveBlocksPerMultiprocessor, &count,
                                              function, (int)config.blockDimX, config.sharedMemBytes);
  *blocks = count * (launch->cluster > 1 ? launch->cluster : device->info.multiprocessors);
  return leave_with(device, previous, status);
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
  const cuuint64_t extents[] = {(cuuint64_t)shape->line_length, (cuuint64_t)shape->lines,
                                (cuuint64_t)shape->matrices};
  const cuuint64_t strides[] = {(cuuint64_t)shape->line_stride_bytes, (cuuint64_t)shape->matrix_stride_bytes};
  const cuuint32_t box[] = {(cuuint32_t)(shape->swizzle_bytes / shape->element_bytes),
                            (cuuint32_t)shape->box_lines, 1};
  const cuuint32_t steps[] = {1, 1, 1};
  CUcontext previous = tb_gpu_enter(device);
  return leave_with(device, previous,
                    TB_CUDA(tb_gpu_driver(device), cuTensorMapEncodeTiled, map, type, 3, (void *)shape->base,
                            extents, strides, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle, promotion,
                            CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
}

/* ---- Opening and closing ---- */

static void close_gpu(tb_device *device) {
  gpu *self = as_gpu(device);
  CUcontext previous = tb_gpu_enter(device);
  self->driver.cuCtxSynchronize();
  tb_workspaces_destroy(&self->workspaces);
  for (tb_kernel *kernel; (kernel = self->kernels);) {
    self->kernels = kernel->next;
    self->driver.cuModuleUnload(kernel->module);
    free(kernel);
  }
  tb_gpu_leave(device, previous);
  self->driver.cuDevicePrimaryCtxRelease(self->id);
  free(self);
}

static const tb_device_calls calls = {
    .close = close_gpu,
    .allocate = allocate,
    .release = release,
    .copy = copy,
    .synchronize = synchronize,
    .load = load,
    .resident_blocks = resident_blocks,
    .encode_tensor_map = encode_tensor_map,
    .launch = launch_kernel,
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

static tilebed_status describe(const tb_driver *driver, CUdevice id, tb_device_info *info) {
  int major, minor, l2_bytes;
  TB_TRY(TB_CUDA(driver, cuDeviceGetName, info->name, (int)sizeof info->name, id));
  TB_TRY(TB_CUDA(driver, cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, id));
  TB_TRY(TB_CUDA(driver, cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, id));
  TB_TRY(TB_CUDA(driver, cuDeviceGetAttribute, &l2_bytes, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, id));
  TB_TRY(TB_CUDA(driver, cuDeviceGetAttribute, &info->multiprocessors,
                 CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, id));
  TB_TRY(TB_CUDA(driver, cuDeviceGetAttribute, &info->shared_bytes_per_block,
                 CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, id));
  info->arch = 10 * major + minor;
  info->l2_bytes = l2_bytes;
  return TILEBED_OK;
}

static tilebed_status attach(gpu *self, int ordinal) {
  const tb_driver *driver = &self->driver;
  TB_TRY(find_gpu(driver, ordinal, &self->id));
  TB_TRY(describe(driver, self->id, &self->base.info));
  TB_TRY(TB_CUDA(driver, cuDevicePrimaryCtxRetain, &self->context, self->id));
  CUcontext previous = tb_gpu_enter(&self->base);
  const tilebed_status status = tb_workspaces_create(&self->workspaces, driver, self->id);
  tb_gpu_leave(&self->base, previous);
  if (status != TILEBED_OK) driver->cuDevicePrimaryCtxRelease(self->id);
  return status;
}

tilebed_status tb_gpu_open(const tb_driver *driver, int ordinal, tb_device **device) {
  gpu *self = malloc(sizeof *self);
  if (!self) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "out of host memory");
  *self = (gpu){.base.calls = &calls, .driver = *driver, .lock = PTHREAD_MUTEX_INITIALIZER};
  const CUstreamCaptureMode mode = tb_driver_relax_capture(driver);
  const tilebed_status status = attach(self, ordinal);
  tb_driver_restore_capture(driver, mode);
  if (status == TILEBED_OK)
    *device = &self->base;
  else
    free(self);
  return status;
}
