/* A program is loaded once for the GPU, as a CUlibrary. Unlike a module, that belongs to no context, so it
 * can be unloaded after the user has destroyed a context that ran it. Each context then has its own
 * CUfunction. */
#include "device/kernel.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "compile/compile.h"
#include "device/capture.h"
#include "device/gpu.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct tb_library {
  struct tb_library *next;
  tb_digest digest; /* of the program and the block's shape */
  CUlibrary handle;
} library;

struct tb_kernel {
  tb_kernel *next;
  tb_digest digest; /* its library's */
  tb_block_shape shape;
  CUfunction function;
};

/* ---- Loading ---- */

static tb_digest digest_of(const tb_program *program, tb_block_shape shape) {
  tb_digest digest = tb_program_digest(program);
  tb_digest_add(&digest, &shape, sizeof shape);
  return digest;
}

static const library *find_library(tb_gpu *gpu, tb_digest digest) {
  pthread_mutex_lock(&gpu->lock);
  const library *found = gpu->libraries;
  while (found && !tb_digest_equal(found->digest, digest)) found = found->next;
  pthread_mutex_unlock(&gpu->lock);
  return found;
}

static const tb_kernel *find_kernel(tb_context *context, tb_digest digest) {
  pthread_mutex_lock(&context->gpu->lock);
  const tb_kernel *found = context->kernels;
  while (found && !tb_digest_equal(found->digest, digest)) found = found->next;
  pthread_mutex_unlock(&context->gpu->lock);
  return found;
}

static tilebed_status add_library(tb_gpu *gpu, const tb_program *program, tb_digest digest,
                                  const library **result) {
  tb_binary binary;
  TB_TRY(tb_compile(program, gpu->primary->base.info.arch, &binary));
  library *added = malloc(sizeof *added);
  const tilebed_status status = added ? TB_CUDA(&gpu->driver, cuLibraryLoadData, &added->handle, binary.cubin,
                                                NULL, NULL, 0, NULL, NULL, 0)
                                      : TB_FAIL(TILEBED_OUT_OF_MEMORY, "out of host memory");
  tb_binary_free(&binary);
  if (status != TILEBED_OK) {
    free(added);
    return TB_FAIL(status, "cannot load %s: %s", program->entry, tilebed_last_error());
  }
  added->digest = digest;
  pthread_mutex_lock(&gpu->lock);
  added->next = gpu->libraries;
  *result = gpu->libraries = added;
  pthread_mutex_unlock(&gpu->lock);
  return TILEBED_OK;
}

/* This loads the code into the current context, for which the driver may wait until the context is idle. */
static tilebed_status get_function(const tb_context *context, const library *from, const char *entry,
                                   tb_kernel *kernel) {
  const tb_driver *driver = &context->gpu->driver;
  CUkernel portable;
  TB_TRY(TB_CUDA(driver, cuLibraryGetKernel, &portable, from->handle, entry));
  TB_TRY(TB_CUDA(driver, cuKernelGetFunction, &kernel->function, portable));
  TB_TRY(TB_CUDA(driver, cuFuncSetAttribute, kernel->function,
                 CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                 TB_MAX(kernel->shape.shared_bytes, context->base.info.shared_bytes_per_block / 2)));
  if (context->base.info.arch < 90) return TILEBED_OK;
  return TB_CUDA(driver, cuFuncSetAttribute, kernel->function,
                 CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
}

/* No lock is held while a program compiles. Threads that race for one each add a copy, which does no harm. */
static tilebed_status add_kernel(tb_context *context, const tb_program *program, tb_kernel kernel,
                                 const tb_kernel **result) {
  const library *from = find_library(context->gpu, kernel.digest);
  if (!from) TB_TRY(add_library(context->gpu, program, kernel.digest, &from));
  const tilebed_status status = get_function(context, from, program->entry, &kernel);
  if (status != TILEBED_OK)
    return TB_FAIL(status, "cannot load %s: %s", program->entry, tilebed_last_error());
  tb_kernel *added = malloc(sizeof *added);
  if (!added) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "out of host memory");
  *added = kernel;
  pthread_mutex_lock(&context->gpu->lock);
  added->next = context->kernels;
  *result = context->kernels = added;
  pthread_mutex_unlock(&context->gpu->lock);
  return TILEBED_OK;
}

tilebed_status tb_gpu_load(tb_device *device, const tb_program *program, tb_block_shape shape,
                           const tb_kernel **result) {
  tb_context *context = tb_context_of(device);
  const tb_kernel kernel = {.digest = digest_of(program, shape), .shape = shape};
  *result = find_kernel(context, kernel.digest);
  if (*result) return TILEBED_OK;

  CUcontext previous = tb_gpu_enter(device);
  const CUstreamCaptureMode mode = tb_driver_relax_capture(&context->gpu->driver);
  const tilebed_status status = add_kernel(context, program, kernel, result);
  tb_driver_restore_capture(&context->gpu->driver, mode);
  tb_gpu_leave(device, previous);
  return status;
}

