#include "cuda/inputs.h"

#include <dirent.h>
#include <fnmatch.h>
#include <limits.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

bool tb_read_file(const char *path, tb_blob *contents) {
  FILE *file = fopen(path, "rbe");
  struct stat status;
  *contents = (tb_blob){0};
  if (file && fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode))
    *contents = (tb_blob){calloc((size_t)status.st_size + 1, 1), (size_t)status.st_size};
  const bool whole = contents->data && fread(contents->data, 1, contents->bytes, file) == contents->bytes;
  if (file) fclose(file);
  if (whole) return true;
  free(contents->data);
  *contents = (tb_blob){0};
  return false;
}

typedef struct {
  const char *folder;
  void *seen; /* a tsearch tree */
  FILE *list;
  bool complete;
} listing;

static int by_text(const void *x, const void *y) { return strcmp(x, y); }

/* Markers also name things that are no files, such as <built-in>. */
static void add(listing *found, const char *path) {
  struct stat status;
  if (strncmp(path, found->folder, strlen(found->folder)) == 0 || tfind(path, &found->seen, by_text)) return;
  char *copy = strdup(path);
  found->complete &= copy && tsearch(copy, &found->seen, by_text);
  if (stat(path, &status) == 0 && S_ISREG(status.st_mode)) fprintf(found->list, "%s\n", path);
}

/* # 12 "path" flags. A path with an escape in it cannot be trusted to be found. */
static void add_marked(listing *found, char *line) {
  char *path = strncmp(line, "# ", 2) == 0 ? strchr(line, '"') : NULL,
       *end = path ? strrchr(++path, '"') : NULL;
  if (!end) return;
  *end = '\0';
  found->complete &= !strchr(path, '\\');
  add(found, path);
}

/* A file, or ARCHIVE(MEMBER). Shared libraries are read again at each load, so they do not count. */
static void add_traced(listing *found, char *line) {
  char *member = line[strlen(line) - 1] == ')' ? strrchr(line, '(') : NULL;
  if (member) *member = '\0';
  if (fnmatch("*.so", line, 0) != 0 && fnmatch("*.so.[0-9]*", line, 0) != 0) add(found, line);
}

static void add_lines(listing *found, const char *name, void (*add_line)(listing *, char *)) {
  char path[2 * PATH_MAX], *rest;
  snprintf(path, sizeof path, "%s/%s", found->folder, name);
  tb_blob text;
  found->complete &= tb_read_file(path, &text);
  for (char *line = text.data ? strtok_r(text.data, "\n", &rest) : NULL; line;
       line = strtok_r(NULL, "\n", &rest))
    add_line(found, line);
  free(text.data);
}

char *tb_list_inputs(const char *folder, const char *trace) {
  char *text = NULL;
  size_t bytes = 0;
  listing found = {.folder = folder, .list = open_memstream(&text, &bytes), .complete = true};
  if (!found.list) return NULL;
  DIR *kept = opendir(folder);
  for (const struct dirent *entry; kept && (entry = readdir(kept));)
    if (fnmatch("*.ii", entry->d_name, 0) == 0) add_lines(&found, entry->d_name, add_marked);
  if (kept) closedir(kept);
  found.complete &= found.seen != NULL;
  add_lines(&found, trace, add_traced);
  tdestroy(found.seen, free);
  if (fclose(found.list) == 0 && found.complete) return text;
  free(text);
  return NULL;
}

static bool changed_since(const char *path, const struct timespec *since) {
  struct stat status;
  if (stat(path, &status) != 0) return true;
  const struct timespec changed = status.st_ctim;
  return changed.tv_sec != since->tv_sec ? changed.tv_sec > since->tv_sec : changed.tv_nsec >= since->tv_nsec;
}

bool tb_digest_inputs(const char *list, const struct timespec *since, tb_digest *digest) {
  for (const char *end; (end = strchr(list, '\n')); list = end + 1) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s", (int)(end - list), list);
    tb_blob contents;
    if (!tb_read_file(path, &contents)) return false;
    tb_digest_add(digest, contents.data, contents.bytes);
    free(contents.data);
    if (since && changed_since(path, since)) return false;
  }
  return true;
}
