#include "cuda/nvcc.h"

#include "api/open_device.h"
#include "base/arithmetic.h"
#include "base/error.h"
#include "cuda/subject.h"

#include <argz.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

TB_PRINTF(2, 3) static void add(tb_nvcc_command *command, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  char *word = NULL;
  command->incomplete |=
      vasprintf(&word, format, arguments) < 0 || argz_add(&command->words, &command->bytes, word);
  va_end(arguments);
  free(word);
}

/* $CUDACXX, as for CMake; or else the first on the PATH, or in the Toolkit that tilebed was built with. */
static tilebed_status find_nvcc(char path[PATH_MAX]) {
  const char *named = getenv("CUDACXX"), *user_path = getenv("PATH");
  const char *name = named && *named ? named : "nvcc";
  if (strchr(name, '/')) {
    snprintf(path, PATH_MAX, "%s", name);
    if (access(path, X_OK) == 0) return TILEBED_OK;
    return TB_FAIL(TILEBED_NO_DEVICE, "CUDACXX is %s, which cannot be run: %s", name, strerror(errno));
  }
  const char *lists[] = {user_path ? user_path : "", TB_CUDA_LIBRARY_DIR "/../bin:/usr/local/cuda/bin"};
  for (size_t i = 0; i < TB_COUNT(lists); i++)
    for (const char *rest = lists[i]; *(rest += strspn(rest, ":")); rest += strcspn(rest, ":")) {
      snprintf(path, PATH_MAX, "%.*s/%s", (int)strcspn(rest, ":"), rest, name);
      if (access(path, X_OK) == 0) return TILEBED_OK;
    }
  return TB_FAIL(TILEBED_NO_DEVICE,
                 "--cuda needs %s: put it on the PATH, name it in CUDACXX, or use ./run, which fetches it",
                 name);
}

static bool starts_with(const char *text, const char *start) {
  return strncmp(text, start, strlen(start)) == 0;
}

static tilebed_status find_arch(const char *name, int *arch) {
  tb_device *device;
  TB_TRY(tb_device_open(name, &device));
  *arch = device->info.arch;
  device->calls->close(device);
  return TILEBED_OK;
}

/* `target` is as in sm_90a, less the prefix. The simulator runs the PTX, and counts the machine code's
 * registers. */
static void add_target(tb_nvcc_command *command, const char *target, int length, bool simulated) {
  add(command, "--generate-code=arch=compute_%.*s,code=sm_%.*s", length, target, length, target);
  if (simulated)
    add(command, "--generate-code=arch=compute_%.*s,code=compute_%.*s", length, target, length, target);
}

/* The value of the -arch option at `word`, or NULL for any other. `last` is set to the option's last word. */
static const char *arch_option(char *const *word, char *const **last) {
  const size_t length = strcspn(*word, "=");
  if (!(length == strlen("-arch") && starts_with(*word, "-arch")) &&
      !starts_with(*word, "--gpu-architecture"))
    return NULL;
  *last = (*word)[length] || !word[1] ? word : word + 1;
  return (*word)[length] ? *word + length + 1 : word[1];
}

/* Flags from a user's own build that would stop this one from giving a library, or PTX. */
static bool is_dropped(const char *word, bool simulated) {
  if (strcmp(word, "-c") == 0 || strcmp(word, "--compile") == 0) return true;
  return simulated && (strcmp(word, "-rdc=true") == 0 || strcmp(word, "--relocatable-device-code=true") == 0);
}

/* Returns whether they name an architecture. */
static bool add_users_arguments(tb_nvcc_command *command, char *const *arguments, bool simulated) {
  bool named = false;
  for (char *const *word = arguments, *const *last; word && *word; word++) {
    if (is_dropped(*word, simulated)) continue;
    const char *arch = arch_option(word, &last), *generated = strstr(*word, "arch=compute_");
    if (arch && strcmp(arch, "native") == 0) {
      word = last; /* our own choice is the same on a GPU, but for also having its wgmma */
    } else if (arch && starts_with(arch, "sm_") && strpbrk(arch, "af")) {
      /* For a library, -arch=sm_90a also compiles for plain compute_90, which rejects wgmma. */
      add_target(command, arch + strlen("sm_"), (int)(strlen(arch) - strlen("sm_")), simulated);
      word = last;
      named = true;
    } else {
      add(command, "%s", *word);
      named |= arch || generated;
      if (!simulated || !generated || !strstr(generated, ",code=")) continue;
      generated += strlen("arch=compute_"); /* `arch=compute_90a,code=sm_90a` alone keeps no PTX */
      add_target(command, generated, (int)strcspn(generated, ","), simulated);
    }
  }
  return named;
}

