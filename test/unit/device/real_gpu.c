#include "unit/device/real_gpu.h"

#include "api/handle.h"
#include "compile/compile.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

tilebed_handle *tb_real_handle;
tb_driver tb_real_driver;

void *tb_real_symbol(const char *name) {
  void *symbol = dlsym(dlopen(TB_DRIVER_LIBRARY, RTLD_NOW), name);
  if (!symbol) SKIP("the driver lacks %s", name);
  return symbol;
}

void tb_real_open(tilebed_options options) {
  options.device = tb_choose_device(NULL);
  if (strncmp(options.device, "gpu", 3) != 0) SKIP("the driver's rules need a GPU");
  ASSERT_OK(tilebed_create(&tb_real_handle, &options));
  tb_real_driver = *tb_gpu_driver(tb_handle_device(tb_real_handle));
  tb_gpu_enter(tb_handle_device(tb_real_handle));
}

CUstream tb_real_stream(void) {
  CUstream stream;
  MUST(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  return stream;
}

void tb_real_fill(const void *memory, int64_t count, float value) {
  unsigned bits;
  memcpy(&bits, &value, sizeof bits);
  MUST_ALSO(cuMemsetD32Async, (CUdeviceptr)memory, bits, (size_t)count, NULL);
  MUST(cuStreamSynchronize, NULL);
}

static void *new_matrix(int64_t count, float value) {
  void *memory;
  ASSERT_OK(tilebed_allocate(tb_real_handle, &memory, (size_t)count * sizeof value));
  tb_real_fill(memory, count, value);
  return memory;
}

tilebed_problem tb_real_problem(int side, int k, float value, int split_k) {
  tilebed_problem p = {.m = side, .n = side, .k = k, .choice.split_k = split_k};
  p.a.data = new_matrix(p.m * p.k, value);
  p.b.data = new_matrix(p.k * p.n, 1);
  p.d.data = new_matrix(p.m * p.n, -1);
  return p;
}

bool tb_real_d_is(const tilebed_problem *problem, float value) {
  const size_t count = (size_t)(problem->m * problem->n);
  float *d = calloc(count, sizeof *d);
  ASSERT(d);
  EXPECT_OK(tilebed_copy(tb_real_handle, d, problem->d.data, count * sizeof *d));
  size_t right = 0;
  while (right < count && d[right] == value) right++;
  free(d);
  return right == count;
}

void tb_real_free(const tilebed_problem *problem) {
  MUST(cuMemFree, (CUdeviceptr)problem->a.data);
  MUST(cuMemFree, (CUdeviceptr)problem->b.data);
  MUST(cuMemFree, (CUdeviceptr)problem->d.data);
}

static const tb_source late_source = {
    "late.c",
    "struct job { float *to; long long count, nanoseconds; const volatile int *gate; float value; };\n"
    "__device__ long long now() {\n"
    "  long long time;\n"
    "  asm volatile(\"mov.u64 %0, %%globaltimer;\" : \"=l\"(time));\n"
    "  return time;\n"
    "}\n"
    "extern \"C\" __global__ void late(job j) {\n"
    "  const long long end = now() + j.nanoseconds;\n"
    "  while (!(j.gate && *j.gate) && now() < end) {}\n"
    "  for (long long i = threadIdx.x; i < j.count; i += blockDim.x) j.to[i] = j.value;\n"
    "}\n"};

void tb_real_fill_late(CUstream stream, const tilebed_problem *problem, float value, const volatile int *gate,
                       int milliseconds) {
  const struct {
    const void *to;
    int64_t count, nanoseconds;
    const volatile int *gate;
    float value;
  } job = {problem->a.data, problem->m * problem->k, milliseconds * 1000000LL, gate, value};
  const tb_program program = {.file = "late.c", .entry = "late", .overlay = {&late_source, 1}};
  /* This is the user's kernel, so it goes to the driver directly and not through a tb_device. */
  static CUlibrary library;
  if (!library) {
    tb_binary binary;
    ASSERT_OK(tb_compile(&program, tb_handle_device(tb_real_handle)->info.arch, &binary));
    MUST(cuLibraryLoadData, &library, binary.cubin, NULL, NULL, 0, NULL, NULL, 0);
    tb_binary_free(&binary);
  }
  CUkernel kernel;
  MUST(cuLibraryGetKernel, &kernel, library, program.entry);
  const CUlaunchConfig config = {.gridDimX = 1,
                                 .gridDimY = 1,
                                 .gridDimZ = 1,
                                 .blockDimX = 128,
                                 .blockDimY = 1,
                                 .blockDimZ = 1,
                                 .hStream = stream};
  MUST(cuLaunchKernelEx, &config, (CUfunction)kernel, &(void *){(void *)&job}, NULL);
}
