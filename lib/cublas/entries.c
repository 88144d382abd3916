/* cuBLAS's functions, each for every type and for 32-bit and 64-bit sizes. */
#include "cublas/call.h"

// NOLINTBEGIN(bugprone-macro-parentheses, readability-non-const-parameter): cuBLAS fixes these prototypes
/* clang-format off */

/* `description` initialises a tb_cublas_call, and the rest are the function's own arguments. */
#define UNWRAP(...) __VA_ARGS__
#define ENTRY(name, parameters, description, ...)                                   \
  TILEBED_API cublasStatus_t name parameters;                                       \
  cublasStatus_t name parameters {                                                  \
    tb_cublas_call call = {.function = #name, .handle = handle, UNWRAP description}; \
    cublasStatus_t status;                                                          \
    return tb_cublas_take(&call, &status) ? status : TB_CUBLAS_NEXT(name, handle, __VA_ARGS__); \
  }

#define TYPES_H .a_type = CUDA_R_16F, .b_type = CUDA_R_16F, .c_type = CUDA_R_16F, .compute = CUBLAS_COMPUTE_16F
#define TYPES_S .a_type = CUDA_R_32F, .b_type = CUDA_R_32F, .c_type = CUDA_R_32F, .compute = CUBLAS_COMPUTE_32F
#define TYPES_D .a_type = CUDA_R_64F, .b_type = CUDA_R_64F, .c_type = CUDA_R_64F, .compute = CUBLAS_COMPUTE_64F
#define TYPES_C .a_type = CUDA_C_32F, .b_type = CUDA_C_32F, .c_type = CUDA_C_32F, .compute = CUBLAS_COMPUTE_32F
#define TYPES_Z .a_type = CUDA_C_64F, .b_type = CUDA_C_64F, .c_type = CUDA_C_64F, .compute = CUBLAS_COMPUTE_64F
#define TYPED(L) TYPES_##L, .algorithm = CUBLAS_GEMM_DEFAULT
#define GIVEN_TYPES(computed_in, chosen) \
  .a_type = a_type, .b_type = b_type, .c_type = c_type, .compute = computed_in, .algorithm = chosen

/* ---- GEMM ---- */

#define SHAPE(I) cublasHandle_t handle, cublasOperation_t ta, cublasOperation_t tb, I m, I n, I k
#define PRODUCT(a_stride, b_stride, c_stride)                                                         \
  .blas = {.trans_a = (int)ta, .trans_b = (int)tb, .m = m, .n = n, .k = k, .a = {a, lda, a_stride},   \
           .b = {b, ldb, b_stride}, .c = {c, ldc, c_stride}, .alpha = alpha, .beta = beta}
#define ARRAY PRODUCT(0, 0, 0), .batch = {TILEBED_ARRAY, count, NULL}
#define STRIDED PRODUCT(sa, sb, sc), .batch = {TILEBED_STRIDED, count, NULL}

#define GEMMS(L, T, I, V2, WIDE)                                                                                  \
  ENTRY(cublas##L##gemm##V2##WIDE,                                                                                \
        (SHAPE(I), const T *alpha, const T *a, I lda, const T *b, I ldb, const T *beta, T *c, I ldc),             \
        (TYPED(L), PRODUCT(0, 0, 0)), ta, tb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc)                       \
  ENTRY(cublas##L##gemmBatched##WIDE,                                                                             \
        (SHAPE(I), const T *alpha, const T *const a[], I lda, const T *const b[], I ldb, const T *beta,           \
         T *const c[], I ldc, I count),                                                                           \
        (TYPED(L), ARRAY), ta, tb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, count)                           \
  ENTRY(cublas##L##gemmStridedBatched##WIDE,                                                                      \
        (SHAPE(I), const T *alpha, const T *a, I lda, long long sa, const T *b, I ldb, long long sb,              \
         const T *beta, T *c, I ldc, long long sc, I count),                                                      \
        (TYPED(L), STRIDED), ta, tb, m, n, k, alpha, a, lda, sa, b, ldb, sb, beta, c, ldc, sc, count)

/* SgemmEx and CgemmEx. */
#define GEMM_EX(L, T, I, WIDE)                                                                                    \
  ENTRY(cublas##L##gemmEx##WIDE,                                                                                  \
        (SHAPE(I), const T *alpha, const void *a, cudaDataType a_type, I lda, const void *b, cudaDataType b_type, \
         I ldb, const T *beta, void *c, cudaDataType c_type, I ldc),                                              \
        (GIVEN_TYPES(CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT), PRODUCT(0, 0, 0)),                                 \
        ta, tb, m, n, k, alpha, a, a_type, lda, b, b_type, ldb, beta, c, c_type, ldc)

#define GEMMS_OF_ANY_TYPE(I, WIDE)                                                                                \
  ENTRY(cublasGemmEx##WIDE,                                                                                       \
        (SHAPE(I), const void *alpha, const void *a, cudaDataType a_type, I lda, const void *b,                   \
         cudaDataType b_type, I ldb, const void *beta, void *c, cudaDataType c_type, I ldc,                       \
         cublasComputeType_t compute, cublasGemmAlgo_t algorithm),                                                \
        (GIVEN_TYPES(compute, algorithm), PRODUCT(0, 0, 0)),                                                      \
        ta, tb, m, n, k, alpha, a, a_type, lda, b, b_type, ldb, beta, c, c_type, ldc, compute, algorithm)         \
  ENTRY(cublasGemmBatchedEx##WIDE,                                                                                \
        (SHAPE(I), const void *alpha, const void *const a[], cudaDataType a_type, I lda, const void *const b[],   \
         cudaDataType b_type, I ldb, const void *beta, void *const c[], cudaDataType c_type, I ldc, I count,      \
         cublasComputeType_t compute, cublasGemmAlgo_t algorithm),                                                \
        (GIVEN_TYPES(compute, algorithm), ARRAY),                                                                 \
        ta, tb, m, n, k, alpha, a, a_type, lda, b, b_type, ldb, beta, c, c_type, ldc, count, compute, algorithm)  \
  ENTRY(cublasGemmStridedBatchedEx##WIDE,                                                                         \
        (SHAPE(I), const void *alpha, const void *a, cudaDataType a_type, I lda, long long sa, const void *b,     \
         cudaDataType b_type, I ldb, long long sb, const void *beta, void *c, cudaDataType c_type, I ldc,         \
         long long sc, I count, cublasComputeType_t compute, cublasGemmAlgo_t algorithm),                         \
        (GIVEN_TYPES(compute, algorithm), STRIDED),                                                               \
        ta, tb, m, n, k, alpha, a, a_type, lda, sa, b, b_type, ldb, sb, beta, c, c_type, ldc, sc, count, compute, \
        algorithm)

/* ---- The other routines. A Hermitian one's real scalars have the type R. ---- */

#define UPDATE(I) cublasHandle_t handle, cublasFillMode_t fill, cublasOperation_t trans, I n, I k
#define UPDATE_FIELDS(ROUTINE)                                                                             \
  .routine = ROUTINE, .triangle = (int)fill, .trans_a = (int)trans, .n = n, .k = k, .a = {a, lda, 0},      \
  .c = {c, ldc, 0}, .alpha = alpha, .beta = beta
#define SIDED cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t fill
#define SIDED_FIELDS(ROUTINE)                                                                              \
  .routine = ROUTINE, .side = (int)side, .triangle = (int)fill, .m = m, .n = n, .a = {a, lda, 0},          \
  .b = {b, ldb, 0}, .c = {c, ldc, 0}, .alpha = alpha

/* `sy` and SY are those letters, or he and HE. */
#define SYMMETRIC_ROUTINES(L, sy, SY, T, R, I, WIDE)                                                              \
  ENTRY(cublas##L##sy##rk_v2##WIDE, (UPDATE(I), const R *alpha, const T *a, I lda, const R *beta, T *c, I ldc),   \
        (TYPED(L), .blas = {UPDATE_FIELDS(TILEBED_##SY##RK)}), fill, trans, n, k, alpha, a, lda, beta, c, ldc)    \
  ENTRY(cublas##L##sy##r2k_v2##WIDE,                                                                              \
        (UPDATE(I), const T *alpha, const T *a, I lda, const T *b, I ldb, const R *beta, T *c, I ldc),            \
        (TYPED(L), .blas = {UPDATE_FIELDS(TILEBED_##SY##R2K), .b = {b, ldb, 0}}),                                 \
        fill, trans, n, k, alpha, a, lda, b, ldb, beta, c, ldc)                                                   \
  ENTRY(cublas##L##sy##mm_v2##WIDE,                                                                               \
        (SIDED, I m, I n, const T *alpha, const T *a, I lda, const T *b, I ldb, const T *beta, T *c, I ldc),      \
        (TYPED(L), .blas = {SIDED_FIELDS(TILEBED_##SY##MM), .beta = beta}),                                       \
        side, fill, m, n, alpha, a, lda, b, ldb, beta, c, ldc)

#define ROUTINES(L, T, I, WIDE)                                                                                   \
  GEMMS(L, T, I, _v2, WIDE)                                                                                       \
  SYMMETRIC_ROUTINES(L, sy, SY, T, T, I, WIDE)                                                                    \
  ENTRY(cublas##L##trmm_v2##WIDE,                                                                                 \
        (SIDED, cublasOperation_t trans, cublasDiagType_t diagonal, I m, I n, const T *alpha, const T *a, I lda,  \
         const T *b, I ldb, T *c, I ldc),                                                                         \
        (TYPED(L), .blas = {SIDED_FIELDS(TILEBED_TRMM), .trans_a = (int)trans, .diagonal = (int)diagonal}),       \
        side, fill, trans, diagonal, m, n, alpha, a, lda, b, ldb, c, ldc)

/* cuBLAS declares its f16 functions only for C++. */
#define ALL_ENTRIES(I, WIDE)                                       \
  GEMMS(H, void, I, , WIDE)                                        \
  ROUTINES(S, float, I, WIDE)                                      \
  ROUTINES(D, double, I, WIDE)                                     \
  ROUTINES(C, cuComplex, I, WIDE)                                  \
  ROUTINES(Z, cuDoubleComplex, I, WIDE)                            \
  SYMMETRIC_ROUTINES(C, he, HE, cuComplex, float, I, WIDE)         \
  SYMMETRIC_ROUTINES(Z, he, HE, cuDoubleComplex, double, I, WIDE)  \
  GEMM_EX(S, float, I, WIDE)                                       \
  GEMM_EX(C, cuComplex, I, WIDE)                                   \
  GEMMS_OF_ANY_TYPE(I, WIDE)

ALL_ENTRIES(int, )
ALL_ENTRIES(int64_t, _64)

/* clang-format on */
// NOLINTEND(bugprone-macro-parentheses, readability-non-const-parameter)