tilebed_status tb_nvcc_prepare(const char *device, char *const *arguments, tb_nvcc_command *command) {
  /* Hidden names and collected sections drop what the subject never reaches, such as a main function that
   * calls cuBLAS, so that it needs no more libraries than the kernel does. */
  static const char *const always[] = {
      "--shared", "-lineinfo", "--expt-relaxed-constexpr", "-Xlinker=--gc-sections",
      "-Xcompiler=-O2,-fPIC,-fvisibility=hidden,-ffunction-sections,-fdata-sections"};
  char nvcc[PATH_MAX];
  TB_TRY(find_nvcc(nvcc));
  add(command, "%s", nvcc);
  for (size_t i = 0; i < TB_COUNT(always); i++) add(command, "%s", always[i]);
  const bool simulated = tb_names_simulator(device);
  int arch;
  TB_TRY(find_arch(device, &arch));
  char target[16];
  const int length = snprintf(target, sizeof target, "%d%s", arch, arch >= 90 ? "a" : "");
  if (!add_users_arguments(command, arguments, simulated)) add_target(command, target, length, simulated);
  if (simulated) {
    add(command, "--cudart=none");
    add(command, "--no-compress");
  }
  return TILEBED_OK;
}

void tb_nvcc_digest(const tb_nvcc_command *command, tb_digest *digest) {
  static const char *const variables[] = {"NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN", "CPATH",
                                          "CPLUS_INCLUDE_PATH", "LIBRARY_PATH"};
  tb_digest_add(digest, command->words, command->bytes);
  for (size_t i = 0; i < TB_COUNT(variables); i++)
    tb_digest_add_text(digest, getenv(variables[i]) ? getenv(variables[i]) : "");
  struct stat nvcc = {0};
  stat(command->words, &nvcc);
  tb_digest_add(digest, (int64_t[]){nvcc.st_size, nvcc.st_mtim.tv_sec}, 2 * sizeof(int64_t));
  char folder[PATH_MAX]; /* the arguments may have relative paths */
  tb_digest_add_text(digest, getcwd(folder, sizeof folder) ? folder : "");
}

tilebed_status tb_nvcc_run(tb_nvcc_command *command, const char *folder) {
  add(command, "--keep");
  add(command, "--keep-dir=%s", folder);
  add(command, "-Xlinker=--trace");
  add(command, "-I%s", folder);
  add(command, "%s/" TB_NVCC_SOURCE, folder);
  add(command, "--output-file=%s/" TB_NVCC_LIBRARY, folder);
  char **words = calloc(argz_count(command->words, command->bytes) + 1, sizeof *words);
  if (!words || command->incomplete) {
    free(words);
    return TB_FAIL(TILEBED_OUT_OF_MEMORY, "no memory for nvcc's arguments");
  }
  argz_extract(command->words, command->bytes, words);

  char trace[2 * PATH_MAX];
  snprintf(trace, sizeof trace, "%s/" TB_NVCC_TRACE, folder);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, trace, O_WRONLY | O_CREAT, 0600);
  signal(SIGCHLD, SIG_DFL); /* were it ignored, nvcc's exit status would be lost */
  pid_t process;
  const int error = posix_spawn(&process, command->words, &actions, NULL, words, environ);
  posix_spawn_file_actions_destroy(&actions);
  free(words);
  if (error) return TB_FAIL(TILEBED_NO_DEVICE, "cannot run %s: %s", command->words, strerror(error));
  /* Ctrl-C ends nvcc, and then this process by way of exit, which removes nvcc's large intermediate files. */
  const sighandler_t before = signal(SIGINT, SIG_IGN);
  int status = -1;
  waitpid(process, &status, 0);
  signal(SIGINT, before);
  if (status == 0) return TILEBED_OK;
  return TB_FAIL(TILEBED_COMPILE_ERROR, "nvcc failed");
}
