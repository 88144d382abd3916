/* `tilebed simulate`: runs the program, with the stand-in CUDA runtime loaded ahead of the real one. */
#include "api/open_device.h"
#include "cli/command.h"
#include "cuda/subject.h"

#include <errno.h>
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static const char help[] =
    "Usage: tilebed simulate [OPTION...] PROGRAM [ARGUMENT...]\n"
    "Runs a CUDA program with its kernels on the simulator. Build it with `nvcc -cudart shared -lineinfo`,\n"
    "and with PTX. The exit status is the program's own; or 1 if a kernel breaks a rule, or 3 if the\n"
    "program needs something that the simulator lacks.\n\n"
    "  --device sim:ARCH   the GPU to imitate (default: SM90, or what the program's PTX needs)\n"
    "  --seed N            of the order in which threads run (default: 0). With an even seed\n"
    "                      asynchronous operations take effect late, and with an odd one early.\n";

static tilebed_status prepend(const char *variable, const char *item) {
  const char *before = getenv(variable);
  char *value;
  if (asprintf(&value, "%s%s%s", item, before && *before ? ":" : "", before ? before : "") < 0)
    return TB_FAIL(TILEBED_OUT_OF_MEMORY, "out of memory");
  const int error = setenv(variable, value, 1);
  free(value);
  return error ? TB_FAIL(TILEBED_OUT_OF_MEMORY, "out of memory") : TILEBED_OK;
}

/* LD_PRELOAD cannot hold a path with a space, so it gets the name, and the loader's search gets the folder.
 */
static tilebed_status preload_stand_in(void) {
  char folder[PATH_MAX];
  TB_TRY(tb_cuda_find_stand_in(folder));
  if (strpbrk(folder, ":;$"))
    return TB_FAIL(TILEBED_NO_DEVICE, "the loader cannot preload %s: move tilebed to a path with no : ; or $",
                   folder);
  char *name = strrchr(folder, '/');
  *name++ = '\0';
  TB_TRY(prepend("LD_LIBRARY_PATH", folder));
  return prepend("LD_PRELOAD", name);
}

static tilebed_status choose_device(const char *requested) {
  const char *inherited = getenv("TILEBED_DEVICE");
  const char *name = requested ? requested : inherited && tb_names_simulator(inherited) ? inherited : "sim";
  TB_REQUIRE(tb_names_simulator(name), "--device takes sim or sim:ARCH here, not '%s'", name);
  tb_device *device;
  TB_TRY(tb_device_open(name, &device));
  device->calls->close(device);
  return setenv("TILEBED_DEVICE", name, 1) ? TB_FAIL(TILEBED_OUT_OF_MEMORY, "out of memory") : TILEBED_OK;
}

static _Noreturn void become(char **program) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  execvp(program[0], program);
  if (errno == ENOENT) execv(program[0], program); /* a bare name may mean a file in this folder */
  _exit(tb_complain(TB_EXIT_USAGE, "cannot run %s: %s", program[0], strerror(errno)));
}

/* A script may drop the status of a process that the stand-in has stopped. So the stand-in also appends that
 * status, as one byte, to a file of ours, and the first such byte is the verdict. */
static int run_and_judge(char **program) {
  const int stops = memfd_create("stops", MFD_CLOEXEC);
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/fd/%d", getpid(), stops);
  const pid_t child = stops < 0 || setenv("TILEBED_STOPS_FILE", path, 1) ? -1 : fork();
  if (child == 0) become(program);
  int ending;
  if (child < 0 || waitpid(child, &ending, 0) < 0)
    return tb_complain(TB_EXIT_USAGE, "cannot run %s: %s", program[0], strerror(errno));
  unsigned char stopped;
  if (read(stops, &stopped, 1) == 1) return stopped;
  if (WIFEXITED(ending)) return WEXITSTATUS(ending);
  raise(WTERMSIG(ending));
  return 128 + WTERMSIG(ending);
}

int tb_simulate_main(int argc, char **argv) {
  static const struct option options[] = {{"device", required_argument, NULL, 'd'},
                                          {"seed", required_argument, NULL, 's'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
  const char *device = NULL;
  uint64_t seed;
  /* The + leaves all that follows the program's name to the program. */
  for (int option; (option = getopt_long(argc, argv, "+h", options, NULL)) != -1;) {
    switch (option) {
    case 'd': device = optarg; break;
    case 's':
      if (tb_complain_of(tb_parse_count("--seed", optarg, 0, UINT64_MAX, &seed))) return TB_EXIT_USAGE;
      setenv("TILEBED_SCHEDULE", optarg, 1);
      break;
    case 'h': fputs(help, stdout); return TB_EXIT_PASSED;
    default: return TB_EXIT_USAGE;
    }
  }
  if (optind == argc) return tb_complain(TB_EXIT_USAGE, "name the program to simulate");
  tilebed_status status = choose_device(device);
  if (status == TILEBED_OK) status = preload_stand_in();
  if (status != TILEBED_OK) return tb_complain_of(status);
  return run_and_judge(argv + optind);
}
