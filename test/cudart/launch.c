/* Launches, and the attributes and occupancy of kernels. */
#include "base/arithmetic.h"
#include "cudart/modules.h"

#include <cuda.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

enum { MOST_PARAMETER_BYTES = 32764, MOST_THREADS = 1024, PORTABLE_CLUSTER = 8, MOST_NESTED_LAUNCHES = 16 };

static atomic_ulong launches;

/* A programmatic launch overlaps only a kernel that is just before it in its own stream, and may be running.
 */
static atomic_bool may_be_running;
static _Atomic(cudaStream_t) latest_stream;

void tb_cudart_await_kernels(void) { may_be_running = false; }

static tb_dim3 from_dim3(dim3 size) { return (tb_dim3){size.x, size.y, size.z}; }
static uint64_t volume(tb_dim3 size) { return (uint64_t)size.x * size.y * size.z; }

/* Silence could be taken for a program that never came to the simulator. */
__attribute__((destructor)) static void summarise(void) {
  if (!launches || tb_cudart_keeps_reports()) return;
  fflush(stdout);
  fprintf(stderr, "tilebed: %lu launch%s on the %s broke no rule\n", launches, launches == 1 ? "" : "es",
          tb_cudart_device()->info.name);
}

/* ---- Launches ---- */

/* Attributes that only tune speed are ignored. */
static void apply_attributes(const cudaLaunchConfig_t *config, tb_ptx_launch *launch) {
  for (unsigned i = 0; i < config->numAttrs; i++) {
    const cudaLaunchAttributeValue *value = &config->attrs[i].val;
    if (config->attrs[i].id == cudaLaunchAttributeClusterDimension)
      launch->cluster = (tb_dim3){value->clusterDim.x, value->clusterDim.y, value->clusterDim.z};
    if (config->attrs[i].id == cudaLaunchAttributeCooperative) launch->cooperative = value->cooperative;
    if (config->attrs[i].id == cudaLaunchAttributeProgrammaticStreamSerialization)
      launch->programmatic = value->programmaticStreamSerializationAllowed;
  }
}

static cudaError_t check_opt_ins(const tb_cudart_kernel *kernel, size_t shared_bytes, tb_dim3 cluster) {
  TB_CUDART_REQUIRE(shared_bytes <= kernel->max_dynamic_shared_bytes,
                    "it asks for %zu bytes of dynamic shared memory, and the kernel may have %u; "
                    "cudaFuncAttributeMaxDynamicSharedMemorySize allows more",
                    shared_bytes, kernel->max_dynamic_shared_bytes);
  if (volume(cluster) <= PORTABLE_CLUSTER || kernel->allows_large_clusters) return cudaSuccess;
  return TB_REFUSE(cudaErrorInvalidClusterSize,
                   "a cluster of more than %d blocks needs cudaFuncAttributeNonPortableClusterSizeAllowed",
                   PORTABLE_CLUSTER);
}

/* Each quarter of a multiprocessor has 16,384 registers, and a thread takes a multiple of 8. */
static uint32_t threads_that_fit(const tb_cudart_kernel *kernel) {
  const int64_t of_warp = 32 * tb_round_up(TB_MAX(kernel->registers, 1), 8);
  return (uint32_t)TB_MIN(16384 / of_warp * 4 * 32, MOST_THREADS);
}

static cudaError_t run(const cudaLaunchConfig_t *config, const void *function, void *const *arguments) {
  tb_cudart_kernel *kernel;
  TB_CUDART_TRY(tb_cudart_find_kernel(function, &kernel));
  const tb_ptx_kernel *ptx = kernel->ptx;
  _Alignas(128) char parameters[MOST_PARAMETER_BYTES];
  TB_CUDART_REQUIRE(ptx->parameter_bytes <= sizeof parameters, "the kernel has %u bytes of parameters",
                    ptx->parameter_bytes);
  TB_CUDART_REQUIRE(arguments || !ptx->parameter_count, "the kernel's arguments are missing");
  memset(parameters, 0, ptx->parameter_bytes);
  for (uint32_t i = 0; i < ptx->parameter_count; i++)
    memcpy(parameters + ptx->parameters[i].offset, arguments[i], ptx->parameters[i].bytes);

  tb_ptx_launch launch = {.kernel = ptx,
                          .grid = from_dim3(config->gridDim),
                          .block = from_dim3(config->blockDim),
                          .cluster = kernel->cluster,
                          .dynamic_shared_bytes = (uint32_t)config->dynamicSmemBytes,
                          .parameters = parameters};
  apply_attributes(config, &launch);
  TB_CUDART_TRY(check_opt_ins(kernel, config->dynamicSmemBytes, launch.cluster));
  if (volume(launch.block) > threads_that_fit(kernel) && volume(launch.block) <= MOST_THREADS)
    return TB_REFUSE(
        cudaErrorLaunchOutOfResources,
        "each thread has %u registers, so a block may have %u threads; __launch_bounds__ makes room",
        kernel->registers, threads_that_fit(kernel));
  launch.programmatic &= may_be_running && latest_stream == config->stream;
  may_be_running = true;
  latest_stream = config->stream;
  const tilebed_status status = tb_ptx_run(tb_cudart_device(), &launch);
  if (status == TILEBED_INVALID_ARGUMENT)
    return TB_REFUSE(cudaErrorInvalidConfiguration, "%s", tilebed_last_error());
  if (status != TILEBED_OK) tb_cudart_halt(status);
  launches++;
  return cudaSuccess;
}

