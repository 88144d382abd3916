/* The program's device code: what nvcc's constructors register, and what it loads through the driver. */
#ifndef TB_CUDART_MODULES_H
#define TB_CUDART_MODULES_H

#include "cudart/cudart.h"

/* A kernel. Its address is its cudaKernel_t and its CUfunction. */
typedef struct {
  const tb_ptx_kernel *ptx;
  uint32_t registers; /* of each thread, or 0 where the program has no machine code to tell */
  /* What cudaFuncSetAttribute sets. */
  _Atomic uint32_t max_dynamic_shared_bytes;
  _Atomic bool allows_large_clusters;
  tb_dim3 cluster;
} tb_cudart_kernel;

enum { TB_DEFAULT_SHARED_BYTES = 48 << 10 }; /* what a block may have without asking for more */

/* `function` is the address of a __global__ function on the host, or a kernel's own. Its PTX is read now, if
 * it has not been. */
cudaError_t tb_cudart_find_kernel(const void *function, tb_cudart_kernel **kernel);
/* `symbol` is the address of a __device__ or __constant__ variable on the host. */
cudaError_t tb_cudart_find_variable(const void *symbol, void **address, size_t *bytes);

/* The architecture to imitate where none is named: SM90, unless some registered code needs a later one. */
int tb_cudart_suitable_arch(void);
bool tb_cudart_has_code(void);
/* Fails if kernels are registered and none of them has PTX for `arch`. */
tilebed_status tb_cudart_check_for_ptx(int arch);

#endif
