/* The driver's calls that GEMM code makes, other than modules and launches. Its errors and device attributes
 * have the runtime's numbers. */
#include "cudart/cudart.h"

#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

/* ---- Tensor maps ---- */

CUresult cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank, void *base,
                                const cuuint64_t *extents, const cuuint64_t *stride_bytes,
                                const cuuint32_t *box, const cuuint32_t *element_strides,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  (void)promotion;
  tb_ptx_tensor tensor = {
      .base = base, .type = type, .rank = rank, .interleave = interleave, .swizzle = swizzle, .fill = fill};
  for (cuuint32_t i = 0; i < rank && i < sizeof tensor.box / sizeof *tensor.box; i++) {
    tensor.extents[i] = extents[i];
    tensor.box[i] = box[i];
    tensor.element_strides[i] = element_strides[i];
    if (i > 0) tensor.stride_bytes[i - 1] = stride_bytes[i - 1];
  }
  const tilebed_status status = tb_ptx_encode_tensor_map(&tensor, map);
  if (status == TILEBED_OK) return CUDA_SUCCESS;
  if (status != TILEBED_INVALID_ARGUMENT) tb_cudart_halt(status);
  tb_set_error("cuTensorMapEncodeTiled: %s", tilebed_last_error());
  /* Programs assert that this succeeds, which would end them with no word of the cause. */
  fprintf(stderr, "tilebed: %s\n", tilebed_last_error());
  tb_cudart_explain(cudaErrorInvalidValue);
  return CUDA_ERROR_INVALID_VALUE;
}

/* ---- Finding a call by its name ---- */

/* Every call in cuda.h is found, since those that we lack fail by name when they are called. */
cudaError_t cudaGetDriverEntryPointByVersion(const char *name, void **call, unsigned version,
                                             unsigned long long flags,
                                             enum cudaDriverEntryPointQueryResult *result) {
  (void)version, (void)flags;
  Dl_info self;
  void *library = dladdr((void *)tb_cudart_lacks, &self) ? dlopen(self.dli_fname, RTLD_NOW) : NULL;
  *call = library ? dlsym(library, name) : NULL;
  if (result) *result = *call ? cudaDriverEntryPointSuccess : cudaDriverEntryPointSymbolNotFound;
  return cudaSuccess;
}
TB_ALSO_PER_THREAD(cudaGetDriverEntryPointByVersion);

#pragma GCC diagnostic ignored "-Wdeprecated-declarations" /* programs still call it */
cudaError_t cudaGetDriverEntryPoint(const char *name, void **call, unsigned long long flags,
                                    enum cudaDriverEntryPointQueryResult *result) {
  return cudaGetDriverEntryPointByVersion(name, call, CUDART_VERSION, flags, result);
}
TB_ALSO_PER_THREAD(cudaGetDriverEntryPoint);

/* This is the first call that a real CUDA runtime makes of the driver. One that is linked statically, into a
 * program or a library such as cuBLAS, bypasses the stand-in, and cannot work. */
CUresult cuGetProcAddress(const char *name, void **call, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult *result) {
  (void)name, (void)version, (void)flags;
  *call = NULL;
  if (result) *result = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  Dl_info caller = {.dli_fname = "the program"};
  dladdr(__builtin_return_address(0), &caller);
  /* These two look for a driver, and do their work on the host without one. */
  if (strstr(caller.dli_fname, "libnvrtc") || strstr(caller.dli_fname, "libcurand"))
    return CUDA_ERROR_NO_DEVICE;
  tb_set_error(
      "%s has a CUDA runtime of its own, which cannot be simulated. If it is yours, link it with `nvcc "
      "-cudart shared`, or in CMake set CMAKE_CUDA_RUNTIME_LIBRARY to Shared",
      caller.dli_fname);
  tb_cudart_halt(TILEBED_UNSUPPORTED);
  return CUDA_ERROR_NOT_SUPPORTED;
}

/* ---- The device ---- */

CUresult cuGetErrorName(CUresult error, const char **text) {
  *text = cudaGetErrorName((cudaError_t)error);
  return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char **text) {
  *text = cudaGetErrorString((cudaError_t)error);
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version) { return (CUresult)cudaDriverGetVersion(version); }
CUresult cuDeviceGetCount(int *count) { return (CUresult)cudaGetDeviceCount(count); }
CUresult cuCtxGetDevice(CUdevice *device) { return (CUresult)cudaGetDevice(device); }

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  *device = 0;
  return (CUresult)cudaSetDevice(ordinal);
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  return (CUresult)cudaDeviceGetAttribute(value, (enum cudaDeviceAttr)attribute, device);
}

CUresult cuDeviceGetName(char *name, int bytes, CUdevice device) {
  snprintf(name, (size_t)bytes, "%s", tb_cudart_device()->info.name);
  return (CUresult)cudaSetDevice(device);
}

/* There is one context, and it is always current. */
CUresult cuCtxGetCurrent(CUcontext *context) {
  *context = (CUcontext)tb_cudart_device();
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  cuCtxGetCurrent(context);
  return (CUresult)cudaSetDevice(device);
}

/* ---- Memory ---- */

CUresult cuMemAlloc(CUdeviceptr *memory, size_t bytes) {
  return (CUresult)cudaMalloc((void **)memory, bytes);
}
CUresult cuMemFree(CUdeviceptr memory) { return (CUresult)cudaFree((void *)memory); }

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t bytes) {
  return (CUresult)cudaMemcpy((void *)to, from, bytes, cudaMemcpyHostToDevice);
}

CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t bytes) {
  return (CUresult)cudaMemcpy(to, (void *)from, bytes, cudaMemcpyDeviceToHost);
}

#define FILL(name, type)                                                         \
  CUresult name(CUdeviceptr memory, type value, size_t count, CUstream stream) { \
    (void)stream;                                                                \
    return (CUresult)tb_cudart_fill((void *)memory, value, sizeof value, count); \
  }                                                                              \
  TB_ALSO_PER_THREAD(name)

FILL(cuMemsetD8Async, unsigned char);
FILL(cuMemsetD16Async, unsigned short);
FILL(cuMemsetD32Async, unsigned);
