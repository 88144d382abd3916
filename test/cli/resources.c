/* `tilebed resources`. */
#include "cli/command.h"
#include "device/driver.h"

#include <stdio.h>
#include <string.h>

/* A case spends most of its time on the host, compiling and comparing, so many may share a GPU. */
enum { TESTS_PER_GPU = 16 };

static const char help[] = "Usage: tilebed resources\n"
                           "Prints this machine's GPUs as a file for `ctest --resource-spec-file`.\n";

int tb_resources_main(int argc, char **argv) {
  if (argc > 1) {
    const bool asked = strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0;
    fputs(help, asked ? stdout : stderr);
    return asked ? TB_EXIT_PASSED : TB_EXIT_USAGE;
  }
  tb_driver driver;
  int count = 0;
  tilebed_status status = tb_driver_load(TB_DRIVER_LIBRARY, &driver);
  if (status == TILEBED_OK) status = TB_CUDA(&driver, cuDeviceGetCount, &count);
  if (status != TILEBED_OK) return tb_complain_of(status);

  fputs("{\"version\": {\"major\": 1, \"minor\": 0}, \"local\": [{\"gpus\": [", stdout);
  for (int gpu = 0; gpu < count; ++gpu)
    printf("%s\n  {\"id\": \"%d\", \"slots\": %d}", gpu ? "," : "", gpu, TESTS_PER_GPU);
  puts("\n]}]}");
  return TB_EXIT_PASSED;
}
