#include "cudart/checker.h"

#include "cudart/modules.h"

static void begin(const char *device, void (*leave)(void)) {
  tb_cudart_keep_reports(leave);
  tb_cudart_name_device(device);
}

static tilebed_status open_device(tb_device **device) {
  TB_TRY(tb_cudart_open(device));
  return tb_cudart_check_for_ptx((*device)->info.arch);
}

const tb_cudart_checker tilebed_cudart_checker = {begin, open_device, tb_cudart_has_code, tb_cudart_collect,
                                                  tilebed_last_error};
