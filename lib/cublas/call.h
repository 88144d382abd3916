/* libtilebed_cublas.so defines some of cuBLAS's functions, and comes before cuBLAS in the search for symbols.
 * entries.c describes each call, take.c runs it if it can and policy.c expects a gain, and otherwise the
 * entry passes it on unchanged. So a call with bad arguments gets cuBLAS's own status. */
#ifndef TB_CUBLAS_CALL_H
#define TB_CUBLAS_CALL_H

#include "args/op_args.h"
#include "cublas/blas_call.h"
#include "device/device.h"

#include <cublas_api.h>

typedef struct {
  const char *function;
  cublasHandle_t handle;
  tb_blas_call blas; /* its `type` and `is_complex` are left to take.c */
  cudaDataType a_type, b_type, c_type;
  cublasComputeType_t compute;
  cublasGemmAlgo_t algorithm;
  tilebed_batch batch;
} tb_cublas_call;

/* Returns false, with nothing queued, for a call that must go to cuBLAS. */
bool tb_cublas_take(tb_cublas_call *call, cublasStatus_t *status);

/* NULL where tilebed is expected to be quicker than cuBLAS, and otherwise why not. */
const char *tb_cublas_reason_to_leave(const tb_op_args *args, const tb_device_info *device);

/* ---- next.c ---- */

/* cuBLAS's own function, which is looked up once and kept in `*kept`. NULL if cuBLAS is not loaded. */
void *tb_cublas_next(const char *name, _Atomic(void *) *kept);

/* Calls cuBLAS's own function. */
#define TB_CUBLAS_NEXT(function, ...)                                                      \
  __extension__({                                                                          \
    static _Atomic(void *) kept;                                                           \
    __typeof__(function) *next = (__typeof__(function) *)tb_cublas_next(#function, &kept); \
    next ? next(__VA_ARGS__) : CUBLAS_STATUS_NOT_INITIALIZED;                              \
  })

/* ---- workspaces.c ---- */

/* What the program last gave the handle by cublasSetWorkspace; NULL, and 0 bytes, for none. */
void *tb_cublas_workspace(cublasHandle_t handle, size_t *bytes);

#endif
