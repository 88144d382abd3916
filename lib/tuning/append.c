/* Adding to a tuning file so that a crash, a full disk or a second writer loses nothing. */
#include "tuning/tuning.h"

#include "base/error.h"
#include "base/text_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static const char new_file[] = "tilebed-tuning 1\n"
                               "# arch a b d accumulator m n k batching count kernel split_k stream_k\n";

static tilebed_status cannot_write(const char *path) {
  return TB_FAIL(TILEBED_INVALID_ARGUMENT, "cannot write %s: %s", path, strerror(errno));
}

/* `old` is NULL for a new file. */
static tilebed_status replace(const char *path, const struct stat *old, const char *text) {
  char draft[PATH_MAX + 32];
  snprintf(draft, sizeof draft, "%s.%ld.draft", path, (long)getpid());
  FILE *file = fopen(draft, "wxe");
  if (!file) return cannot_write(path);
  const bool written = (!old || fchmod(fileno(file), old->st_mode) == 0) && fputs(text, file) >= 0 &&
                       fflush(file) == 0 && fsync(fileno(file)) == 0;
  if (fclose(file) == 0 && written && rename(draft, path) == 0) return TILEBED_OK;
  const tilebed_status status = cannot_write(path);
  unlink(draft);
  return status;
}

static tilebed_status check_loads(const char *path, const char *text) {
  TB_REQUIRE(strlen(text) <= TB_TUNING_MAX_BYTES, "%s would pass the limit of %d bytes", path,
             TB_TUNING_MAX_BYTES);
  tb_tuning *tuning;
  TB_TRY(tb_tuning_parse(path, text, &tuning));
  tb_tuning_free(tuning);
  return TILEBED_OK;
}

static tilebed_status append_locked(const char *path, const char *lines) {
  struct stat old;
  const bool exists = stat(path, &old) == 0;
  if (exists ? access(path, W_OK) != 0 : errno != ENOENT) return cannot_write(path);
  TB_REQUIRE(!exists || S_ISREG(old.st_mode), "cannot write %s: it is not a regular file", path);
  char *held = NULL, *text;
  if (exists) TB_TRY(tb_read_text_file(path, TB_TUNING_MAX_BYTES, &held));
  const char *start = held && *held ? held : new_file;
  const int length =
      asprintf(&text, "%s%s%s", start, strchr("\r\n", start[strlen(start) - 1]) ? "" : "\n", lines);
  free(held);
  if (length < 0) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "no memory to write %s", path);
  tilebed_status status = check_loads(path, text);
  if (status == TILEBED_OK) status = replace(path, exists ? &old : NULL, text);
  free(text);
  return status;
}

tilebed_status tb_tuning_append(const char *path, const char *lines) {
  char target[PATH_MAX], folder[PATH_MAX];
  if (realpath(path, target)) path = target; /* a link stays a link */
  snprintf(folder, sizeof folder, "%s", path);
  /* The file is about to be swapped for another, so its folder carries the lock. */
  const int lock = open(dirname(folder), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (lock < 0) return cannot_write(path);
  const tilebed_status status = flock(lock, LOCK_EX) == 0 ? append_locked(path, lines) : cannot_write(path);
  close(lock);
  return status;
}
