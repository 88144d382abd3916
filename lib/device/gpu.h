/* The device interface on the CUDA driver. The device that opens is the GPU's primary context, which is the
 * CUDA runtime's too. tb_device_for_stream gives those of other contexts. */
#ifndef TB_DEVICE_GPU_H
#define TB_DEVICE_GPU_H

#include "device/device.h"
#include "device/driver.h"

enum { TB_CURRENT_GPU = -1 }; /* the device of the thread's current context, or else the first */

tilebed_status tb_gpu_open(const tb_driver *driver, int ordinal, tb_device **device);

/* For those who call the driver themselves. `device` must not be simulated. */
const tb_driver *tb_gpu_driver(const tb_device *device);
CUdevice tb_gpu_id(const tb_device *device);
/* Makes the device's context current in this thread, and returns the one to give to tb_gpu_leave. */
CUcontext tb_gpu_enter(const tb_device *device);
void tb_gpu_leave(const tb_device *device, CUcontext previous);

#endif
