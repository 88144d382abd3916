/* An entry is one file, named after its key: the data, and then a checksum of the key and the data. It is
 * written under a temporary name and renamed, so a reader sees all of it or none. Its modification time is
 * the time of its last use. */
#include "compile/cache.h"

#include "base/arithmetic.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

enum { DEFAULT_MEGABYTES = 1024 };

/* Entries, and the temporary files of writers that were killed. We never touch a file of any other name. */
#define OUR_FILES "????????????????????????????????.tilebed*"

static const char *setting(const char *name) {
  const char *value = secure_getenv(name);
  return value && *value ? value : NULL;
}

static off_t limit_bytes(void) {
  const char *text = setting("TILEBED_CACHE_MEGABYTES");
  char *end = NULL;
  const long megabytes = text ? strtol(text, &end, 10) : -1;
  return (off_t)(megabytes >= 0 && megabytes <= INT_MAX && *end == '\0' ? megabytes : DEFAULT_MEGABYTES)
         << 20;
}

static bool find_folder(char folder[PATH_MAX]) {
  static const char *const places[][2] = {
      {"TILEBED_CACHE_DIR", ""}, {"XDG_CACHE_HOME", "/tilebed"}, {"HOME", "/.cache/tilebed"}};
  for (size_t i = 0; i < TB_COUNT(places); i++) {
    const char *root = setting(places[i][0]);
    if (root) return snprintf(folder, PATH_MAX, "%s%s", root, places[i][1]) < PATH_MAX;
  }
  return false;
}

static bool name_entry(char path[PATH_MAX], const char *folder, tb_digest key, const char *suffix) {
  return snprintf(path, PATH_MAX, "%s/%016" PRIx64 "%016" PRIx64 ".tilebed%s", folder, key.high, key.low,
                  suffix) < PATH_MAX;
}

static tb_digest checksum(tb_digest key, const void *data, size_t bytes) {
  tb_digest_add(&key, data, bytes);
  return key;
}

/* ---- Reading ---- */

static bool is_ours_alone(const struct stat *status) {
  return S_ISREG(status->st_mode) && status->st_uid == geteuid() && !(status->st_mode & (S_IWGRP | S_IWOTH));
}

static bool read_entry(int file, tb_digest key, tb_blob *blob) {
  struct stat status;
  tb_digest sum;
  if (fstat(file, &status) != 0 || !is_ours_alone(&status) || status.st_size <= (off_t)sizeof sum)
    return false;
  const size_t bytes = (size_t)status.st_size - sizeof sum;
  void *data = malloc(bytes);
  if (!data || readv(file, (struct iovec[]){{data, bytes}, {&sum, sizeof sum}}, 2) != status.st_size ||
      !tb_digest_equal(sum, checksum(key, data, bytes))) {
    free(data);
    return false;
  }
  *blob = (tb_blob){data, bytes};
  return true;
}

bool tb_cache_read(tb_digest key, tb_blob *blob) {
  char folder[PATH_MAX], path[PATH_MAX];
  if (!find_folder(folder) || !name_entry(path, folder, key, "")) return false;
  const int file = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
  if (file < 0) return false;
  const bool found = read_entry(file, key, blob);
  if (found) futimens(file, NULL);
  close(file);
  return found;
}

/* ---- Keeping to the limit ---- */

typedef struct {
  const char *name;
  off_t bytes;
  int64_t used_ns;
} entry;

static int is_our_file(const struct dirent *file) { return fnmatch(OUR_FILES, file->d_name, 0) == 0; }

static int latest_first(const void *left, const void *right) {
  const entry *a = left, *b = right;
  return (a->used_ns < b->used_ns) - (a->used_ns > b->used_ns);
}

static void delete_least_used(int folder, struct dirent *const *files, size_t count, off_t limit) {
  entry *entries = calloc(count, sizeof *entries);
  if (!entries) return;
  for (size_t i = 0; i < count; i++) {
    struct stat status = {0}; /* stays so if another process has just deleted the file */
    fstatat(folder, files[i]->d_name, &status, AT_SYMLINK_NOFOLLOW);
    entries[i] = (entry){files[i]->d_name, status.st_size,
                         status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec};
  }
  qsort(entries, count, sizeof *entries, latest_first);
  off_t total = 0;
  for (size_t i = 0; i < count; i++) {
    total += entries[i].bytes;
    if (total > limit && entries[i].bytes > 0) unlinkat(folder, entries[i].name, 0);
  }
  free(entries);
}

static void trim(const char *path, off_t limit) {
  const int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0) return;
  struct dirent **files = NULL;
  const int count = scandir(path, &files, is_our_file, NULL);
  if (count > 0) delete_least_used(folder, files, (size_t)count, limit);
  for (int i = 0; i < count; i++) free(files[i]);
  free(files);
  close(folder);
}

/* ---- Writing ---- */

/* A failure shows when the entry is created. */
static void make_folders(char *path) {
  for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
    *slash = '\0';
    mkdir(path, S_IRWXU);
    *slash = '/';
  }
  mkdir(path, S_IRWXU);
}

void tb_cache_write(tb_digest key, const void *data, size_t bytes) {
  char folder[PATH_MAX], path[PATH_MAX], temporary[PATH_MAX];
  tb_digest sum = checksum(key, data, bytes);
  const off_t total = (off_t)(bytes + sizeof sum), limit = limit_bytes();
  if (total > limit || !find_folder(folder) || !name_entry(path, folder, key, "") ||
      !name_entry(temporary, folder, key, ".XXXXXX"))
    return;
  make_folders(folder);
  const int file = mkostemp(temporary, O_CLOEXEC);
  if (file < 0) return;
  /* No fsync: what a power cut leaves fails its checksum. */
  const bool whole = writev(file, (struct iovec[]){{(void *)data, bytes}, {&sum, sizeof sum}}, 2) == total;
  if (close(file) != 0 || !whole || rename(temporary, path) != 0) unlink(temporary);
  trim(folder, limit);
}
