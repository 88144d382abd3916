/* Device memory from cuMemAlloc. It belongs to the context that was current, and the user may destroy that
 * context, and the memory with it, without telling us. The address may then be given to someone else, so an
 * allocation also records the driver's buffer id, which is never reused. */
#ifndef TB_DEVICE_ALLOCATION_H
#define TB_DEVICE_ALLOCATION_H

#include "device/driver.h"

typedef struct {
  CUdeviceptr address;
  unsigned long long buffer_id;
} tb_allocation;

tilebed_status tb_allocation_create(const tb_driver *driver, size_t bytes, tb_allocation *allocation);
/* Waits for all work in the allocation's context, as cuMemFree does. Does nothing if that context is gone. */
void tb_allocation_free(const tb_driver *driver, tb_allocation allocation);

#endif
