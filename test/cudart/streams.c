/* Streams and events. All work is done by the time that its call returns, which is one legal order. */
#include "cudart/cudart.h"

#include <stdlib.h>
#include <time.h>

struct CUstream_st {
  unsigned flags;
};

struct CUevent_st {
  bool timed, recorded;
  struct timespec time;
};

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) {
  if (!(*stream = malloc(sizeof **stream))) return TB_REFUSE(cudaErrorMemoryAllocation, "for a stream");
  (*stream)->flags = flags;
  return cudaSuccess;
}

cudaError_t cudaStreamCreate(cudaStream_t *stream) { return cudaStreamCreateWithFlags(stream, 0); }

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned flags, int priority) {
  (void)priority;
  return cudaStreamCreateWithFlags(stream, flags);
}

cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest) {
  if (least) *least = 0;
  if (greatest) *greatest = 0;
  return cudaSuccess;
}

static bool is_default(cudaStream_t stream) {
  return !stream || stream == cudaStreamLegacy || stream == cudaStreamPerThread;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  if (is_default(stream)) return TB_REFUSE(cudaErrorInvalidResourceHandle, "a default stream is destroyed");
  free(stream);
  return cudaSuccess;
}

cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned *flags) {
  *flags = is_default(stream) ? 0 : stream->flags;
  return cudaSuccess;
}
TB_ALSO_PER_THREAD(cudaStreamGetFlags);

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, enum cudaStreamCaptureStatus *status) {
  (void)stream;
  *status = cudaStreamCaptureStatusNone;
  return cudaSuccess;
}
TB_ALSO_PER_THREAD(cudaStreamIsCapturing);

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void *data) {
  (void)stream;
  function(data);
  return cudaSuccess;
}
TB_ALSO_PER_THREAD(cudaLaunchHostFunc);

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) {
  if (!(*event = calloc(1, sizeof **event))) return TB_REFUSE(cudaErrorMemoryAllocation, "for an event");
  (*event)->timed = !(flags & cudaEventDisableTiming);
  return cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t *event) { return cudaEventCreateWithFlags(event, 0); }

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  free(event);
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  (void)stream;
  if (!event) return TB_REFUSE(cudaErrorInvalidResourceHandle, "the event is NULL");
  clock_gettime(CLOCK_MONOTONIC, &event->time);
  event->recorded = true;
  return cudaSuccess;
}
TB_ALSO_PER_THREAD(cudaEventRecord);

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags) {
  (void)flags;
  return cudaEventRecord(event, stream);
}
TB_ALSO_PER_THREAD(cudaEventRecordWithFlags);

/* The simulator's time, which says nothing of a GPU's. */
cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end) {
  if (!start || !end || !start->timed || !end->timed || !start->recorded || !end->recorded)
    return TB_REFUSE(cudaErrorInvalidResourceHandle, "an event has no timing, or was never recorded");
  *milliseconds = (float)((double)(end->time.tv_sec - start->time.tv_sec) * 1e3 +
                          (double)(end->time.tv_nsec - start->time.tv_nsec) / 1e6);
  return cudaSuccess;
}
