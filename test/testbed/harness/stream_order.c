/* Checks that a subject's work is ordered on its stream. The stream is first kept busy for a millisecond or
 * more, and only then gets A and D. Right after the call it takes a copy of D, and spoils A. So work that
 * starts early or ends late on another stream, or that another thread queues later, leaves the wrong D in
 * that copy. */
#include "device/gpu.h"
#include "testbed/harness/state.h"

enum { DELAY_BYTES = 256 << 20, DELAY_PASSES = 16, ALL_ONES = 0xff };

/* A tensor's elements, and room for a copy of them. */
typedef struct {
  CUdeviceptr live, copy;
  size_t bytes;
} staged;

static staged stage(const tb_tensor *tensor) {
  return (staged){(CUdeviceptr)tb_tensor_live(tensor, 0).data, 0,
                  (size_t)(tensor->span.end - tensor->span.begin)};
}

static tilebed_status put_aside(const tb_driver *driver, staged x, CUstream stream) {
  TB_TRY(TB_CUDA(driver, cuMemcpyAsync, x.copy, x.live, x.bytes, stream));
  return TB_CUDA(driver, cuMemsetD8Async, x.live, ALL_ONES, x.bytes, stream);
}

static tilebed_status bring_back(const tb_driver *driver, staged a, staged d, CUstream stream) {
  TB_TRY(TB_CUDA(driver, cuMemcpyAsync, a.live, a.copy, a.bytes, stream));
  return TB_CUDA(driver, cuMemcpyAsync, d.live, d.copy, d.bytes, stream);
}

static tilebed_status wait_for_all(const tb_driver *driver) {
  return tb_driver_status(driver, "cuCtxSynchronize", driver->cuCtxSynchronize());
}

static tilebed_status run_in_order(const tb_subject *subject, const tb_call *call, staged a, staged d,
                                   CUdeviceptr scratch) {
  const tb_driver *driver = tb_gpu_driver(subject->device);
  CUstream stream = call->parts[TB_MAIN].stream;
  TB_TRY(put_aside(driver, a, NULL));
  TB_TRY(put_aside(driver, d, NULL));
  TB_TRY(wait_for_all(driver));
  for (int pass = 0; pass < DELAY_PASSES; pass++)
    TB_TRY(TB_CUDA(driver, cuMemsetD8Async, scratch, 0, DELAY_BYTES, stream));
  TB_TRY(bring_back(driver, a, d, stream));
  TB_TRY(tb_subject_run(subject, call));
  TB_TRY(put_aside(driver, d, stream));
  TB_TRY(TB_CUDA(driver, cuMemsetD8Async, a.live, ALL_ONES, a.bytes, stream));
  TB_TRY(wait_for_all(driver));
  TB_TRY(bring_back(driver, a, d, NULL));
  return wait_for_all(driver);
}

tilebed_status tb_call_on_busy_stream(tb_harness *harness, const tb_call *given) {
  const tb_subject *subject = harness->subject;
  const tb_driver *driver = tb_gpu_driver(subject->device);
  const tb_tensor *tensors = harness->fixture.parts[TB_MAIN].tensors;
  staged a = stage(&tensors[TB_A]), d = stage(&tensors[TB_D]);
  void *scratch;
  tb_set_error("%s", "");
  TB_TRY(tb_memory_allocate(subject->device, DELAY_BYTES + a.bytes + d.bytes, &scratch));
  a.copy = (CUdeviceptr)scratch + DELAY_BYTES;
  d.copy = a.copy + a.bytes;

  CUcontext previous = tb_gpu_enter(subject->device);
  CUstream stream = NULL;
  tilebed_status status = subject->declared.limits & TILEBED_ONLY_DEFAULT_STREAM
                              ? TILEBED_OK
                              : TB_CUDA(driver, cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  tb_call call = *given;
  call.parts[TB_MAIN].stream = stream;
  if (status == TILEBED_OK) status = run_in_order(subject, &call, a, d, (CUdeviceptr)scratch);
  if (stream) driver->cuStreamDestroy(stream);
  tb_gpu_leave(subject->device, previous);
  tb_memory_release(subject->device, scratch);
  return status;
}