/* A subject is not told of a report that is kept for the testbed, or its error handling might end the
 * process and lose it. */
cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *function, void **arguments) {
  TB_CUDART_REQUIRE(config, "the launch's configuration is NULL");
  const cudaError_t error = tb_cudart_is_halted() ? cudaSuccess : run(config, function, arguments);
  if (tb_cudart_is_halted()) {
    cudaGetLastError();
    return cudaSuccess;
  }
  if (error != cudaSuccess) tb_cudart_note_refused_launch();
  return error;
}
TB_ALSO_PER_THREAD(cudaLaunchKernelExC);

cudaError_t cudaLaunchKernel(const void *function, dim3 grid, dim3 block, void **arguments,
                             size_t shared_bytes, cudaStream_t stream) {
  const cudaLaunchConfig_t config = {grid, block, shared_bytes, stream, NULL, 0};
  return cudaLaunchKernelExC(&config, function, arguments);
}
TB_ALSO_PER_THREAD(cudaLaunchKernel);
extern __typeof__(cudaLaunchKernel) __cudaLaunchKernel __attribute__((alias("cudaLaunchKernel")));
extern __typeof__(cudaLaunchKernel) __cudaLaunchKernel_ptsz __attribute__((alias("cudaLaunchKernel")));

cudaError_t cudaLaunchCooperativeKernel(const void *function, dim3 grid, dim3 block, void **arguments,
                                        size_t shared_bytes, cudaStream_t stream) {
  cudaLaunchAttribute attribute = {.id = cudaLaunchAttributeCooperative, .val.cooperative = 1};
  const cudaLaunchConfig_t config = {grid, block, shared_bytes, stream, &attribute, 1};
  return cudaLaunchKernelExC(&config, function, arguments);
}
TB_ALSO_PER_THREAD(cudaLaunchCooperativeKernel);

/* `kernel<<<...>>>(arguments)` pushes its configuration, evaluates the arguments, which may launch kernels of
 * their own, and pops it. */
static _Thread_local cudaLaunchConfig_t pushed[MOST_NESTED_LAUNCHES];
static _Thread_local int pushed_count;

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t stream) {
  if (pushed_count == MOST_NESTED_LAUNCHES) return tb_cudart_lacks("room for so many nested launches");
  pushed[pushed_count++] = (cudaLaunchConfig_t){grid, block, shared_bytes, stream, NULL, 0};
  return cudaSuccess;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes, cudaStream_t *stream) {
  if (!pushed_count) return TB_REFUSE(cudaErrorMissingConfiguration, "a kernel was called without <<<...>>>");
  const cudaLaunchConfig_t *top = &pushed[--pushed_count];
  *grid = top->gridDim, *block = top->blockDim, *shared_bytes = top->dynamicSmemBytes, *stream = top->stream;
  return cudaSuccess;
}

/* The driver's attributes and errors have the runtime's layout and numbers. */
CUresult cuLaunchKernelEx(const CUlaunchConfig *given, CUfunction function, void **arguments, void **extra) {
  if (extra) return (CUresult)tb_cudart_lacks("the `extra` argument of cuLaunchKernel");
  const cudaLaunchConfig_t config = {{given->gridDimX, given->gridDimY, given->gridDimZ},
                                     {given->blockDimX, given->blockDimY, given->blockDimZ},
                                     given->sharedMemBytes,
                                     given->hStream,
                                     (cudaLaunchAttribute *)given->attrs,
                                     given->numAttrs};
  return (CUresult)cudaLaunchKernelExC(&config, function, arguments);
}
TB_ALSO_PER_THREAD(cuLaunchKernelEx);

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **arguments, void **extra) {
  const CUlaunchConfig config = {grid_x,  grid_y,       grid_z, block_x, block_y,
                                 block_z, shared_bytes, stream, NULL,    0};
  return cuLaunchKernelEx(&config, function, arguments, extra);
}
TB_ALSO_PER_THREAD(cuLaunchKernel);

/* ---- Attributes ---- */

static int most_threads(const tb_cudart_kernel *kernel) {
  const uint32_t required = (uint32_t)volume(kernel->ptx->required_block), bound = kernel->ptx->max_threads;
  return (int)(required ? required : TB_MIN(bound ? bound : MOST_THREADS, threads_that_fit(kernel)));
}

