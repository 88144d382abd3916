/* The functions of cuBLAS and cuBLASLt that we call, found at run time. */
#ifndef TB_TESTBED_CUBLAS_PRESENT_LIBRARY_H
#define TB_TESTBED_CUBLAS_PRESENT_LIBRARY_H

#include "base/symbols.h"

#include <cublasLt.h>
#include <cublas_api.h>
#include <tilebed/tilebed.h>

#define TB_CUBLAS_FUNCTIONS(X)            \
  X(cublasCreate_v2)                      \
  X(cublasDestroy_v2)                     \
  X(cublasGetStatusName)                  \
  X(cublasSetMathMode)                    \
  X(cublasSetPointerMode_v2)              \
  X(cublasSetStream_v2)                   \
  X(cublasSetWorkspace_v2)                \
  X(cublasGemmEx)                         \
  X(cublasGemmBatchedEx)                  \
  X(cublasGemmStridedBatchedEx)           \
  X(cublasLtCreate)                       \
  X(cublasLtDestroy)                      \
  X(cublasLtGetVersion)                   \
  X(cublasLtMatmul)                       \
  X(cublasLtMatmulAlgoGetHeuristic)       \
  X(cublasLtMatmulDescCreate)             \
  X(cublasLtMatmulDescDestroy)            \
  X(cublasLtMatmulDescSetAttribute)       \
  X(cublasLtMatmulPreferenceCreate)       \
  X(cublasLtMatmulPreferenceDestroy)      \
  X(cublasLtMatmulPreferenceSetAttribute) \
  X(cublasLtMatrixLayoutCreate)           \
  X(cublasLtMatrixLayoutDestroy)          \
  X(cublasLtMatrixLayoutSetAttribute)

typedef struct {
  TB_CUBLAS_FUNCTIONS(TB_SYMBOL_FIELD)
  void *loaded; /* from dlopen */
} tb_cublas_library;

/* Needs no GPU. The libraries stay loaded. */
tilebed_status tb_cublas_library_load(tb_cublas_library *library);
/* cuBLAS's two ways of declining a problem become TILEBED_UNSUPPORTED. */
tilebed_status tb_cublas_status(const tb_cublas_library *library, const char *what, cublasStatus_t status);

#endif
