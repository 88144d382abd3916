// An ordinary cuBLAS program, which knows nothing of tilebed. It makes every form of GEMM call in the types
// that its argument names, or in all, and prints each status and a checksum of the result. The data is small
// whole numbers, so any correct library prints the same.
#include <cublas_v2.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>
#include <cstdio>
#include <cstring>
#include <vector>

namespace {

const int M = 70, N = 33, K = 52, LD = 76, COUNT = 3;
const long long STRIDE = LD * LD;
const cublasOperation_t NO = CUBLAS_OP_N, TRANSPOSE = CUBLAS_OP_T;

cublasHandle_t handle;
cudaStream_t stream;

template <class T> T *on_device(const std::vector<T> &values) {
  T *memory = nullptr;
  cudaMalloc(&memory, values.size() * sizeof(T));
  cudaMemcpy(memory, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice);
  return memory;
}

// A batch of matrices whose elements are `parts` numbers of the type Real.
template <class Real> struct Batch {
  std::vector<Real> values;
  void *data;
  void **pointers;

  Batch(int parts, uint32_t seed) : values(COUNT * STRIDE * parts) {
    for (Real &value : values) value = Real(float(int((seed = seed * 1664525 + 1013904223) >> 24) % 3 - 1));
    Real *first = on_device(values);
    data = first;
    pointers = on_device<void *>({first, first + 2 * STRIDE * parts, first + STRIDE * parts});
    cudaDeviceSynchronize();
  }

  // Reads the result in the stream's order, and puts the first values back.
  void report(const char *type, const char *call, cublasStatus_t status) {
    std::vector<Real> result(values.size());
    cudaMemcpyAsync(result.data(), data, result.size() * sizeof(Real), cudaMemcpyDeviceToHost, stream);
    cudaMemcpyAsync(data, values.data(), values.size() * sizeof(Real), cudaMemcpyHostToDevice, stream);
    const cudaError_t error = cudaStreamSynchronize(stream);
    uint64_t sum = 0;
    for (Real value : result) sum = sum * 1000003 + uint64_t(int64_t(float(value) * 16));
    printf("%s %s: status %d, error %d, checksum %llx\n", type, call, status, error, (unsigned long long)sum);
  }
};

#define REPORT(call, ...) c.report(type, #call, call(handle, __VA_ARGS__))

template <class Input, class Output, class Scalar>
void any_types(const char *type, int parts, cudaDataType input, cudaDataType output,
               cublasComputeType_t compute) {
  Batch<Input> a(parts, 1), b(parts, 2);
  Batch<Output> c(parts, 3);
  const std::vector<Scalar> scalars = {Scalar(2), Scalar(1), Scalar(-1), Scalar(2)};
  const Scalar *alpha = &scalars[0], *beta = &scalars[2];
  const auto gemm = [&](int ld, const Scalar *alpha_at, const Scalar *beta_at) {
    return cublasGemmEx(handle, TRANSPOSE, NO, M, N, K, alpha_at, a.data, input, ld, b.data, input, LD,
                        beta_at, c.data, output, LD, compute, CUBLAS_GEMM_DEFAULT);
  };
  c.report(type, "cublasGemmEx", gemm(LD, alpha, beta));
  c.report(type, "with too short an ld", gemm(K - 4, alpha, beta));
  c.report(type, "with an ld of 0", gemm(0, alpha, beta));
  REPORT(cublasGemmBatchedEx, TRANSPOSE, NO, M, N, K, alpha, a.pointers, input, LD, b.pointers, input, LD,
         beta, c.pointers, output, LD, COUNT, compute, CUBLAS_GEMM_DEFAULT);
  REPORT(cublasGemmStridedBatchedEx_64, TRANSPOSE, NO, M, N, K, alpha, a.data, input, LD, 0, b.data, input,
         LD, STRIDE, beta, c.data, output, LD, STRIDE, COUNT, compute, CUBLAS_GEMM_DEFAULT);

  const Scalar *device_scalars = on_device(scalars);
  cudaDeviceSynchronize();
  cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE);
  c.report(type, "with scalars on the device", gemm(LD, device_scalars, device_scalars + 2));
  cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_HOST);

  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cublasSetWorkspace(handle, on_device(std::vector<char>(4 << 20)), 4 << 20);
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  const cublasStatus_t status = gemm(LD, alpha, beta);
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&executable, graph);
  for (int launch = 0; launch < 2; launch++) cudaGraphLaunch(executable, stream);
  c.report(type, "twice from a graph", status);
}

template <class Real, class T, class Single, class Wide, class Array, class Strided>
void typed(const char *type, Single single, Wide wide, Array array, Strided strided) {
  const int parts = sizeof(T) / sizeof(Real);
  Batch<Real> a(parts, 4), b(parts, 5), c(parts, 6);
  alignas(16) const Real scalars[] = {Real(2), Real(1), Real(-1), Real(2)};
  const T *alpha = (const T *)&scalars[0], *beta = (const T *)&scalars[2];
  T *x = (T *)a.data, *y = (T *)b.data, *z = (T *)c.data;
  REPORT(single, TRANSPOSE, NO, M, N, K, alpha, x, LD, y, LD, beta, z, LD);
  REPORT(single, TRANSPOSE, NO, -1, N, K, alpha, x, LD, y, LD, beta, z, LD);
  REPORT(wide, CUBLAS_OP_C, NO, M, N, K, alpha, x, LD, y, LD, beta, z, LD);
  REPORT(array, TRANSPOSE, NO, M, N, K, alpha, (T **)a.pointers, LD, (T **)b.pointers, LD, beta,
         (T **)c.pointers, LD, COUNT);
  REPORT(strided, TRANSPOSE, NO, M, N, K, alpha, x, LD, STRIDE, y, LD, STRIDE, beta, z, LD, STRIDE, COUNT);
}

#define TYPED(type, Real, T, L)                                                     \
  typed<Real, T>(type, cublas##L##gemm, cublas##L##gemm_64, cublas##L##gemmBatched, \
                 cublas##L##gemmStridedBatched)

} // namespace

int main(int argc, char **argv) {
  if (cublasCreate(&handle) || cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking)) return 1;
  cublasSetStream(handle, stream);
  const auto wanted = [&](const char *type) { return argc < 2 || strcmp(argv[1], type) == 0; };
  if (wanted("half")) {
    any_types<__half, float, float>("half", 1, CUDA_R_16F, CUDA_R_32F, CUBLAS_COMPUTE_32F);
    TYPED("half", __half, __half, H);
  }
  if (wanted("bf16"))
    any_types<__nv_bfloat16, __nv_bfloat16, float>("bf16", 1, CUDA_R_16BF, CUDA_R_16BF, CUBLAS_COMPUTE_32F);
  if (wanted("s8")) any_types<int8_t, int32_t, int32_t>("s8", 1, CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I);
  if (wanted("s")) {
    any_types<float, float, float>("s", 1, CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F);
    TYPED("s", float, float, S);
  }
  if (wanted("d")) {
    any_types<double, double, double>("d", 1, CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F);
    TYPED("d", double, double, D);
  }
  if (wanted("c")) {
    any_types<float, float, float>("c", 2, CUDA_C_32F, CUDA_C_32F, CUBLAS_COMPUTE_32F);
    TYPED("c", float, cuComplex, C);
  }
  if (wanted("z")) {
    any_types<double, double, double>("z", 2, CUDA_C_64F, CUDA_C_64F, CUBLAS_COMPUTE_64F);
    TYPED("z", double, cuDoubleComplex, Z);
  }
  return cublasDestroy(handle);
}