bool tb_gpu_needs_compiling(tb_device *device, const tb_program *program, tb_block_shape shape) {
  return !find_library(tb_context_of(device)->gpu, digest_of(program, shape)) &&
         !tb_is_compiled(program, device->info.arch);
}

void tb_gpu_unload_all(tb_gpu *gpu) {
  for (tb_context *context = gpu->contexts; context; context = context->next)
    for (tb_kernel *kernel; (kernel = context->kernels);) {
      context->kernels = kernel->next;
      free(kernel);
    }
  for (library *loaded; (loaded = gpu->libraries);) {
    gpu->libraries = loaded->next;
    gpu->driver.cuLibraryUnload(loaded->handle);
    free(loaded);
  }
}

/* ---- Launching ---- */

static bool has_pdl(const tb_device *device) {
  return device->info.arch >= 90 && !tb_context_of(device)->gpu->primary->base.pdl_disabled;
}

static bool is_ours(tb_context *context, CUfunction function) {
  pthread_mutex_lock(&context->gpu->lock);
  const tb_kernel *found = context->kernels;
  while (found && found->function != function) found = found->next;
  pthread_mutex_unlock(&context->gpu->lock);
  return found;
}

/* Only a graph shows what the kernel before is. Ours trigger their dependents early, and one that was itself
 * launched with PDL probably does. After any other, a programmatic edge is slower than a plain one. */
bool tb_gpu_overlaps(tb_device *device, void *stream) {
  if (!has_pdl(device)) return false;
  const tb_driver *driver = tb_gpu_driver(device);
  tb_capture capture;
  CUcontext previous = tb_gpu_enter(device);
  const bool is_captured = tb_capture_of(driver, stream, &capture) == TILEBED_OK && capture.graph;
  const tb_captured_kernel last =
      is_captured ? tb_capture_last_kernel(driver, &capture) : (tb_captured_kernel){0};
  tb_gpu_leave(device, previous);
  return !is_captured || last.has_programmatic_edge || is_ours(tb_context_of(device), last.function);
}

static CUlaunchConfig configure(const tb_device *device, const tb_launch *launch,
                                CUlaunchAttribute attributes[2]) {
  unsigned count = 0;
  if (launch->cluster > 1)
    attributes[count++] = (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                              .value.clusterDim = {(unsigned)launch->cluster, 1, 1}};
  if (launch->pdl && has_pdl(device))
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

tilebed_status tb_gpu_launch(tb_device *device, const tb_launch *launch) {
  if (launch->blocks < 1 || launch->blocks > INT32_MAX)
    return TB_FAIL(TILEBED_INVALID_ARGUMENT, "a grid has 1 to 2^31 - 1 blocks, not %" PRId64, launch->blocks);
  CUlaunchAttribute attributes[2];
  const CUlaunchConfig config = configure(device, launch, attributes);
  void *parameters = (void *)launch->parameters;
  CUcontext previous = tb_gpu_enter(device);
  const tilebed_status status = TB_CUDA(&tb_context_of(device)->gpu->driver, cuLaunchKernelEx, &config,
                                        launch->kernel->function, &parameters, NULL);
  tb_gpu_leave(device, previous);
  return status;
}

static tilebed_status count_resident_blocks(const tb_device *device, const tb_launch *launch, int *blocks) {
  const tb_driver *driver = tb_gpu_driver(device);
  CUlaunchAttribute attributes[2];
  CUlaunchConfig config = configure(device, launch, attributes);
  CUfunction function = launch->kernel->function;
  int per_multiprocessor, clusters;
  TB_TRY(TB_CUDA(driver, cuOccupancyMaxActiveBlocksPerMultiprocessor, &per_multiprocessor, function,
                 (int)config.blockDimX, config.sharedMemBytes));
  *blocks = per_multiprocessor * device->info.multiprocessors;
  if (launch->cluster <= 1) return TILEBED_OK;
  config.gridDimX = (unsigned)launch->cluster;
  TB_TRY(TB_CUDA(driver, cuOccupancyMaxActiveClusters, &clusters, function, &config));
  /* That count may be for the whole device, of which a green context has only a part. */
  *blocks = TB_MIN(clusters, *blocks / launch->cluster) * launch->cluster;
  return TILEBED_OK;
}

tilebed_status tb_gpu_resident_blocks(tb_device *device, const tb_launch *launch, int *blocks) {
  CUcontext previous = tb_gpu_enter(device);
  const tilebed_status status = count_resident_blocks(device, launch, blocks);
  tb_gpu_leave(device, previous);
  return status;
}
