/* Fills in tb_device_info from the driver. */
#ifndef TB_DEVICE_PROPERTIES_H
#define TB_DEVICE_PROPERTIES_H

#include "device/device.h"
#include "device/driver.h"

tilebed_status tb_describe_gpu(const tb_driver *driver, CUdevice id, tb_device_info *info);
/* Narrows a whole GPU's description to what `context` may use of it. A green context has only some of the
 * multiprocessors. */
void tb_describe_context(const tb_driver *driver, CUcontext context, tb_device_info *info);

#endif
