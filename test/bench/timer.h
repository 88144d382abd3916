/* Timing batches of calls on a device. */
#ifndef TB_BENCH_TIMER_H
#define TB_BENCH_TIMER_H

#include "bench/operands.h"
#include "device/device.h"
#include "testbed/cublas/peer.h"

/* Calls made back to back on the sets in turn, and timed as one. */
typedef struct {
  const tb_operands *operands;
  tilebed_handle *handle;            /* for a sample of ours */
  const tilebed_choice *choice;      /* replaces the sets' own; may be NULL */
  tb_peer_gemm steps[TB_MOST_STEPS]; /* for a peer or a subject; a step without a `run` is left out */
  int calls;
  tb_device *device;
  const tb_kernel *elementwise; /* runs before each call; may be NULL */
  void *graph; /* the timer's recording of the calls; without one they are made afresh each time */
} tb_sample;

typedef struct tb_timer tb_timer;
struct tb_timer {
  void *stream;     /* on which the calls are to be made */
  double bandwidth; /* of the device's memory, by its clock and bus width, in bytes a second */
  tilebed_status (*record)(tb_timer *timer, tb_sample *sample);
  void (*discard)(tb_timer *timer, tb_sample *sample);
  /* Runs the samples in order, each with none of its operands in the cache, and waits for them. Beside a
   * subject, a sample ends when the whole device is idle, on whatever streams its work was queued. */
  tilebed_status (*time)(tb_timer *timer, const tb_sample *const *samples, int count, double *microseconds);
  void (*close)(tb_timer *timer);
};

/* Makes the calls one by one, whether or not they have been recorded. */
tilebed_status tb_sample_call(const tb_sample *sample);

/* The wall clock, for a subject that runs on the host. It records nothing, and is never closed. */
extern tb_timer tb_host_timer;
/* CUDA events and graphs. The handle's context stays current on this thread until the timer is closed. */
tilebed_status tb_cuda_timer_open(tilebed_handle *handle, tb_timer **timer);

#endif
