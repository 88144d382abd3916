/* Launches whose faults lie between blocks or kernels. The first argument names a test, and a second one
 * plants its fault. Without that, each is correct. */
#include <cassert>
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda/ptx>
#include <string>

namespace cg = cooperative_groups;

__managed__ float values[1024];
__managed__ int flag;

/* Its 96 values are all live at once. */
__global__ void hold_many_registers(volatile float *from) {
  float held[96];
  for (float &x : held) x = from[threadIdx.x];
  for (float x : held) from[threadIdx.x] = x;
}

__global__ void sum_grid() {
  const auto tile = cg::tiled_partition<64>(cg::this_thread_block());
  const float sum = cg::reduce(tile, 1.0f, cg::plus<float>());
  if (threadIdx.x == 0) values[blockIdx.x] = sum;
  cg::this_grid().sync();
  if (threadIdx.x + blockIdx.x == 0) values[2] = values[0] + values[1];
}

__global__ void hand_over(bool non_coherent) {
  if (blockIdx.x == 0) {
    values[0] = 7;
    __threadfence();
    atomicExch(&flag, 1);
    return;
  }
  while (!__ldcv(&flag)) {
  }
  __threadfence();
  values[1] = non_coherent ? __ldg(values) : __ldcg(values);
}

__global__ __cluster_dims__(2) void send_to_peer(bool leaves_early) {
  namespace ptx = cuda::ptx;
  __shared__ __align__(16) float data[4];
  __shared__ uint64_t full;
  const cg::cluster_group cluster = cg::this_cluster();
  ptx::mbarrier_init(&full, 1);
  for (float &x : data) x = float(blockIdx.x);
  ptx::fence_proxy_async();
  cluster.sync();
  if (blockIdx.x == 1) {
    ptx::cp_async_bulk(ptx::space_cluster, ptx::space_shared, cluster.map_shared_rank(data, 0), data,
                       sizeof data, cluster.map_shared_rank(&full, 0));
  } else {
    ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cluster, ptx::space_shared, &full,
                                   sizeof data);
    while (!ptx::mbarrier_try_wait_parity(ptx::sem_acquire, ptx::scope_cluster, &full, 0)) {
    }
    values[0] = data[3];
  }
  if (!leaves_early) cluster.sync();
}

/* The first of three writes a value, and the last reads it before its own wait. */
__global__ void link_of_chain(int link, bool triggers_early) {
  if (link == 2) values[1] = values[0];
  if (triggers_early) cudaTriggerProgrammaticLaunchCompletion();
  cudaGridDependencySynchronize();
  if (link == 0) values[0] = 7;
}

static void launch_chain(bool triggers_early) {
  cudaLaunchAttribute attribute = {cudaLaunchAttributeProgrammaticStreamSerialization};
  attribute.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config = {1, 1, 0, nullptr, &attribute, 1};
  for (int link = 0; link < 3; link++) cudaLaunchKernelEx(&config, link_of_chain, link, triggers_early);
}

int main(int count, char **words) {
  const std::string test = words[1];
  const bool fault = count > 2;
  if (test == "registers") hold_many_registers<<<1, fault ? 1024 : 256>>>(values);
  if (test == "grid" && fault) sum_grid<<<2, 64>>>();
  if (test == "grid" && !fault) cudaLaunchCooperativeKernel((void *)sum_grid, 2, 64, nullptr);
  if (test == "ldg") hand_over<<<2, 1>>>(fault);
  if (test == "peer") send_to_peer<<<2, 1>>>(fault);
  if (test == "chain") launch_chain(fault);
  if (cudaGetLastError() != cudaSuccess) return 2;
  cudaDeviceSynchronize();
  assert(test != "grid" || values[2] == 128);
  assert((test != "ldg" && test != "chain") || values[1] == 7);
  assert(test != "peer" || values[0] == 1);
}
