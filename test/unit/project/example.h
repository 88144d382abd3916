/* Runs an example on the device that the other tests use. */
#ifndef TB_UNIT_PROJECT_EXAMPLE_H
#define TB_UNIT_PROJECT_EXAMPLE_H

#include "cli/command.h"
#include "common/shell.h"

static inline tb_shell_result tb_run_example(const char *name_and_options) {
  return tb_shell("TILEBED_DEVICE=%s \"$(dirname " TILEBED ")\"/example_%s", tb_choose_device(NULL),
                  name_and_options);
}

#endif
