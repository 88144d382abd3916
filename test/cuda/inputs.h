/* The files that a compilation read, by which the cache knows whether its result still holds. */
#ifndef TB_CUDA_INPUTS_H
#define TB_CUDA_INPUTS_H

#include "compile/cache.h"

#include <tilebed/tilebed.h>
#include <time.h>

/* The whole file, followed by a NUL. The caller frees `contents->data`. */
bool tb_read_file(const char *path, tb_blob *contents);

/* Lists, one path a line, the files outside `folder` that are named in it: by the line markers of the *.ii
 * files that `nvcc --keep` left, and by the linker's trace in the file `trace`. The caller frees the text.
 * NULL if they cannot be known. */
char *tb_list_inputs(const char *folder, const char *trace);

/* Adds the listed files' contents to `digest`. False if one cannot be read, or was changed at `since` or
 * later, which may be NULL. */
bool tb_digest_inputs(const char *list, const struct timespec *since, tb_digest *digest);

#endif
