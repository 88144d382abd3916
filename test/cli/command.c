#include "cli/command.h"

#include "device/driver.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int tb_complain(tb_exit_status status, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fflush(stdout);
  fputs("tilebed: ", stderr);
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
  va_end(arguments);
  return (int)status;
}

int tb_complain_of(tilebed_status status) {
  if (status == TILEBED_OK) return 0;
  return tb_complain(status == TILEBED_INVALID_ARGUMENT ? TB_EXIT_USAGE : TB_EXIT_NOTHING_RAN, "%s",
                     tilebed_last_error());
}

tilebed_status tb_parse_count(const char *option, const char *text, uint64_t least, uint64_t most,
                              uint64_t *value) {
  char *end = NULL;
  errno = 0;
  *value = strtoull(text, &end, 10);
  if (isdigit((unsigned char)text[0]) && !*end && !errno && *value >= least && *value <= most)
    return TILEBED_OK;
  return TB_FAIL(TILEBED_INVALID_ARGUMENT,
                 "%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'", option, least, most,
                 text);
}

tilebed_status tb_parse_arch(const char *option, const char *text, uint64_t *arch) {
  if (strncasecmp(text, "sm", 2) == 0) text += text[2] == '_' ? 3 : 2;
  return tb_parse_count(option, text, 70, 999, arch);
}

const char *tb_choose_device(const char *requested) {
  const char *name = requested ? requested : getenv("TILEBED_DEVICE");
  if (!requested && (!name || !*name)) name = tb_driver_is_installed() ? "gpu" : "sim";

  static char assigned[32];
  const char *resource = getenv("CTEST_RESOURCE_GROUP_0_GPUS"); /* "id:1,slots:1" */
  if (strcasecmp(name, "gpu") != 0 || !resource || strncmp(resource, "id:", 3) != 0) return name;
  snprintf(assigned, sizeof assigned, "gpu:%.*s", (int)strcspn(resource + 3, ","), resource + 3);
  return assigned;
}
