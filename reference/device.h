/* The reference GEMM of gemm.h on a device's memory: one thread to an element, one program for all types. */
#ifndef TB_REFERENCE_DEVICE_H
#define TB_REFERENCE_DEVICE_H

#include "device/device.h"
#include "reference/gemm.h"

/* Start from `{.device = device}`. Kernels are loaded at first use, and last until the device is closed. */
typedef struct {
  tb_device *device;
  const tb_kernel *gemm, *fill;
} tb_device_reference;

/* Both queue their work on the default stream. */
tilebed_status tb_device_gemm(tb_device_reference *reference, const tb_reference_problem *problem);
tilebed_status tb_device_gemm_batched(tb_device_reference *reference, const tb_reference_problem *problem,
                                      int64_t count);

#endif
