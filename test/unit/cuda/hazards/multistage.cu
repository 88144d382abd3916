/* An f16 GEMM for SM80: a cp.async pipeline, ldmatrix and mma.sync, and an epilogue through shared memory. */
#define HAZARDS(X)                                                                                \
  X(no_wait), X(waits_for_too_few_groups), X(no_commit), X(no_empty_commits_at_the_end),          \
      X(barrier_before_wait), X(copies_before_barrier), X(copies_past_k), X(misaligning_padding), \
      X(ldmatrix_in_half_a_warp), X(no_barrier_before_epilogue), X(no_barrier_in_epilogue)
#include "subjects.cuh"

constexpr int TILE = 32, STAGES = 3;

__device__ unsigned shared_address(const void *pointer) { return __cvta_generic_to_shared(pointer); }

__device__ void cp_async(void *to, const void *from) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(to)), "l"(from) : "memory");
}

__device__ void commit() { asm volatile("cp.async.commit_group;" ::: "memory"); }

template <int PENDING> __device__ void wait() {
  asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
}

__device__ void ldmatrix(unsigned *to, const void *row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
               : "=r"(to[0]), "=r"(to[1])
               : "r"(shared_address(row))
               : "memory");
}

__device__ void mma(float *sums, const unsigned *a, const unsigned *b) {
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
               "{%8, %9}, {%0, %1, %2, %3};"
               : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

/* Four warps, each with 16 x 16 of the tile. */
template <Hazard H> __global__ void multiply(int n, int k, const uint16_t *a, const uint16_t *b, float *d) {
  constexpr int PITCH = TILE + (H == misaligning_padding ? 4 : 8);
  __shared__ __align__(16) uint16_t stages[STAGES][2][TILE][PITCH];
  const int row = threadIdx.x / 4, chunk = threadIdx.x % 4 * 8, lane = threadIdx.x % 32, k_tiles = k / TILE;
  const int warp_row = threadIdx.x / 64 * 16, warp_column = threadIdx.x / 32 % 2 * 16;
  const auto load = [&](int k_tile) {
    const bool exists = k_tile < k_tiles;
    if (exists || H == copies_past_k) {
      auto &stage = stages[k_tile % STAGES];
      cp_async(&stage[0][row][chunk], a + (blockIdx.y * TILE + row) * k + k_tile * TILE + chunk); // @copy
      cp_async(&stage[1][row][chunk], b + (blockIdx.x * TILE + row) * k + k_tile * TILE + chunk); // @copy
    }
    if (H != no_commit && (exists || H != no_empty_commits_at_the_end)) commit();
  };

  float sums[2][4] = {};
  for (int k_tile = 0; k_tile < STAGES - 1; k_tile++) load(k_tile);
  for (int k_tile = 0; k_tile < k_tiles; k_tile++) {
    if (H == barrier_before_wait) __syncthreads();
    if (H != no_wait) wait<H == waits_for_too_few_groups ? STAGES - 1 : STAGES - 2>();
    if (H == copies_before_barrier) load(k_tile + STAGES - 1);
    if (H != barrier_before_wait) __syncthreads();
    if (H != copies_before_barrier) load(k_tile + STAGES - 1);

    const auto &stage = stages[k_tile % STAGES];
    for (int step = 0; step < TILE; step += 16) {
      unsigned from_a[4], from_b[2] = {};
      for (int i = 0; i < 2; i++)
        ldmatrix(from_a + 2 * i, &stage[0][warp_row + lane % 16][step + 8 * i]); // @read
      for (int j = 0; j < 2; j++) {
        const uint16_t *line = &stage[1][warp_column + 8 * j + lane % 8][step + (lane & 8)];
        if (H != ldmatrix_in_half_a_warp || lane < 16) ldmatrix(from_b, line); // @read
        mma(sums[j], from_a, from_b);
      }
    }
  }

  wait<0>();
  if (H != no_barrier_before_epilogue) __syncthreads();
  const auto tile = (float(*)[TILE])stages;
  for (int i = 0; i < 8; i++) {
    const int sum_row = warp_row + lane / 4 + (i & 2) * 4,
              sum_column = warp_column + (i & 4) * 2 + lane % 4 * 2;
    tile[sum_row][sum_column + i % 2] = sums[i / 4][i % 4]; // @stage_sums
  }
  if (H != no_barrier_in_epilogue) __syncthreads();
  float *out = d + (blockIdx.y * TILE + row) * n + blockIdx.x * TILE + chunk;
  for (int i = 0; i < 8; i++) out[i] = tile[row][chunk + i]; // @store
}

template <Hazard H> void launch(const tilebed_problem &p, cudaStream_t stream) {
  multiply<H><<<dim3(p.n / TILE, p.m / TILE), 128, 0, stream>>>(
      p.n, p.k, (const uint16_t *)p.a.data, (const uint16_t *)p.b.data, (float *)p.d.data);
}

static void declare_domain(tilebed_subject &subject) {
  subject.a = TILEBED_F16, subject.d = TILEBED_F32, subject.alignment = 16, subject.stages = STAGES;
  subject.m_multiple = subject.n_multiple = subject.k_multiple = TILE;
  subject.tile_m = subject.tile_n = subject.tile_k = TILE;
}

DECLARE_SUBJECTS;
