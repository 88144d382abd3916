/* An f16 GEMM for SM90. One warp loads by TMA and a warpgroup multiplies by wgmma. The two blocks of a
 * cluster each load half of B's tile, and multicast it. D leaves by TMA. */
#define HAZARDS(X)                                                                                      \
  X(no_sync_after_init), X(block_sync_after_init), X(expects_too_few_bytes), X(expects_too_many_bytes), \
      X(no_wait_for_full), X(parity_never_flips), X(no_wait_for_empty), X(releases_before_wgmma_ends),  \
      X(releases_own_block_only), X(no_wgmma_fence), X(no_last_wgmma_wait), X(no_proxy_fence),          \
      X(no_barrier_before_store), X(no_wait_for_store), X(no_sync_before_exit)
#include "subjects.cuh"

#include <cuda.h>

constexpr int TILE_M = 64, TILE_N = 32, TILE_K = 64, STAGES = 2, CLUSTER = 2, CONSUMERS = 128;

struct Shared {
  struct {
    uint16_t a[TILE_M][TILE_K], b[TILE_N][TILE_K];
  } stages[STAGES];
  float d[TILE_M][TILE_N];
  uint64_t full[STAGES], empty[STAGES];
};

#define PTX(text) asm volatile(text ::: "memory")

__device__ unsigned address(const void *pointer) { return __cvta_generic_to_shared(pointer); }

__device__ void cluster_sync() { PTX("barrier.cluster.arrive;\nbarrier.cluster.wait;"); }

__device__ void init(uint64_t *barrier, int count) {
  asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(address(barrier)), "r"(count) : "memory");
}

__device__ void expect(uint64_t *barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(address(barrier)), "r"(bytes)
               : "memory");
}

__device__ void arrive(uint64_t *barrier, int block) {
  asm volatile("{ .reg .b32 remote; mapa.shared::cluster.u32 remote, %0, %1;\n"
               "mbarrier.arrive.release.cluster.shared::cluster.b64 _, [remote]; }" ::"r"(address(barrier)),
               "r"(block)
               : "memory");
}

__device__ void wait(uint64_t *barrier, int parity) {
  asm volatile(
      "{ .reg .pred done;\nagain: mbarrier.try_wait.parity.acquire.cluster.shared.b64 done, [%0], %1;\n"
      "@!done bra again; }" ::"r"(address(barrier)),
      "r"(parity)
      : "memory");
}

/* `blocks` has a bit for each block of the cluster that gets the box. */
__device__ void tma_load(void *to, const CUtensorMap *map, int x, int y, uint64_t *barrier, uint16_t blocks) {
  asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
               ".multicast::cluster [%0], [%1, {%2, %3}], [%4], %5;" ::"r"(address(to)),
               "l"(map), "r"(x), "r"(y), "r"(address(barrier)), "h"(blocks)
               : "memory");
}

__device__ void tma_store(const CUtensorMap *map, int x, int y, const void *from) {
  asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];" ::"l"(map),
               "r"(x), "r"(y), "r"(address(from))
               : "memory");
}

/* Rows of 128 bytes, swizzled, in groups of 1024 bytes. */
__device__ uint64_t descriptor(const void *tile) {
  return (address(tile) & 0x3ffff) >> 4 | 1ull << 16 | (1024ull >> 4) << 32 | 1ull << 62;
}

#define FOUR(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])

__device__ void wgmma(float *sums, const void *a, const void *b) {
  asm volatile("wgmma.mma_async.sync.aligned.m64n32k16.f32.f16.f16 {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, "
               "%10, %11, %12, %13, %14, %15}, %16, %17, 1, 1, 1, 0, 0;"
               : FOUR(0), FOUR(4), FOUR(8), FOUR(12)
               : "l"(descriptor(a)), "l"(descriptor(b))
               : "memory");
}

/* These two name the sums, so that the compiler moves no use of them across. */
__device__ void wgmma_fence(float *sums) {
  asm volatile("wgmma.fence.sync.aligned;" : FOUR(0), FOUR(4), FOUR(8), FOUR(12)::"memory");
}

__device__ void wgmma_wait(float *sums) {
  asm volatile("wgmma.wait_group.sync.aligned 0;" : FOUR(0), FOUR(4), FOUR(8), FOUR(12)::"memory");
}

template <Hazard H>
__device__ void produce(Shared &shared, const CUtensorMap *a, const CUtensorMap *b, int k_tiles) {
  const int rank = blockIdx.x % CLUSTER, b_row = rank * TILE_N / CLUSTER;
  for (int k_tile = 0; k_tile < k_tiles; k_tile++) {
    const int index = k_tile % STAGES, x = k_tile * TILE_K;
    auto &stage = shared.stages[index];
    uint64_t *full = &shared.full[index];
    if (k_tile >= STAGES && H != no_wait_for_empty)
      wait(&shared.empty[index], (k_tile / STAGES - 1) % 2); // @wait
    const int bytes = H == expects_too_few_bytes    ? sizeof stage.a
                      : H == expects_too_many_bytes ? 2 * sizeof stage
                                                    : sizeof stage;
    expect(full, bytes);                                                                   // @produce
    tma_load(stage.a, a, x, blockIdx.x * TILE_M, full, 1 << rank);                         // @produce
    tma_load(stage.b[b_row], b, x, blockIdx.y * TILE_N + b_row, full, (1 << CLUSTER) - 1); // @produce
  }
}

