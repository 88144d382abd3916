#include "testbed/harness/call.h"

#include "device/gpu.h"

tilebed_status tb_await_tensors(const tb_subject *subject) {
  return tb_as_gpu(subject->device) ? subject->device->calls->synchronize(subject->device, NULL) : TILEBED_OK;
}

/* Somebody else's kernel runs in the current context, and may use a stream of its own. */
static tilebed_status call_foreign_on_gpu(const tb_subject *subject, const tb_call *call) {
  TB_TRY(tb_await_tensors(subject));
  const tb_driver *driver = tb_gpu_driver(subject->device);
  CUcontext previous = tb_gpu_enter(subject->device);
  tilebed_status status = tb_subject_run(subject, call);
  if (status == TILEBED_OK) status = tb_driver_status(driver, "cuCtxSynchronize", driver->cuCtxSynchronize());
  tb_gpu_leave(subject->device, previous);
  return status;
}

tilebed_status tb_run_and_wait(const tb_subject *subject, const tb_call *call) {
  tb_set_error("%s", "");
  if (tb_as_gpu(subject->device) && !subject->handle) return call_foreign_on_gpu(subject, call);
  TB_TRY(tb_subject_run(subject, call));
  return subject->device ? subject->device->calls->synchronize(subject->device, call->parts[TB_MAIN].stream)
                         : TILEBED_OK;
}

static tilebed_status on_new_stream(const tb_subject *subject, tb_call call,
                                    tilebed_status (*run)(const tb_subject *, const tb_call *)) {
  if (!tb_as_gpu(subject->device)) return run(subject, &call);
  const tb_driver *driver = tb_gpu_driver(subject->device);
  CUcontext previous = tb_gpu_enter(subject->device);
  CUstream stream;
  tilebed_status status = TB_CUDA(driver, cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  if (status == TILEBED_OK) {
    call.parts[TB_MAIN].stream = stream;
    status = run(subject, &call);
    driver->cuStreamDestroy(stream);
  }
  tb_gpu_leave(subject->device, previous);
  return status;
}

/* ---- Graphs ---- */

static tilebed_status launch_graph(const tb_driver *driver, CUgraph graph, CUstream stream) {
  CUgraphExec executable;
  TB_TRY(TB_CUDA(driver, cuGraphInstantiateWithFlags, &executable, graph, 0));
  tilebed_status status = TB_CUDA(driver, cuGraphLaunch, executable, stream);
  if (status == TILEBED_OK) status = TB_CUDA(driver, cuStreamSynchronize, stream);
  driver->cuGraphExecDestroy(executable);
  return status;
}

static tilebed_status capture_and_launch(const tb_subject *subject, const tb_call *call) {
  const tb_driver *driver = tb_gpu_driver(subject->device);
  TB_TRY(TB_CUDA(driver, cuStreamBeginCapture, call->parts[TB_MAIN].stream,
                 CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
  tilebed_status status = tb_subject_run(subject, call);
  CUgraph graph = NULL;
  const CUresult ended = driver->cuStreamEndCapture(call->parts[TB_MAIN].stream, &graph);
  if (status == TILEBED_OK) status = tb_driver_status(driver, "cuStreamEndCapture", ended);
  if (status == TILEBED_OK) status = launch_graph(driver, graph, call->parts[TB_MAIN].stream);
  if (graph) driver->cuGraphDestroy(graph);
  return status;
}

tilebed_status tb_run_in_graph(const tb_subject *subject, const tb_call *call) {
  TB_TRY(tb_await_tensors(subject));
  return on_new_stream(subject, *call, capture_and_launch);
}

tilebed_status tb_run_on_new_stream(const tb_subject *subject, const tb_call *call) {
  return on_new_stream(subject, *call, tb_run_and_wait);
}