static int most_dynamic_shared_bytes(const tb_ptx_kernel *ptx) {
  return tb_cudart_device()->info.shared_bytes_per_block - (int)ptx->static_shared_bytes;
}

cudaError_t cudaFuncSetAttribute(const void *function, enum cudaFuncAttribute attribute, int value) {
  tb_cudart_kernel *kernel;
  const cudaError_t error = tb_cudart_find_kernel(function, &kernel);
  if (error != cudaSuccess) return tb_cudart_is_halted() ? cudaSuccess : error; /* as for a launch */
  switch (attribute) {
  case cudaFuncAttributeMaxDynamicSharedMemorySize:
    TB_CUDART_REQUIRE(value >= 0 && value <= most_dynamic_shared_bytes(kernel->ptx),
                      "%d bytes of dynamic shared memory are asked for, and the %s has %d for this kernel",
                      value, tb_cudart_device()->info.name, most_dynamic_shared_bytes(kernel->ptx));
    kernel->max_dynamic_shared_bytes = (uint32_t)value;
    break;
  case cudaFuncAttributeNonPortableClusterSizeAllowed: kernel->allows_large_clusters = value; break;
  case cudaFuncAttributeRequiredClusterWidth: kernel->cluster.x = (uint32_t)value; break;
  case cudaFuncAttributeRequiredClusterHeight: kernel->cluster.y = (uint32_t)value; break;
  case cudaFuncAttributeRequiredClusterDepth: kernel->cluster.z = (uint32_t)value; break;
  default: break; /* the rest only tune speed */
  }
  return cudaSuccess;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  return (CUresult)cudaFuncSetAttribute(function, (enum cudaFuncAttribute)attribute, value);
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attributes, const void *function) {
  tb_cudart_kernel *kernel;
  TB_CUDART_TRY(tb_cudart_find_kernel(function, &kernel));
  const tb_ptx_kernel *ptx = kernel->ptx;
  /* The struct grows with CUDA's minor versions, so only the fields that all of them have are written. */
  attributes->sharedSizeBytes = ptx->static_shared_bytes;
  attributes->constSizeBytes = 0;
  attributes->localSizeBytes = ptx->local_bytes;
  attributes->maxThreadsPerBlock = most_threads(kernel);
  attributes->numRegs = (int)(kernel->registers ? kernel->registers : ptx->max_registers);
  attributes->ptxVersion = ptx->target_arch;
  attributes->binaryVersion = tb_cudart_device()->info.arch;
  attributes->cacheModeCA = 0;
  attributes->maxDynamicSharedSizeBytes = (int)kernel->max_dynamic_shared_bytes;
  attributes->preferredShmemCarveout = -1;
  attributes->clusterDimMustBeSet = volume(ptx->required_cluster) != 0;
  attributes->requiredClusterWidth = (int)kernel->cluster.x;
  attributes->requiredClusterHeight = (int)kernel->cluster.y;
  attributes->requiredClusterDepth = (int)kernel->cluster.z;
  attributes->clusterSchedulingPolicyPreference = 0;
  attributes->nonPortableClusterSizeAllowed = kernel->allows_large_clusters;
  return cudaSuccess;
}

/* ---- Occupancy: a multiprocessor holds one block, however small, and the device at least one cluster ----
 */

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *function, int threads,
                                                          size_t shared_bytes) {
  tb_cudart_kernel *kernel;
  TB_CUDART_TRY(tb_cudart_find_kernel(function, &kernel));
  *blocks = threads <= most_threads(kernel) && shared_bytes <= kernel->max_dynamic_shared_bytes;
  return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, const void *function,
                                                                   int threads, size_t shared_bytes,
                                                                   unsigned flags) {
  (void)flags;
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, shared_bytes);
}

cudaError_t cudaOccupancyMaxActiveClusters(int *clusters, const void *function,
                                           const cudaLaunchConfig_t *config) {
  tb_cudart_kernel *kernel;
  TB_CUDART_TRY(tb_cudart_find_kernel(function, &kernel));
  tb_ptx_launch launch = {.cluster = kernel->cluster};
  apply_attributes(config, &launch);
  TB_CUDART_TRY(check_opt_ins(kernel, config->dynamicSmemBytes, launch.cluster));
  const int size = (int)TB_MAX(volume(launch.cluster), 1);
  *clusters = TB_MAX(tb_cudart_device()->info.multiprocessors / size, 1);
  return cudaSuccess;
}

cudaError_t cudaOccupancyMaxPotentialClusterSize(int *size, const void *function,
                                                 const cudaLaunchConfig_t *config) {
  (void)config;
  tb_cudart_kernel *kernel;
  TB_CUDART_TRY(tb_cudart_find_kernel(function, &kernel));
  *size = kernel->allows_large_clusters ? 2 * PORTABLE_CLUSTER : PORTABLE_CLUSTER;
  return cudaSuccess;
}
