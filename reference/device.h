/* The reference GEMM of gemm.h on a device's memory: one thread to an element, one program for all types. */
#ifndef TB_REFERENCE_DEVICE_H
#define TB_REFERENCE_DEVICE_H

#include "device/device.h"
#include "reference/gemm.h"
#include "reference/kernels/reference_parameters.h"

/* Start from `{.device = device}`. Kernels are loaded at first use, and last until the device is closed.
 * With no device, tb_device_gemm and tb_device_fill work on host memory. */
typedef struct tb_device_reference {
  tb_device *device;
  struct {
    const char *name;
    const tb_kernel *kernel;
  } loaded[16];
  const tb_kernel *epilogue[TILEBED_S32 + 1];
} tb_device_reference;

/* These queue their work on the default stream. */
tilebed_status tb_device_gemm(tb_device_reference *reference, const tb_reference_problem *problem);
tilebed_status tb_device_gemm_batched(tb_device_reference *reference, const tb_reference_problem *problem,
                                      int64_t count);

/* The status for what a host reference returned. */
tilebed_status tb_host_status(bool done);

/* For other operations' references: launches the kernel `name` of kernels/`name`.c. Its parameters start with
 * the reference_output that it writes. */
tilebed_status tb_reference_launch(tb_device_reference *reference, const char *name, const void *parameters,
                                   size_t bytes);
reference_view tb_device_view(tb_view view);

/* Applies a user's epilogue, computing in `scalar`, to product `batch`, which `values` holds as packed
 * row-major f64. One reference serves one source. */
tilebed_status tb_device_epilogue(tb_device_reference *reference, tilebed_epilogue epilogue,
                                  tilebed_type scalar, double *values, int64_t rows, int64_t columns,
                                  int64_t batch);

tilebed_status tb_device_fill(tb_device_reference *reference, tb_view view, int64_t rows, int64_t columns,
                              int64_t count, tb_device_pattern pattern);

#endif
