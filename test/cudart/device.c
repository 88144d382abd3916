/* The one simulated device, and what programs ask about it. */
#include "cudart/modules.h"
#include "simulator/simulator.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char device_name[32];
static _Atomic(tb_device *) opened;

void tb_cudart_name_device(const char *name) { snprintf(device_name, sizeof device_name, "%s", name); }

/* Threads that race here each open one, and all but the first close theirs. A lock would have to be ordered
 * against that of the modules. */
tilebed_status tb_cudart_open(tb_device **device) {
  if ((*device = opened)) return TILEBED_OK;
  const char *name = device_name[0] ? device_name : getenv("TILEBED_DEVICE");
  const char *seed = getenv("TILEBED_SCHEDULE");
  char *end = NULL;
  const bool names_arch = name && strncasecmp(name, "sim:", 4) == 0;
  const long arch = names_arch ? strtol(name + 4, &end, 10) : tb_cudart_suitable_arch();
  TB_REQUIRE(!names_arch || (!*end && arch > 0 && arch < 1000), "the device is \"%s\", but must be sim:ARCH",
             name);
  TB_TRY(tb_simulator_open((int)arch, device));
  if (seed) tb_simulator_set_schedule(*device, strtoull(seed, NULL, 10));
  tb_device *first = NULL;
  if (atomic_compare_exchange_strong(&opened, &first, *device)) return TILEBED_OK;
  (*device)->calls->close(*device);
  *device = first;
  return TILEBED_OK;
}

tb_device *tb_cudart_device(void) {
  tb_device *device;
  if (tb_cudart_open(&device) == TILEBED_OK) return device;
  fprintf(stderr, "tilebed: %s\n", tilebed_last_error());
  _exit(3); /* as the tilebed command's, where the device is missing */
}

static cudaError_t check_ordinal(int ordinal) {
  if (ordinal == 0) return cudaSuccess;
  return TB_REFUSE(cudaErrorInvalidDevice, "device %d is asked for, and the simulator has only 0", ordinal);
}

cudaError_t cudaGetDeviceCount(int *count) {
  *count = 1;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int *ordinal) {
  *ordinal = 0;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int ordinal) { return check_ordinal(ordinal); }

cudaError_t cudaRuntimeGetVersion(int *version) {
  *version = CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int *version) { return cudaRuntimeGetVersion(version); }

cudaError_t cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes) {
  const size_t page = (size_t)sysconf(_SC_PAGESIZE);
  if (free_bytes) *free_bytes = (size_t)sysconf(_SC_AVPHYS_PAGES) * page;
  if (total_bytes) *total_bytes = (size_t)sysconf(_SC_PHYS_PAGES) * page;
  return cudaSuccess;
}

/* The limits are a real GPU's. The clocks and the bus are nominal, and not zero because programs divide by
 * them. */
enum { CLOCK_KHZ = 1000000, BUS_BITS = 1024, RESERVED_SHARED_BYTES = 1024 };

static struct cudaDeviceProp describe(const tb_device_info *info) {
  const size_t reserved = info->arch >= 80 ? RESERVED_SHARED_BYTES : 0;
  struct cudaDeviceProp device = {
    .major = info->arch / 10,
    .minor = info->arch % 10,
    .multiProcessorCount = info->multiprocessors,
    .l2CacheSize = (int)info->l2_bytes,
    .sharedMemPerBlock = TB_DEFAULT_SHARED_BYTES,
    .sharedMemPerBlockOptin = (size_t)info->shared_bytes_per_block,
    .sharedMemPerMultiprocessor = (size_t)info->shared_bytes_per_block + reserved,
    .reservedSharedMemPerBlock = reserved,
    .totalConstMem = 64 << 10,
    .regsPerBlock = 64 << 10,
    .regsPerMultiprocessor = 64 << 10,
    .warpSize = 32,
    .maxThreadsPerBlock = 1024,
    .maxThreadsPerMultiProcessor = 1024,
    .maxBlocksPerMultiProcessor = 1,
    .maxThreadsDim = {1024, 1024, 64},
    .maxGridSize = {INT32_MAX, 65535, 65535},
    .memPitch = INT32_MAX,
    .memoryBusWidth = BUS_BITS,
    .unifiedAddressing = 1,
    .managedMemory = 1,
    .canMapHostMemory = 1,
    .memoryPoolsSupported = 1,
    .cooperativeLaunch = 1,
    .clusterLaunch = info->arch >= 90,
#if CUDART_VERSION < 13000
    .clockRate = CLOCK_KHZ,
    .memoryClockRate = CLOCK_KHZ,
#endif
  };
  snprintf(device.name, sizeof device.name, "%s", info->name);
  cudaMemGetInfo(NULL, &device.totalGlobalMem);
  return device;
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int ordinal) {
  TB_CUDART_TRY(check_ordinal(ordinal));
  *properties = describe(&tb_cudart_device()->info);
  return cudaSuccess;
}

/* An attribute that is not listed is 0, which says that the device lacks the feature. */
static size_t attribute_of(const struct cudaDeviceProp *device, enum cudaDeviceAttr attribute) {
#define IS(name, value) \
  case cudaDevAttr##name: return (size_t)(value)
  switch (attribute) {
    IS(ComputeCapabilityMajor, device->major);
    IS(ComputeCapabilityMinor, device->minor);
    IS(MultiProcessorCount, device->multiProcessorCount);
    IS(L2CacheSize, device->l2CacheSize);
    IS(MaxSharedMemoryPerBlock, device->sharedMemPerBlock);
    IS(MaxSharedMemoryPerBlockOptin, device->sharedMemPerBlockOptin);
    IS(MaxSharedMemoryPerMultiprocessor, device->sharedMemPerMultiprocessor);
    IS(ReservedSharedMemoryPerBlock, device->reservedSharedMemPerBlock);
    IS(TotalConstantMemory, device->totalConstMem);
    IS(MaxRegistersPerBlock, device->regsPerBlock);
    IS(MaxRegistersPerMultiprocessor, device->regsPerMultiprocessor);
    IS(WarpSize, device->warpSize);
    IS(MaxThreadsPerBlock, device->maxThreadsPerBlock);
    IS(MaxThreadsPerMultiProcessor, device->maxThreadsPerMultiProcessor);
    IS(MaxBlocksPerMultiprocessor, device->maxBlocksPerMultiProcessor);
    IS(MaxBlockDimX, device->maxThreadsDim[0]);
    IS(MaxBlockDimY, device->maxThreadsDim[1]);
    IS(MaxBlockDimZ, device->maxThreadsDim[2]);
    IS(MaxGridDimX, device->maxGridSize[0]);
    IS(MaxGridDimY, device->maxGridSize[1]);
    IS(MaxGridDimZ, device->maxGridSize[2]);
    IS(MaxPitch, device->memPitch);
    IS(GlobalMemoryBusWidth, device->memoryBusWidth);
    IS(UnifiedAddressing, device->unifiedAddressing);
    IS(ManagedMemory, device->managedMemory);
    IS(CanMapHostMemory, device->canMapHostMemory);
    IS(MemoryPoolsSupported, device->memoryPoolsSupported);
    IS(CooperativeLaunch, device->cooperativeLaunch);
    IS(ClusterLaunch, device->clusterLaunch);
  case cudaDevAttrClockRate: IS(MemoryClockRate, CLOCK_KHZ);
  default: return 0;
  }
#undef IS
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int ordinal) {
  struct cudaDeviceProp device;
  TB_CUDART_TRY(cudaGetDeviceProperties(&device, ordinal));
  *value = (int)attribute_of(&device, attribute);
  return cudaSuccess;
}
