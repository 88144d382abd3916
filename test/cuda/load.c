#include "base/error.h"
#include "cuda/subject.h"
#include "cudart/checker.h"
#include "device/driver.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const tb_cudart_checker *checker;

/* Told that a call is missing, a launcher may well exit, which would count as its crash. So it is not told.
 */
static _Thread_local jmp_buf *way_out;
static void leave_subject(void) {
  if (way_out) longjmp(*way_out, 1);
}

bool tb_names_simulator(const char *device) {
  return strcasecmp(device, "sim") == 0 || strncasecmp(device, "sim:", 4) == 0;
}

tilebed_status tb_cuda_find_stand_in(char path[PATH_MAX]) {
  char program[PATH_MAX] = "", beside[2 * PATH_MAX];
  const char *slash = readlink("/proc/self/exe", program, PATH_MAX - 1) > 0 ? strrchr(program, '/') : NULL;
  snprintf(beside, sizeof beside, "%.*s/" TB_STAND_IN_FROM_BIN, slash ? (int)(slash - program) : 0, program);
  if (realpath(beside, path)) return TILEBED_OK;
  return TB_FAIL(TILEBED_NO_DEVICE, "the simulator's CUDA runtime is missing: %s: %s", beside,
                 strerror(errno));
}

/* Its names become global, so a subject's calls reach them before any libcudart that the subject links. */
static tilebed_status load_stand_in(const char *device) {
  char path[PATH_MAX];
  TB_TRY(tb_cuda_find_stand_in(path));
  void *library = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
  checker = library ? dlsym(library, TB_CUDART_CHECKER_SYMBOL) : NULL;
  if (!checker) return TB_FAIL(TILEBED_NO_DEVICE, "cannot load %s", dlerror());
  checker->begin(device, leave_subject);
  return TILEBED_OK;
}

/* Whether the file holds this text. A name that is left to the loader's search holds nothing. */
static bool holds(const char *path, const char *text) {
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  const size_t bytes = (size_t)lseek(file, 0, SEEK_END);
  void *contents = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE, file, 0);
  close(file);
  if (contents == MAP_FAILED) return false;
  const bool found = memmem(contents, bytes, text, strlen(text));
  munmap(contents, bytes);
  return found;
}

tilebed_status tb_cuda_load(const char *path, const char *device, void **library) {
  /* With the driver's names global too, a subject need not link it to make a tensor map. Merely listing
   * subjects names no device, and must work without a driver. */
  if (*device && !tb_names_simulator(device))
    dlopen(TB_DRIVER_LIBRARY, RTLD_NOW | RTLD_GLOBAL);
  else if (!checker)
    TB_TRY(load_stand_in(device));
  *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (*library) return TILEBED_OK;
  const char *reason = dlerror(), *undefined = strstr(reason, "undefined symbol");
  TB_REQUIRE(!undefined, "cannot load the subject: %s; link the file or library that defines it", undefined);
  return TB_FAIL(TILEBED_INVALID_ARGUMENT, "cannot load %s", reason);
}

/* The subject's own, which run_and_collect stands in for. */
static tilebed_status (*subject_run)(const tilebed_problem *problem, void *context);

static atomic_bool beyond_simulator;
static char lacking[TB_MESSAGE_BYTES];

static tilebed_status run_or_leave(const tilebed_problem *problem, void *context) {
  jmp_buf target;
  way_out = &target;
  if (setjmp(target)) {
    way_out = NULL;
    return TILEBED_UNSUPPORTED;
  }
  const tilebed_status status = subject_run(problem, context);
  way_out = NULL;
  return status;
}

/* A launcher that was left midway may hold locks, so it is not called again. */
static tilebed_status run_and_collect(const tilebed_problem *problem, void *context) {
  if (beyond_simulator) return TB_FAIL(TILEBED_UNSUPPORTED, "%s", lacking);
  const tilebed_status own = run_or_leave(problem, context);
  const tilebed_status found = checker->finish(own != TILEBED_OK);
  /* A grid of no blocks is refused, which does no harm where there is nothing to compute. */
  const bool harmless =
      found == TILEBED_INVALID_ARGUMENT && own == TILEBED_OK && (!problem->m || !problem->n);
  if (found == TILEBED_OK || harmless) return own;
  if (found == TILEBED_UNSUPPORTED && !atomic_exchange(&beyond_simulator, true))
    snprintf(lacking, sizeof lacking, "%s", checker->last_error());
  return TB_FAIL(found, "%s", checker->last_error());
}

tilebed_status tb_cuda_check_simulated(void) {
  return beyond_simulator ? TB_FAIL(TILEBED_NO_DEVICE, "no verdict: %s", lacking) : TILEBED_OK;
}

tilebed_status tb_cuda_simulate(const char *path, tilebed_subject *declared, tb_device **device) {
  if (!checker && !declared->cuda) return TILEBED_OK;
  if (!checker)
    return TB_FAIL(TILEBED_NO_DEVICE, "%s needs a GPU: it has no PTX to simulate", declared->name);
  if (declared->run) {
    subject_run = declared->run;
    declared->run = run_and_collect;
  }
  if (!declared->cuda) return TILEBED_OK;
  if (!checker->has_code() && holds(path, ".nvFatBinSegment"))
    return TB_FAIL(TILEBED_NO_DEVICE,
                   "%s has a static CUDA runtime, which needs a GPU. For the simulator, link it with `nvcc "
                   "-cudart shared`, or give its source to --cuda",
                   path);
  if (checker->open(device) != TILEBED_OK) return TB_FAIL(TILEBED_NO_DEVICE, "%s", checker->last_error());
  return TILEBED_OK;
}
