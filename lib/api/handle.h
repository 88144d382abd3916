/* What the testbed may do with a handle beyond the public calls. */
#ifndef TB_API_HANDLE_H
#define TB_API_HANDLE_H

#include "device/device.h"

tb_device *tb_handle_device(const tilebed_handle *handle);
/* Builds this handle's kernels with `overlay`, which must outlast it. Call it before the first problem. */
void tb_handle_set_overlay(tilebed_handle *handle, tb_sources overlay);

#endif
