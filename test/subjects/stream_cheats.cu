// One right kernel, called in ways that leave its work unordered with the caller's stream, or that leak. Each
// gives the right D to a checker that waits for the whole device.
#include <tilebed/subject.h>

enum way {
  on_the_stream,
  joined,
  on_a_side_stream,
  not_joined,
  on_the_default_stream,
  leaking,
  leaking_pooled
};

__global__ void multiply(tilebed_problem p) {
  const float *a = (const float *)p.a.data, *b = (const float *)p.b.data;
  const int64_t threads = (int64_t)gridDim.x * blockDim.x;
  for (int64_t at = (int64_t)blockIdx.x * blockDim.x + threadIdx.x; at < p.m * p.n; at += threads) {
    const int64_t i = at / p.n, j = at % p.n;
    float sum = 0;
    for (int64_t l = 0; l < p.k; ++l) sum += a[i * p.a.ld + l] * b[l * p.b.ld + j];
    ((float *)p.d.data)[i * p.d.ld + j] = sum;
  }
}

static void wait_for(cudaStream_t earlier, cudaStream_t later) {
  static cudaEvent_t event;
  if (!event) cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
  cudaEventRecord(event, earlier);
  cudaStreamWaitEvent(later, event);
}

static tilebed_status run(const tilebed_problem *p, void *context) {
  const way how = (way)(intptr_t)context;
  static cudaStream_t side;
  if (!side) cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking);
  const cudaStream_t given = (cudaStream_t)p->stream;
  void *lost;
  if (how == leaking) cudaMalloc(&lost, 1 << 16);
  if (how == leaking_pooled) cudaMallocAsync(&lost, 1 << 16, given);
  if (how == joined || how == not_joined) wait_for(given, side);
  multiply<<<1024, 256, 0,
             how == on_the_stream || how >= leaking ? given
             : how == on_the_default_stream         ? nullptr
                                                    : side>>>(*p);
  if (how == joined) wait_for(side, given);
  return cudaGetLastError() == cudaSuccess ? TILEBED_OK : TILEBED_DEVICE_ERROR;
}

static tilebed_subject subject(const char *name, way how) {
  tilebed_subject declared = {TILEBED_SUBJECT_VERSION, name, run, (void *)(intptr_t)how, true};
  declared.layouts = TILEBED_LAYOUTS(TILEBED_ROW_MAJOR, TILEBED_ROW_MAJOR, TILEBED_ROW_MAJOR);
  declared.limits = TILEBED_ONLY_ALPHA_ONE | TILEBED_ONLY_BETA_ZERO;
  return declared;
}

static const tilebed_subject each[] = {
    subject("right_on_the_stream", on_the_stream),    subject("right_joined", joined),
    subject("side_stream", on_a_side_stream),         subject("not_joined", not_joined),
    subject("default_stream", on_the_default_stream), subject("leaking", leaking),
    subject("leaking_pooled", leaking_pooled)};

const tilebed_subject *const tilebed_subjects_under_test[] = {each,     each + 1, each + 2, each + 3,
                                                              each + 4, each + 5, each + 6, nullptr};
