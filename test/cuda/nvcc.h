/* nvcc's command line for a subject, and running it. */
#ifndef TB_CUDA_NVCC_H
#define TB_CUDA_NVCC_H

#include "compile/digest.h"

#include <limits.h>
#include <tilebed/tilebed.h>

/* The words are those of an argz vector (argz.h). Start from {0}, and free `words`. */
typedef struct {
  char *words;
  size_t bytes;
  bool incomplete; /* memory ran out */
} tb_nvcc_command;

/* All but the source and the outputs. `arguments` are the user's, ending in NULL, and may be NULL. */
tilebed_status tb_nvcc_prepare(const char *device, char *const *arguments, tb_nvcc_command *command);
/* Adds all that decides the result, other than the files that are read. */
void tb_nvcc_digest(const tb_nvcc_command *command, tb_digest *digest);

/* Compiles `folder`/TB_NVCC_SOURCE, with `folder` as an include folder, and leaves the other two there. */
tilebed_status tb_nvcc_run(tb_nvcc_command *command, const char *folder);
#define TB_NVCC_SOURCE "tilebed_glue.cu"
#define TB_NVCC_LIBRARY "subject.so"
#define TB_NVCC_TRACE "linked.txt"

#endif
