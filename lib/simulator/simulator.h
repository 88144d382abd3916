/* The CPU implementation of the device interface. A launch runs to its end before it returns; a kernel that
 * breaks a rule makes it fail with TILEBED_DEVICE_ERROR and the message "simulator: RULE: details". */
#ifndef TB_SIMULATOR_SIMULATOR_H
#define TB_SIMULATOR_SIMULATOR_H

#include "device/device.h"

/* `arch` is the compute capability to imitate. */
tilebed_status tb_simulator_open(int arch, tb_device **device);

/* Seeds the order of warps in later launches. With an even seed, bulk copies complete as late as they may;
 * with an odd one, at once. */
void tb_simulator_set_schedule(tb_device *device, uint64_t seed);

/* How many instructions warps may execute, with no exit and no store to a new global address, before the
 * launch fails as an endless loop. */
void tb_simulator_set_patience(tb_device *device, uint64_t instructions);

/* While this is set, a launch is checked against the device's limits, and its kernel is not run. */
void tb_simulator_skip_kernels(tb_device *device, bool skips);

/* Kernels may touch what the device allocated, and host memory that has been exposed, and nothing else. */
tilebed_status tb_simulator_expose(tb_device *device, const void *memory, size_t bytes, bool writable);
void tb_simulator_hide(tb_device *device, const void *memory);
/* Lets a kernel leave undefined values in the buffer that holds `memory`, for a later kernel to pass over. */
void tb_simulator_allow_junk(tb_device *device, const void *memory);

#endif
