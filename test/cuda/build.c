/* Compiling a subject, behind the cache. Two entries describe a compilation. The digest of the command leads
 * to the list of files that it last read, and with those files' contents added it leads to the library. */
#include "base/error.h"
#include "common/scratch.h"
#include "compile/program.h"
#include "cuda/glue.h"
#include "cuda/inputs.h"
#include "cuda/nvcc.h"
#include "cuda/subject.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

extern const tb_sources tb_public_headers; /* so that the command works wherever it is installed */

static bool find_cached(tb_digest key, tb_blob *library) {
  tb_blob list;
  if (!tb_cache_read(key, &list)) return false;
  const bool found = tb_digest_inputs(list.data, NULL, &key) && tb_cache_read(key, library);
  free(list.data);
  return found;
}

/* An input that changed after nvcc started may not be what it read, and then nothing is kept. */
static void keep_in_cache(tb_digest key, const char *folder, struct timespec start, const tb_blob *library) {
  char *list = tb_list_inputs(folder, TB_NVCC_TRACE);
  tb_digest with_inputs = key;
  if (list && tb_digest_inputs(list, &start, &with_inputs)) {
    tb_cache_write(with_inputs, library->data, library->bytes);
    tb_cache_write(key, list, strlen(list) + 1);
  }
  free(list);
}

static tilebed_status write_file(const char *folder, const char *name, const char *text) {
  char path[2 * PATH_MAX];
  snprintf(path, sizeof path, "%s/%s", folder, name);
  FILE *file = fopen(path, "we");
  const bool written = file && fputs(text, file) >= 0;
  if (file && fclose(file) == 0 && written) return TILEBED_OK;
  return TB_FAIL(TILEBED_OUT_OF_MEMORY, "cannot write %s: %s", path, strerror(errno));
}

static tilebed_status compile(tb_nvcc_command *command, const char *glue, tb_digest key, tb_blob *library) {
  const char *folder = tb_scratch_folder();
  char path[2 * PATH_MAX];
  snprintf(path, sizeof path, "%s/tilebed", folder);
  mkdir(path, 0700);
  for (size_t i = 0; i < tb_public_headers.count; i++)
    TB_TRY(write_file(folder, tb_public_headers.files[i].name, tb_public_headers.files[i].text));
  TB_TRY(write_file(folder, TB_NVCC_SOURCE, glue));

  struct timespec start;
  clock_gettime(CLOCK_REALTIME, &start);
  TB_TRY(tb_nvcc_run(command, folder));
  snprintf(path, sizeof path, "%s/" TB_NVCC_LIBRARY, folder);
  if (!tb_read_file(path, library)) return TB_FAIL(TILEBED_COMPILE_ERROR, "nvcc made no library");
  keep_in_cache(key, folder, start, library);
  return TILEBED_OK;
}

static tilebed_status obtain(const tb_cuda_source *source, tb_nvcc_command *command, const char *glue,
                             tb_blob *library) {
  tb_digest key = {0};
  tb_nvcc_digest(command, &key);
  tb_digest_add_text(&key, glue);
  for (size_t i = 0; i < tb_public_headers.count; i++)
    tb_digest_add_text(&key, tb_public_headers.files[i].text);
  if (find_cached(key, library)) return TILEBED_OK;
  if (isatty(STDERR_FILENO)) fprintf(stderr, "compiling %s\n", source->file);
  return compile(command, glue, key, library);
}

/* A file in memory leaves nothing behind, however the command ends. Workers open it through /proc. */
static tilebed_status publish(const tb_blob *library, char path[PATH_MAX]) {
  const int file = memfd_create("subject", MFD_CLOEXEC);
  if (file < 0 || write(file, library->data, library->bytes) != (ssize_t)library->bytes)
    return TB_FAIL(TILEBED_OUT_OF_MEMORY, "no memory for the compiled subject: %s", strerror(errno));
  snprintf(path, PATH_MAX, "/proc/%d/fd/%d", getpid(), file);
  return TILEBED_OK;
}

static tilebed_status make_glue(const tb_cuda_source *source, tb_types types, char **glue) {
  char path[PATH_MAX];
  struct stat status;
  TB_REQUIRE(realpath(source->file, path) && stat(path, &status) == 0, "cannot open %s: %s", source->file,
             strerror(errno));
  TB_REQUIRE(S_ISREG(status.st_mode), "%s is not a file", source->file);
  size_t bytes;
  FILE *out = open_memstream(glue, &bytes);
  if (!out) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "out of memory");
  const tilebed_status written = tb_write_glue(out, path, source->call, types);
  return fclose(out) == 0 ? written : TB_FAIL(TILEBED_OUT_OF_MEMORY, "out of memory");
}

static tilebed_status blame_source(const tb_cuda_source *source, tb_types types) {
  TB_REQUIRE(source->call, "cannot compile %s; nvcc's arguments go after --", source->file);
  types = tb_types_with_defaults(types);
  return TB_FAIL(TILEBED_INVALID_ARGUMENT,
                 "cannot compile %s with that call. It gets `%s *a`, `%s *b` and `%s *c`, which --types "
                 "changes; nvcc's arguments go after --",
                 source->file, tb_cuda_type_name(types.a), tb_cuda_type_name(types.b),
                 tb_cuda_type_name(types.d));
}

tilebed_status tb_cuda_build(const tb_cuda_source *source, tb_types types, const char *device,
                             char library[PATH_MAX]) {
  char *glue = NULL;
  tb_nvcc_command command = {0};
  tb_blob compiled = {0};
  tilebed_status status = make_glue(source, types, &glue);
  if (status == TILEBED_OK) status = tb_nvcc_prepare(device, source->arguments, &command);
  if (status == TILEBED_OK) status = obtain(source, &command, glue, &compiled);
  if (status == TILEBED_OK) status = publish(&compiled, library);
  free(compiled.data);
  free(command.words);
  free(glue);
  return status == TILEBED_COMPILE_ERROR ? blame_source(source, types) : status;
}
