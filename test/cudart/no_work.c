/* Calls that have nothing to do here: waits, for all work is done already, and hints about speed. They ignore
 * their arguments, so this file includes no prototypes, and serves every version of them. */

void tb_cudart_await_kernels(void); /* as in cudart.h */

#define DEFINE(name, action)                                \
  int name(void) { return (action), 0; }                    \
  extern int name##_v2(void) __attribute__((alias(#name))); \
  extern int name##_ptsz(void) __attribute__((alias(#name)))
#define WAITS(name) DEFINE(name, tb_cudart_await_kernels())
#define SUCCEEDS(name) DEFINE(name, (void)0)

WAITS(cudaDeviceSynchronize);
WAITS(cudaStreamSynchronize);
WAITS(cudaStreamQuery);
WAITS(cudaStreamWaitEvent);
WAITS(cudaEventSynchronize);
WAITS(cudaEventQuery);
WAITS(cuCtxSynchronize);
WAITS(cuStreamSynchronize);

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
SUCCEEDS(cudaMemPoolSetAttribute);
SUCCEEDS(cudaMemAdvise);
SUCCEEDS(cudaMemPrefetchAsync);
SUCCEEDS(cudaProfilerStart);
SUCCEEDS(cudaProfilerStop);

SUCCEEDS(cublasDestroy);
SUCCEEDS(cublasSetStream);
SUCCEEDS(cublasSetMathMode);
SUCCEEDS(cublasSetPointerMode);
SUCCEEDS(cublasSetWorkspace);
