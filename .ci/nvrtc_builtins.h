/* What NVRTC declares by itself, so that clang-tidy can read the GPU side of the kernels as plain C++. */
#define __CUDACC_RTC__ 1
#define __CUDACC_VER_MAJOR__ 13
#define __CUDACC_VER_MINOR__ 0
#define __device__
#define __global__
#define __grid_constant__
#define __launch_bounds__(threads, blocks)
#define __shared__

typedef __SIZE_TYPE__ size_t;
struct uint2 {
  unsigned x, y;
};
struct uint4 {
  unsigned x, y, z, w;
};
extern const uint4 threadIdx, blockIdx, gridDim;

extern "C" {
void *memcpy(void *, const void *, size_t);
float fminf(float, float);
float expf(float), erff(float), __fdividef(float, float), __fmaf_rn(float, float, float);
float __uint_as_float(unsigned);
double exp(double), erf(double), rint(double), fma(double, double, double), __fma_rn(double, double, double);
int __ffs(int), __float2int_rn(float), __shfl_sync(unsigned, int, int);
unsigned __byte_perm(unsigned, unsigned, unsigned), __float_as_uint(float), __isGlobal(const void *);
size_t __cvta_generic_to_shared(const void *);
void *__cvta_shared_to_generic(size_t), *__cluster_map_shared_rank(const void *, unsigned);
float fabsf(float);
void __syncthreads(), __syncwarp(), __threadfence(), __trap();
}
template <class Integer, class Value> Integer atomicAdd(Integer *, Value);
template <class Integer, class Value> Integer atomicExch(Integer *, Value);
