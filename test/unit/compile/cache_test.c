/* The disk cache under the faults that shared machines have. */
#include "common/scratch.h"
#include "common/shim.h"
#include "compile/cache.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ENTRY_BYTES = 300 * 1000, NOBODY = 65534 };

static const char *folder;

static void use_empty_cache(void) {
  folder = tb_scratch_folder();
  setenv("TILEBED_CACHE_DIR", folder, 1);
  unsetenv("TILEBED_CACHE_MEGABYTES");
}

/* Entry `n` has the key {n} and bytes that depend on n. */
static const unsigned char *content(unsigned n) {
  static unsigned char bytes[ENTRY_BYTES];
  for (unsigned i = 0; i < ENTRY_BYTES; i++) bytes[i] = (unsigned char)(i * 31 + i / 251 + n);
  return bytes;
}

static void put(unsigned n) { tb_cache_write((tb_digest){.low = n}, content(n), ENTRY_BYTES); }

static bool has(unsigned n) {
  tb_blob blob;
  if (!tb_cache_read((tb_digest){.low = n}, &blob)) return false;
  const bool intact = EXPECT(blob.bytes == ENTRY_BYTES && memcmp(blob.data, content(n), ENTRY_BYTES) == 0);
  free(blob.data);
  return intact;
}

static const char *path_of(unsigned n) {
  static char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/%032x.tilebed", folder, n);
  return path;
}

static size_t count_files(void) {
  char pattern[PATH_MAX];
  snprintf(pattern, sizeof pattern, "%s/*", folder);
  glob_t files = {0};
  glob(pattern, 0, NULL, &files);
  const size_t count = files.gl_pathc;
  globfree(&files);
  return count;
}

static void start_child(bool (*body)(void)) {
  const pid_t child = fork();
  ASSERT(child >= 0);
  if (child == 0) _exit(body() ? EXIT_SUCCESS : EXIT_FAILURE);
}

static int wait_for_child(void) {
  int status = -1;
  wait(&status);
  return status;
}

TEST(Cache, makes_a_private_folder_and_gives_back_what_was_written) {
  use_empty_cache();
  char nested[PATH_MAX];
  snprintf(nested, sizeof nested, "%s/with a space/deeper", folder);
  setenv("TILEBED_CACHE_DIR", folder = nested, 1);
  EXPECT(!has(1));
  put(1);
  EXPECT(has(1) && !has(2));
  struct stat status;
  EXPECT(stat(folder, &status) == 0 && (status.st_mode & ACCESSPERMS) == 0700);
  EXPECT(stat(path_of(1), &status) == 0 && (status.st_mode & ACCESSPERMS) == 0600);
  use_empty_cache();
}

TEST(Cache, misses_a_damaged_entry_and_heals_it) {
  use_empty_cache();
  static const off_t lengths[] = {0, 7, 16, ENTRY_BYTES / 2, ENTRY_BYTES, ENTRY_BYTES + 15, ENTRY_BYTES + 17};
  for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++) {
    put(1);
    ASSERT(has(1) && truncate(path_of(1), lengths[i]) == 0);
    EXPECT_THAT(!has(1), "an entry cut to %ld bytes was read", (long)lengths[i]);
  }
  for (off_t at = 0; at < ENTRY_BYTES; at += 29989) {
    put(1);
    const int file = open(path_of(1), O_WRONLY);
    const unsigned char flipped = content(1)[at] ^ (unsigned char)(1 << at % 8);
    ASSERT(pwrite(file, &flipped, 1, at) == 1 && close(file) == 0);
    EXPECT_THAT(!has(1), "a flipped bit in byte %ld went unseen", (long)at);
  }
}

TEST(Cache, misses_an_entry_under_another_key) {
  use_empty_cache();
  put(1);
  char first[PATH_MAX];
  snprintf(first, sizeof first, "%s", path_of(1));
  ASSERT(rename(first, path_of(2)) == 0);
  EXPECT(!has(2));
}

TEST(Cache, trusts_no_file_that_another_user_could_have_written) {
  use_empty_cache();
  put(1);
  ASSERT(chmod(path_of(1), 0620) == 0);
  EXPECT(!has(1));
  put(2);
  if (geteuid() == 0 && chown(path_of(2), NOBODY, NOBODY) == 0) EXPECT(!has(2));
  ASSERT(mkfifo(path_of(3), 0600) == 0);
  EXPECT(!has(3));
}

static void make_old(const char *path, time_t seconds) {
  ASSERT(utimensat(AT_FDCWD, path, (struct timespec[]){{seconds, 0}, {seconds, 0}}, 0) == 0);
}

TEST(Cache, drops_its_least_used_entries_and_nothing_else) {
  use_empty_cache();
  setenv("TILEBED_CACHE_MEGABYTES", "1", 1);
  char other[PATH_MAX];
  snprintf(other, sizeof other, "%s/thesis.tex", folder);
  ASSERT(close(creat(other, 0600)) == 0 && truncate(other, 5 << 20) == 0);
  make_old(other, 1);
  for (unsigned n = 1; n <= 3; n++) {
    put(n);
    make_old(path_of(n), 1000 * n);
  }
  EXPECT(has(1));
  put(4);
  EXPECT(has(1) && !has(2) && has(3) && has(4));
  EXPECT(access(other, F_OK) == 0);
  use_empty_cache();
}

/* Once an entry exists, it must be readable at every moment, whoever is replacing it. */
static bool rewrite_and_read(void) {
  for (int round = 0; round < 20; round++) {
    put(1);
    if (!has(1)) return false;
  }
  return true;
}

TEST(Cache, serves_eight_processes_at_once) {
  use_empty_cache();
  for (int i = 0; i < 8; i++) start_child(rewrite_and_read);
  for (int i = 0; i < 8; i++) EXPECT_EQ(wait_for_child(), 0);
  EXPECT_EQ(count_files(), 1);
}

/* The write stops half way, as on a full disk. */
static bool write_with_no_room(void) {
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){ENTRY_BYTES / 2, ENTRY_BYTES / 2});
  signal(SIGXFSZ, SIG_IGN);
  put(1);
  put(2);
  return has(1) && !has(2);
}

TEST(Cache, loses_nothing_on_a_full_disk) {
  use_empty_cache();
  put(1);
  start_child(write_with_no_room);
  EXPECT_EQ(wait_for_child(), 0);
  EXPECT_EQ(count_files(), 1);
}

/* SIGXFSZ kills the process at its first write, when it has created its file and not yet filled it. */
static bool write_and_get_killed(void) {
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0});
  signal(SIGXFSZ, SIG_DFL);
  put(1);
  return false;
}

TEST(Cache, survives_a_kill_in_mid_write) {
  use_empty_cache();
  put(1);
  start_child(write_and_get_killed);
  const int status = wait_for_child();
  EXPECT(WIFSIGNALED(status) && WTERMSIG(status) == SIGXFSZ);
  EXPECT_EQ(count_files(), 2);
  EXPECT(has(1));
}

static bool write_without_permission(void) {
  if (geteuid() == 0 && setuid(NOBODY) != 0) return false;
  unsetenv("TILEBED_CACHE_DIR");
  unsetenv("XDG_CACHE_HOME");
  setenv("HOME", folder, 1);
  put(1);
  if (has(1)) return false;
  unsetenv("HOME");
  put(1);
  return !has(1);
}

TEST(Cache, does_without_a_writable_home) {
  use_empty_cache();
  ASSERT(chmod(folder, 0555) == 0);
  start_child(write_without_permission);
  EXPECT_EQ(wait_for_child(), 0);
  EXPECT_EQ(count_files(), 0);
}
