#include "common/scratch.h"

#include <err.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct {
  pid_t owner; /* a forked child leaves its parent's folders alone */
  char path[PATH_MAX];
} scratch;

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *place) {
  (void)status, (void)kind, (void)place;
  return remove(path);
}

static void remove_folder(int exit_status, void *argument) {
  (void)exit_status;
  scratch *folder = argument;
  if (folder->owner == getpid()) nftw(folder->path, remove_one, 16, FTW_DEPTH | FTW_PHYS);
  free(folder);
}

const char *tb_scratch_folder(void) {
  scratch *folder = malloc(sizeof *folder);
  if (!folder) err(EXIT_FAILURE, "no scratch folder");
  const char *parent = getenv("TMPDIR");
  folder->owner = getpid();
  snprintf(folder->path, sizeof folder->path, "%s/tilebed-XXXXXX", parent && *parent ? parent : P_tmpdir);
  if (!mkdtemp(folder->path)) err(EXIT_FAILURE, "cannot make %s", folder->path);
  on_exit(remove_folder, folder);
  return folder->path;
}
