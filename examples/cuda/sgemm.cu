/* A tiled SGEMM with a mistake that a GPU often gets away with: see the end of the loop. To find it:
 *
 *     tilebed check --cuda sgemm.cu --call 'sgemm(m, n, k, a, b, c)'
 */
constexpr int TILE = 16;

__global__ void sgemm_kernel(int m, int n, int k, const float *a, const float *b, float *c) {
  __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
  const int x = threadIdx.x, y = threadIdx.y;
  const size_t row = blockIdx.x / ((n + TILE - 1) / TILE) * TILE + y;
  const size_t column = blockIdx.x % ((n + TILE - 1) / TILE) * TILE + x;
  float sum = 0;
  for (size_t start = 0; start < k; start += TILE) {
    a_tile[y][x] = row < m && start + x < k ? a[row * k + start + x] : 0;
    b_tile[y][x] = column < n && start + y < k ? b[(start + y) * n + column] : 0;
    __syncthreads();
    for (int i = 0; i < TILE; i++) sum += a_tile[y][i] * b_tile[i][x];
    // Missing here: __syncthreads();
  }
  if (row < m && column < n) c[row * n + column] = sum;
}

void sgemm(int m, int n, int k, const float *a, const float *b, float *c) {
  const int tiles = ((m + TILE - 1) / TILE) * ((n + TILE - 1) / TILE);
  sgemm_kernel<<<tiles, dim3(TILE, TILE)>>>(m, n, k, a, b, c);
}
