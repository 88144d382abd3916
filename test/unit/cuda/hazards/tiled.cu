/* An SGEMM through shared memory, with one thread for each element of D. */
#define HAZARDS(X)                                                                                  \
  X(no_barrier_after_loads), X(no_barrier_after_products), X(barrier_for_half_the_block),           \
      X(syncwarp_for_syncthreads), X(no_zeros_past_k), X(reads_rows_past_m), X(writes_rows_past_m), \
      X(too_little_shared_memory)
#include "subjects.cuh"

constexpr int TILE = 16;

template <Hazard H> __global__ void multiply(int m, int n, int k, const float *a, const float *b, float *d) {
  extern __shared__ float tiles[][TILE][TILE];
  const int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * TILE + y, first_column = blockIdx.x * TILE;
  float sum = 0;
  for (int start = 0; start < k; start += TILE) {
    const bool in_k = start + x < k;
    const float from_a = in_k && (row < m || H == reads_rows_past_m) ? a[row * k + start + x] : 0; // @load
    const float from_b = in_k && first_column + y < n ? b[(first_column + y) * k + start + x] : 0;
    if (in_k || H != no_zeros_past_k) tiles[0][y][x] = from_a; // @fill
    tiles[1][x][y] = from_b;                                   // @fill
    if (H == syncwarp_for_syncthreads)
      __syncwarp();
    else if (H != no_barrier_after_loads)
      __syncthreads();

    for (int i = 0; i < TILE; i++) sum += tiles[0][y][i] * tiles[1][i][x]; // @use
    if (H != no_barrier_after_products && (H != barrier_for_half_the_block || y < TILE / 2)) __syncthreads();
  }
  if ((row < m || H == writes_rows_past_m) && first_column + x < n)
    d[row * n + first_column + x] = sum; // @store
}

template <Hazard H> void launch(const tilebed_problem &p, cudaStream_t stream) {
  const dim3 grid((p.n + TILE - 1) / TILE, (p.m + TILE - 1) / TILE), block(TILE, TILE);
  const size_t shared_bytes = (H == too_little_shared_memory ? 1 : 2) * sizeof(float[TILE][TILE]);
  multiply<H><<<grid, block, shared_bytes, stream>>>(p.m, p.n, p.k, (const float *)p.a.data,
                                                     (const float *)p.b.data, (float *)p.d.data);
}

static void declare_domain(tilebed_subject &subject) {
  subject.tile_m = subject.tile_n = subject.tile_k = TILE;
}

DECLARE_SUBJECTS;
