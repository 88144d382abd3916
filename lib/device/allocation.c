#include "device/allocation.h"

#include "base/error.h"

/* 0 where nothing is allocated at the address. */
static unsigned long long buffer_id_at(const tb_driver *driver, CUdeviceptr address) {
  unsigned long long id = 0;
  driver->cuPointerGetAttributes(1, &(CUpointer_attribute){CU_POINTER_ATTRIBUTE_BUFFER_ID}, &(void *){&id},
                                 address);
  return id;
}

tilebed_status tb_allocation_create(const tb_driver *driver, size_t bytes, tb_allocation *allocation) {
  TB_TRY(TB_CUDA(driver, cuMemAlloc, &allocation->address, bytes));
  allocation->buffer_id = buffer_id_at(driver, allocation->address);
  return TILEBED_OK;
}

void tb_allocation_free(const tb_driver *driver, tb_allocation allocation) {
  if (buffer_id_at(driver, allocation.address) == allocation.buffer_id) driver->cuMemFree(allocation.address);
}
