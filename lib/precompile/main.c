/* The tool with which the library's build makes its pack of precompiled kernels (cmake/precompile.cmake):
 *
 *     tilebed_make_pack PACK ARCH... -- KERNEL...
 */
#include "precompile/precompile.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ARCHS = 16, OLDEST_ARCH = 70, NEWEST_ARCH = 999 };

int main(int argc, char **argv) {
  int archs[MOST_ARCHS + 1] = {0}, at = 2;
  for (; at < argc && strcmp(argv[at], "--") != 0; at++) {
    char *end;
    const long arch = strtol(argv[at] + strspn(argv[at], "smSM_"), &end, 10);
    if (*end || arch < OLDEST_ARCH || arch > NEWEST_ARCH || at - 2 == MOST_ARCHS)
      errx(EXIT_FAILURE, "TILEBED_ARCHS takes up to %d numbers such as 90, not '%s'", MOST_ARCHS, argv[at]);
    archs[at - 2] = (int)arch;
  }
  if (!archs[0] || at == argc) errx(EXIT_FAILURE, "TILEBED_ARCHS names no architecture");
  tb_precompiled summary;
  if (tb_precompile(&(tb_precompile_options){argv + at + 1, archs, 0, argv[1]}, &summary) != TILEBED_OK)
    errx(EXIT_FAILURE, "%s", tilebed_last_error());
  return EXIT_SUCCESS;
}
