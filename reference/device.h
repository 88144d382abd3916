/* The reference GEMM of gemm.h on a device's memory: one thread to an element, one program for all types. */
#ifndef TB_REFERENCE_DEVICE_H
#define TB_REFERENCE_DEVICE_H

#include "device/device.h"
#include "reference/gemm.h"

/* Start from `{.device = device}`. Kernels are loaded at first use, and last until the device is closed. */
typedef struct {
  tb_device *device;
  const tb_kernel *gemm, *planar, *fill, *epilogue[TILEBED_S32 + 1];
} tb_device_reference;

/* These queue their work on the default stream. */
tilebed_status tb_device_gemm(tb_device_reference *reference, const tb_reference_problem *problem);
tilebed_status tb_device_gemm_batched(tb_device_reference *reference, const tb_reference_problem *problem,
                                      int64_t count);
tilebed_status tb_device_planar(tb_device_reference *reference, const tb_reference_planar *problem,
                                int64_t count);
/* This one also waits for it. */
tilebed_status tb_device_b2b(tb_device_reference *reference, const tb_reference_b2b *problem);

/* Applies a user's epilogue, computing in `scalar`, to product `batch`, which `values` holds as packed
 * row-major f64. One reference serves one source. */
tilebed_status tb_device_epilogue(tb_device_reference *reference, tilebed_epilogue epilogue,
                                  tilebed_type scalar, double *values, int64_t rows, int64_t columns,
                                  int64_t batch);

typedef struct {
  uint64_t seed;
  double lowest;   /* values are `lowest` plus a whole number below `choices` */
  int64_t choices; /* at most 2^32; 0 gives about standard normal values instead */
  int64_t period;  /* above 1: all but every period'th diagonal is zero */
} tb_device_pattern;

tilebed_status tb_device_fill(tb_device_reference *reference, tb_view view, int64_t rows, int64_t columns,
                              int64_t count, tb_device_pattern pattern);

#endif
