/* Makes the calls that GEMM programs make, and asserts what CUDA documents of them. With no argument it
 * passes on a GPU too. An argument chooses a way to fail instead. */
#include <cassert>
#include <cooperative_groups.h>
#include <cstdio>
#include <cuda.h>
#include <string>
#include <vector>

#define OK(call) assert((call) == 0)

__constant__ int factor;
__device__ int total = 5;
__managed__ int managed = 3;

struct Offsets {
  char small;
  double large;
};

__global__ void scale(int *values, Offsets offsets) {
  extern __shared__ int staged[];
  staged[threadIdx.x] = values[threadIdx.x];
  __syncthreads();
  values[threadIdx.x] = staged[blockDim.x - 1 - threadIdx.x] * factor + offsets.small + int(offsets.large);
  atomicAdd(&total, managed);
}

__global__ void exchange(int *values) {
  values[blockIdx.x] = blockIdx.x + 1;
  cooperative_groups::this_grid().sync();
  values[2 + blockIdx.x] = values[1 - blockIdx.x];
}

/* The second may start before the first has ended. */
__global__ void produce(int *values) { values[0] = 1; }
__global__ void consume_without_waiting(int *values) { values[1] = values[0]; }

__global__ void racy(int *values) {
  __shared__ int staged[64];
  staged[threadIdx.x] = threadIdx.x;
  values[threadIdx.x] = staged[63 - threadIdx.x];
}

static void ask_about_the_device() {
  int count, shared_bytes;
  cudaDeviceProp device;
  OK(cudaGetDeviceCount(&count));
  OK(cudaGetDeviceProperties(&device, 0));
  OK(cudaDeviceGetAttribute(&shared_bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, 0));
  assert(size_t(shared_bytes) == device.sharedMemPerBlockOptin && device.multiProcessorCount > 0);
  assert(cudaSetDevice(count) == cudaErrorInvalidDevice && cudaPeekAtLastError() == cudaErrorInvalidDevice);
  assert(cudaGetLastError() == cudaErrorInvalidDevice && cudaGetLastError() == cudaSuccess);
  printf("SM%d%d\n", device.major, device.minor);
}

static void launch_in_every_way(int *values) {
  constexpr int COUNT = 3, LARGE = 60000;
  int *host, two = 2, blocks;
  cudaStream_t stream;
  cudaEvent_t start, end;
  OK(cudaMallocHost(&host, sizeof(int[COUNT])));
  OK(cudaStreamCreate(&stream));
  OK(cudaEventCreate(&start) || cudaEventCreate(&end));
  for (int i = 0; i < COUNT; i++) host[i] = i;
  OK(cudaMemcpyToSymbol(factor, &two, sizeof two));
  OK(cudaMemcpyAsync(values, host, sizeof(int[COUNT]), cudaMemcpyHostToDevice, stream));
  assert(managed == 3);

  Offsets offsets = {1, 10};
  scale<<<1, COUNT, LARGE, stream>>>(values, offsets);
  assert(cudaGetLastError() == cudaErrorInvalidValue);
  scale<<<1, 2048, 0, stream>>>(values, offsets);
  assert(cudaGetLastError() != cudaSuccess);
  OK(cudaFuncSetAttribute(scale, cudaFuncAttributeMaxDynamicSharedMemorySize, LARGE));
  OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, scale, COUNT, LARGE));
  assert(blocks >= 1);

  OK(cudaEventRecord(start, stream));
  scale<<<1, COUNT, LARGE, stream>>>(values, offsets);
  const cudaLaunchConfig_t config = {1, COUNT, LARGE, stream};
  OK(cudaLaunchKernelEx(&config, scale, values, offsets));
  void *arguments[] = {&values, &offsets};
  OK(cudaLaunchKernel(scale, 1, COUNT, arguments, LARGE, stream));
  OK(cudaEventRecord(end, stream));
  OK(cudaMemcpyAsync(host, values, sizeof(int[COUNT]), cudaMemcpyDeviceToHost, stream));
  OK(cudaStreamSynchronize(stream));

  float milliseconds;
  int sum;
  OK(cudaEventElapsedTime(&milliseconds, start, end));
  OK(cudaMemcpyFromSymbol(&sum, total, sizeof sum));
  assert(host[0] == 93 && host[1] == 85 && host[2] == 77 && sum == 5 + 3 * COUNT * 3);
  OK(cudaEventDestroy(start) || cudaEventDestroy(end) || cudaStreamDestroy(stream) || cudaFreeHost(host));
}

