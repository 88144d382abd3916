/* An SGEMM whose k is split among blocks. A warp sums one element's slice, and the block that finishes last
 * adds the slices up. */
#define HAZARDS(X)                                                                         \
  X(no_syncwarp), X(lanes_outside_the_mask), X(plain_add_to_d), X(zeroes_d_in_the_kernel), \
      X(no_threadfence), X(no_barrier_before_ticket), X(no_barrier_after_ticket), X(misaligned_vector_load)
#include "subjects.cuh"

constexpr int WARPS = 4, SLICES = 2;

template <Hazard H> __device__ float sum_slice(int k, const float *row, const float *column) {
  __shared__ float lanes[WARPS][32];
  const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  float sum = 0;
  for (int i = 2 * (blockIdx.z * 32 + lane); i < k; i += 2 * SLICES * 32) {
    float2 pair = {};
    if (H == misaligned_vector_load && i + 1 < k)
      pair = *(const float2 *)(row + i); // @vector
    else
      pair = {row[i], i + 1 < k ? row[i + 1] : 0};
    sum += pair.x * column[i] + (i + 1 < k ? pair.y * column[i + 1] : 0);
  }
  lanes[warp][lane] = sum; // @lane_store
  if (H != no_syncwarp) __syncwarp();
  if (lane >= 16) return 0;
  sum += lanes[warp][lane + 16]; // @lane_load
  for (int distance = 8; distance; distance /= 2)
    sum += __shfl_down_sync(H == lanes_outside_the_mask ? 0xff : 0xffff, sum, distance, 16); // @shuffle
  return sum;
}

template <Hazard H>
__global__ void multiply(int m, int n, int k, const float *a, const float *b, float *d, float *slices,
                         int *tickets) {
  const int column = blockIdx.x * WARPS + threadIdx.x / 32, element = blockIdx.y * n + column;
  const bool has_sum = threadIdx.x % 32 == 0;
  if (H == zeroes_d_in_the_kernel && has_sum && blockIdx.z == 0) d[element] = 0; // @zero
  const float sum = sum_slice<H>(k, a + blockIdx.y * k, b + column * k);
  if (H == zeroes_d_in_the_kernel && has_sum) atomicAdd(d + element, sum); // @atomic
  if (H == plain_add_to_d && has_sum) d[element] += sum;                   // @add
  if (H == zeroes_d_in_the_kernel || H == plain_add_to_d) return;

  __shared__ bool is_last;
  if (has_sum) slices[blockIdx.z * m * n + element] = sum; // @slice_store
  if (H != no_barrier_before_ticket) __syncthreads();
  if (threadIdx.x == 0) {
    if (H != no_threadfence) __threadfence();
    const int ticket = atomicAdd(tickets + element, 1);
    if (H != no_threadfence) __threadfence();
    is_last = ticket == SLICES - 1; // @last_store
  }
  if (H != no_barrier_after_ticket) __syncthreads();
  if (!is_last || !has_sum) return;                       // @last_load
  d[element] = slices[element] + slices[m * n + element]; // @slice_load
}

template <Hazard H> void launch(const tilebed_problem &p, cudaStream_t stream) {
  const size_t elements = p.m * p.n;
  float *slices;
  cudaMallocAsync(&slices, (SLICES + 1) * elements * sizeof(float), stream);
  int *tickets = (int *)(slices + SLICES * elements);
  cudaMemsetAsync(H == plain_add_to_d ? p.d.data : tickets, 0, elements * sizeof(int), stream);
  multiply<H><<<dim3(p.n / WARPS, p.m, SLICES), WARPS * 32, 0, stream>>>(
      p.m, p.n, p.k, (const float *)p.a.data, (const float *)p.b.data, (float *)p.d.data, slices, tickets);
  cudaFreeAsync(slices, stream);
}

static void declare_domain(tilebed_subject &subject) {
  subject.n_multiple = subject.tile_n = WARPS;
  subject.tile_m = 1, subject.tile_k = 64;
}

DECLARE_SUBJECTS;
