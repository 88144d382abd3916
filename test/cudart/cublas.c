/* Test programs take cuBLAS's GEMMs for their reference, and the real library cannot be simulated. So here
 * the host reference computes them. Device memory is host memory, so the pointer mode makes no difference. */
#include "cudart/cudart.h"
#include "reference/numbers.h"

#include <cublas_v2.h>

cublasStatus_t cublasCreate(cublasHandle_t *handle) {
  *handle = (cublasHandle_t)tb_cudart_device();
  return CUBLAS_STATUS_SUCCESS;
}

const char *cublasGetStatusString(cublasStatus_t status) {
  return status == CUBLAS_STATUS_SUCCESS ? "success" : tilebed_last_error();
}

static tilebed_type type_of(cudaDataType type) {
  switch (type) {
  case CUDA_R_64F: return TILEBED_F64;
  case CUDA_R_32F: return TILEBED_F32;
  case CUDA_R_16F: return TILEBED_F16;
  case CUDA_R_16BF: return TILEBED_BF16;
  case CUDA_R_8I: return TILEBED_S8;
  case CUDA_R_32I: return TILEBED_S32;
  default: return TILEBED_DEFAULT_TYPE;
  }
}

static double read_scalar(const void *scalar, cublasComputeType_t compute) {
  tilebed_type type = TILEBED_F32;
  if (compute == CUBLAS_COMPUTE_16F || compute == CUBLAS_COMPUTE_16F_PEDANTIC) type = TILEBED_F16;
  if (compute == CUBLAS_COMPUTE_64F || compute == CUBLAS_COMPUTE_64F_PEDANTIC) type = TILEBED_F64;
  if (compute == CUBLAS_COMPUTE_32I || compute == CUBLAS_COMPUTE_32I_PEDANTIC) type = TILEBED_S32;
  double value;
  tb_read_matrix(tb_matrix_view((void *)scalar, type, TILEBED_ROW_MAJOR, 1), 1, 1, &value);
  return value;
}

static tb_view view_of(const void *data, cudaDataType type, cublasOperation_t operation, int ld,
                       long long stride) {
  tb_view view = tb_matrix_view((void *)data, type_of(type),
                                operation == CUBLAS_OP_N ? TILEBED_COLUMN_MAJOR : TILEBED_ROW_MAJOR, ld);
  view.batch_stride = stride;
  return view;
}

/* Whether the leading dimension is legal, and every matrix of the batch lies in device memory. */
static cudaError_t check_operand(const char *name, tb_view view, int64_t rows, int64_t columns,
                                 int64_t count) {
  if (!rows || !columns) return cudaSuccess;
  TB_CUDART_REQUIRE(view.row_stride >= columns * view.column_stride ||
                        view.column_stride >= rows * view.row_stride || rows == 1 || columns == 1,
                    "the leading dimension of %s is too small", name);
  const int64_t elements = tb_view_offset(view, rows - 1, columns - 1) + 1;
  for (int64_t i = 0; i < count; i++)
    TB_CUDART_TRY(tb_cudart_check_range(name, tb_view_at(view, i, 0, 0).data,
                                        (size_t)(elements * tb_format_of(view.type)->bits / 8), true));
  return cudaSuccess;
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t op_a,
                                          cublasOperation_t op_b, int m, int n, int k, const void *alpha,
                                          const void *a, cudaDataType type_a, int lda, long long stride_a,
                                          const void *b, cudaDataType type_b, int ldb, long long stride_b,
                                          const void *beta, void *c, cudaDataType type_c, int ldc,
                                          long long stride_c, int count, cublasComputeType_t compute,
                                          cublasGemmAlgo_t algorithm) {
  (void)handle, (void)algorithm;
  /* A subject that passed this way would only have shown that the reference equals itself. */
  if (tb_cudart_keeps_reports() || !type_of(type_a) || !type_of(type_b) || !type_of(type_c)) {
    tb_cudart_lacks(tb_cudart_keeps_reports() ? "cuBLAS's kernels, which the subject calls"
                                              : "cuBLAS's GEMM in these types");
    return CUBLAS_STATUS_NOT_SUPPORTED;
  }
  const tb_view d = view_of(c, type_c, CUBLAS_OP_N, ldc, stride_c);
  const tb_reference_problem problem = {m,
                                        n,
                                        k,
                                        view_of(a, type_a, op_a, lda, stride_a),
                                        view_of(b, type_b, op_b, ldb, stride_b),
                                        d,
                                        d,
                                        .alpha = read_scalar(alpha, compute),
                                        .beta = read_scalar(beta, compute)};
  tb_set_error("a size is negative");
  if (m < 0 || n < 0 || k < 0 || count < 0 || check_operand("matrix A", problem.a, m, k, count) ||
      check_operand("matrix B", problem.b, k, n, count) || check_operand("matrix C", d, m, n, count))
    return CUBLAS_STATUS_INVALID_VALUE;
  tb_set_error("out of memory");
  return tb_host_gemm_batched(&problem, count) ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_ALLOC_FAILED;
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m,
                            int n, int k, const void *alpha, const void *a, cudaDataType type_a, int lda,
                            const void *b, cudaDataType type_b, int ldb, const void *beta, void *c,
                            cudaDataType type_c, int ldc, cublasComputeType_t compute,
                            cublasGemmAlgo_t algorithm) {
  return cublasGemmStridedBatchedEx(handle, op_a, op_b, m, n, k, alpha, a, type_a, lda, 0, b, type_b, ldb, 0,
                                    beta, c, type_c, ldc, 0, 1, compute, algorithm);
}

#define TYPED_GEMM(letter, element, bits)                                                                    \
  cublasStatus_t cublas##letter##gemm(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, \
                                      int m, int n, int k, const element *alpha, const element *a, int lda,  \
                                      const element *b, int ldb, const element *beta,                        \
                                      __typeof__(element) *c, int ldc) {                                     \
    return cublasGemmEx(handle, op_a, op_b, m, n, k, alpha, a, CUDA_R_##bits, lda, b, CUDA_R_##bits, ldb,    \
                        beta, c, CUDA_R_##bits, ldc, CUBLAS_COMPUTE_##bits, CUBLAS_GEMM_DEFAULT);            \
  }

TYPED_GEMM(D, double, 64F)
TYPED_GEMM(S, float, 32F)
TYPED_GEMM(H, uint16_t, 16F)
