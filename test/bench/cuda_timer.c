/* The timer on a GPU: samples are CUDA graphs, and are timed by events on one stream. */
#include "bench/timer.h"

#include "api/handle.h"
#include "base/error.h"
#include "device/gpu.h"
#include "testbed/core/clock.h"

#include <stdlib.h>

typedef struct {
  tb_timer timer;
  tilebed_handle *handle;
  const tb_driver *driver;
  CUcontext previous;
  void *flush; /* overwriting this buffer evicts everything else from L2 */
  size_t flush_bytes;
} cuda_timer;

static tilebed_status record(tb_timer *timer, tb_sample *sample) {
  const tb_driver *driver = ((cuda_timer *)timer)->driver;
  TB_TRY(TB_CUDA(driver, cuStreamBeginCapture, timer->stream, CU_STREAM_CAPTURE_MODE_RELAXED));
  tilebed_status status = tb_sample_call(sample);
  CUgraph graph = NULL;
  const CUresult ended = driver->cuStreamEndCapture(timer->stream, &graph);
  if (status == TILEBED_OK) status = tb_driver_status(driver, "cuStreamEndCapture", ended);
  CUgraphExec executable = NULL;
  if (status == TILEBED_OK) status = TB_CUDA(driver, cuGraphInstantiateWithFlags, &executable, graph, 0);
  if (graph) driver->cuGraphDestroy(graph);
  if (status == TILEBED_OK) sample->graph = executable;
  return status;
}

static void discard(tb_timer *timer, tb_sample *sample) {
  ((cuda_timer *)timer)->driver->cuGraphExecDestroy(sample->graph);
  sample->graph = NULL;
}

static tilebed_status queue_sample(const cuda_timer *self, const tb_sample *sample, CUevent events[2]) {
  const tb_driver *driver = self->driver;
  CUstream stream = self->timer.stream;
  TB_TRY(TB_CUDA(driver, cuEventCreate, &events[0], CU_EVENT_DEFAULT));
  TB_TRY(TB_CUDA(driver, cuEventCreate, &events[1], CU_EVENT_DEFAULT));
  if (sample->operands->fits_in_cache)
    TB_TRY(TB_CUDA(driver, cuMemsetD8Async, (CUdeviceptr)self->flush, 0, self->flush_bytes, stream));
  /* A graph is queued behind the previous sample, which hides the cost of launching it. Eager calls start on
   * an idle stream, so that the host's time is measured too. */
  if (!sample->graph) TB_TRY(TB_CUDA(driver, cuStreamSynchronize, stream));
  TB_TRY(TB_CUDA(driver, cuEventRecord, events[0], stream));
  TB_TRY(sample->graph ? TB_CUDA(driver, cuGraphLaunch, sample->graph, stream) : tb_sample_call(sample));
  return TB_CUDA(driver, cuEventRecord, events[1], stream);
}

static tilebed_status run_samples(const cuda_timer *self, const tb_sample *const *samples, int count,
                                  CUevent (*events)[2], double *microseconds) {
  for (int sample = 0; sample < count; sample++) TB_TRY(queue_sample(self, samples[sample], events[sample]));
  TB_TRY(TB_CUDA(self->driver, cuStreamSynchronize, self->timer.stream));
  for (int sample = 0; sample < count; sample++) {
    float milliseconds;
    TB_TRY(TB_CUDA(self->driver, cuEventElapsedTime, &milliseconds, events[sample][0], events[sample][1]));
    microseconds[sample] = 1e3 * milliseconds;
  }
  return TILEBED_OK;
}

/* Events on our stream would miss work that a subject queues on another. */
static tilebed_status time_until_idle(const cuda_timer *self, const tb_sample *sample, double *us) {
  const tb_driver *driver = self->driver;
  TB_TRY(
      TB_CUDA(driver, cuMemsetD8Async, (CUdeviceptr)self->flush, 0, self->flush_bytes, self->timer.stream));
  TB_TRY(tb_driver_status(driver, "cuCtxSynchronize", driver->cuCtxSynchronize()));
  const double start = tb_seconds();
  const tilebed_status status = tb_sample_call(sample);
  TB_TRY(tb_driver_status(driver, "cuCtxSynchronize", driver->cuCtxSynchronize()));
  *us = 1e6 * (tb_seconds() - start);
  return status;
}

static tilebed_status time_samples(tb_timer *timer, const tb_sample *const *samples, int count,
                                   double *microseconds) {
  const cuda_timer *self = (cuda_timer *)timer;
  if (samples[0]->operands->benchmark->subject) {
    for (int at = 0; at < count; at++) TB_TRY(time_until_idle(self, samples[at], &microseconds[at]));
    return TILEBED_OK;
  }
  CUevent(*events)[2] = calloc((size_t)count, sizeof *events);
  if (!events) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "no memory for the timer's events");
  const tilebed_status status = run_samples(self, samples, count, events, microseconds);
  for (int sample = 0; sample < count; sample++)
    for (int end = 0; end < 2; end++)
      if (events[sample][end]) self->driver->cuEventDestroy(events[sample][end]);
  free(events);
  return status;
}

static void close_timer(tb_timer *timer) {
  cuda_timer *self = (cuda_timer *)timer;
  if (timer->stream) self->driver->cuStreamDestroy(timer->stream);
  if (self->flush) tilebed_free(self->handle, self->flush);
  tb_gpu_leave(tb_handle_device(self->handle), self->previous);
  free(self);
}

static tilebed_status start(cuda_timer *self, CUdevice id) {
  int kilohertz, bits;
  TB_TRY(TB_CUDA(self->driver, cuDeviceGetAttribute, &kilohertz, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, id));
  TB_TRY(TB_CUDA(self->driver, cuDeviceGetAttribute, &bits, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, id));
  self->timer.bandwidth = 2 * 1e3 * kilohertz * bits / 8; /* data moves on both edges of the clock */
  CUstream stream;
  TB_TRY(TB_CUDA(self->driver, cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING));
  self->timer.stream = stream;
  return tilebed_allocate(self->handle, &self->flush, self->flush_bytes);
}

tilebed_status tb_cuda_timer_open(tilebed_handle *handle, tb_timer **timer) {
  *timer = NULL;
  const tb_device *device = tb_handle_device(handle);
  if (device->info.simulated) return TB_FAIL(TILEBED_NO_DEVICE, "the simulator does not model time");
  cuda_timer *self = malloc(sizeof *self);
  if (!self) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "no memory for a timer");
  *self = (cuda_timer){
      .timer = {.record = record, .discard = discard, .time = time_samples, .close = close_timer},
      .handle = handle,
      .driver = tb_gpu_driver(device),
      .previous = tb_gpu_enter(device),
      .flush_bytes = 2 * (size_t)device->info.l2_bytes};
  const tilebed_status status = start(self, tb_gpu_id(device));
  if (status == TILEBED_OK)
    *timer = &self->timer;
  else
    close_timer(&self->timer);
  return status;
}
