/* Every call that fake_driver.c does not define still has to exist. */
#include "device/driver.h"

__attribute__((used)) static CUresult unsupported(void) { return CUDA_ERROR_NOT_SUPPORTED; }

#define BY_DEFAULT(call) \
  __asm__(".weak " TB_SYMBOL_QUOTE(call) "\n.set " TB_SYMBOL_QUOTE(call) ", unsupported");
TB_DRIVER_CALLS(BY_DEFAULT)
