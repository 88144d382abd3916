/* `tilebed precompile`. */
#include "precompile/precompile.h"

#include "api/open_device.h"
#include "cli/command.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>

static const char help[] =
    "Usage: tilebed precompile [OPTION...] NAME|PATTERN...\n"
    "Compiles kernels into the cache, with the small ones that repack and reduce for them, so that\n"
    "no first call waits. Patterns use * and ? on the kernels that the dispatcher can choose.\n\n"
    "  --arch LIST     compute capabilities, such as 80,90 (default: the device's)\n"
    "  --output FILE   also write them as a pack, which the build links in for TILEBED_KERNELS\n"
    "  --jobs N        threads (default: one for each core)\n";

enum { MOST_ARCHS = 16, MOST_THREADS = 256 };

static tilebed_status parse_archs(char *text, int archs[MOST_ARCHS + 1]) {
  int count = 0;
  for (char *word; (word = strtok_r(text, ",; ", &text));) {
    if (count == MOST_ARCHS)
      return TB_FAIL(TILEBED_INVALID_ARGUMENT, "--arch takes %d values at most", MOST_ARCHS);
    uint64_t arch;
    TB_TRY(tb_parse_arch("--arch", word, &arch));
    archs[count++] = (int)arch;
  }
  archs[count] = 0;
  return count ? TILEBED_OK : TB_FAIL(TILEBED_INVALID_ARGUMENT, "--arch names no architecture");
}

static tilebed_status find_arch_of_device(int *arch) {
  tb_device *device;
  TB_TRY(tb_device_open(tb_choose_device(NULL), &device));
  *arch = device->info.arch;
  device->calls->close(device);
  return TILEBED_OK;
}

int tb_precompile_main(int argc, char **argv) {
  static const struct option options[] = {{"arch", required_argument, NULL, 'a'},
                                          {"output", required_argument, NULL, 'o'},
                                          {"jobs", required_argument, NULL, 'j'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
  int archs[MOST_ARCHS + 1] = {0};
  uint64_t threads = 0;
  const char *output = NULL;
  tilebed_status status = TILEBED_OK;
  for (int option; status == TILEBED_OK && (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
    switch (option) {
    case 'a': status = parse_archs(optarg, archs); break;
    case 'o': output = optarg; break;
    case 'j': status = tb_parse_count("--jobs", optarg, 1, MOST_THREADS, &threads); break;
    case 'h': fputs(help, stdout); return TB_EXIT_PASSED;
    default: return TB_EXIT_USAGE;
    }
  }
  if (status == TILEBED_OK && optind == argc)
    status = TB_FAIL(TILEBED_INVALID_ARGUMENT, "name the kernels to compile, such as '*_Gemm_bf16*'");
  if (status == TILEBED_OK && !archs[0]) status = find_arch_of_device(&archs[0]);
  if (status != TILEBED_OK) return tb_complain_of(status);

  tb_precompiled done;
  status = tb_precompile(&(tb_precompile_options){argv + optind, archs, (int)threads, output}, &done);
  if (status == TILEBED_COMPILE_ERROR) return tb_complain(TB_EXIT_FAILED, "%s", tilebed_last_error());
  if (status == TILEBED_OK)
    printf("%zu programs compiled, %.1f MB\n", done.programs, (double)done.bytes / 1e6);
  return tb_complain_of(status);
}
