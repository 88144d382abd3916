/* From a device's name to the implementation that serves it: a GPU or the simulator. */
#ifndef TB_API_OPEN_DEVICE_H
#define TB_API_OPEN_DEVICE_H

#include "device/device.h"

/* `name` is as tilebed_options.device. */
tilebed_status tb_device_open(const char *name, tb_device **device);

#endif