static void launch_cooperatively(int *values) {
  void *arguments[] = {&values};
  int host[4];
  OK(cudaLaunchCooperativeKernel(exchange, 2, 1, arguments));
  OK(cudaMemcpy(host, values, sizeof host, cudaMemcpyDeviceToHost));
  assert(host[2] == 2 && host[3] == 1);
}

static void launch_programmatically(int *values, bool host_waits) {
  cudaLaunchAttribute overlap = {cudaLaunchAttributeProgrammaticStreamSerialization};
  overlap.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config = {1, 1, 0, nullptr, &overlap, 1};
  produce<<<1, 1>>>(values);
  if (host_waits) OK(cudaDeviceSynchronize());
  OK(cudaLaunchKernelEx(&config, consume_without_waiting, values));
}

static void move_memory(int *values) {
  std::vector<char> host(6);
  cudaPointerAttributes attributes;
  OK(cudaMemset(values, 1, 256));
  OK(cudaMemset2D(values, 16, 7, 1, 2));
  OK(cudaMemcpy2D(host.data(), 2, values, 16, 2, 3, cudaMemcpyDeviceToHost));
  assert((host == std::vector<char>{7, 1, 7, 1, 1, 1}));
  OK(cudaPointerGetAttributes(&attributes, values + 1));
  assert(attributes.type == cudaMemoryTypeDevice);
  host.resize(8 << 20);
  assert(cudaMemcpy(values, host.data(), host.size(), cudaMemcpyHostToDevice) == cudaErrorInvalidValue);
  assert(cudaFree(host.data()) == cudaErrorInvalidValue);
  void *huge;
  assert(cudaMalloc(&huge, size_t(1) << 60) == cudaErrorMemoryAllocation);
  cudaGetLastError();
}

template <class Call> static Call *driver(const char *name) {
  void *call = nullptr;
#if CUDART_VERSION >= 12050
  OK(cudaGetDriverEntryPointByVersion(name, &call, 12000, cudaEnableDefault));
#else
  OK(cudaGetDriverEntryPoint(name, &call, cudaEnableDefault));
#endif
  return (Call *)call;
}
#define DRIVER(name) driver<decltype(name)>(#name)

static void run_ptx_through_the_driver(int *values) {
  static const char ptx[] = ".version 7.0\n.target sm_70\n.address_size 64\n"
                            ".visible .entry put(.param .u64 to) { .reg .u64 %a; ld.param.u64 %a, [to];\n"
                            "cvta.to.global.u64 %a, %a; st.global.u32 [%a], 42; ret; }\n";
  CUmodule module;
  CUfunction put;
  void *arguments[] = {&values};
  int value;
  OK(DRIVER(cuModuleLoadData)(&module, ptx));
  assert(DRIVER(cuModuleGetFunction)(&put, module, "absent") == CUDA_ERROR_NOT_FOUND);
  OK(DRIVER(cuModuleGetFunction)(&put, module, "put"));
  OK(DRIVER(cuLaunchKernel)(put, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
  OK(cudaDeviceSynchronize() || cudaMemcpy(&value, values, sizeof value, cudaMemcpyDeviceToHost));
  assert(value == 42);
  OK(DRIVER(cuModuleUnload)(module));
}

int main(int argc, char **argv) {
  const std::string failure = argc > 1 ? argv[1] : "";
  int *values;
  cudaGraph_t graph;
  OK(cudaMalloc(&values, 256));
  /* These ignore their errors, as careless programs do. */
  if (failure == "--race") racy<<<1, 64>>>(values);
  if (failure == "--pdl" || failure == "--pdl-after-wait")
    launch_programmatically(values, failure != "--pdl");
  if (failure == "--graph") cudaGraphCreate(&graph, 0);
  if (!failure.empty()) return failure == "--status" ? 7 : 0;
  ask_about_the_device();
  launch_in_every_way(values);
  launch_cooperatively(values);
  move_memory(values);
  run_ptx_through_the_driver(values);
  OK(cudaFree(values));
}
