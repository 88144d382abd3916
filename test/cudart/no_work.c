/* Calls that have nothing to do here: waits, for all work is done already, and hints about speed. They ignore
 * their arguments, so this file includes no prototypes, and serves every version of them. */

#define SUCCEEDS(name)                                      \
  int name(void) { return 0; }                              \
  extern int name##_v2(void) __attribute__((alias(#name))); \
  extern int name##_ptsz(void) __attribute__((alias(#name)))

SUCCEEDS(cudaDeviceSynchronize);
SUCCEEDS(cudaStreamSynchronize);
SUCCEEDS(cudaStreamQuery);
SUCCEEDS(cudaStreamWaitEvent);
SUCCEEDS(cudaEventSynchronize);
SUCCEEDS(cudaEventQuery);
SUCCEEDS(cuCtxSynchronize);
SUCCEEDS(cuStreamSynchronize);

SUCCEEDS(cudaDeviceReset);
SUCCEEDS(cudaSetDeviceFlags);
SUCCEEDS(cuInit);
SUCCEEDS(cuCtxSetCurrent);
SUCCEEDS(cuDevicePrimaryCtxRelease);

SUCCEEDS(cudaDeviceSetLimit);
SUCCEEDS(cudaDeviceSetCacheConfig);
SUCCEEDS(cudaDeviceSetSharedMemConfig);
SUCCEEDS(cudaFuncSetCacheConfig);
SUCCEEDS(cudaFuncSetSharedMemConfig);
SUCCEEDS(cuFuncSetCacheConfig);
SUCCEEDS(cudaStreamSetAttribute);
SUCCEEDS(cudaCtxResetPersistingL2Cache);
SUCCEEDS(cudaMemAdvise);
SUCCEEDS(cudaMemPrefetchAsync);
SUCCEEDS(cudaProfilerStart);
SUCCEEDS(cudaProfilerStop);

SUCCEEDS(cublasDestroy);
SUCCEEDS(cublasSetStream);
SUCCEEDS(cublasSetMathMode);
SUCCEEDS(cublasSetPointerMode);
SUCCEEDS(cublasSetWorkspace);
