#include "simulator/module.h"

#include "base/error.h"
#include "compile/cache.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { COMMAND_BYTES = 4 * TB_DEFINES_BYTES, FOLDER_BYTES = 1024 };

#define OBJECT_NAME "kernel.so"
#define LOG_NAME "compiler.log"

/* ---- A private folder to compile in ---- */

typedef struct {
  char text[PATH_MAX];
} path;

static path path_in(const char *folder, const char *name) {
  path joined;
  snprintf(joined.text, sizeof joined.text, "%s/%s", folder, name);
  return joined;
}

static tilebed_status write_file(const char *folder, const char *name, const void *data, size_t bytes) {
  path file = path_in(folder, name);
  for (char *slash = file.text + strlen(folder); (slash = strchr(slash + 1, '/')); *slash = '/') {
    *slash = '\0';
    mkdir(file.text, S_IRWXU);
  }
  FILE *stream = fopen(file.text, "we");
  const bool written = stream && fwrite(data, 1, bytes, stream) == bytes;
  if (stream && fclose(stream) == 0 && written) return TILEBED_OK;
  return TB_FAIL(TILEBED_COMPILE_ERROR, "cannot write %s: %s", file.text, strerror(errno));
}

static tilebed_status write_sources(const char *folder, tb_sources sources) {
  for (size_t i = 0; i < sources.count; i++)
    TB_TRY(write_file(folder, sources.files[i].name, sources.files[i].text, strlen(sources.files[i].text)));
  return TILEBED_OK;
}

/* The caller frees `data`, which is NULL if the file cannot be read. */
static tb_blob read_file(const char *folder, const char *name) {
  tb_blob blob = {0};
  struct stat status;
  FILE *stream = fopen(path_in(folder, name).text, "re");
  if (!stream) return blob;
  if (fstat(fileno(stream), &status) == 0) blob.data = malloc((size_t)status.st_size + 1);
  if (blob.data) blob.bytes = fread(blob.data, 1, (size_t)status.st_size, stream);
  fclose(stream);
  return blob;
}

static int remove_entry(const char *name, const struct stat *status, int kind, struct FTW *walk) {
  (void)status, (void)kind, (void)walk;
  remove(name);
  return 0;
}

/* ---- The compiler ---- */

/* Spelled out rather than -march=native, so that the cache's key says what the code needs. */
static const char *processor_flags(void) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return "-mavx2 -mfma";
#endif
  return "";
}

/* Words separated by spaces, to be run in the folder that holds the sources. More optimisation would take
 * longer than it saves. */
static tilebed_status format_command(const tb_program *program, int arch, char command[COMMAND_BYTES]) {
  const char *compiler = getenv("CC");
  int length =
      snprintf(command, COMMAND_BYTES,
               "%s -std=c11 -O1 -fno-inline-functions-called-once %s -ffp-contract=off -fno-math-errno "
               "-fno-strict-aliasing -fwrapv "
               "-Werror=implicit-function-declaration -fno-asynchronous-unwind-tables -pipe -fPIC "
               "-shared -I. -fmacro-prefix-map=./= -o " OBJECT_NAME " %s -lm -DTARGET_ARCH=%d",
               compiler && *compiler ? compiler : TB_HOST_COMPILER, processor_flags(), program->file, arch);
  for (const char *define = program->defines; *(define += strspn(define, " ")) && length < COMMAND_BYTES;) {
    const int letters = (int)strcspn(define, " ");
    length += snprintf(command + length, (size_t)(COMMAND_BYTES - length), " -D%.*s", letters, define);
    define += letters;
  }
  if (length < COMMAND_BYTES) return TILEBED_OK;
  return TB_FAIL(TILEBED_COMPILE_ERROR, "the command that compiles %s exceeds %d bytes", program->file,
                 COMMAND_BYTES);
}

/* Cuts `command` into words. Whether it worked shows in the files that it leaves. */
static tilebed_status run_compiler(const char *folder, char *command) {
  char *arguments[COMMAND_BYTES / 2 + 1], *rest = NULL;
  size_t count = 0;
  while ((arguments[count] = strtok_r(count ? NULL : command, " ", &rest))) count++;

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addchdir_np(&actions, folder);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, LOG_NAME, O_WRONLY | O_CREAT, S_IRUSR | S_IWUSR);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  pid_t child;
  const int error = posix_spawnp(&child, command, &actions, NULL, arguments, environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error)
    return TB_FAIL(TILEBED_COMPILE_ERROR, "the simulator cannot run the C compiler %s: %s; set CC to one",
                   command, strerror(error));
  while (waitpid(child, NULL, 0) < 0 && errno == EINTR) {
  }
  return TILEBED_OK;
}

static tilebed_status compile(const char *folder, const tb_program *program, char *command, tb_blob *object) {
  TB_TRY(write_sources(folder, tb_kernel_sources));
  TB_TRY(write_sources(folder, program->overlay));
  TB_TRY(run_compiler(folder, command));
  *object = read_file(folder, OBJECT_NAME);
  if (object->data) return TILEBED_OK;
  if (errno == ENOMEM) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "no memory to read %s, compiled", program->file);
  const tb_blob log = read_file(folder, LOG_NAME);
  tb_set_error("%s does not compile for the simulator with %s:\n%.*s", program->file, program->defines,
               (int)log.bytes, log.data ? (const char *)log.data : "");
  free(log.data);
  return TILEBED_COMPILE_ERROR;
}

/* ---- Loading ---- */

static tilebed_status open_object(const char *folder, const tb_program *program, tb_module *module) {
  module->library = dlopen(path_in(folder, OBJECT_NAME).text, RTLD_NOW | RTLD_LOCAL);
  if (!module->library) return TB_FAIL(TILEBED_COMPILE_ERROR, "cannot load %s: %s", program->file, dlerror());
  module->entry = dlsym(module->library, program->entry);
  if (module->entry) return TILEBED_OK;
  dlclose(module->library);
  return TB_FAIL(TILEBED_COMPILE_ERROR, "%s has no kernel named %s", program->file, program->entry);
}

static tilebed_status load_in(const char *folder, const tb_program *program, int arch, tb_module *module) {
  char command[COMMAND_BYTES];
  TB_TRY(format_command(program, arch, command));
  tb_program whole_file = *program; /* one object holds all of a file's kernels */
  whole_file.entry = "";
  tb_digest key = tb_program_digest(&whole_file);
  tb_digest_add_text(&key, command);
  tb_digest_add_text(&key, __VERSION__);

  tb_blob object = {0};
  const bool cached = tb_cache_read(key, &object);
  tilebed_status status = cached ? write_file(folder, OBJECT_NAME, object.data, object.bytes)
                                 : compile(folder, program, command, &object);
  if (status == TILEBED_OK) status = open_object(folder, program, module);
  if (status == TILEBED_OK && !cached) tb_cache_write(key, object.data, object.bytes);
  free(object.data);
  return status;
}

tilebed_status tb_module_load(const tb_program *program, int arch, tb_module *module) {
  const char *temporary = getenv("TMPDIR");
  char folder[FOLDER_BYTES];
  snprintf(folder, sizeof folder, "%s/tilebed-XXXXXX", temporary && *temporary ? temporary : P_tmpdir);
  if (!mkdtemp(folder))
    return TB_FAIL(TILEBED_COMPILE_ERROR,
                   "the simulator cannot create %s: %s; set TMPDIR to a folder that it "
                   "can write to",
                   folder, strerror(errno));
  const tilebed_status status = load_in(folder, program, arch, module);
  nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
  return status;
}

void tb_module_unload(tb_module *module) { dlclose(module->library); }
