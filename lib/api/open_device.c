#include "api/open_device.h"

#include "base/error.h"
#include "device/gpu.h"
#include "simulator/simulator.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { DEFAULT_SIMULATED_ARCH = 90, MOST_DIGITS = 4 };

/* Whether `name` is KIND or KIND:NUMBER. The first form leaves `number` as it is. */
static bool names_kind(const char *name, const char *kind, int *number) {
  if (strncasecmp(name, kind, strlen(kind)) != 0) return false;
  const char *rest = name + strlen(kind);
  if (*rest == '\0') return true;
  const size_t digits = strspn(rest + 1, "0123456789");
  if (*rest != ':' || digits == 0 || digits > MOST_DIGITS || rest[1 + digits] != '\0') return false;
  *number = (int)strtol(rest + 1, NULL, 10);
  return true;
}

tilebed_status tb_device_open(const char *name, tb_device **device) {
  const char *origin = name && *name ? "device" : "TILEBED_DEVICE";
  if (!name || !*name) name = getenv("TILEBED_DEVICE");
  if (!name || !*name) name = "gpu";

  int arch = DEFAULT_SIMULATED_ARCH, ordinal = TB_CURRENT_GPU;
  if (names_kind(name, "sim", &arch)) return tb_simulator_open(arch, device);
  if (!names_kind(name, "gpu", &ordinal))
    return TB_FAIL(TILEBED_INVALID_ARGUMENT, "%s is \"%.64s\", but must be gpu, gpu:N, sim or sim:ARCH",
                   origin, name);
  tb_driver driver;
  TB_TRY(tb_driver_load(TB_DRIVER_LIBRARY, &driver));
  return tb_gpu_open(&driver, ordinal, device);
}
