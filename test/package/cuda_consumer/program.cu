#include <sgemm.cu>

int main() {
  float *values;
  if (cudaMallocManaged(&values, sizeof(float[3])) != cudaSuccess) return 1;
  values[0] = 6, values[1] = 7;
  sgemm(1, 1, 1, values, values + 1, values + 2);
  return cudaDeviceSynchronize() != cudaSuccess || values[2] != 42;
}
