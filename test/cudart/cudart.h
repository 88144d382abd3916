/* The stand-in CUDA runtime: a shared library that answers the calls of libcudart and libcuda with the
 * simulator. Each call does its work before it returns, so streams and events have nothing to wait for. */
#ifndef TB_CUDART_CUDART_H
#define TB_CUDART_CUDART_H

#include "base/error.h"
#include "simulator/ptx.h"

#include <cuda_runtime_api.h>

/* Gives a call the other names that it has under nvcc's --default-stream per-thread. */
#define TB_ALSO_PER_THREAD(name)                                     \
  extern __typeof__(name) name##_ptsz __attribute__((alias(#name))); \
  extern __typeof__(name) name##_ptds __attribute__((alias(#name)))

#define TB_CUDART_TRY(call)                   \
  do {                                        \
    const cudaError_t tried_ = (call);        \
    if (tried_ != cudaSuccess) return tried_; \
  } while (0)

/* Refuses an argument as the real runtime would, unless the condition holds. */
#define TB_CUDART_REQUIRE(condition, ...)                                   \
  do {                                                                      \
    if (!(condition)) return TB_REFUSE(cudaErrorInvalidValue, __VA_ARGS__); \
  } while (0)

/* ---- errors.c ---- */

/* `return TB_REFUSE(error, format, ...)` for an error that a GPU would give too. The program may handle it.
 */
#define TB_REFUSE(error, ...) \
  (tb_set_error(__VA_ARGS__), tb_cudart_set_last_error(error), (cudaError_t)(error))
void tb_cudart_set_last_error(cudaError_t error);
/* Makes tilebed_last_error() the cause of `error`, but leaves cudaGetLastError alone, as the driver does. */
void tb_cudart_explain(cudaError_t error);
/* The thread's latest refusal was of a launch, whose error is easy to overlook. */
void tb_cudart_note_refused_launch(void);

/* Reports tilebed_last_error() as a broken rule (TILEBED_DEVICE_ERROR), or as something that cannot be
 * simulated (any other status). No program may overlook those, so this ends the process. Under `tilebed
 * check` it keeps the report instead, and returns. */
void tb_cudart_halt(tilebed_status status);
/* Whether such a report is being kept. Launches are skipped until it is collected. */
bool tb_cudart_is_halted(void);
/* Halts for want of the named call, and gives cudaErrorNotSupported. */
cudaError_t tb_cudart_lacks(const char *call);

void tb_cudart_keep_reports(void (*leave)(void));
bool tb_cudart_keeps_reports(void);
/* As tb_cudart_checker.finish. */
tilebed_status tb_cudart_collect(bool subject_failed);

/* ---- device.c ---- */

/* Instead of $TILEBED_DEVICE. It has no effect once the device is open. */
void tb_cudart_name_device(const char *name);
tilebed_status tb_cudart_open(tb_device **device);
/* Opens the device if need be, and ends the process if it cannot. */
tb_device *tb_cudart_device(void);

/* ---- launch.c ---- */

/* Notes a wait, a copy or a fill, after which a programmatic dependent launch has no kernel to overlap. */
void tb_cudart_await_kernels(void);

/* ---- memory.c ---- */

/* A range that starts in one of the device's buffers must end in it. `role` names it in the message. */
cudaError_t tb_cudart_check_range(const char *role, const void *memory, size_t bytes, bool must_be_on_device);
/* Sets `count` elements of `width` bytes each to the low bytes of `value`. */
cudaError_t tb_cudart_fill(void *memory, uint32_t value, size_t width, size_t count);

#endif