template <Hazard H> __device__ void release(uint64_t *empty) {
  __syncwarp();
  for (int block = 0; block < CLUSTER && threadIdx.x % 32 == 0; block++)
    if (H != releases_own_block_only || block == blockIdx.x % CLUSTER) arrive(empty, block); // @release
  __syncwarp();
}

template <Hazard H> __device__ void consume(Shared &shared, const CUtensorMap *d, int k_tiles) {
  float sums[16] = {};
  for (int k_tile = 0; k_tile < k_tiles; k_tile++) {
    const int index = k_tile % STAGES, parity = H == parity_never_flips ? 0 : k_tile / STAGES % 2;
    const auto &stage = shared.stages[index];
    if (H != no_wait_for_full) wait(&shared.full[index], parity); // @wait
    if (H != no_wgmma_fence) wgmma_fence(sums);
#pragma unroll
    for (int step = 0; step < TILE_K; step += 16) wgmma(sums, &stage.a[0][step], &stage.b[0][step]); // @wgmma
    PTX("wgmma.commit_group.sync.aligned;");
    if (H == no_last_wgmma_wait && k_tile == k_tiles - 1) break;
    if (H == releases_before_wgmma_ends) release<H>(&shared.empty[index]);
    wgmma_wait(sums);
    if (H != releases_before_wgmma_ends) release<H>(&shared.empty[index]);
  }

  const int row = threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4, column = threadIdx.x % 4 * 2;
#pragma unroll
  for (int i = 0; i < 16; i++)
    shared.d[row + (i & 2) * 4][column + i / 4 * 8 + i % 2] = sums[i]; // @stage_sums
  if (H != no_proxy_fence) PTX("fence.proxy.async.shared::cta;");
  if (H != no_barrier_before_store) PTX("bar.sync 1, 128;");
  if (threadIdx.x != 0) return;
  tma_store(d, blockIdx.y * TILE_N, blockIdx.x * TILE_M, shared.d); // @store
  PTX("cp.async.bulk.commit_group;");
  if (H != no_wait_for_store) PTX("cp.async.bulk.wait_group 0;");
}

template <Hazard H>
__global__ void multiply(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b,
                         const __grid_constant__ CUtensorMap d, int k_tiles) {
  __shared__ __align__(1024) Shared shared;
  for (int i = 0; i < STAGES && threadIdx.x == 0; i++) {
    init(&shared.full[i], 1);
    init(&shared.empty[i], CONSUMERS / 32 * (H == releases_own_block_only ? 1 : CLUSTER));
  }
  PTX("fence.mbarrier_init.release.cluster;");
  if (H == block_sync_after_init) __syncthreads();
  if (H != no_sync_after_init && H != block_sync_after_init) cluster_sync();

  if (threadIdx.x < CONSUMERS) consume<H>(shared, &d, k_tiles);
  if (threadIdx.x == CONSUMERS) produce<H>(shared, &a, &b, k_tiles);
  if (H != no_sync_before_exit) cluster_sync();
}

static CUtensorMap tensor_map(const void *data, bool is_d, int64_t rows, int64_t columns, int box_rows) {
  const cuuint64_t extents[] = {(cuuint64_t)columns, (cuuint64_t)rows}, pitch = columns * (is_d ? 4 : 2);
  const cuuint32_t box[] = {cuuint32_t(is_d ? TILE_N : TILE_K), (cuuint32_t)box_rows}, steps[] = {1, 1};
  CUtensorMap map = {};
  cuTensorMapEncodeTiled(&map, is_d ? CU_TENSOR_MAP_DATA_TYPE_FLOAT32 : CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 2,
                         (void *)data, extents, &pitch, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
                         is_d ? CU_TENSOR_MAP_SWIZZLE_NONE : CU_TENSOR_MAP_SWIZZLE_128B,
                         CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  return map;
}

template <Hazard H> void launch(const tilebed_problem &p, cudaStream_t stream) {
  cudaLaunchAttribute cluster = {cudaLaunchAttributeClusterDimension};
  cluster.val.clusterDim = {CLUSTER, 1, 1};
  const dim3 grid((p.m + CLUSTER * TILE_M - 1) / (CLUSTER * TILE_M) * CLUSTER, (p.n + TILE_N - 1) / TILE_N);
  const cudaLaunchConfig_t config = {grid, CONSUMERS + 32, 0, stream, &cluster, 1};
  cudaLaunchKernelEx(&config, multiply<H>, tensor_map(p.a.data, false, p.m, p.k, TILE_M),
                     tensor_map(p.b.data, false, p.n, p.k, TILE_N / CLUSTER),
                     tensor_map(p.d.data, true, p.m, p.n, TILE_M), int(p.k + TILE_K - 1) / TILE_K);
}

static void declare_domain(tilebed_subject &subject) {
  subject.a = TILEBED_F16, subject.d = TILEBED_F32, subject.alignment = 16, subject.stages = STAGES;
  subject.n_multiple = 4, subject.k_multiple = 8;
  subject.tile_m = TILE_M, subject.tile_n = TILE_N, subject.tile_k = TILE_K;
}

DECLARE_SUBJECTS;
